"""What belongs at each place of an aligned part. A missing hole leaves good metal, but in the wrong place."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from partsight.learn.calibration import upper_limit
from partsight.learn.patches.cells import Cells
from partsight.learn.patches.filters import peak

_MOST_CELLS = 10_000
_LEAST_IMAGES = 4
_LEAST_EXPLAINED = 0.35  # of the cells' variance, by their place alone
_FALSE_ALARMS = 0.003


@dataclass(frozen=True)
class Places:
    means: tuple[np.ndarray, ...]  # (cells, length) for each branch
    weights: np.ndarray
    reach: np.ndarray  # (rows, columns): the furthest that a good cell has been from its mean
    margin: float

    @classmethod
    def fit(
        cls, images: Callable[[], Iterable[Cells]], shape: tuple[int, int], weights: np.ndarray
    ) -> "Places | None":
        """From aligned images. None if there are too few, or if their grid is too large to keep."""
        if shape[0] * shape[1] > _MOST_CELLS:
            return None
        count, sums = 0, [np.zeros(1, np.float32)] * len(weights)
        for cells in images():
            count, sums = count + 1, [total + cells.values(branch) for branch, total in enumerate(sums)]
        if count < _LEAST_IMAGES:
            return None
        places = cls(tuple(each / count for each in sums), weights, np.zeros(shape, np.float32), 1.0)
        held_out = np.stack([places._distances(cells) for cells in images()]) * count / (count - 1)
        worst = [
            peak((each / _reach(np.delete(held_out, index, axis=0))).ravel())
            for index, each in enumerate(held_out)
        ]
        margin = max(1.15, float(upper_limit(np.array(worst), _FALSE_ALARMS)))
        return replace(places, reach=_reach(held_out), margin=margin)

    def widened(self, cells: Cells, watched: np.ndarray) -> "Places":
        distances = self._distances(cells) * watched.reshape(self.reach.shape)
        return replace(self, reach=np.maximum(self.reach, distances))

    def excess(self, cells: Cells) -> np.ndarray:
        """Over 1 where a cell is further from its place's mean than good ones get."""
        ratios = self._distances(cells) / (self.reach * self.margin)
        return np.minimum(ratios, peak(ratios.ravel()))

    def _distances(self, cells: Cells) -> np.ndarray:
        differences = (cells.values(branch) - mean for branch, mean in enumerate(self.means))
        distances = self.weights @ np.sqrt([np.vecdot(each, each) for each in differences])
        return cv2.GaussianBlur(distances.reshape(self.reach.shape), (3, 3), 0.6)


def are_aligned(images: Sequence[np.ndarray]) -> bool:
    """Whether images, each as (cells, length) on one grid, show the same things in the same places."""
    if len(images) < _LEAST_IMAGES:
        return False
    centred = np.stack([each - each.mean(axis=0) for each in images])
    shared = np.square(centred.sum(axis=0)).sum() / (np.square(centred).sum() + 1e-9)
    # A mean of n images explains one n-th even of noise.
    return bool((shared - 1) / (len(images) - 1) > _LEAST_EXPLAINED)


def _reach(distances: np.ndarray) -> np.ndarray:
    """A few images say little about each place, so none is held tighter than the usual one."""
    furthest = distances.max(axis=0)
    return np.maximum(furthest, np.median(furthest) + 1e-3)
