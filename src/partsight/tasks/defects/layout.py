"""How a grid of cells lies over a view: all over it, in tiles if need be, or on a few attended fields."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from partsight.errors import ImageError
from partsight.result import Box
from partsight.sense.features import Features
from partsight.sense.resampling import box_slices, coverage, grid_shape, resize, shift, stretch

TILE_SIDE = 18  # cells
CELLS_PER_DEFECT = 0.6  # a defect this many cells long still stands out
_FAST_SIDE = 14
_OVERLAP = 2
_MOST_CELLS = 120_000


@dataclass(frozen=True)
class Layout:
    """Each field has a block of cells. Blocks are stacked, with a row between them that is not judged."""

    fields: tuple[Box, ...]
    block: tuple[int, int]

    @classmethod
    def whole(cls, shape: tuple[int, ...], smallest_defect: float | None, fast: bool) -> "Layout":
        area, cells = shape[0] * shape[1], (_FAST_SIDE if fast else TILE_SIDE) ** 2
        if smallest_defect:
            cells = max(cells, round(area * (CELLS_PER_DEFECT / smallest_defect) ** 2))
        if cells > _MOST_CELLS:
            least = int(CELLS_PER_DEFECT * (area / _MOST_CELLS) ** 0.5) + 1
            raise ImageError(f"for an image this large, smallest_defect must be at least {least}")
        return cls(((0, 0, shape[1], shape[0]),), grid_shape(shape, cells))

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.fields) * (self.block[0] + 1) - 1, self.block[1]

    @property
    def cell_size(self) -> float:
        """In the view's pixels, in the first field."""
        return (self.fields[0][2] * self.fields[0][3] / (self.block[0] * self.block[1])) ** 0.5

    @property
    def is_tiled(self) -> bool:
        return _needs_tiles(self.block)

    def blocks(self) -> Iterator[tuple[slice, np.ndarray]]:
        """For each field its rows of the grid, and the map from its cells to the view."""
        for index, (x, y, width, height) in enumerate(self.fields):
            top = index * (self.block[0] + 1)
            yield slice(top, top + self.block[0]), shift(x, y) @ stretch(self.block, (height, width))

    def judged(self) -> np.ndarray:
        return self._stacked([np.ones(self.block, bool)] * len(self.fields), "constant")

    def coverage(self, mask: np.ndarray) -> np.ndarray:
        """The share of each cell that a 0/255 mask of the view covers."""
        return self._stacked(
            [coverage(mask[box_slices(each)], self.block) for each in self.fields], "constant"
        )

    def cells(self, view: np.ndarray, features: Sequence[Features]) -> list[np.ndarray]:
        by_field = [_tiled(view[box_slices(each)], self.block, features) for each in self.fields]
        return [self._stacked(blocks, "edge") for blocks in zip(*by_field, strict=True)]

    def _stacked(self, blocks: Sequence[np.ndarray], between: str) -> np.ndarray:
        if len(blocks) == 1:
            return blocks[0]
        rows = (
            part
            for each in blocks
            for part in (each, each[-1:] if between == "edge" else np.zeros_like(each[-1:]))
        )
        return np.concatenate(list(rows))[:-1]


def _needs_tiles(shape: tuple[int, int]) -> bool:
    return shape[0] * shape[1] >= 1.5 * TILE_SIDE**2


def _tiled(view: np.ndarray, shape: tuple[int, int], features: Sequence[Features]) -> list[np.ndarray]:
    if not _needs_tiles(shape):
        return [each.cells(view, *shape) for each in features]
    side = 16
    whole = resize(view, (side * shape[1], side * shape[0]))
    grids: list[np.ndarray] = []
    for top, bottom, first_row in _spans(shape[0]):
        for left, right, first_column in _spans(shape[1]):
            tile = whole[side * top : side * bottom, side * left : side * right]
            found = [each.cells(tile, bottom - top, right - left) for each in features]
            grids = grids or [np.empty((*shape, each.shape[2]), np.float32) for each in found]
            for grid, cells in zip(grids, found, strict=True):
                grid[first_row:bottom, first_column:right] = cells[first_row - top :, first_column - left :]
    return grids


def _spans(cells: int) -> list[tuple[int, int, int]]:
    """The start and end of overlapping tiles along one axis, and the first cell that each one supplies."""
    count = max(1, -(-(cells - _OVERLAP) // (TILE_SIDE - _OVERLAP)))
    seams = np.linspace(0, cells, count + 1).round().astype(int).tolist()
    half = _OVERLAP // 2
    return [(max(0, seams[i] - half), min(cells, seams[i + 1] + half), seams[i]) for i in range(count)]
