"""Straight edges, fitted to sub-pixel points."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from partsight.sense.gauging.edges import Polarity, checked_point, consensus, probe_edges, signs
from partsight.sense.gauging.profiles import as_pairs
from partsight.sense.grey import require_grey
from partsight.sense.pose import Pose

_SHORTEST = 8.0
_MOST_PROBES = 200


@dataclass(frozen=True)
class Line:
    """A straight edge that was fitted to edge points."""

    x: float
    y: float
    """The middle of the stretch that was found."""
    angle: float
    """In degrees, anticlockwise on screen."""
    roughness: float
    coverage: float
    polarity: Polarity
    points: np.ndarray = field(repr=False, compare=False)
    contrast: float = 0.0
    """The median height of the step across the edge, in grey levels."""

    @property
    def centre(self) -> tuple[float, float]:
        return self.x, self.y

    def distance_to(self, point: tuple[float, float]) -> float:
        """Return the distance of a point, measured square to the line."""
        return abs(((checked_point(point) - complex(self.x, self.y)) / Pose(0, 0, self.angle).turn).imag)


def line_through(points: np.ndarray, coverage: float, polarity: Polarity) -> Line:
    """Return the line that fits points x + iy best."""
    middle, heading = _fit(points)
    pose = Pose.from_complex(middle, heading)
    roughness = float(((points - middle) / heading).imag.std())
    return Line(pose.x, pose.y, pose.angle, roughness, coverage, polarity, as_pairs(points))


def find_line(
    image: np.ndarray,
    start: tuple[float, float],
    end: tuple[float, float],
    reach: float = 8.0,
    polarity: Polarity = "either",
) -> Line | None:
    """Return the straight edge within `reach` pixels of the one expected, or None if there is none.

    `rising` means brighter on the right of someone walking from `start` to `end`.
    """
    require_grey(image)
    first, last = checked_point(start), checked_point(end)
    length = abs(last - first)
    if length < _SHORTEST or not 0 < reach < math.inf:
        raise ValueError(f"a line must be at least {_SHORTEST:g} px long, and its reach above 0")
    middles = np.linspace(first, last, min(round(length), _MOST_PROBES))
    found = [_trace(image, middles, 1j * (last - first) / length, reach, sign) for sign in signs(polarity)]
    return min(
        filter(None, found), key=lambda line: line.distance_to(start) + line.distance_to(end), default=None
    )


def _fit(points: np.ndarray) -> tuple[complex, complex]:
    middle = complex(points.mean())
    heading = complex(np.exp(0.5j * np.angle(((points - middle) ** 2).sum())))
    return middle, heading if ((points[-1] - points[0]) / heading).real > 0 else -heading


def _trace(image: np.ndarray, middles: np.ndarray, across: complex, reach: float, sign: int) -> Line | None:
    edges = probe_edges(image, middles, np.full(len(middles), across), reach, sign)

    def misfit(chosen: np.ndarray) -> np.ndarray:
        middle, heading = _fit(edges.points[chosen])
        return np.abs(((edges.points - middle) / heading).imag)

    agree = consensus(edges, misfit, 2, 0.6 + 0.003 * abs(middles[-1] - middles[0]))
    if agree is None:
        return None
    line = line_through(
        edges.points[agree], agree.sum().item() / len(middles), "rising" if sign > 0 else "falling"
    )
    return replace(line, contrast=float(np.median(edges.contrasts[agree])))
