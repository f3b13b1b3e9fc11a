"""Holes, bosses and rings: circles fitted to sub-pixel edges, past burrs, notches and dirt."""

import math
from dataclasses import dataclass, field, replace

import cv2
import numpy as np

from partsight.sense.gauging.edges import Polarity, checked_point, consensus, probe_edges, signs
from partsight.sense.gauging.profiles import as_complex, as_pairs
from partsight.sense.grey import require_grey

SMALLEST_DIAMETER = 6.0
_MOST_PROBES = 360


@dataclass(frozen=True)
class Circle:
    """A circle that was fitted to edge points."""

    x: float
    y: float
    diameter: float
    roughness: float
    """The root mean square distance of the fitted edge points from the circle."""
    coverage: float
    """The share of the circumference along which the edge was found."""
    polarity: Polarity
    """`rising` for a dark hole in a bright part."""
    points: np.ndarray = field(repr=False, compare=False)
    contrast: float = 0.0
    """The median height of the step across the edge, in grey levels."""

    @property
    def centre(self) -> tuple[float, float]:
        return self.x, self.y


def fit_circle(points: np.ndarray) -> tuple[complex, float]:
    """Return the least-squares centre and radius for points x + iy."""
    middle = points.mean()
    around = points - middle
    terms = np.column_stack([2 * around.real, 2 * around.imag, np.ones(len(points))])
    x, y, _ = np.linalg.lstsq(terms, np.abs(around) ** 2)[0]
    centre = complex(middle + complex(x, y))
    return centre, float(np.abs(points - centre).mean())


def circle_through(points: np.ndarray, coverage: float, polarity: Polarity) -> Circle:
    """Return the circle that fits points x + iy best."""
    centre, radius = fit_circle(points)
    roughness = float(np.abs(points - centre).std())
    return Circle(centre.real, centre.imag, 2 * radius, roughness, coverage, polarity, as_pairs(points))


def default_reach(diameter: float) -> float:
    """Return how far a circle's edge is sought: 15% of the diameter, from 4 to 20 pixels."""
    return float(np.clip(0.15 * diameter, 4, 20))


def find_circle(
    image: np.ndarray,
    centre: tuple[float, float],
    diameter: float,
    reach: float | None = None,
    polarity: Polarity = "either",
) -> Circle | None:
    """Return the circle whose edge lies within `reach` pixels of the expected one, if there is one."""
    require_grey(image)
    expected = checked_point(centre)
    if not SMALLEST_DIAMETER <= diameter < math.inf:
        raise ValueError(f"a circle must be at least {SMALLEST_DIAMETER:g} px across, not {diameter}")
    reach = default_reach(diameter) if reach is None else reach
    if not 0 < reach < math.inf:
        raise ValueError(f"the reach must be above 0, not {reach}")
    found = []
    for sign in signs(polarity):
        # The second pass probes squarely across the edge, wherever the first one found it.
        rough = _trace(image, expected, diameter / 2, min(reach, 0.45 * diameter), sign)
        if rough and abs(complex(*rough.centre) - expected) + abs(rough.diameter - diameter) / 2 <= reach + 1:
            found.append(
                _trace(image, complex(*rough.centre), rough.diameter / 2, 1 + _slack(diameter / 2), sign)
            )
    return min(filter(None, found), key=lambda circle: abs(circle.diameter - diameter), default=None)


def detect_circles(image: np.ndarray, smallest: float = 10.0) -> list[Circle]:
    """Return the clear circles in an image, largest first."""
    require_grey(image)
    smooth: np.ndarray = cv2.GaussianBlur(image, (0, 0), 1.2)
    circles: list[Circle] = []
    darkest, brightest = np.percentile(smooth, [0.1, 99.9])
    for level in np.linspace(darkest, brightest, 8)[1:-1]:
        for contour in cv2.findContours(
            (smooth > level).view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE
        )[0]:
            if len(contour) < 2.5 * smallest:
                continue
            points = as_complex(contour[:, 0])
            centre, radius = fit_circle(points)
            if np.median(np.abs(np.abs(points - centre) - radius)) > 0.04 * radius + 0.3:
                continue
            if 2 * radius < max(smallest, SMALLEST_DIAMETER) or _known(centre, 2 * radius, circles):
                continue
            circle = find_circle(image, (centre.real, centre.imag), 2 * radius, 3 + 0.03 * radius)
            if (
                circle
                and circle.coverage > 0.8
                and not _known(complex(*circle.centre), circle.diameter, circles)
            ):
                circles.append(circle)
    return sorted(circles, key=lambda circle: -circle.diameter)


def _known(centre: complex, diameter: float, circles: list[Circle]) -> bool:
    return any(
        abs(centre - complex(*other.centre)) + abs(diameter - other.diameter) / 2 < 2 for other in circles
    )


def _slack(radius: float) -> float:
    """Return how far from round a circle may look, as it does to a tilted camera."""
    return 0.5 + 0.02 * radius


def _trace(image: np.ndarray, centre: complex, radius: float, reach: float, sign: int) -> Circle | None:
    probes = int(np.clip(2 * np.pi * radius, 32, _MOST_PROBES))
    outwards = np.exp(2j * np.pi * np.arange(probes) / probes)
    edges = probe_edges(image, centre + radius * outwards, outwards, reach, sign)

    def misfit(chosen: np.ndarray) -> np.ndarray:
        middle, size = fit_circle(edges.points[chosen])
        return np.abs(np.abs(edges.points - middle) - size)

    agree = consensus(edges, misfit, 3, _slack(radius))
    if agree is None:
        return None
    points = edges.points[agree]
    middle, size = fit_circle(points)
    # Blur draws the steepest slope of a curved edge inwards, by its variance over twice the radius.
    swell = min(float(np.median(edges.blur_variances[agree])) / (2 * size**2), 0.1)
    circle = circle_through(
        middle + (points - middle) * (1 + swell), len(points) / probes, "rising" if sign > 0 else "falling"
    )
    return replace(circle, contrast=float(np.median(edges.contrasts[agree])))
