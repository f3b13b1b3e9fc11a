"""Shewhart control limits from the moving range, for single values or for the means of subgroups."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from partsight.evaluation.capability import pooled_deviation

_D2 = 1.128  # the mean range of two normal values, in standard deviations


@dataclass(frozen=True)
class ControlLimits:
    """The centre line, and the limits at three standard deviations of the plotted points."""

    centre: float
    low: float
    high: float
    deviation: float  # of single values in the short term: within subgroups, and between neighbouring ones

    @classmethod
    def of(cls, subgroups: Sequence[np.ndarray]) -> "ControlLimits | None":
        """Return the limits for subgroups in their order of time, or None if there are fewer than two."""
        if len(subgroups) < 2:
            return None
        means = np.array([values.mean() for values in subgroups])
        centre, of_means = float(means.mean()), float(np.abs(np.diff(means)).mean()) / _D2
        within = (pooled_deviation(subgroups) or 0) ** 2
        between = max(0.0, of_means**2 - within * float(np.mean([1 / len(values) for values in subgroups])))
        return cls(centre, centre - 3 * of_means, centre + 3 * of_means, (within + between) ** 0.5)

    def excludes(self, mean: float) -> bool:
        """Return whether a point is out of control. Rounding alone must not put equal values there."""
        return not self.low - 1e-9 <= mean <= self.high + 1e-9
