"""From an image to a grid of cell features: ignore-regions, framing and tiling."""

from dataclasses import dataclass, replace
from functools import partial

import cv2
import numpy as np

from partsight.errors import ImageError
from partsight.result import Box
from partsight.sense.features import features_named
from partsight.sense.framing import Framing, Placement
from partsight.sense.likeness import grain
from partsight.sense.resampling import box_slices, grid_shape, resize, shaken
from partsight.tasks.base import Example, Library
from partsight.tasks.defects.settings import DefectsSettings
from partsight.tasks.sightings import framing_key

_TILE_SIDE = 18  # cells
_OVERLAP = 2
_MOST_CELLS = 120_000
_CELLS_PER_DEFECT = 0.6  # a defect this many cells long still stands out
Shake = tuple[float, float]  # in cells


@dataclass(frozen=True)
class Reading:
    shape: tuple[int, int]  # rows and columns
    branches: tuple[np.ndarray, ...]  # (cells, length) for each kind of feature
    watched: np.ndarray  # false where a cell lies in an ignore-region
    grain: np.ndarray
    problem: str
    cell_size: float  # in the image's pixels

    def as_type(self, dtype: type) -> "Reading":
        return replace(self, branches=tuple(each.astype(dtype) for each in self.branches))


def paint_over(pixels: np.ndarray, boxes: tuple[Box, ...]) -> np.ndarray:
    """Fill ignore-regions with the colour of the rest, so that nothing in them reaches any feature."""
    if not boxes:
        return pixels
    rest = _inside(boxes, pixels.shape) == 0
    if not rest.any():
        raise ImageError("the ignore-regions cover the whole image")
    painted = pixels.copy()
    painted[~rest] = np.median(
        pixels[::4, ::4][rest[::4, ::4]] if rest[::4, ::4].any() else pixels[rest], axis=0
    )
    return painted


@dataclass(frozen=True)
class Reader:
    settings: DefectsSettings
    framing: Framing

    def read(self, pixels: np.ndarray, shake: Shake | None = None) -> tuple[Reading, Placement]:
        painted = paint_over(pixels, self.settings.ignore)
        placement = self.framing.place(painted)
        view = placement.crop(painted)
        shape = self._grid(view.shape)
        cell_size = (view.shape[0] * view.shape[1] / (shape[0] * shape[1])) ** 0.5
        watched = np.ones(shape, bool)
        if self.settings.ignore:
            covered = coverage(placement.crop(_inside(self.settings.ignore, pixels.shape)), shape)
            # A still patch of paint is learned as normal; on a moving part its edge is always new.
            watched = (
                covered < 0.9 if self.framing.window is None else cv2.dilate(covered, np.ones((3, 3))) == 0
            )
        if shake:
            view = shaken(
                view, round(shake[0] * cell_size), round(shake[1] * cell_size), seed=hash(shake) % 1000
            )
        branches = tuple(each.reshape(watched.size, -1) for each in self._tiled(view, shape))
        return Reading(shape, branches, watched.ravel(), grain(view), placement.problem, cell_size), placement

    def read_example(self, example: Example, library: Library, shake: Shake | None = None) -> Reading:
        settings = self.settings
        key = (settings.feature_names, settings.smallest_defect, settings.ignore, framing_key(self.framing))
        stored = library.remember(
            ("cells", example.image, shake, *key), partial(self._halved, example, library, shake), (Reading,)
        )
        return stored.as_type(np.float32)

    def marked(self, example: Example, library: Library) -> np.ndarray | None:
        """The example's mask or box, framed as its image is."""
        if (region := library.region(example)) is None:
            return None
        return self.framing.place(paint_over(library.pixels(example), self.settings.ignore)).crop(region)

    def _halved(self, example: Example, library: Library, shake: Shake | None) -> Reading:
        return self.read(library.pixels(example), shake)[0].as_type(np.float16)

    def _grid(self, shape: tuple[int, ...]) -> tuple[int, int]:
        cells = _TILE_SIDE**2
        if smallest := self.settings.smallest_defect:
            cells = max(cells, round(shape[0] * shape[1] * (_CELLS_PER_DEFECT / smallest) ** 2))
        if cells > _MOST_CELLS:
            least = _CELLS_PER_DEFECT * (shape[0] * shape[1] / _MOST_CELLS) ** 0.5
            raise ImageError(f"for an image this large, smallest_defect must be at least {int(least) + 1}")
        return grid_shape(shape, cells)

    def _tiled(self, view: np.ndarray, shape: tuple[int, int]) -> list[np.ndarray]:
        features = features_named(self.settings.feature_names)
        if shape[0] * shape[1] < 1.5 * _TILE_SIDE**2:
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
                    grid[first_row:bottom, first_column:right] = cells[
                        first_row - top :, first_column - left :
                    ]
        return grids


def coverage(mask: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """The share of each cell that a 0/255 mask covers."""
    return cv2.resize(mask.astype(np.float32) / 255, shape[::-1], interpolation=cv2.INTER_AREA)


def _inside(boxes: tuple[Box, ...], shape: tuple[int, ...]) -> np.ndarray:
    mask = np.zeros(shape[:2], np.uint8)
    for box in boxes:
        mask[box_slices(box)] = 255
    return mask


def _spans(cells: int) -> list[tuple[int, int, int]]:
    """The start and end of overlapping tiles along one axis, and the first cell that each one supplies."""
    count = max(1, -(-(cells - _OVERLAP) // (_TILE_SIDE - _OVERLAP)))
    seams = np.linspace(0, cells, count + 1).round().astype(int).tolist()
    half = _OVERLAP // 2
    return [(max(0, seams[i] - half), min(cells, seams[i + 1] + half), seams[i]) for i in range(count)]
