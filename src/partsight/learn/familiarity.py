"""How far from the examples of its class something may lie before it counts as never taught."""

from dataclasses import dataclass

import numpy as np

from partsight.learn.calibration import upper_limit
from partsight.learn.ridge import bordered

_STRANGERS = 0.02  # the share of familiar parts that may be taken for new
_TWIN = 0.2  # of the spread within a class
_LEAST_GROUPS = 4


@dataclass(frozen=True)
class Neighbours:
    """Points and their squared distances. Only as many leading features count as `empty` was told."""

    points: np.ndarray
    norms: np.ndarray
    squares: np.ndarray

    @classmethod
    def empty(cls, length: int) -> "Neighbours":
        return cls(np.empty((0, length), np.float32), np.empty(0), np.empty((0, 0)))

    def extended(self, new: np.ndarray) -> "Neighbours":
        old, points = len(self.points), np.concatenate([self.points, new[:, : self.points.shape[1]]])
        exact = points.astype(float)
        norms = np.concatenate([self.norms, np.vecdot(exact[old:], exact[old:])])
        squares = np.maximum(norms[:, None] + norms[old:] - 2 * (exact @ exact[old:].T), 0)
        return Neighbours(points, norms, bordered(self.squares, squares))

    def distances(self, queries: np.ndarray, allowed: np.ndarray) -> np.ndarray:
        """From each query to the nearest of the points that its row of `allowed` marks."""
        queries = queries[:, : self.points.shape[1]]
        nearest = (self.norms - 2 * (queries @ self.points.T)).min(axis=1, where=allowed, initial=np.inf)
        return np.sqrt(np.maximum(nearest + np.vecdot(queries, queries), 0))

    def twin_groups(self, classes: np.ndarray, among: np.ndarray) -> np.ndarray:
        """Return for each of the points `among`, the first of its near-duplicates there."""
        groups = among.copy()
        for number in np.flatnonzero(np.bincount(classes[among]) > _LEAST_GROUPS):
            rows = among[members := classes[among] == number]
            within = self.squares[rows][:, rows]
            firsts = (within <= _TWIN**2 * within.mean()).argmax(axis=1)
            # A few tight clusters are variants of the part, and leaving one out would stretch the limit.
            if len(np.unique(firsts)) >= _LEAST_GROUPS:
                groups[members] = rows[firsts]
        return groups

    def nearest(self, classes: np.ndarray, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """To the nearest classmate outside each point's group, and to the nearest point of another class."""
        mates = classes[:, None] == classes
        rival = np.where(mates, np.inf, self.squares).min(axis=1)
        own = np.where(mates & (groups[:, None] != groups), self.squares, np.inf).min(axis=1)
        return np.sqrt(own), np.sqrt(rival)


def distance_limits(own: np.ndarray, rival: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Return one limit a class, from the output of `Neighbours.nearest`."""
    count = classes.max() + 1
    gap = np.full(count, np.inf)
    np.minimum.at(gap, classes, rival)
    gap[np.isinf(gap)] = 0
    known = np.isfinite(own) & (own > 0)
    logs, members = np.log(own[known]), classes[known]
    sizes = np.bincount(members, minlength=count)
    if len(logs) < 4:
        return np.maximum(0.8 * gap, 1.5 * own[known].max(initial=1e-3))
    # Classes differ in spread. Each is drawn towards the mean of all, the more the smaller it is.
    usual = np.exp((np.bincount(members, logs, count) + 4 * logs.mean()) / (sizes + 4))
    tail = min(
        2.5,
        float(
            upper_limit(
                own[known] / usual[members], _STRANGERS, least_spread=0.1, tail_from=round(1 / _STRANGERS)
            )
        ),
    )
    return np.maximum(usual * tail, np.where(sizes, 0.15, 0.5) * gap)
