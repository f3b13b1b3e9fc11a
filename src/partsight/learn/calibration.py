"""Limits and confidences from scores that were taken out of sample."""

import numpy as np
from scipy.special import stdtrit

_SHARPNESSES = np.geomspace(1, 40, 25)
DEFAULT_SHARPNESS = 8.0


def robust_spread(values: np.ndarray, least: np.ndarray | float) -> np.ndarray:
    """Return each column's standard deviation, going by its median absolute deviation."""
    return np.maximum(1.4826 * np.median(np.abs(values - np.median(values, axis=0)), axis=0), least)


def winsorised(values: np.ndarray, least_spread: np.ndarray | float) -> np.ndarray:
    """Pull outliers in: one odd or wrongly labelled example must not open the gate for every defect."""
    middle = np.median(values, axis=0)
    reach = 4 * max(1, 12 / len(values)) * robust_spread(values, least_spread)
    return np.clip(values, middle - reach, middle + reach)


def upper_limit(
    scores: np.ndarray, rate: float, least_spread: float = 0.02, tail_from: int = 20
) -> np.ndarray:
    """Return the value that a new positive score passes with probability `rate`, for each column of `scores`.

    This is the log-normal prediction limit, which reaches beyond the largest of a few scores. From
    `tail_from` scores on, it is at least their own quantile. It never rises with the rate.
    """
    logs = winsorised(np.log(np.maximum(scores, 1e-9)), least_spread)
    spread = np.maximum(logs.std(axis=0, ddof=1), least_spread)
    fitted = logs.mean(axis=0) + stdtrit(len(logs) - 1, 1 - rate) * spread * np.sqrt(1 + 1 / len(logs))
    if len(logs) < tail_from:
        return np.exp(fitted)
    # Real tails are heavier than the fit, and with this many scores they can be seen.
    return np.exp(np.maximum(fitted, np.quantile(logs, 1 - rate, axis=0)))


def choose_sharpness(evidence: np.ndarray, truth: np.ndarray, kinds: np.ndarray | None = None) -> float:
    """Return the factor at which a softmax of held-out (samples, classes) evidence fits the truth best."""
    samples, classes = evidence.shape
    if samples < 4 or classes < 2 or (kinds is not None and not kinds.any()):
        return DEFAULT_SHARPNESS
    behind = (evidence - evidence.max(axis=1, keepdims=True)).astype(np.float32)
    if kinds is not None and kinds.max() < classes - 1:
        # Subclasses that look alike must not make it unsure of the superclass.
        kin = kinds[truth, None] == kinds
        shares = [confidences(behind, factor).sum(axis=1, where=kin) for factor in _SHARPNESSES]
        chance = np.minimum(shares, 1)
    else:
        right = behind[np.arange(samples), truth]
        rivals = -np.sort(-behind, axis=1)[:, :4]  # the rest add next to nothing
        totals = np.exp(_SHARPNESSES[:, None, None] * rivals).sum(axis=2)
        chance = np.exp(np.outer(_SHARPNESSES, right)) / totals
    # As Platt does: n right answers prove a confidence of (n + 1) / (n + 2), not certainty.
    doubt = 1 / (samples + 2)
    loss = -(1 - doubt) * np.log(chance + 1e-9) - doubt * np.log(1 - chance + 1e-9)
    prior = 2 * np.log(_SHARPNESSES / DEFAULT_SHARPNESS) ** 2  # outweighed by a few dozen samples
    return float(_SHARPNESSES[(loss.sum(axis=1) + prior).argmin()])


def confidences(evidence: np.ndarray, sharpness: float) -> np.ndarray:
    """Return a softmax over the last axis; SciPy's takes longer than dense LIRA's whole classifier."""
    odds = np.exp(sharpness * (evidence - evidence.max(axis=-1, keepdims=True)))
    return odds / odds.sum(axis=-1, keepdims=True)
