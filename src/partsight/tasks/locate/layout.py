"""The places of a tray, and which found part lies in which."""

from collections.abc import Iterable
from typing import Any

import numpy as np

_TOLERANCE = 0.35  # of the distance between neighbouring places
_TURNS = np.radians([0, -3, 3, -6, 6, -10, 10, -15, 15])


def centres_of(poses: Iterable[Any]) -> np.ndarray:
    """Return the (n, 2) positions of poses."""
    return np.reshape([(pose.x, pose.y) for pose in poses], (-1, 2))


def reading_order(centres: np.ndarray) -> list[int]:
    """Return the indices of points row by row from the top left, also if their grid is a little turned."""
    if len(centres) < 2:
        return list(range(len(centres)))
    points = centres @ (1, 1j)
    steps = _steps_to_nearest(points)
    # A grid's neighbours lie in four directions, which the fourth power brings together.
    if abs(direction := np.mean(np.exp(4j * np.angle(steps)))) > 0.8:
        points = points * np.exp(-1j * np.angle(direction) / 4)
    downwards = np.argsort(points.imag)
    breaks = np.flatnonzero(np.diff(points.imag[downwards]) > np.median(abs(steps)) / 2) + 1
    return [int(index) for row in np.split(downwards, breaks) for index in row[np.argsort(points.real[row])]]


class Layout:
    """The centres of a full tray's parts in reading order."""

    def __init__(self, places: np.ndarray) -> None:
        self._places = places @ (1, 1j)
        self._tolerance = _TOLERANCE * abs(_steps_to_nearest(self._places)).min()

    def fit(self, centres: np.ndarray) -> list[tuple[int | None, np.ndarray]] | None:
        """Return for each place the index of its part, or None if it is empty, and where the place is now.

        The tray may have moved and turned a little. Where several fits are possible, as when a whole row
        is empty, the least move wins. If the parts do not lie as in the tray, there is no fit.
        """
        points = centres @ (1, 1j)
        middle = points[abs(points - points.mean()).argmin()]
        anchors = self._places[np.argsort(abs(self._places - middle))]
        for anchor in anchors:
            for turn in np.exp(1j * _TURNS):
                places = (self._places - anchor) * turn + middle
                distances = abs(points[:, None] - places)
                nearest = distances.argmin(axis=1)
                if distances.min(axis=1).max() <= self._tolerance and len(set(nearest)) == len(points):
                    places = _fitted(self._places, self._places[nearest], points)
                    part_at = {int(place): index for index, place in enumerate(nearest)}
                    return [
                        (part_at.get(number), np.array([place.real, place.imag]))
                        for number, place in enumerate(places)
                    ]
        return None


def _steps_to_nearest(points: np.ndarray) -> np.ndarray:
    steps = points - points[:, None]
    nearest = (abs(steps) + np.diag(np.full(len(points), np.inf))).argmin(axis=1)
    return steps[np.arange(len(points)), nearest]


def _fitted(places: np.ndarray, taught: np.ndarray, found: np.ndarray) -> np.ndarray:
    """Return the places under the rigid move that best takes `taught` to `found`."""
    turn = np.exp(1j * np.angle(np.vdot(taught - taught.mean(), found - found.mean())))
    return (places - taught.mean()) * turn + found.mean()
