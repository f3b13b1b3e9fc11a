"""One part as the history holds it."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, NamedTuple

import numpy as np

from partsight.result import Result, Verdict
from partsight.sense.resampling import transform
from partsight.station.faults import Fault

MAP_CELLS = 32
_FIGURE = re.compile(r"(?<![\w.])-?\d+(?:[.,]\d+)*(?:e[-+]?\d+)?")


class Spot(NamedTuple):
    """A region's cell in the defect map of the task that found it."""

    label: str
    column: int
    row: int
    task: str = ""  # empty if it was not recorded


@dataclass(frozen=True)
class Record:
    """A row of the history. The parts of one capture have consecutive ids, in the order of their places."""

    id: int | None  # None until it is on disk
    time: float  # of the trigger, in seconds since 1970
    job: str
    part_id: str | None  # the PLC's, the caller's, or the file's name
    source: str  # plc, http, timer, motion, folder, backlog or upload
    verdict: Verdict
    cause: str  # a short name for why it did not pass, to count by
    fault: int
    cycle_ms: float  # from the trigger to the result
    shadow: bool
    version: str
    result: dict[str, Any]  # as `partsight inspect --json` prints it, with only this part in `parts`
    number: int | None = None  # the count of the station's own triggers, which the PLC is told
    place: int | None = None  # from 1, if the capture has several parts
    places: int = 1  # how many parts the capture has
    serial: str | None = None
    second_serial: str | None = None  # where one came with the capture and another was read from the part

    @property
    def capture(self) -> int | None:
        """The id of the capture's first part, under which its images are kept."""
        return self.id and self.id - (self.place or 1) + 1

    def to_result(self) -> Result:
        """Return this part's result, to draw its overlay with. It has no heat maps."""
        return Result.from_dict(self.result)

    def to_dict(self) -> dict[str, Any]:
        """Return the JSON form: the fields of the result and those of the row, side by side."""
        fields: dict[str, Any] = vars(self) | {"time": iso_time(self.time), "shadow": bool(self.shadow)}
        return fields.pop("result") | fields | {"capture": self.capture}


def iso_time(seconds: float) -> str:
    """Return seconds since 1970 as ISO 8601 text in UTC."""
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds")


def cause_of(result: Result, fault: Fault) -> str:
    """Return why a part did not pass. Unlike a reason it has no figures, so like failures count together."""
    if fault or result.verdict == "pass":
        return fault.text
    for task in result.tasks:
        if task.verdict == result.verdict:
            names = (task.label, *(region.label for region in task.regions))
            reason = task.reason if task.reason in names else without_figures(task.reason)
            return next((check.name for check in task.measurements if not check.in_tolerance), reason)
    return without_figures(result.reason)


def without_figures(reason: str) -> str:
    """Return the reason with N in place of each number that is not part of a word."""
    return _FIGURE.sub("N", reason)


def spots_of(result: Result) -> list[Spot]:
    """Return where each region of each part lies on a grid that turns and moves with its part."""
    spots = []
    for task in {id(task): task for part in result.parts for task in part.tasks}.values():
        for region in task.regions if task.heat else ():
            heat, (x, y, width, height) = task.heat[0], region.box
            middle = np.array([x + (width - 1) / 2, y + (height - 1) / 2])
            shares = (transform(np.linalg.inv(heat.to_image), middle) + 0.5) / heat.values.shape[::-1]
            column, row = (shares * MAP_CELLS).clip(0, MAP_CELLS - 1)
            spots.append(Spot(region.label, int(column), int(row), task.name))
    return spots
