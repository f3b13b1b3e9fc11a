"""Giving each trigger of the PLC the next image that comes by itself, or none if that may be another's."""

import math
import threading
import time
from collections import deque

from partsight.station.faults import Fault, PartFault
from partsight.station.runtime.recorder import Part, Recorder


class Pairing:
    """A trigger that has had its error is still owed an image, which must not go to the next part."""

    def __init__(self, recorder: Recorder, noun: str, timeout: float, deadline: float) -> None:
        """`noun` is what messages call an image: a file or a frame."""
        self._recorder, self._noun, self._timeout, self._deadline = recorder, noun, timeout, deadline
        self.nothing_came = f"no {noun} came for the trigger"
        self._lock = threading.Lock()
        self._triggers: deque[Part] = deque()
        self._last_stray = -math.inf

    @property
    def is_waiting(self) -> bool:
        """Whether a trigger has neither its image nor a result."""
        return any(not part.outcome.done() for part in self._triggers.copy())

    def awaits(self, part: Part) -> bool:
        """Return whether nothing has come for this trigger yet."""
        return part in self._triggers.copy()

    def hindrance(self) -> PartFault | None:
        """Return why the next image could not be trusted to be that of a new trigger."""
        if self._follows_stray():
            return PartFault(Fault.LOST, f"a {self._noun} has just come without a trigger")
        if any(part.outcome.done() for part in self._triggers.copy()):
            return PartFault(Fault.LOST, f"the {self._noun} of an earlier trigger may still come")
        return None

    def expect(self, part: Part) -> None:
        """Note a trigger, also one that is refused."""
        with self._lock:
            if not self._follows_stray():  # or its image may be the one that came just before it
                self._triggers.append(part)

    def part_for(self, noticed: float) -> Part | None:
        """Return the part of an image that came at this time. It may have its result already."""
        with self._lock:
            earlier = [part for part in self._triggers if part.triggered <= noticed]
            if earlier:
                doubtful = earlier[:1] if len(earlier) > 1 else []  # the camera may have missed the first
                self._triggers.popleft()
            else:
                doubtful, self._last_stray = list(self._triggers), time.perf_counter()
                self._triggers.clear()
        for part in doubtful:
            self._recorder.fail(part, Fault.LOST, f"the next {self._noun} may be another part's")
        return earlier[0] if earlier else None

    def expire(self) -> int:
        """Stop waiting for overdue images, and return how many. Call this only while none is under way."""
        with self._lock:
            overdue = [part for part in self._triggers if part.age > self._timeout]
            for part in overdue:
                self._triggers.remove(part)
        for part in overdue:
            self._recorder.fail(part, Fault.LOST, self.nothing_came)
        return len(overdue)

    def _follows_stray(self) -> bool:
        return time.perf_counter() - self._last_stray < min(self._deadline, self._timeout)
