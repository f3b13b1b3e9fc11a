"""Scratches drawn onto good parts, to stand in for the bad examples that a job lacks."""

import cv2
import numpy as np

from partsight.sense.resampling import coverage, resize

_CELL = 16  # pixels
_SCRATCHES = 5


def scratched(view: np.ndarray, grid: tuple[int, int], seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The scratched picture, and which cells of a grid over it show a scratch."""
    random = np.random.default_rng(seed)
    picture = resize(view, (_CELL * grid[1], _CELL * grid[0])).astype(np.float32)
    flawed = np.zeros(grid, bool)
    for _ in range(_SCRATCHES):
        mark = _scratch(picture.shape[:2], random)
        if random.random() < 0.7:
            change = -picture * random.uniform(0.25, 0.7)
        else:
            change = (255 - picture) * random.uniform(0.15, 0.5)
        change = (change.T * mark.T).T
        picture += change
        shown = 255 * coverage(np.abs(np.atleast_3d(change)).mean(axis=2), grid)
        flawed |= shown > max(1, 0.35 * shown.max())
    return picture.astype(np.uint8), flawed


def _scratch(shape: tuple[int, ...], random: np.random.Generator) -> np.ndarray:
    """How opaque it is at each pixel."""
    headings = random.uniform(0, 2 * np.pi) + np.cumsum(random.normal(0, 0.35, random.integers(4, 14)))
    steps = 0.4 * _CELL * np.column_stack([np.cos(headings), np.sin(headings)])
    path = (random.random(2) * shape[::-1] + np.cumsum(steps, axis=0)).astype(np.int32)
    line = cv2.polylines(
        np.zeros(shape, np.uint8), [path], False, 255, int(random.integers(1, 4)), cv2.LINE_AA
    )
    return cv2.GaussianBlur(line.astype(np.float32) / 255, (0, 0), 0.7)
