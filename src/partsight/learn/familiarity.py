"""How far from the examples of its class something may lie before it counts as never taught."""

import numpy as np

from partsight.learn.calibration import upper_limit

_STRANGERS = 0.02  # the share of familiar parts that may be taken for new
_TWIN = 0.2  # of the spread within a class
_LEAST_GROUPS = 4


def twin_groups(squares: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """For each point the first of its near-duplicates, from squared distances."""
    groups = np.arange(len(classes))
    for number in np.flatnonzero(np.bincount(classes) > _LEAST_GROUPS):
        rows = np.flatnonzero(classes == number)
        within = squares[rows][:, rows]
        firsts = (within <= _TWIN**2 * within.mean()).argmax(axis=1)
        # A few tight clusters are variants of the part, and leaving one out would stretch the limit.
        if len(np.unique(firsts)) >= _LEAST_GROUPS:
            groups[rows] = rows[firsts]
    return groups


def nearest_distances(
    squares: np.ndarray, classes: np.ndarray, groups: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """To the nearest classmate outside each point's group, and to the nearest point of another class."""
    mates = classes[:, None] == classes
    rival = np.where(mates, np.inf, squares).min(axis=1)
    own = np.where(mates & (groups[:, None] != groups), squares, np.inf).min(axis=1)
    return np.sqrt(own), np.sqrt(rival)


def distance_limits(own: np.ndarray, rival: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """One limit a class, from the output of `nearest_distances`."""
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
    tail = min(2.5, float(upper_limit(own[known] / usual[members], _STRANGERS, least_spread=0.1)))
    return np.maximum(usual * tail, np.where(sizes, 0.15, 0.5) * gap)
