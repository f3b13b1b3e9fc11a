"""Kernel ridge regression on cells, from 0 for good ones to 1 for flawed ones."""

from dataclasses import dataclass, replace

import numpy as np

from partsight.learn.patches.cells import ZERO, Cells, closeness, searchable
from partsight.learn.patches.memory import NO_GROUP

_MOST_FLAWED = 384
_CONFUSABLE, _ORDINARY = 192, 576  # good cells
_SHARPNESS = 0.75  # over the usual squared length of a cell
_PENALTY = 0.2


@dataclass(frozen=True)
class Discriminant:
    branch: int
    centres: dict[str, np.ndarray]  # the cells that it was fitted on, ready to search
    sharpness: float
    weights: np.ndarray

    def responses(self, cells: Cells, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        return _kernel(cells.codes[self.branch][rows], self.centres, self.sharpness) @ self.weights

    def scaled(self, factor: float) -> "Discriminant":
        return replace(self, weights=factor * self.weights)


class Fit:
    """A discriminant, and what it would have been without each group of cells."""

    def __init__(
        self,
        branch: int,
        flawed: Cells,
        good: Cells,
        groups: np.ndarray,
        flawed_groups: np.ndarray | None = None,
    ) -> None:
        kept = _spread(len(flawed), _MOST_FLAWED)
        positives = flawed.codes[branch][kept]
        rows = np.union1d(_confusable(positives, good.codes[branch]), _spread(len(good), _ORDINARY))
        codes = np.concatenate([positives, good.codes[branch][rows]])
        theirs = np.full(len(kept), NO_GROUP) if flawed_groups is None else flawed_groups[kept]
        self._groups = np.concatenate([theirs, groups[rows]])
        sharpness = _SHARPNESS / max(1, float(np.median(_squares(codes[len(kept) :]))))
        centres = searchable(codes)
        kernel = _kernel(codes, centres, sharpness) + _PENALTY * np.eye(len(codes), dtype=np.float32)
        self._inverse = np.linalg.inv(kernel)
        self.whole = Discriminant(branch, centres, sharpness, self._inverse[:, : len(kept)].sum(axis=1))

    def without(self, group: int) -> Discriminant:
        rows, whole = np.flatnonzero(self._groups == group), self.whole
        share = np.linalg.solve(self._inverse[np.ix_(rows, rows)], whole.weights[rows])
        return replace(whole, weights=whole.weights - self._inverse[:, rows] @ share)


def _spread(count: int, most: int) -> np.ndarray:
    """Not evenly, since a stride could keep to one column of the images."""
    return np.sort(np.random.default_rng(0).permutation(count)[:most])


def _confusable(flawed: np.ndarray, good: np.ndarray) -> np.ndarray:
    """The nearest good cell to each flawed one, then the second nearest, and so on."""
    table, found = closeness(flawed, searchable(good)), np.zeros(0, int)
    for _ in range(min(16, len(good))):
        nearest = table.argmax(axis=1)
        fresh = np.setdiff1d(nearest, found)
        found = np.concatenate([found, fresh[_spread(len(fresh), _CONFUSABLE - len(found))]])
        if len(found) == _CONFUSABLE:
            break
        table[:, nearest] = -np.inf
    return found


def _squares(codes: np.ndarray) -> np.ndarray:
    values = codes.astype(np.float32) - ZERO
    return np.vecdot(values, values)


def _kernel(codes: np.ndarray, centres: dict[str, np.ndarray], sharpness: float) -> np.ndarray:
    table = closeness(codes, centres)
    table -= 0.5 * _squares(codes)[:, None]
    table *= 2 * sharpness
    return np.exp(table, out=table)
