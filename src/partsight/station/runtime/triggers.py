"""Triggers that the station makes itself. Each class has one step, which a worker repeats."""

import threading
import time
from functools import partial

import numpy as np

from partsight.station.cameras.feed import Feed
from partsight.station.cameras.folder.watched import WatchedFolder
from partsight.station.cameras.motion import MotionTrigger
from partsight.station.cameras.settings import JobSetup
from partsight.station.faults import StationError
from partsight.station.runtime.alarms import Alarms
from partsight.station.runtime.file_trigger import FileTrigger
from partsight.station.runtime.hardware_trigger import HardwareTrigger
from partsight.station.runtime.loop import Loop
from partsight.station.runtime.recorder import Recorder
from partsight.station.runtime.workers import Workers
from partsight.station.settings import StationSettings

_POLL = 0.05
_LONGEST_IN_VIEW = 30  # seconds
_LONGEST_UNCHANGED = 10  # seconds; a compressed stream repeats a still scene until its next key frame


def start_triggers(
    workers: Workers,
    settings: StationSettings,
    camera: Feed | WatchedFolder,
    loop: Loop,
    recorder: Recorder,
    alarms: Alarms,
) -> None:
    """Start the threads that look after each camera, and those that turn its images into parts."""
    stopping = workers.stopping
    if isinstance(camera, WatchedFolder):
        for watcher in camera.watchers:
            workers.repeat(f"camera {watcher.view}".strip(), partial(watcher.scan_when_due, stopping))
        workers.repeat("trigger", FileTrigger(loop, camera, recorder, alarms, settings).step)
        return
    for view in camera.views:
        name = f"camera {view}" if len(camera.views) > 1 else "camera"
        workers.repeat(name, partial(lambda view: camera.maintain(loop.setup, view), view), pause=0.2)
    workers.repeat("camera hold", loop.hold.end_if_over, pause=0.2)
    if camera.has_hardware_trigger:
        trigger = HardwareTrigger(loop, camera, recorder, settings.line.skew_ms / 1000)
        for view in camera.views:
            workers.repeat(f"frames of {view}", partial(trigger.receive, view, stopping))
        workers.repeat("trigger", trigger.step)
    elif settings.trigger == "timer":
        workers.repeat("trigger", Timer(loop, settings.line.interval_ms, stopping).step)
    elif settings.trigger == "motion":
        workers.repeat("trigger", Motion(loop, camera, stopping).step)


class Timer:
    """Triggers at a fixed interval."""

    def __init__(self, loop: Loop, interval_ms: float, stopping: threading.Event) -> None:
        self._loop, self._stopping = loop, stopping
        self.interval_ms = interval_ms
        self._due = time.perf_counter()

    def step(self) -> None:
        """Wait for the next turn, and trigger."""
        self._due = max(self._due + self.interval_ms / 1000, time.perf_counter())
        if not self._stopping.wait(self._due - time.perf_counter()) and self._loop.has_job:
            self._loop.submit(self._loop.new_part("timer"))


class Motion:
    """Triggers when a part has come into the job's first view."""

    def __init__(self, loop: Loop, feed: Feed, stopping: threading.Event) -> None:
        self._loop, self._feed, self._stopping = loop, feed, stopping
        self._watch, self._watched = MotionTrigger(), (JobSetup(), loop.cameras_in_use)
        self._last_empty = self._last_change = time.perf_counter()
        self._last_frame = np.empty(0)

    def step(self) -> None:
        """Take a frame of each view, and trigger if they show a new part. Raise if parts may go unnoticed."""
        setup, views = self._loop.setup, self._loop.cameras_in_use
        is_away = self._loop.hold.holder or any(self._feed.cameras[view].problem for view in views)
        if self._stopping.wait(_POLL if is_away else 0.001) or is_away:
            return
        if (setup, views) != self._watched:
            self._watch, self._watched = MotionTrigger(), (setup, views)
        frames = self._feed.capture_all(setup, True, views)
        if not (self._feed.cameras[views[0]].is_live and np.array_equal(frames[views[0]], self._last_frame)):
            self._last_frame, self._last_change = frames[views[0]], time.perf_counter()
        elif time.perf_counter() - self._last_change > _LONGEST_UNCHANGED:
            raise StationError("The camera is frozen, so parts go unnoticed.")
        if chosen := self._watch.see(frames):
            self._loop.deliver(self._loop.submit(self._loop.new_part("motion")), chosen)
        if not self._watch.occupied:
            self._last_empty = time.perf_counter()
        elif time.perf_counter() - self._last_empty > _LONGEST_IN_VIEW:
            raise StationError("The belt has not been seen empty for a while, so parts may go unnoticed.")
