"""Attention control: spend a costly judge only on the most salient fields of a large image."""

import numpy as np

from partsight.sense.fields import staggered_fields

_CLOSER_LOOKS = 2


def choose_fields(saliency: np.ndarray, shape: tuple[int, ...], side: int, count: int) -> np.ndarray:
    """Return up to `count` fields of `side` pixels as X, Y, W, H, most salient first, then closer looks.

    `saliency` is a map, of any resolution, of an image of `shape`. A closer look has half the side, so that
    a small flaw weighs more in it; the most suspect places get one.
    """
    if saliency.ndim != 2 or not saliency.size or not np.isfinite(saliency).all():
        raise ValueError("Saliency must be a map of finite numbers.")
    if count < 1 or side < 4:
        raise ValueError("Attention needs at least one field, with a side of 4 or more.")
    height, width = shape[:2]
    xs = (np.arange(saliency.shape[1]) + 0.5) * width / saliency.shape[1]
    ys = (np.arange(saliency.shape[0]) + 0.5) * height / saliency.shape[0]

    def around(place: tuple[float, float], side: int) -> np.ndarray:
        fields = staggered_fields(width, height, side)
        return fields[np.square(fields[:, :2] + fields[:, 2:] / 2 - place).sum(axis=1).argmin()]

    unseen, places, chosen = saliency.astype(np.float32), [], []
    for _ in range(count):
        row, column = divmod(int(unseen.argmax()), len(xs))
        if unseen[row, column] == -np.inf:
            break
        places.append((xs[column], ys[row]))
        chosen.append(around(places[-1], side))
        x, y, w, h = chosen[-1]
        unseen[_well_inside(ys, y, h, height), _well_inside(xs, x, w, width)] = -np.inf
    return np.array(chosen + [around(place, side // 2) for place in places[:_CLOSER_LOOKS]])


def _well_inside(centres: np.ndarray, start: int, length: int, end: int) -> slice:
    """Return a field's cells, less a rim where a flaw may be cut off. The image's edge has no rim."""
    low = start + length / 8 if start else 0
    high = start + length * 7 / 8 if start + length < end else end
    return slice(*np.searchsorted(centres, [low, high]))


def choose_spots(saliency: np.ndarray, shape: tuple[int, ...], reach: float, count: int) -> np.ndarray:
    """Return rows of X, Y: the `count` most salient points, each over `reach` pixels from those before it.

    `saliency` is a map, of any resolution, of an image of `shape`. If it runs out, the first point repeats.
    """
    cell = np.divide(shape[:2], saliency.shape)
    unseen, (down, across) = saliency.astype(np.float32), (reach // cell).astype(int)
    spots = np.empty((count, 2))
    for index in range(count):
        row, column = divmod(int(unseen.argmax()), unseen.shape[1])
        is_new = unseen[row, column] > -np.inf or not index
        spots[index] = (np.array([column, row]) + 0.5) * cell[::-1] - 0.5 if is_new else spots[0]
        unseen[max(0, row - down) : row + down + 1, max(0, column - across) : column + across + 1] = -np.inf
    return spots
