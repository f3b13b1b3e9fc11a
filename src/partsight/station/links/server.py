"""A protocol's server on an event loop of its own, so that no HTTP request can delay the PLC."""

import asyncio
import threading
from abc import abstractmethod

from partsight.station.faults import StationError
from partsight.station.links.base import Link


class LinkServer(Link):
    """A link to which the PLC connects."""

    @abstractmethod
    async def listen(self) -> int:
        """Start the server, and return its port."""

    @abstractmethod
    async def close(self) -> None:
        """Stop the server."""

    def start(self) -> None:
        # Windows's default loop closes a listening socket at one failed accept (CPython issue 93821).
        self.events = asyncio.SelectorEventLoop()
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
