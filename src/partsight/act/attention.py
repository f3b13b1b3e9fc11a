"""Attention control: spend a costly scorer only on the most salient fields of a large image."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from partsight.sense.fields import staggered_fields

Box = tuple[int, int, int, int]  # X, Y, W, H
CLOSER_FROM = 0.8  # of the limit


class Look(NamedTuple):
    box: Box
    score: float
    closer: bool  # a second look, at half the side


def attend(
    saliency: np.ndarray,
    shape: tuple[int, ...],
    score: Callable[[Box], float],
    limit: float,
    side: int = 256,
    patience: int = 6,
    most: int = 32,
) -> list[Look]:
    """Score fields of `side` pixels, most salient first; the part is defective if any look is over `limit`.

    `saliency` is a map, of any resolution, of an image of `shape`. The search ends after `patience` clean
    fields in a row, or `most` in all. A field that scores just under the limit gets a second look at half
    the side, in which a small flaw weighs more; `score` has to keep one scale for both sizes.
    """
    if saliency.ndim != 2 or not saliency.size or not np.isfinite(saliency).all():
        raise ValueError("Saliency must be a map of finite numbers.")
    if patience < 1 or most < 1 or side < 4 or not 0 < limit < np.inf:
        raise ValueError("Attention needs a positive limit, patience and most, and a side of 4 or more.")
    height, width = shape[:2]
    fields, closer_fields = staggered_fields(width, height, side), staggered_fields(width, height, side // 2)
    xs = (np.arange(saliency.shape[1]) + 0.5) * width / saliency.shape[1]
    ys = (np.arange(saliency.shape[0]) + 0.5) * height / saliency.shape[0]

    def look(candidates: np.ndarray, row: int, column: int, closer: bool) -> Look:
        off_centre = candidates[:, :2] + candidates[:, 2:] / 2 - (xs[column], ys[row])
        box = tuple(candidates[np.square(off_centre).sum(axis=1).argmin()].tolist())
        value = float(score(box))
        if np.isnan(value):
            raise ValueError(f"The field at {box} could not be scored.")
        return Look(box, value, closer)

    unseen = saliency.astype(np.float32)
    looks: list[Look] = []
    clean = 0
    for _ in range(most):
        row, column = divmod(int(unseen.argmax()), len(xs))
        if clean >= patience or unseen[row, column] == -np.inf:
            break
        looks.append(look(fields, row, column, closer=False))
        x, y, w, h = looks[-1].box
        unseen[_well_inside(ys, y, h, height), _well_inside(xs, x, w, width)] = -np.inf
        if CLOSER_FROM * limit < looks[-1].score <= limit:
            looks.append(look(closer_fields, row, column, closer=True))
        clean = 0 if looks[-1].score > limit else clean + 1
    return looks


def _well_inside(centres: np.ndarray, start: int, length: int, end: int) -> slice:
    """The cells of a field, less a rim where a flaw may be cut off. The image's own edge has no rim."""
    low = start + length / 8 if start else 0
    high = start + length * 7 / 8 if start + length < end else end
    return slice(*np.searchsorted(centres, [low, high]))
