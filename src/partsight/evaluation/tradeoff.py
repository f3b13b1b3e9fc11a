"""The false rejects and escapes that other limits would have given on the same images."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from partsight.evaluation.metrics import Rate
from partsight.evaluation.trials import Trial

_TARGETS = (0, 0.01, 0.02, 0.05, 0.1, 0.2)


class OperatingPoint(NamedTuple):
    """A limit, and the two rates that it gives."""

    limit: float
    false_rejects: Rate
    escapes: Rate


def operating_points(trials: Sequence[Trial], limit: float) -> list[OperatingPoint]:
    """Return a point for the job's `limit` and one between each two scores, by rising limit."""
    scores = np.array([_score(trial, limit) for trial in trials])
    if not (levels := np.unique(scores[np.isfinite(scores)]).tolist()):
        return []
    good = np.array([trial.good for trial in trials])
    gaps = pairwise([0.98 * levels[0], *levels, 1.02 * levels[-1]])
    limits = {limit, *(_round_between(low, high) for low, high in gaps if not low <= limit < high)}
    return [
        OperatingPoint(cut, Rate.of(scores[good] > cut), Rate.of(scores[~good] <= cut))
        for cut in sorted(limits)
    ]


def shortlist(points: Sequence[OperatingPoint], limit: float) -> list[OperatingPoint]:
    """Return the point at `limit`, and the best for each of a few round targets of either rate."""
    chosen = {point for point in points if point.limit == limit}
    for target in _TARGETS:
        if kind := [point for point in points if _is_within(point.false_rejects, target)]:
            chosen.add(min(kind, key=lambda point: _rank(point.escapes, point.false_rejects, point, limit)))
        if safe := [point for point in points if _is_within(point.escapes, target)]:
            chosen.add(min(safe, key=lambda point: _rank(point.false_rejects, point.escapes, point, limit)))
    return sorted(chosen, key=lambda point: point.limit)


def _is_within(rate: Rate, target: float) -> bool:
    return rate.value is not None and rate.value <= target


def _rank(first: Rate, second: Rate, point: OperatingPoint, limit: float) -> tuple[float, ...]:
    # With parts of one side only, the limit that just meets the target is the telling one.
    return first.count, second.count if first.total else -second.count, abs(point.limit - limit)


def _score(trial: Trial, limit: float) -> float:
    """Return the score on the job's own scale, or an infinite one if the verdict does not depend on it."""
    if trial.limit_decides and trial.score is not None and trial.limit:
        # Each fold has a limit of its own.
        return trial.score if trial.limit == limit else trial.score / trial.limit * limit
    return -np.inf if trial.passed else np.inf


def _round_between(low: float, high: float) -> float:
    """Return a number near the middle that is short enough to type."""
    rounded = (round((low + high) / 2, digits) for digits in range(2, 17))
    return next((value for value in rounded if low < value < high), low)
