"""A protocol's server on an event loop of its own, so that no HTTP request can delay the PLC."""

import asyncio
import threading
from abc import ABC, abstractmethod

from partsight.station.faults import StationError


class LinkServer(ABC):
    def __init__(self, name: str, host: str, port: int) -> None:
        self.name, self.host, self.port = name, host, port

    @abstractmethod
    async def listen(self) -> int:
        """Returns the port."""

    @abstractmethod
    async def close(self) -> None: ...

    def start(self) -> None:
        self.events = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self.events.run_forever, name=self.name, daemon=True)
        self._thread.start()
        try:
            self.port = asyncio.run_coroutine_threadsafe(self.listen(), self.events).result()
        except (OSError, RuntimeError) as error:
            self._end_thread()
            raise StationError(f"{self.name} cannot listen on {self.host}:{self.port}: {error}") from error

    def stop(self) -> None:
        asyncio.run_coroutine_threadsafe(self.close(), self.events).result(10)
        self._end_thread()

    def _end_thread(self) -> None:
        self.events.call_soon_threadsafe(self.events.stop)
        self._thread.join()
        self.events.close()
