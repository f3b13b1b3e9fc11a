"""Threads that repeat one step until the station stops, and outlive its failures."""

import logging
import threading
from collections.abc import Callable

from partsight.errors import PartsightError
from partsight.station.runtime.alarms import Alarms

_PATIENCE = 5  # seconds for a step to end; a hung driver must not hold up a stop


class Workers:
    """A group of threads that are stopped together."""

    def __init__(self, alarms: Alarms) -> None:
        self.stopping = threading.Event()
        self._alarms = alarms
        self._threads: list[threading.Thread] = []

    def repeat(self, name: str, step: Callable[[], object], pause: float = 0.0) -> None:
        """Start a thread that calls `step` again and again. While it fails, the alarm `name` stands."""
        thread = threading.Thread(target=self._run, args=(name, step, pause), name=name, daemon=True)
        self._threads.append(thread)
        thread.start()

    def stop(self) -> None:
        self.stopping.set()
        for thread in self._threads:
            thread.join(_PATIENCE)

    def _run(self, name: str, step: Callable[[], object], pause: float) -> None:
        while not self.stopping.wait(pause):
            try:
                step()
                self._alarms.clear(name)
            except Exception as error:
                expected = isinstance(error, PartsightError)
                if self._alarms.ring(name, str(error) if expected else repr(error)) and not expected:
                    logging.getLogger(__name__).exception("The %s thread failed", name)
                self.stopping.wait(0.5)
