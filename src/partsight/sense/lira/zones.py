"""From a map of finishes to the zones along a shaft, and so to the way round that it lies."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np


class Zone(NamedTuple):
    """A stretch of one label along a part."""

    label: int
    x: float  # the centre, in cells of the map
    y: float
    share: float  # of the part's cells


def zones_along_axis(labels: np.ndarray, min_share: float = 0.06) -> list[Zone]:
    """Return the zones along the part's long axis, from left to right or, if it is steep, downwards.

    `labels` is a grid of class numbers, negative off the part. A change of zone must explain at
    least `min_share` of the part's cells, so stray labels and mixed fields at a border make none.
    """
    labels = np.asarray(labels)
    if labels.ndim != 2 or labels.dtype.kind not in "iu":
        raise ValueError(f"expected a grid of class numbers, got {labels.dtype} of {labels.shape}")
    if not 0 <= min_share <= 1:
        raise ValueError(f"min_share must be from 0 to 1, not {min_share}")
    if not (labels >= 0).any():
        return []
    # Dust on the belt, far from the part, would tilt the axis.
    _, blobs = cv2.connectedComponents((labels >= 0).astype(np.uint8))
    y, x = np.nonzero(blobs == np.bincount(blobs[blobs > 0]).argmax())
    points = np.column_stack([x, y])
    classes, found = np.unique(labels[y, x], return_inverse=True)
    centred = points - points.mean(axis=0)
    axis = np.linalg.eigh(centred.T @ centred).eigenvectors[:, -1]
    along = centred @ (axis * np.sign(axis[np.abs(axis).argmax()]))
    _, slices = np.unique(np.rint(along - along.min()), return_inverse=True)
    votes = np.zeros((slices.max() + 1, len(classes)))
    np.add.at(votes, (slices, found), 1)

    path = _best_path(votes, min_share * len(points))
    changes = np.diff(path, prepend=-1) != 0
    runs = (np.cumsum(changes) - 1)[slices]
    return [
        Zone(
            int(label),
            float(x[runs == run].mean()),
            float(y[runs == run].mean()),
            float(np.mean(runs == run)),
        )
        for run, label in enumerate(classes[path[changes]])
    ]


def heading(zones: Sequence[Zone], order: Sequence[int]) -> float | None:
    """Return where the shaft points from its `order[0]` end: degrees anticlockwise on screen, 0 to the right.

    None if the zones are not those of `order`, either way round.
    """
    order = list(order)
    if order == order[::-1]:
        raise ValueError(f"the zones {order} read the same from both ends, so they give no direction")
    for way in (zones, zones[::-1]):
        if [zone.label for zone in way] == order:
            return math.degrees(math.atan2(way[0].y - way[-1].y, way[-1].x - way[0].x)) % 360
    return None


def _best_path(votes: np.ndarray, change_cost: float) -> np.ndarray:
    """Return a class for each slice, with the most votes after paying for each change (Viterbi)."""
    scores = votes.copy()
    for step in range(1, len(scores)):
        scores[step] += np.maximum(scores[step - 1], scores[step - 1].max() - change_cost)
    path = [scores[-1].argmax()]
    for earlier in scores[-2::-1]:
        path.append(path[-1] if earlier[path[-1]] >= earlier.max() - change_cost else earlier.argmax())
    return np.array(path[::-1])
