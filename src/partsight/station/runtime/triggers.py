"""Triggers that the station makes itself. Each class has one step, which a worker repeats."""

import threading
import time

import numpy as np

from partsight.station.cameras.feed import Feed
from partsight.station.cameras.folder.arrival import Arrival
from partsight.station.cameras.folder.watched import WatchedFolder
from partsight.station.cameras.motion import MotionTrigger
from partsight.station.cameras.settings import JobSetup
from partsight.station.faults import Fault, StationError
from partsight.station.runtime.alarms import Alarms
from partsight.station.runtime.loop import Loop
from partsight.station.runtime.recorder import Part, Recorder
from partsight.station.settings import StationSettings

_POLL = 0.05
_LONGEST_IN_VIEW = 30  # seconds
_LONGEST_UNCHANGED = 10  # seconds; a compressed stream repeats a still scene until its next key frame
_UNWATCHED = "the file came while the station was not watching"


class Timer:
    def __init__(self, loop: Loop, interval_ms: float, stopping: threading.Event) -> None:
        self._loop, self._stopping = loop, stopping
        self.interval_ms = interval_ms
        self._due = time.monotonic()

    def step(self) -> None:
        self._due = max(self._due + self.interval_ms / 1000, time.monotonic())
        if self._stopping.wait(self._due - time.monotonic()):
            return
        hindrance = self._loop.hindrance()
        if not hindrance or hindrance.fault != Fault.NO_JOB:  # a station with no job has no line yet
            self._loop.submit(self._loop.new_part("timer"))


class Motion:
    def __init__(self, loop: Loop, feed: Feed, stopping: threading.Event) -> None:
        self._loop, self._feed, self._stopping = loop, feed, stopping
        self._watch, self._setup = MotionTrigger(), JobSetup()
        self._last_empty = self._last_change = time.monotonic()
        self._last_frame = np.empty(0)

    def step(self) -> None:
        if self._stopping.wait(_POLL if self._feed.problem else 0.001) or self._feed.problem:
            return
        if (setup := self._loop.setup) != self._setup:
            self._watch, self._setup = MotionTrigger(), setup
        captured = self._feed.capture(setup, new_part=True)
        if not (self._feed.is_live and np.array_equal(captured, self._last_frame)):
            self._last_frame, self._last_change = captured, time.monotonic()
        elif time.monotonic() - self._last_change > _LONGEST_UNCHANGED:
            raise StationError("The camera is frozen, so parts go unnoticed.")
        if (frame := self._watch.see(captured)) is not None:
            part = self._loop.new_part("motion")
            part.frame = frame
            self._loop.submit(part)
        if not self._watch.occupied:
            self._last_empty = time.monotonic()
        elif time.monotonic() - self._last_empty > _LONGEST_IN_VIEW:
            raise StationError("The belt has not been seen empty for a while, so parts may go unnoticed.")


class Files:
    """A file is a part of its own, or goes to the part that the PLC has triggered."""

    def __init__(
        self, loop: Loop, folder: WatchedFolder, recorder: Recorder, alarms: Alarms, settings: StationSettings
    ) -> None:
        self._loop, self._folder, self._recorder, self._alarms = loop, folder, recorder, alarms
        self._has_plc, self._is_timed = settings.has_plc, settings.line.deadline_ms is not None
        self._most_at_once = settings.line.backlog if self._is_timed else 1
        self._parts: dict[Arrival, Part] = {}
        self._delivered: set[Arrival] = set()

    def step(self) -> None:
        self._folder.update()
        for arrival, part in list(self._parts.items()):
            self._advance(arrival, part)
        # Under a deadline, a file that stalls gets its place now, so that those behind it can go on.
        while self._may_begin() and (new := self._folder.take(stalled_too=self._is_timed)):
            self._parts[new] = self._begin(new)
            self._advance(new, self._parts[new])
        if (pairing := self._loop.pairing) and not self._folder.has_new_files:
            pairing.expire()
        if not self._loop.busy and not self._recorder.disk_failing and (old := self._folder.take_skipped()):
            # Its part has long gone by, and the PLC would take the result for the next part's.
            part = _with_file(self._loop.new_part("backlog", old.name), old)
            self._recorder.fail(part, Fault.LATE, _UNWATCHED)
            self._alarms.ring("lost part", f"Part {old.name}: {_UNWATCHED}.")

    def _may_begin(self) -> bool:
        """A file can wait, unless a PLC is counting on its result."""
        return self._has_plc or (len(self._parts) < self._most_at_once and not self._loop.hindrance())

    def _begin(self, arrival: Arrival) -> Part:
        own = _with_file(self._loop.new_part("folder", arrival.name), arrival)
        if not (pairing := self._loop.pairing):
            if self._is_timed and not arrival.was_waiting:
                own.triggered = arrival.earliest
            self._loop.submit(own)
            return own
        part = pairing.part_for(arrival)
        self._loop.number(part or own)
        if not part:
            self._recorder.fail(own, Fault.LOST, "the file came without a trigger")
        return part or own

    def _advance(self, arrival: Arrival, part: Part) -> None:
        if arrival not in self._delivered:
            _with_file(part, arrival)
            if arrival.is_done:
                self._delivered.add(arrival)
                self._loop.deliver(part, arrival.contents.data if arrival.contents else None, arrival.fault)
        if arrival.is_done and part.outcome.done():
            del self._parts[arrival]
            self._delivered.remove(arrival)
            self._folder.forget(arrival)


def _with_file(part: Part, arrival: Arrival) -> Part:
    part.name, part.file = arrival.name, arrival.as_seen
    return part
