"""A part's outline as sub-pixel points x + iy, and its length, width and area."""

import math
from dataclasses import dataclass, replace
from typing import Literal

import cv2
import numpy as np

from partsight.sense.gauging.profiles import as_pairs

Alignment = Literal["rectangle", "axis"]
"""Which way a length runs: along the smallest enclosing rectangle, or along the long axis of inertia."""


@dataclass(frozen=True)
class Silhouette:
    """The points of an outline, in order."""

    points: np.ndarray
    band: float  # points that differ by less than this differ only by noise
    cut: np.ndarray  # whether each point lies on the border of what was searched, and not on an edge

    @property
    def area(self) -> float:
        """The area inside the outline, with any holes."""
        around = self.points - self.points.mean()
        return abs(float((around.conj() * np.roll(around, 1)).imag.sum())) / 2

    @property
    def centre(self) -> complex:
        """The centre of that area."""
        moments = cv2.moments(as_pairs(self.points - self.points.mean()).astype(np.float32))
        return complex(self.points.mean()) + complex(moments["m10"], moments["m01"]) / moments["m00"]

    @property
    def alignment(self) -> Alignment:
        """The one that suits the shape: the axis for a slender part that is no rectangle, such as a screw."""
        pairs = as_pairs(self.points).astype(np.float32)
        short, long = sorted(cv2.minAreaRect(pairs)[1])
        is_boxy = cv2.contourArea(cv2.convexHull(pairs)) > 0.9 * short * long
        return "axis" if long > 1.5 * short and not is_boxy else "rectangle"

    def with_points(self, points: np.ndarray) -> "Silhouette":
        """Return the same outline in another unit, given its points in that."""
        return replace(self, points=points, band=self.band * float(points.std() / self.points.std()))

    def heading(self, alignment: Alignment) -> complex:
        """Return the unit direction in which the length runs."""
        pairs = as_pairs(self.points - self.points.mean()).astype(np.float32)
        if alignment == "axis":
            moments = cv2.moments(pairs)
            return complex(np.exp(0.5j * math.atan2(2 * moments["mu11"], moments["mu20"] - moments["mu02"])))
        _, (along, across), degrees = cv2.minAreaRect(pairs)
        return complex(np.exp(1j * math.radians(degrees + 90 * (across > along))))

    def outermost(self, direction: complex) -> tuple[complex, int]:
        """Return where a flat jaw that closes against this unit direction would touch, and the nearest point.

        The very farthest point would be too far by the noise, so those that are level with it are averaged.
        """
        turned = self.points / direction
        reach = turned.real.max()
        for _ in range(4):
            level = np.flatnonzero(abs(turned.real - reach) <= self.band)
            reach = np.median(turned.real[level])
        middle = level[np.argsort(turned.imag[level])[len(level) // 2]]
        if len(level) > 5:  # a parabola keeps the crown of a curve
            reach = np.polynomial.Polynomial.fit(turned.imag[level], turned.real[level], 2)(
                turned.imag[middle]
            )
        else:
            reach = turned.real[middle := level[turned.real[level].argmax()]]
        return complex(reach, turned.imag[middle]) * direction, int(middle)

    def extent(self, direction: complex) -> tuple[float, int, int]:
        """Return the size along a unit direction, and the indices of the points at its two ends."""
        (start, first), (end, last) = self.outermost(-direction), self.outermost(direction)
        return ((end - start) / direction).real, first, last
