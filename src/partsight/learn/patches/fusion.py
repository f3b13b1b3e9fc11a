"""The one rule that joins the scorers. Each is standardised on held-out good parts.

The joined deviation is their weighted mean or, if that is higher, the worst of them less a margin. So the
examples choose which scorers count most, and a kind of defect that none of them showed is still caught.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from partsight.learn.calibration import robust_spread, winsorised
from partsight.learn.patches.config import CONFIG, ScorerConfig

LEAST_HELD_OUT = 3
_MOST_DEVIATIONS = 100


@dataclass(frozen=True)
class Fusion:
    """Values are given as logarithms, with a column for each scorer."""

    centres: np.ndarray
    spreads: np.ndarray
    weights: np.ndarray
    margins: np.ndarray
    typical: float = 0  # the median joined deviation of the good parts

    @classmethod
    def fit(cls, scorers: Sequence[ScorerConfig], good: np.ndarray, bad: np.ndarray) -> "Fusion":
        margins = np.array([scorer.lone_margin for scorer in scorers])
        if len(good) < LEAST_HELD_OUT:
            return cls(np.zeros(len(scorers)), np.ones(len(scorers)), np.eye(len(scorers))[0], margins)
        included = {scorer.stands_for for scorer in scorers}
        prior = np.array([scorer.prior_weight * (scorer.name not in included) for scorer in scorers])
        usual = np.array([scorer.usual_spread for scorer in scorers])
        good = winsorised(good, usual / 2)
        # A few examples say little of the spread, so it leans on that of other products.
        variances = np.average([good.var(axis=0, ddof=1), usual**2], 0, [len(good), CONFIG.prior_good_parts])
        fusion = cls(good.mean(axis=0), np.sqrt(variances), prior / prior.sum(), margins)
        if len(bad):
            may_weigh = [scorer.prior_weight > 0 for scorer in scorers]
            shown = np.square(np.maximum(np.median(fusion.deviations(bad), axis=0), 0.1)) * may_weigh
            weights = np.average([fusion.weights, shown / shown.sum()], 0, [CONFIG.prior_bad_parts, len(bad)])
            fusion = replace(fusion, weights=weights)
        return replace(fusion, typical=float(np.median(fusion.joined(good))))

    def deviations(self, logs: np.ndarray) -> np.ndarray:
        return (logs - self.centres) / self.spreads

    def joined(self, logs: np.ndarray) -> np.ndarray:
        deviations = self.deviations(logs)
        return np.maximum(deviations @ self.weights, (deviations - self.margins).max(axis=-1))

    def scores(self, logs: np.ndarray) -> np.ndarray:
        """Return the joined scores, on which a typical good part has 1."""
        return self.score_of(self.joined(logs))

    def score_of(self, joined: np.ndarray) -> np.ndarray:
        return np.exp(CONFIG.log_score_per_deviation * np.minimum(joined - self.typical, _MOST_DEVIATIONS))

    def strongest(self, logs: np.ndarray) -> int:
        """Return the scorer that decided the score of one image alone, or else stands out most."""
        deviations = self.deviations(logs)
        alone = deviations - self.margins
        if alone.max() > deviations @ self.weights:
            return int(alone.argmax())
        return int(np.where(self.weights > 0, deviations, -np.inf).argmax())


def outlier_level(values: Sequence[float], least: float | None = CONFIG.scorers[0].least_outlier) -> float:
    """Return the value beyond which one stands far out from these: at `least` times their median."""
    if not least or len(values) < 2 * LEAST_HELD_OUT:
        return np.inf
    logs = np.log(np.maximum(values, 1e-9))
    return float(
        np.exp(np.median(logs)) * max(least, np.exp(CONFIG.outlier_deviations * robust_spread(logs, 0)))
    )
