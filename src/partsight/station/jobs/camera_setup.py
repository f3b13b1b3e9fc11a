"""Changing a job's camera settings so that the change can be taken back."""

from collections.abc import Mapping
from dataclasses import dataclass

from partsight.pipeline.capture import SMALLEST_SIDE
from partsight.result import Box
from partsight.station.accounts.access import Person
from partsight.station.cameras.device import Range
from partsight.station.cameras.settings import CameraSetup, JobSetup
from partsight.station.faults import StationError
from partsight.station.station import Station

_WORDS = {"exposure_us": "exposure", "gain": "gain"}


@dataclass(frozen=True)
class CameraValues:
    """What a job sets on each of the station's cameras, and how far a part may be turned."""

    views: Mapping[str, CameraSetup]
    search_arc: float | None = None


class CameraSetups:
    """The camera settings of a station's jobs."""

    def __init__(self, station: Station) -> None:
        self._station, self._jobs = station, station.jobs

    def saved(self, job: str) -> CameraValues:
        return self._values_of(self._jobs.setup(job))

    def former(self, job: str) -> CameraValues | None:
        """Return the values from before the last `save`, unless others have been written since."""
        change = self._station.database.recall(_memo(job), [])
        before, after = [self._values_of(JobSetup(**values)) for values in change] or (None, None)
        return before if after == self.saved(job) else None

    def save(self, by: Person, job: str, values: CameraValues) -> None:
        """Write a job's values. A change of any camera's drops the job's release."""
        before = self._jobs.setup(job)
        keys = before.model_dump()
        if values.views != self._values_of(before).views:
            for view, setup in values.views.items():
                self.require_possible(view, setup)
            own = {view: setup for view, setup in values.views.items() if setup.given()}
            is_only = len(values.views) == 1
            shared = next(iter(values.views.values())) if is_only else CameraSetup()
            keys |= shared.model_dump() | {"cameras": None if is_only else own or None}
        after = JobSetup.model_validate(keys | {"search_arc": values.search_arc})
        by.must_be_engineer("change a job's camera settings")
        # First, so that the change can be undone from the moment in which it takes effect.
        self._station.database.remember(_memo(job), [before.model_dump(), after.model_dump()])
        self._jobs.set_setup(by, job, after)

    def require_possible(self, view: str, setup: CameraSetup) -> None:
        """Raise if the camera has said that it does not take such an exposure or gain."""
        for key, value in setup.given().items():
            if (known := self._ranges(view).get(key)) and not known.low <= value <= known.high:
                unit = " µs" * (key == "exposure_us")
                raise StationError(
                    f"This camera's {_WORDS[key]} goes from {known.low:,.7g} to {known.high:,.0f}{unit}."
                )

    def region_within(self, view: str, box: Box) -> Box:
        """Return about this box, on the steps in which the camera takes a region."""
        if min(box[2:]) < 2 * SMALLEST_SIDE:
            raise StationError(f"Draw a larger region: each side needs {2 * SMALLEST_SIDE} pixels.")

        def floor(key: str, value: int) -> int:
            return known.floor(value) if (known := self._ranges(view).get(key)) else value

        x, y = floor("x", box[0]), floor("y", box[1])
        return x, y, floor("width", box[0] + box[2] - x), floor("height", box[1] + box[3] - y)

    def _ranges(self, view: str) -> Mapping[str, Range]:
        return feed.cameras[view].device.ranges if (feed := self._station.feed) else {}

    def _values_of(self, setup: JobSetup) -> CameraValues:
        feed = self._station.feed
        views = {view: feed.setup_of(view, setup) for view in feed.views} if feed else {}
        return CameraValues(views, setup.search_arc)


def _memo(job: str) -> str:
    return f"camera change of {job}"
