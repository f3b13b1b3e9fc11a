"""The peaks of a heat map, and which of them are the things that were marked."""

from typing import NamedTuple

import cv2
import numpy as np
import scipy  # loads scipy.spatial on first use, which other kinds of task need not wait for

from partsight.sense.dense_features import STRIDE

_FAINTEST = 0.15
_STEP = STRIDE // 2  # pixels between the values of the enlarged heat map
_DIP = 0.85  # of the lower peak; two with no deeper valley between them are one thing
_SAME_PLACE = 16  # pixels


class Peaks(NamedTuple):
    """Places that look like the centre of a thing, the highest first."""

    points: np.ndarray  # (n, 2)
    scores: np.ndarray

    def above(self, threshold: float) -> "Peaks":
        return Peaks(self.points[self.scores >= threshold], self.scores[self.scores >= threshold])


def find_peaks(heat: np.ndarray, spacing: float) -> Peaks:
    """Return the peaks of a map with a value each `STRIDE` pixels. None lie nearer than `spacing`."""
    size = (2 * heat.shape[1] - 1, 2 * heat.shape[0] - 1)
    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    fine = cv2.warpAffine(heat, np.eye(2, 3) / 2, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)
    rows, columns = np.nonzero((fine == cv2.dilate(fine, np.ones((3, 3)))) & (fine > _FAINTEST))
    order = np.argsort(-fine[rows, columns], kind="stable")
    cells, scores = np.column_stack([columns, rows])[order], fine[rows, columns][order]
    kept, tree = np.ones(len(cells), bool), scipy.spatial.KDTree(cells)
    for index, cell in enumerate(cells):
        if kept[index]:
            near = np.array(tree.query_ball_point(cell, 2.5 * spacing / _STEP))
            lower = near[near > index]
            between = np.linspace(cell, cells[lower], 9).round().astype(int)
            has_dip = fine[between[..., 1], between[..., 0]].min(axis=0) < _DIP * scores[lower]
            kept[lower] &= has_dip & (np.linalg.norm(cells[lower] - cell, axis=1) * _STEP >= spacing)
    return Peaks(cells[kept] * float(_STEP), scores[kept])


def match(peaks: Peaks, centres: np.ndarray) -> tuple[np.ndarray, Peaks]:
    """Return the score of each marked centre, which is 0 if it has no peak, and the peaks left over."""
    scores, is_false = np.zeros(len(centres)), np.ones(len(peaks.scores), bool)
    for index, point in enumerate(peaks.points if len(centres) else ()):
        distances = np.where(scores > 0, np.inf, np.linalg.norm(centres - point, axis=1))
        if distances.min() <= _SAME_PLACE:
            scores[distances.argmin()], is_false[index] = peaks.scores[index], False
    return scores, Peaks(peaks.points[is_false], peaks.scores[is_false])
