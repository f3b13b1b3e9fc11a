"""Giving each trigger of the PLC the next file, or none where that could be another part's."""

import math
import threading
import time
from collections import deque

from partsight.station.cameras.folder.arrival import Arrival
from partsight.station.faults import Fault, PartFault
from partsight.station.runtime.recorder import Part, Recorder

NO_FILE = "no file came for the trigger"


class Pairing:
    """A trigger that has had its error is still owed a file, which must not go to the next part."""

    def __init__(self, recorder: Recorder, timeout: float, deadline: float) -> None:
        self._recorder, self._timeout, self._deadline = recorder, timeout, deadline
        self._lock = threading.Lock()
        self._triggers: deque[Part] = deque()
        self._last_stray = -math.inf

    @property
    def is_waiting(self) -> bool:
        return any(not part.outcome.done() for part in self._triggers.copy())

    def hindrance(self) -> PartFault | None:
        if self._follows_stray():
            return PartFault(Fault.LOST, "a file has just come without a trigger")
        if any(part.outcome.done() for part in self._triggers.copy()):
            return PartFault(Fault.LOST, "the file of an earlier trigger may still come")
        return None

    def expect(self, part: Part) -> None:
        """Note a trigger, also one that is refused."""
        with self._lock:
            if not self._follows_stray():  # or its file may be the one that came just before it
                self._triggers.append(part)

    def part_for(self, arrival: Arrival) -> Part | None:
        """Return the part that a file belongs to, which may have its result already."""
        with self._lock:
            earlier = [part for part in self._triggers if part.triggered <= arrival.noticed]
            if earlier:
                doubtful = earlier[:1] if len(earlier) > 1 else []  # the camera may have missed the first
                self._triggers.popleft()
            else:
                doubtful, self._last_stray = list(self._triggers), time.monotonic()
                self._triggers.clear()
        for part in doubtful:
            self._recorder.fail(part, Fault.LOST, "the next file may be another part's")
        return earlier[0] if earlier else None

    def expire(self) -> None:
        """Stop waiting for files that are overdue. Call this only while none is under way."""
        with self._lock:
            overdue = [part for part in self._triggers if part.age > self._timeout]
            for part in overdue:
                self._triggers.remove(part)
        for part in overdue:
            self._recorder.fail(part, Fault.LOST, NO_FILE)

    def _follows_stray(self) -> bool:
        return time.monotonic() - self._last_stray < min(self._deadline, self._timeout)
