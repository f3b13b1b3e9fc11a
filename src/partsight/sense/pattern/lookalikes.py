"""Moves that change a pattern little: along an arc, a stripe or a thread. A move is a (shift, turn) row."""

import numpy as np

from partsight.sense.pattern.cells import Cells

_VALLEY_STEPS = 128
_SLIDE = 3  # pixels of the cells' level
_UNCHANGED = 0.97


def inverse(moves: np.ndarray) -> np.ndarray:
    return np.column_stack([-moves[:, 0] / moves[:, 1], 1 / moves[:, 1]])


def continued(move: np.ndarray, times: float) -> np.ndarray:
    """Small steps along the path of `move`, as far as `times` repeats of it each way, or one full circle."""
    spin = float(np.angle(move[1])) or 1e-6
    turns = np.exp(1j * spin * np.linspace(-1, 1, _VALLEY_STEPS) * min(times, np.pi / abs(spin)))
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
