"""Turns that leave a pattern looking much the same, and the details that tell them apart."""

from dataclasses import dataclass

import numpy as np

from partsight.sense.pattern.cells import Cells
from partsight.sense.pattern.poses import compose, turns_about

ROUND = 0
"""The symmetry of a pattern that looks the same at every angle. Otherwise it is the number of like turns."""

ALIKE = 0.7
_HIGHEST_ORDER = 60
_MOST_KEY_CELLS = 24
_PEAKS = 10
_PLAIN_LEAD = 0.35


@dataclass(frozen=True)
class Symmetry:
    """The turns that a pattern has alike, and the cells that tell them apart."""

    order: int = 1
    pivot: complex = 0j  # from the pattern's centre
    key: Cells | None = None  # the cells that break the symmetry: a notch, a mark, an odd hole
    key_profile: np.ndarray | None = None  # their score on the taught image at each turn
    detail: Cells | None = None  # all the cells, at the key's resolution

    def resolve(self, pyramid: list[np.ndarray], pose: np.ndarray) -> tuple[np.ndarray, int]:
        """Return the right one of the like poses, and the symmetry that this frame leaves open."""
        left_open = self.order
        if self.key is not None and self.key_profile is not None:
            poses = compose(pose, turns_about(self.pivot, len(self.key_profile)))
            if self.order == ROUND:
                scores = self.key.score(pyramid, poses)
            else:
                size = float(abs(pose[1]))
                scores = self.key.fit(pyramid, poses, 1, (size, size))[1] @ self.key.weights
            best = int(scores.argmax())
            pose = poses[best]
            left_open = self._ties(np.roll(scores, -best), self.key_profile)
            if self.order == ROUND and (plain := self._plain_winner(pyramid, poses, scores)) is not None:
                pose, left_open = plain, 1
        return self._least_turned(pose, left_open), left_open

    def _plain_winner(
        self, pyramid: list[np.ndarray], poses: np.ndarray, scores: np.ndarray
    ) -> np.ndarray | None:
        """Return the key's peak that the whole pattern far prefers, as when the key is covered."""
        peaks = np.flatnonzero((scores > np.roll(scores, 1)) & (scores >= np.roll(scores, -1)))
        if self.detail is None or len(peaks) < 2:
            return None
        size = float(abs(poses[0, 1]))
        fitted, correlations = self.detail.fit(
            pyramid, poses[peaks[np.argsort(-scores[peaks])[:_PEAKS]]], 4, (size, size), 0.03
        )
        evidence = self.detail.evidence(correlations, favour_best=True)
        best = evidence.argmax()
        others = np.abs(np.angle(fitted[:, 1] / fitted[best, 1])) > np.radians(3)
        return (
            fitted[best] if others.any() and evidence[best] > evidence[others].max() + _PLAIN_LEAD else None
        )

    def _ties(self, scores: np.ndarray, taught: np.ndarray) -> int:
        margin = max(0.05, 0.25 * (1 - float(np.median(taught[1:]))))
        tied, expected = scores > scores[0] - margin, taught > taught[0] - margin
        if self.order == ROUND:
            # The best angle's neighbours are the same answer, as far out as they resemble it when taught.
            shoulder = taught > (taught[0] + np.median(taught)) / 2
            allowed = shoulder | np.roll(shoulder, 1) | np.roll(shoulder, -1)
            if (tied & ~allowed).any():
                return ROUND
            return int((expected & ~np.roll(expected, 1)).sum())
        if (tied & ~expected).any() or self.order % expected.sum():
            return self.order
        return int(expected.sum())

    def _least_turned(self, pose: np.ndarray, order: int) -> np.ndarray:
        if order == ROUND:
            undo = abs(pose[1]) / pose[1]
            return compose(pose, np.array([self.pivot * (1 - undo), undo]))
        poses = compose(pose, turns_about(self.pivot, order))
        return poses[poses[:, 1].real.argmax()]


def find_symmetry(
    pyramid: list[np.ndarray], home: np.ndarray, lookalikes: np.ndarray, whole: Cells, detail: Cells
) -> Symmetry:
    """Return the symmetry that explains the `lookalikes`: moves from `home` that still fit, best first."""
    turned = lookalikes[np.abs(np.angle(lookalikes[:, 1])) > np.pi / 3][:5]
    if not len(turned):
        return Symmetry()
    pivots = turned[:, 0] / (1 - turned[:, 1])
    pivot = complex(pivots[np.abs(pivots[:, None] - pivots).sum(axis=1).argmin()])
    order = _order(whole, pyramid, home, pivot)
    if order == 1:
        return Symmetry()
    # For a round pattern, a sample of turns shows which cells differ; the search needs a step of a pixel.
    others = compose(home, turns_about(pivot, order or 23)[1:])
    correlations = detail.fit(pyramid, others, 2)[1]
    difference = 1 - (np.median(correlations, axis=0) if order == ROUND else correlations.min(axis=0))
    merit = difference * detail.weights
    chosen = np.argsort(-merit, kind="stable")[:_MOST_KEY_CELLS]
    chosen = chosen[(merit[chosen] > 0.4 * merit.max()) & (difference[chosen] > 0.15)]
    if not len(chosen):
        return Symmetry(order, pivot)
    key = detail.subset(chosen, merit[chosen])
    arm = np.abs(key.points - pivot / 2**key.level).mean()
    count = order or 12 * int(np.ceil(2 * np.pi * arm / 12))
    return Symmetry(order, pivot, key, key.score(pyramid, compose(home, turns_about(pivot, count))), detail)


def _order(cells: Cells, pyramid: list[np.ndarray], home: np.ndarray, pivot: complex) -> int:
    profile = cells.score(pyramid, compose(home, turns_about(pivot, 480)))
    around = np.arange(len(profile)) / len(profile)
    for order in range(_HIGHEST_ORDER, 1, -1):
        peaks = np.interp(np.arange(1, order) / order, around, profile, period=1)
        if peaks.min() >= max(ALIKE, np.quantile(profile, 0.2) + 0.15):
            return order
    return ROUND if np.quantile(profile, 0.1) >= ALIKE - 0.15 else 1
