"""Active search on the line: turning a part until its pattern is where it was taught."""

import numpy as np

from partsight.act.search import search_landmark
from partsight.devices import Stage
from partsight.station.cameras.feed import Feed
from partsight.station.cameras.settings import JobSetup
from partsight.station.faults import Fault, PartFault
from partsight.station.jobs.active import ActiveJob
from partsight.tasks.base import Leader


def turn_into_place(
    active: ActiveJob, feed: Feed, stage: Stage | None, first: np.ndarray, arc: float
) -> np.ndarray:
    """The frame that shows the part in place, which may be the `first`."""
    if not stage:
        raise PartFault(Fault.SEARCH, "the job has a search_arc, but no PLC is there to turn the part")
    camera, snapshot = _SearchCamera(feed, active.setup, first), active.in_use.snapshot
    locate = next((step.task for step in snapshot.tasks.values() if step.settings.gives_pose), None)
    if not (isinstance(locate, Leader) and locate.examples):
        raise PartFault(Fault.SEARCH, "the job has a search_arc, but no locate task to search with")
    outcome = search_landmark(camera, stage, lambda frame: locate.angle_in(snapshot.pixels(frame)), arc)
    if not outcome.centred:
        raise PartFault(Fault.SEARCH, outcome.reason)
    return camera.last


class _SearchCamera:
    """Starts with the frame of the trigger, and remembers the last."""

    def __init__(self, feed: Feed, setup: JobSetup, first: np.ndarray) -> None:
        self._feed, self._setup, self.last = feed, setup, first
        self._looked = False

    def capture(self) -> np.ndarray:
        if self._looked:
            self.last = self._feed.capture(self._setup)
        self._looked = True
        return self.last
