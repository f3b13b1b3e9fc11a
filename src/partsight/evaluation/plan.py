"""How many examples to collect, and what they will cost: formulas 4 to 10 of Abramovich, Weng and Dutta."""

import math
import timeit
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from partsight.learn.ihdr import Settings
from partsight.learn.ihdr.clusters import squared_distances

BYTES_PER_VALUE = 4


@dataclass(frozen=True)
class Variation:
    """Something that varies from part to part without mattering, such as the angle or the light."""

    span: float  # the width of its range
    resolution: float  # the smallest change that makes an image worth teaching

    def __post_init__(self) -> None:
        if not (0 <= self.span < math.inf and 0 < self.resolution < math.inf) or math.isinf(
            self.span / self.resolution
        ):
            raise ValueError(f"Cannot cover a range of {self.span} in steps of {self.resolution}.")

    @property
    def levels(self) -> int:
        """The number of steps by formula 5, rounded up. 2.1 / 0.3 gives 7, though in floats it is more."""
        return max(math.ceil(round(self.span / self.resolution, 9)), 1)

    def quantise(self, offset: float) -> float:
        """Return the nearest level to teach at (formula 4). Both count from the start of the range."""
        if not 0 <= offset <= self.span:
            raise ValueError(f"{offset} is outside the range 0 to {self.span}.")
        step = self.span / self.levels
        return (min(offset // step, self.levels - 1) + 0.5) * step if step else 0.0


class Plan(NamedTuple):
    """The examples, memory and arithmetic that a job would need."""

    examples_per_class: int  # formulas 6 and 7
    examples: int
    prototypes: int
    memory_bytes: int  # formula 9
    lookup_operations: float  # formula 8, for one field
    fft_operations: float  # formula 10, for one field
    image_operations: float  # a lookup and an FFT for every field


def plan(variations: Sequence[Variation], classes: int, values: int, fields: int = 1, looks: int = 1) -> Plan:
    """Return the plan for images of `fields` windows of `values` numbers, and classes of `looks` forms."""
    if min(classes, values, fields, looks) < 1:
        raise ValueError("Classes, values, fields and looks must each be at least 1.")
    per_class = looks * math.prod(variation.levels for variation in variations)
    prototypes = fields * classes * per_class
    lookup = Settings.clusters * values * max(math.log(prototypes, Settings.clusters), 1)
    fft = values * math.log2(values)
    memory = BYTES_PER_VALUE * values * prototypes
    return Plan(per_class, classes * per_class, prototypes, memory, lookup, fft, fields * (lookup + fft))


def seconds_an_image(planned: Plan, values: int, fields: int) -> float:
    """Return the time on this PC for formula 8's descent, and for comparing the prototypes reached."""
    rows = np.ones((256, 4096), np.float32)
    comparing = min(timeit.repeat(lambda: squared_distances(rows, rows[0]), number=1, repeat=9)) / rows.size
    transforming = min(timeit.repeat(lambda: np.abs(np.fft.rfft(rows)), number=1, repeat=5))
    transforming /= rows.size * math.log2(rows.shape[1])
    compared = values * min(planned.prototypes, Settings.search_width)
    return fields * (
        comparing * (planned.lookup_operations + compared) + transforming * planned.fft_operations
    )
