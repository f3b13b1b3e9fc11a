"""Showing judged parts to their job, which queues doubtful ones and notices drift."""

import queue
from contextlib import suppress

from partsight.learn.drift import WINDOW
from partsight.result import Result
from partsight.station.jobs.active import ActiveJob
from partsight.station.runtime.alarms import Alarms
from partsight.station.runtime.frames import Frames

_MOST_WAITING = 16


class Observer:
    """Watches for drift. The alarm stands until a whole window of parts shows none, or the job is changed.

    The job's answer flips from part to part near its threshold, and where only some types drift.
    """

    def __init__(self, alarms: Alarms) -> None:
        self._alarms = alarms
        self._waiting: queue.Queue[tuple[ActiveJob, Frames, Result]] = queue.Queue(_MOST_WAITING)
        self._drifting_job, self._parts_since_drift = "", 0

    def offer(self, active: ActiveJob, frame: Frames, result: Result) -> None:
        """Queue a capture for its job to see. It is skipped if the job cannot keep up."""
        with suppress(queue.Full):
            self._waiting.put_nowait((active, frame, result))

    def step(self) -> None:
        """Show the job the next capture, and ring or clear the drift alarm."""
        with suppress(queue.Empty):
            active, frame, result = self._waiting.get(timeout=0.1)
            self._parts_since_drift += len(result.parts)
            if active.job.observe(frame, result).drift:
                self._drifting_job, self._parts_since_drift = active.name, 0
                self._alarms.ring("drift", "Parts no longer look like the examples.")
            elif active.name != self._drifting_job or self._parts_since_drift >= WINDOW:
                self._alarms.clear("drift")
