"""Placing the limit between the held-out scores of good and of defective parts."""

import numpy as np

from partsight.learn.calibration import upper_limit
from partsight.learn.patches.config import CONFIG
from partsight.learn.patches.fusion import LEAST_HELD_OUT

_LEAST_LIMIT = 1.01


def limit_for_false_rejects(good: np.ndarray, bad: np.ndarray, rate: float) -> float:
    """Return the limit that rejects about this share of good parts; it falls as the rate rises."""
    if not len(bad):
        return _prediction_limit(good, rate)
    gap = np.log(bad.min() / good.max()) / CONFIG.log_score_per_deviation
    if gap < CONFIG.clear_gap:
        # Bad parts score close to good ones. The more show it, the lower the limit, down to twice the rate.
        limit = _prediction_limit(good, rate * (1 + len(bad) / (len(bad) + CONFIG.prior_bad_parts)))
    else:
        limit = _prediction_limit(good, rate)
        if len(bad) >= LEAST_HELD_OUT and rate <= CONFIG.false_rejects:
            # It goes no further into the gap, as the next kind of defect may be fainter than those shown.
            limit = max(limit, float(good.max()))
    return max(min(limit, _middle(good.max(), bad.min())), _LEAST_LIMIT) if gap > 0 else limit


def limit_for_escapes(good: np.ndarray, bad: np.ndarray, rate: float) -> float:
    """Return the limit that passes about this share of parts like the bad ones, or else lies in the gap."""
    limit = 1 / float(upper_limit(1 / bad, rate))
    if bad.min() > good.max():
        # Blatant defects spread widely, which would put a fitted limit among the good parts for no gain.
        limit = min(max(limit, good.max()), _middle(good.max(), bad.min()))
    return max(float(limit), _LEAST_LIMIT)


def _prediction_limit(good: np.ndarray, rate: float) -> float:
    # A few good parts may agree by chance; many are believed.
    least_spread = CONFIG.log_score_per_deviation * CONFIG.least_joined_spread * min(1, 16 / len(good)) ** 0.5
    return max(float(upper_limit(good, rate, least_spread)), _LEAST_LIMIT)


def _middle(low: float | np.floating, high: float | np.floating) -> float:
    return float(np.sqrt(low * high))
