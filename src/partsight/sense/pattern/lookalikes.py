"""Moves that change a pattern little: along an arc, a stripe or a thread. A move is a (shift, turn) row."""

import numpy as np

from partsight.sense.pattern.cells import Cells
from partsight.sense.pattern.symmetry import compose

_SLIDE = 3  # pixels of the cells' level
_UNCHANGED = 0.97
_FAINT_DIFFERENCE = 0.45
_MOSTLY_ALIKE = 0.35
_TELLING_MARGIN = 0.22
_LEAST_SCORE = 0.4
_AMPLE_CELLS = 80
_AMPLE_SIZE = 80  # pixels


def inverse(moves: np.ndarray) -> np.ndarray:
    return np.column_stack([-moves[:, 0] / moves[:, 1], 1 / moves[:, 1]])


def continued(move: np.ndarray, times: float, steps: int) -> np.ndarray:
    """Even steps along the path of `move`, as far as `times` repeats of it each way, or one full circle."""
    spin = float(np.angle(move[1])) or 1e-6
    turns = np.exp(1j * spin * np.linspace(-1, 1, steps) * min(times, np.pi / abs(spin)))
    return np.column_stack([move[0] * (1 - turns) / (1 - np.exp(1j * spin)), turns])


def weakest_motion(cells: Cells) -> np.ndarray:
    """The small rigid move that the cells notice least."""
    rigid = np.ix_([0, 1, 3], [0, 1, 3])
    dx, dy, spin = np.linalg.eigh(np.tensordot(cells.weights, cells.curvature, 1)[rigid])[1][:, 0].tolist()
    return np.array([complex(dx, dy) * 2**cells.level, np.exp(1j * spin / cells.radius)])


def slides_freely(cells: Cells, pyramid: list[np.ndarray], home: np.ndarray) -> bool:
    shifts = _SLIDE * 2**cells.level * np.exp(2j * np.pi * np.arange(90) / 90)
    correlations = cells.fit(pyramid, home + shifts[:, None] * [1, 0])[1]
    # Of opposite shifts, one keeps a cell at the image's rim inside it.
    return bool((np.maximum(correlations[:45], correlations[45:]) @ cells.weights).max() > _UNCHANGED)


def least_score(
    cells: Cells, pyramid: list[np.ndarray], home: np.ndarray, size: float, is_round: bool
) -> float:
    """A limit above what chance can score. Chance does better on few cells, a small box, or a plain edge."""
    scarcity = max(_AMPLE_CELLS * float(np.square(cells.weights).sum()), 1.0)
    # Slid a little, the pattern shows what its edges would score without the feature that fixes them.
    ends = compose(home, continued(weakest_motion(cells), 2 * _SLIDE, 2))
    slid = 0.0 if is_round else max(cells.support(pyramid, pose) for pose in ends)
    smallness = max(1 - size / _AMPLE_SIZE, 0.0)
    return min(_LEAST_SCORE * scarcity**0.25 + smallness * (0.2 + 0.6 * max(slid - 0.45, 0.0)), 0.85)


def telling_cells(
    cells: Cells, pyramid: list[np.ndarray], home: np.ndarray, twins: np.ndarray
) -> tuple[Cells, float]:
    """The cells, weighted by how they differ in `twins`, and what they must score to rule those out."""
    correlations = cells.fit(pyramid, compose(home, np.vstack([twins, inverse(twins)])), 2)[1]
    # Not the mean, since some twins carry a cell off the taught patch.
    usual = np.quantile(correlations, 0.75, axis=0)
    telling = cells.subset(np.arange(len(usual)), cells.weights * (1.02 - np.clip(usual, 0, 1)))
    mistaken = float(usual @ telling.weights)
    # Faint or widespread differences are best judged by all the cells, of which a cover hides few.
    if mistaken > _FAINT_DIFFERENCE or float((usual > 0.95) @ cells.weights) < _MOSTLY_ALIKE:
        return cells, -1.0
    return telling, mistaken + _TELLING_MARGIN
