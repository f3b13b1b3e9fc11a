"""Arithmetic on poses, which are (centre, turn) rows. A move is a pose in the pattern's own frame."""

from dataclasses import dataclass

import numpy as np

NO_POSES = np.empty((0, 2), complex)
SAME_POSE = 2.0  # pixels of the level at hand
_OVERLAP = 1.6  # in deviations of the mask, which is a little under half a side of a box


def compose(poses: np.ndarray, moves: np.ndarray) -> np.ndarray:
    """Return where each move leads when the pattern is at `poses`."""
    centre, turn = poses[..., 0], poses[..., 1]
    return np.stack([centre + turn * moves[..., 0], turn * moves[..., 1]], axis=-1)


def inverse(moves: np.ndarray) -> np.ndarray:
    """Return the moves that undo these."""
    return np.column_stack([-moves[:, 0] / moves[:, 1], 1 / moves[:, 1]])


def turns_about(pivot: complex, count: int) -> np.ndarray:
    """Return `count` even turns about a pivot, as moves."""
    turns = np.exp(2j * np.pi * np.arange(count) / count)
    return np.column_stack([pivot * (1 - turns), turns])


def continued(move: np.ndarray, times: float, steps: int) -> np.ndarray:
    """Return even steps along the path of `move`, for `times` repeats each way or one full circle."""
    spin = float(np.angle(move[1])) or 1e-6
    turns = np.exp(1j * spin * np.linspace(-1, 1, steps) * min(times, np.pi / abs(spin)))
    return np.column_stack([move[0] * (1 - turns) / (1 - np.exp(1j * spin)), turns])


@dataclass(frozen=True)
class PoseMetric:
    """How far apart two poses of one pattern are. Turns that its symmetry hides do not count."""

    inverse_spread: np.ndarray  # of the mask
    radius: float  # the typical distance of a feature from the centre
    order: int = 1
    pivot: complex = 0j

    def overlaps(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """Return whether poses are rival readings of one part, rather than two parts."""
        shift = self._shift(first, second) / second[..., 1]
        pairs = np.stack([shift.real, shift.imag], axis=-1)
        return (pairs @ self.inverse_spread * pairs).sum(axis=-1) < _OVERLAP**2

    def apart(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """Return how far the pattern's features move between poses, in pixels."""
        turn = np.angle((first[..., 1] / second[..., 1]) ** self.order) / max(self.order, 1)
        return np.abs(self._shift(first, second)) + self.radius * np.abs(turn)

    def distinct(self, poses: np.ndarray, distance: float) -> np.ndarray:
        """Return which poses have no earlier one within `distance`."""
        return np.triu(self.apart(poses[:, None], poses) < distance, 1).sum(axis=0) == 0

    def _shift(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return first[..., 0] - second[..., 0] + self.pivot * (first[..., 1] - second[..., 1])
