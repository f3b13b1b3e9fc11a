"""What the station asks of every PLC link."""

from abc import ABC, abstractmethod


class Link(ABC):
    """Carries the handshake. It is built from its settings, the `Handshake` and the data folder."""

    def __init__(self, name: str, host: str, port: int) -> None:
        self.name, self.host, self.port = name, host, port

    @abstractmethod
    def start(self) -> None:
        """Begin to carry the signals in the background."""

    @abstractmethod
    def stop(self) -> None:
        """Close all connections, and return when the link's threads have ended."""
