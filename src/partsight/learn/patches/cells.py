"""Cell features as 7-bit codes, and the search for their nearest neighbours in whole numbers."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from partsight.sense.backbones.sessions import session

ZERO = 64  # seven bits cannot overflow the 16-bit sums of CPUs without VNNI
LEVELS = 63
_BLOCK = 2048  # cells searched at once,
_PAIRS_A_CALL = 750_000  # in tables that stay in the cache and keep the runtime's arena small


@dataclass(frozen=True)
class Cells:
    """Each kind of feature is a branch, searched on its own."""

    codes: tuple[np.ndarray, ...]  # (cells, length) uint8 for each branch
    stretch: np.ndarray  # (cells, branches): above 1 where a cell was shrunk to fit the codes

    @classmethod
    def encode(cls, branches: Sequence[np.ndarray]) -> "Cells":
        stretch = np.stack([np.maximum(1, np.abs(each).max(axis=1) / LEVELS) for each in branches], axis=1)
        codes = (each / stretch[:, [index]] + (ZERO + 0.5) for index, each in enumerate(branches))
        return cls(tuple(each.astype(np.uint8) for each in codes), stretch)

    def __len__(self) -> int:
        return len(self.stretch)

    def __getitem__(self, rows: np.ndarray | slice) -> "Cells":
        return Cells(tuple(each[rows] for each in self.codes), self.stretch[rows])

    def __add__(self, other: "Cells") -> "Cells":
        codes = tuple(np.concatenate(pair) for pair in zip(self.codes, other.codes, strict=True))
        return Cells(codes, np.concatenate([self.stretch, other.stretch]))

    def values(self, branch: int, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        values = self.codes[branch][rows].astype(np.float32)
        values -= ZERO
        values *= self.stretch[rows, branch, None]
        return values

    def side_by_side(self, rows: np.ndarray, units: np.ndarray) -> np.ndarray:
        """Values in `units`, with each branch taken from the rows in its own column of `rows`."""
        parts = [each[rows[:, branch]] for branch, each in enumerate(self.codes)]
        values = (np.concatenate(parts, axis=1).view(np.int8) - np.int8(ZERO)).astype(np.float32)
        gains = np.take_along_axis(self.stretch, rows, axis=0) / units
        for branch, part in enumerate(
            np.split(values, np.cumsum([each.shape[1] for each in parts])[:-1], axis=1)
        ):
            part *= gains[:, [branch]]
        return values

    def nearest(
        self, queries: "Cells", branch: int, barred: tuple[np.ndarray, np.ndarray] | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The nearest cell to each query, and a closeness that compares across calls.

        `barred` gives a group for each query and each cell; no query is matched within its group.
        """
        rows, nearness = np.zeros(len(queries), np.intp), np.full(len(queries), -np.inf, np.float32)
        step = _PAIRS_A_CALL // min(_BLOCK, len(self))
        for first, block in zip(range(0, len(self), _BLOCK), self._searchable[branch], strict=True):
            for part in (slice(start, start + step) for start in range(0, len(queries), step)):
                table = closeness(queries.codes[branch][part], block)
                stretch = queries.stretch[part, branch, None]
                shrunk = np.flatnonzero(stretch > 1)
                table[shrunk] = (table[shrunk] - block["offsets"]) * stretch[shrunk] + block["offsets"]
                if barred:
                    theirs, ours = barred[0][part], barred[1][first : first + _BLOCK]
                    for group in np.intersect1d(theirs, ours):
                        table[np.ix_(theirs == group, ours == group)] = -np.inf
                best = table.argmax(axis=1)
                found = table[np.arange(len(table)), best]
                rows[part] = np.where(found > nearness[part], first + best, rows[part])
                nearness[part] = np.maximum(found, nearness[part])
        return rows, nearness

    @cached_property
    def _searchable(self) -> list[list[dict[str, np.ndarray]]]:
        blocks = [self[first : first + _BLOCK] for first in range(0, len(self), _BLOCK)]
        return [
            [searchable(each.codes[branch], each.stretch[:, branch]) for each in blocks]
            for branch in range(len(self.codes))
        ]


def searchable(codes: np.ndarray, stretch: np.ndarray | float = 1) -> dict[str, np.ndarray]:
    signed, scales = codes.view(np.int8) - np.int8(ZERO), np.full(len(codes), stretch, np.float32)
    values = signed.astype(np.float32)
    return {
        "columns": cv2.transpose(signed),
        "scales": scales,
        "offsets": -0.5 * scales**2 * np.vecdot(values, values),
    }


def closeness(queries: np.ndarray, block: dict[str, np.ndarray]) -> np.ndarray:
    """(queries, cells): half of each query's squared length, less half its squared distance to the cell."""
    return session("closeness", None, ZERO).run(None, block | {"queries": queries})[0]
