"""An alarm for when parts no longer look like the examples."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

WINDOW = 30
FALSE_ALARM_RATE = 0.001


@dataclass(frozen=True)
class DriftAlarm:
    """Rings when `needed` of the last WINDOW novelty scores are above `level`.

    That is at least half of them, so a few bad parts are not drift. If parts and examples are independent
    draws from one population, the count above the k-th largest held-out score is beta-binomial whatever the
    scores' distribution. `false_alarm_rate` is that exact chance for one window, over all draws of examples.
    """

    level: float
    needed: int
    false_alarm_rate: float

    @classmethod
    def from_held_out(cls, scores: ArrayLike) -> "DriftAlarm":
        """Return the keenest alarm within FALSE_ALARM_RATE, given leave-one-out scores of the examples."""
        from scipy.stats import betabinom  # slow to import, and only a running line needs it

        scores = np.asarray(scores, np.float64)
        if scores.ndim != 1 or not np.isfinite(scores).all():
            raise ValueError("Held-out scores must be a row of finite numbers.")
        ranks = np.arange(1, len(scores) + 1)
        for needed in range(WINDOW // 2, WINDOW + 1):
            chances = betabinom.pmf(np.arange(needed, WINDOW + 1)[:, None], WINDOW, ranks, ranks[::-1]).sum(0)
            if rank := int((chances <= FALSE_ALARM_RATE).sum()):
                return cls(float(np.sort(scores)[-rank]), needed, float(chances[rank - 1]))
        raise ValueError(f"A drift alarm needs at least 3 held-out scores, not {len(scores)}.")

    def rings(self, scores: ArrayLike) -> bool:
        """Judge the line's scores, oldest first. One that is not a number counts as novel."""
        familiar = np.asarray(scores, np.float64)[-WINDOW:] <= self.level
        return int((~familiar).sum()) >= self.needed
