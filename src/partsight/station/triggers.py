"""Triggers that the station makes itself. Each class has one step, which a worker repeats."""

import threading
import time

from partsight.station.cameras.feed import Feed
from partsight.station.cameras.folder import WatchedFolder
from partsight.station.cameras.motion import MotionTrigger
from partsight.station.faults import Fault, PartFault, StationError
from partsight.station.loop import Loop
from partsight.station.settings import JobSetup, StationSettings

_POLL = 0.05
_LONGEST_IN_VIEW = 30  # seconds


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
        self._last_empty = time.monotonic()

    def step(self) -> None:
        if self._stopping.wait(_POLL if self._feed.problem else 0.001) or self._feed.problem:
            return
        if (setup := self._loop.setup) != self._setup:
            self._watch, self._setup = MotionTrigger(), setup
        if (frame := self._watch.see(self._feed.capture(setup, new_part=True))) is not None:
            part = self._loop.new_part("motion")
            part.frame = frame
            self._loop.submit(part)
        if not self._watch.occupied:
            self._last_empty = time.monotonic()
        elif time.monotonic() - self._last_empty > _LONGEST_IN_VIEW:
            raise StationError("The belt has not been seen empty for a while, so parts may go unnoticed.")


class Files:
    def __init__(
        self, loop: Loop, folder: WatchedFolder, settings: StationSettings, stopping: threading.Event
    ) -> None:
        self._loop, self._folder, self._settings, self._stopping = loop, folder, settings, stopping

    def step(self) -> None:
        for arrival in self._folder.arrivals():
            # A file can wait, unless a PLC is counting on its result.
            if self._stopping.is_set() or (self._loop.hindrance() and not self._settings.has_plc):
                break
            part = self._loop.new_part("folder", arrival.name)
            part.name, part.stamp, part.frame = arrival.name, arrival.stamp, arrival.data
            refusal = PartFault(Fault.INSPECTION, arrival.problem) if arrival.problem else None
            if self._settings.line.deadline_ms:
                part.triggered = arrival.noticed
            if self._settings.has_plc and arrival.was_waiting:
                part.source = "backlog"  # its part has long gone by, and the PLC would take it for the next
                refusal = PartFault(Fault.LATE, "the file came while the station was not watching")
            self._loop.submit(part, refusal).outcome.result()
        self._stopping.wait(max(_POLL, 3 * self._folder.scan_seconds))
