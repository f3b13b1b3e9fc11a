"""Programmed-in rules, which judge a part from the first one on, before anything has been learned."""

import math
from dataclasses import dataclass
from typing import Literal, get_args

import cv2
import numpy as np

from partsight.sense.grey import require_grey

Measure = Literal["brightness", "contrast", "blob_area"]


@dataclass(frozen=True)
class Rule:
    """A part passes if its measure lies within `low` to `high`. Grey levels are the image's own.

    Brightness is the mean level and contrast its standard deviation. Blob area is the pixel count of the
    largest connected patch that is more than `blob_contrast` levels from the median.
    """

    measure: Measure
    low: float = -math.inf
    high: float = math.inf
    blob_contrast: float = 40

    def __post_init__(self) -> None:
        if self.measure not in get_args(Measure):
            raise ValueError(f"A rule measures one of {', '.join(get_args(Measure))}, not {self.measure!r}.")
        if not self.low <= self.high:
            raise ValueError(f"A rule's low ({self.low}) must not be above its high ({self.high}).")
        if math.isinf(self.low) and math.isinf(self.high):
            raise ValueError("A rule needs a low or a high limit.")
        if not 0 <= self.blob_contrast < math.inf:
            raise ValueError(f"blob_contrast must be a number of grey levels, not {self.blob_contrast}.")

    def value(self, grey: np.ndarray) -> float:
        require_grey(grey, any_depth=True)
        if self.measure == "brightness":
            return float(grey.mean(dtype=np.float64))
        if self.measure == "contrast":
            return float(grey.std(dtype=np.float64))
        unusual = np.abs(grey - np.median(grey)) > self.blob_contrast
        stats = cv2.connectedComponentsWithStats(unusual.astype(np.uint8))[2]
        return float(stats[1:, cv2.CC_STAT_AREA].max(initial=0))

    def allows(self, value: float) -> bool:
        return self.low <= value <= self.high
