"""Telling a dark or blurred frame from those that the job was taught with."""

import math
from dataclasses import astuple, dataclass

import cv2
import numpy as np

from partsight.images import to_grey
from partsight.jobs.counterparts import pixels_of
from partsight.jobs.job import Job
from partsight.jobs.snapshot import Snapshot
from partsight.sense.resampling import resize
from partsight.station.database import Database
from partsight.tasks.base import Example
from partsight.tasks.labels import is_good

_LONGEST_SIDE = 320
_LEAST_SHARE = 0.5  # of the darkest, and of the softest, example


@dataclass(frozen=True)
class Exposure:
    brightness: float
    sharpness: float

    @classmethod
    def of(cls, pixels: np.ndarray) -> "Exposure":
        shrink = 2 ** max(0, math.ceil(math.log2(max(pixels.shape[:2]) / _LONGEST_SIDE)))
        size = max(1, pixels.shape[1] // shrink), max(1, pixels.shape[0] // shrink)
        small = cv2.GaussianBlur(to_grey(resize(pixels, size)), (3, 3), 0)
        mean = cv2.mean(small)[0]
        detail = float(cv2.meanStdDev(cv2.Laplacian(small, cv2.CV_16S))[1][0, 0])
        return cls(mean, detail / max(mean, 1))

    def problem_with(self, pixels: np.ndarray) -> str:
        frame = self.of(pixels)
        if frame.brightness < _LEAST_SHARE * self.brightness:
            return "the frame is much darker than any example: check the light, and that a part is there"
        if frame.sharpness < _LEAST_SHARE * self.sharpness:
            return "the frame has far less detail than any example: check the focus, and that a part is there"
        return ""


class Exposures:
    """Those of a job's examples, each measured once."""

    def __init__(self, job: Job, database: Database) -> None:
        self._job, self._database = job, database
        self._known: dict[str, Exposure] = {}

    def least(self, snapshot: Snapshot) -> Exposure:
        """Among the examples that are not defects."""
        tasks = snapshot.contents.settings.tasks
        found = [
            self._of(each, snapshot)
            for each in snapshot.contents.examples
            if tasks[each.task].kind != "defects" or is_good(each.label)
        ]
        return Exposure(
            min((each.brightness for each in found), default=0),
            min((each.sharpness for each in found), default=0),
        )

    def _of(self, example: Example, snapshot: Snapshot) -> Exposure:
        if (key := f"exposure of {example.image} at {snapshot.contents.scale}") not in self._known:
            if not (values := self._database.recall(key)):
                values = astuple(Exposure.of(pixels_of(self._job, snapshot, example)))
                self._database.remember(key, values)
            self._known[key] = Exposure(*values)
        return self._known[key]
