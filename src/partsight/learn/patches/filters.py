"""Matched filters: the directions in which taught defects depart from good cells and good parts do not."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from partsight.learn.calibration import upper_limit
from partsight.learn.patches.encoding import whitening

_FOLDS = 4
_MOST_FILTERS = 128
_SHARE_OF_REJECTS = 0.2  # what all filters together may add to the false-reject rate
_MARGIN = 1.25  # by which a taught defect should clear its limit


@dataclass(frozen=True)
class Clutter:
    """Inverse covariances of good residuals: one without each fold of groups, and last one of all."""

    precisions: np.ndarray

    @classmethod
    def fit(cls, residuals: np.ndarray, groups: np.ndarray) -> "Clutter":
        folds = [residuals[groups % _FOLDS == fold] for fold in range(_FOLDS)]
        scatters = [each.T @ each for each in folds]
        total, precisions = np.sum(scatters, axis=0), []
        for scatter, count in [*zip(scatters, map(len, folds), strict=True), (0, 0)]:
            samples = max(1, len(residuals) - count)
            matrix = whitening((total - scatter) / samples, 0.05 + 0.5 * len(total) / samples)
            precisions.append(matrix @ matrix.T)
        return cls(np.stack(precisions))

    def filters(self, directions: np.ndarray, fold: int = -1) -> np.ndarray:
        """One row a direction, scaled so that good cells answer with a deviation of about 1."""
        rows = directions @ self.precisions[fold]
        return rows / np.sqrt(np.vecdot(rows, directions) + 1e-9)[:, None]

    def unit(self, directions: np.ndarray) -> np.ndarray:
        return directions / (np.vecdot(self.filters(directions), directions)[:, None] + 1e-9)


@dataclass(frozen=True)
class Sighted:
    """One taught defect: its mean residual, and the residuals of a copy that was not learned from."""

    label: str
    direction: np.ndarray
    check: np.ndarray


def peak(responses: np.ndarray) -> np.ndarray:
    """The mean of the two strongest cells: one alone is often noise."""
    return np.partition(responses, -2, axis=0)[-2:].mean(axis=0) if len(responses) > 1 else responses[0]


def fit_filters(
    clutter: Clutter, defects: Sequence[Sighted], goods: Sequence[tuple[int, np.ndarray]], rate: float
) -> np.ndarray:
    """Filters scaled to answer 1 at their limit: one a kind, and one for each defect that those miss.

    `goods` gives each good image's group and its held-out residuals.
    """

    def held_out(directions: np.ndarray) -> np.ndarray:
        by_fold = [clutter.filters(directions, fold).T for fold in range(_FOLDS)]
        return np.stack([peak(residuals @ by_fold[group % _FOLDS]) for group, residuals in goods])

    def strict(peaks: np.ndarray) -> np.ndarray:
        return upper_limit(peaks, rate * _SHARE_OF_REJECTS / peaks.shape[1], least_spread=0.05)

    own = clutter.unit(np.stack([each.direction for each in defects]))
    labels = np.array([each.label for each in defects])
    kinds = np.stack([own[labels == label].mean(axis=0) for label in dict.fromkeys(labels)])
    filters = clutter.filters(kinds) / strict(held_out(kinds))[:, None]
    missed = [index for index, each in enumerate(defects) if peak(each.check @ filters.T).max() < _MARGIN]
    if not (missed := missed[-_MOST_FILTERS:]):
        return filters.astype(np.float32)
    extra, peaks = clutter.filters(own[missed]), held_out(own[missed])
    needed = (
        np.array([peak(defects[index].check @ row) for index, row in zip(missed, extra, strict=True)])
        / _MARGIN
    )
    # The limit comes down to catch its defect, but never into the good parts: that is a conflict.
    lowest = np.maximum(upper_limit(peaks, rate / 2, least_spread=0.05), peaks.max(axis=0))
    limits = np.where(
        needed * _MARGIN > lowest, np.minimum(strict(peaks), np.maximum(needed, lowest)), strict(peaks)
    )
    return np.concatenate([filters, extra / limits[:, None]]).astype(np.float32)
