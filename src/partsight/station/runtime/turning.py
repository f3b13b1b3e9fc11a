"""Active search on the line: turning a part until its pattern is where it was taught."""

import numpy as np

from partsight.act.search import search_landmark
from partsight.devices import Stage
from partsight.station.cameras.feed import Feed, Pixels
from partsight.station.cameras.settings import JobSetup
from partsight.station.faults import Fault, PartFault
from partsight.station.jobs.active import ActiveJob
from partsight.tasks.base import Leader


def turn_into_place(active: ActiveJob, feed: Feed, stage: Stage | None, first: Pixels, arc: float) -> Pixels:
    """Return the frames that show the part in place, which may be the `first`. All views are taken anew."""
    if not stage:
        raise PartFault(Fault.SEARCH, "the job has a search_arc, but no PLC is there to turn the part")
    snapshot = active.in_use.snapshot
    step = next((step for step in snapshot.tasks.values() if step.settings.gives_pose), None)
    if not (step and isinstance(locate := step.task, Leader) and locate.examples):
        raise PartFault(Fault.SEARCH, "the job has a search_arc, but no locate task to search with")
    view = step.settings.view_name
    camera = _SearchCamera(feed, active.setup, first, feed.serving([view])[0])
    outcome = search_landmark(
        camera, stage, lambda frame: locate.angle_in(snapshot.pixels(frame, view=view)), arc
    )
    if not outcome.centred:
        raise PartFault(Fault.SEARCH, outcome.reason)
    return camera.last


class _SearchCamera:
    """Starts with the frames of the trigger, and remembers the last."""

    def __init__(self, feed: Feed, setup: JobSetup, first: Pixels, view: str) -> None:
        self._feed, self._setup, self.last, self._view = feed, setup, first, view
        self._looked = False

    def capture(self) -> np.ndarray:
        if self._looked:
            self.last = self._feed.capture_all(self._setup, views=list(self.last))
        self._looked = True
        return self.last[self._view]
