"""Matched filters: the directions in which taught defects depart from good cells."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from partsight.learn.calibration import upper_limit
from partsight.learn.patches.encoding import whitening

_FOLDS = 4
_MOST_FILTERS = 128
_LEAST_SPREAD = 0.15
_MARGIN = 1.25  # by which a taught defect should clear its limit
_OVERLAP = 0.5  # n filters of single examples reject about as many good parts as n to the half would
_ORDINARY = 3.0  # deviations


class Paired(NamedTuple):
    """Cells, and the nearest good cell to each, all branches side by side."""

    values: np.ndarray
    nearest: np.ndarray

    def rows(self, rows: slice) -> "Paired":
        return Paired(self.values[rows], self.nearest[rows])

    def responses(self, filters: np.ndarray) -> np.ndarray:
        """(cells, filters). What a taught good cell shows as well is no evidence, so corrections hold."""
        return self.values @ filters.T - np.maximum(self.nearest @ filters.T - _ORDINARY, 0)


class Sighted(NamedTuple):
    label: str
    direction: np.ndarray  # the mean of the defect's cells
    checks: tuple[Paired, ...]  # its cells in its image, and in a copy that was not learned from


@dataclass(frozen=True)
class Clutter:
    """Inverse covariances of good cells: one without each fold of groups, and last one of all."""

    precisions: np.ndarray

    @classmethod
    def fit(cls, values: np.ndarray, groups: np.ndarray) -> "Clutter":
        folds = [values[groups % _FOLDS == fold] for fold in range(_FOLDS)]
        scatters = [each.T @ each for each in folds]
        total, precisions = np.sum(scatters, axis=0), []
        for scatter, count in [*zip(scatters, map(len, folds), strict=True), (0, 0)]:
            samples = max(1, len(values) - count)
            matrix = whitening((total - scatter) / samples, 0.01 + 0.2 * len(total) / samples)
            precisions.append(matrix @ matrix.T)
        return cls(np.stack(precisions))

    def filters(self, directions: np.ndarray, fold: int = -1) -> np.ndarray:
        """One row a direction, scaled so that good cells answer with a deviation of about 1."""
        rows = directions @ self.precisions[fold]
        return rows / np.sqrt(np.vecdot(rows, directions) + 1e-9)[:, None]

    def unit(self, directions: np.ndarray) -> np.ndarray:
        return directions / (np.vecdot(self.filters(directions), directions)[:, None] + 1e-9)


@dataclass(frozen=True)
class FilterBank:
    filters: np.ndarray
    limits: np.ndarray

    def excess(self, cells: Paired) -> np.ndarray:
        """For each cell its strongest response, as a multiple of that filter's limit."""
        responses = cells.responses(self.filters)
        return (np.minimum(responses, peak(responses)) / self.limits).max(axis=1)

    def least_excess(self, defect: Sighted) -> float:
        return min(self.excess(each).max() for each in defect.checks)


def peak(responses: np.ndarray, count: int = 2) -> np.ndarray:
    """The mean of the strongest cells: one alone is often noise."""
    count = min(count, len(responses))
    return np.partition(responses, -count, axis=0)[-count:].mean(axis=0)


def fit_filters(
    clutter: Clutter, defects: Sequence[Sighted], goods: Sequence[tuple[int, Paired]], rate: float
) -> tuple[FilterBank, np.ndarray]:
    """One filter a kind of defect, and one for each example that those miss.

    `goods` gives each held-out good image's group and cells. Their excesses come back with the filters.
    """

    def good_peaks(directions: np.ndarray) -> np.ndarray:
        by_fold = [clutter.filters(directions, fold) for fold in range(_FOLDS)]
        return np.stack([peak(cells.responses(by_fold[group % _FOLDS])) for group, cells in goods])

    def limits(peaks: np.ndarray, share: float) -> np.ndarray:
        return upper_limit(peaks, share * rate / peaks.shape[1], _LEAST_SPREAD)

    own = clutter.unit(np.stack([each.direction for each in defects]))
    labels = np.array([each.label for each in defects])
    kinds = np.stack([own[labels == label].sum(axis=0) for label in dict.fromkeys(labels)])
    # The good parts that these reject are mostly the ones that are too novel anyway.
    peaks = good_peaks(kinds)
    bank = FilterBank(clutter.filters(kinds), limits(peaks, 1))
    held_out = (peaks / bank.limits).max(axis=1)
    missed = [index for index, each in enumerate(defects) if bank.least_excess(each) < _MARGIN]
    if not (missed := missed[-_MOST_FILTERS:]):
        return bank, held_out
    extra, peaks = clutter.filters(own[missed]), good_peaks(own[missed])
    alone = (FilterBank(row[None], np.ones(1)) for row in extra)
    reached = np.array([each.least_excess(defects[index]) for each, index in zip(alone, missed, strict=True)])
    usual = limits(peaks, 0.1)
    # A limit comes down to catch its defect, but never into the good parts: that is a conflict.
    lowest = np.maximum(limits(peaks, len(missed) ** _OVERLAP), peaks.max(axis=0))
    wanted = np.clip(usual, reached / 2, np.maximum(reached / _MARGIN, lowest))
    own_limits = np.where(reached > lowest, wanted, usual)
    bank = FilterBank(np.concatenate([bank.filters, extra]), np.concatenate([bank.limits, own_limits]))
    return bank, np.maximum(held_out, (peaks / own_limits).max(axis=1))
