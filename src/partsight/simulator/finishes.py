"""Machined metal under changing light, angle and dust: four finishes, and a shaft with three.

A finish is a height map in the tool's own coordinates, u along the cut and v across it. All four
share one lamp model and one range of brightness, so only their texture tells them apart.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import cv2
import numpy as np

Random = np.random.Generator
SHAFT_ZONES = ("polished", "turned", "milled")
_BELT_GREY = 22


class Shaft(NamedTuple):
    """A picture of a shaft, with the truth about its zones."""

    image: np.ndarray
    zones: np.ndarray  # each pixel's index into the shaft's zones, -1 on the belt


def draw_finish(
    finish: str, random: Random, shape: tuple[int, int] = (220, 220), max_turn: float = 20.0
) -> np.ndarray:
    """Return a uint8 picture of one of FINISHES, with its cut within `max_turn` degrees of the vertical."""
    across, along = _coordinates(shape, random.uniform(-max_turn, max_turn))
    return _photograph(_lit(_relief(finish, along, across, random), _lamp(random)), random)


def draw_shaft(
    random: Random,
    angle: float = 0.0,
    shape: tuple[int, int] = (512, 512),
    zones: Sequence[str] = SHAFT_ZONES,
) -> Shaft:
    """Return a shaft on a dark belt, which points from its first zone at `angle` degrees anticlockwise."""
    if not zones:
        raise ValueError("a shaft needs at least one zone")
    axial, radial = _coordinates(shape, angle)
    half_length, radius = 0.45 * min(shape), 0.11 * min(shape)
    borders = (np.arange(1, len(zones)) + random.uniform(-0.12, 0.12, len(zones) - 1)) / len(zones)
    index = np.digitize(axial, (2 * borders - 1) * half_length)
    index[(np.abs(axial) > half_length) | (np.abs(radial) > radius)] = -1

    lamp = _lamp(random)
    roundness = 1 - 0.3 * (radial / radius) ** 2
    light = _BELT_GREY / 110 * (1 + 0.1 * _noise(axial, radial, 3, 3, random))
    for zone, finish in enumerate(zones):
        light = np.where(index == zone, roundness * _lit(_relief(finish, radial, axial, random), lamp), light)
    return Shaft(_photograph(light, random), index)


def _coordinates(shape: tuple[int, int], degrees: float) -> tuple[np.ndarray, np.ndarray]:
    if min(shape) < 2:
        raise ValueError(f"a picture needs at least 2×2 pixels, not {shape}")
    y, x = np.indices(shape, dtype=np.float32)
    return _turned(x - (shape[1] - 1) / 2, y - (shape[0] - 1) / 2, degrees)


def _turned(x: np.ndarray, y: np.ndarray, degrees: float) -> tuple[np.ndarray, np.ndarray]:
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    return x * cos - y * sin, x * sin + y * cos


def _noise(u: np.ndarray, v: np.ndarray, length: float, width: float, random: Random) -> np.ndarray:
    """Smooth noise with grains of about `length` pixels along u and `width` along v."""
    grains = random.standard_normal((256, 256), dtype=np.float32)
    return cv2.remap(grains, u / length + 128, v / width + 128, cv2.INTER_CUBIC, borderMode=cv2.BORDER_WRAP)


def _grooves(position: np.ndarray, pitch: float, random: Random) -> np.ndarray:
    """The scallops that a round tool tip leaves, one per `pitch`."""
    return pitch * ((position / pitch + random.random()) % 1 - 0.5) ** 2


def _milled(u: np.ndarray, v: np.ndarray, random: Random) -> np.ndarray:
    radius, pitch, centre = random.uniform(170, 320), random.uniform(10, 13), random.uniform(-60, 60)
    arc = (u - centre) ** 2 / (2 * radius)
    leading = _grooves(v + arc, pitch, random) + 0.2 * _noise(u, v + arc, 50, 2, random)
    trailing = _grooves(v - arc, pitch, random)  # the back of the cutter crosses the first marks
    return 0.8 * leading + random.uniform(0.15, 0.5) * trailing


def _turned_on_lathe(u: np.ndarray, v: np.ndarray, random: Random) -> np.ndarray:
    wander = 0.25 * _noise(u, v, 40, 12, random)
    return _grooves(v + wander, random.uniform(6, 8), random) + 0.2 * _noise(u, v, 120, 2, random)


def _scratches(
    u: np.ndarray, v: np.ndarray, width: float, length: float, fan: float, random: Random
) -> np.ndarray:
    """Four strokes, `fan` degrees apart on average, each pressing harder in some places."""
    height = np.zeros_like(u)
    for _ in range(4):
        along, across = _turned(u, v, random.normal(0, fan))
        pressure = 1 + 0.35 * _noise(along, across, 120, 40, random)
        height += pressure * _noise(along, across, length, width * random.uniform(0.8, 1.25), random)
    return 0.13 * width * height


# Sandpaper and a file both leave straight scratches, and every range of the two overlaps.
def _polished(u: np.ndarray, v: np.ndarray, random: Random) -> np.ndarray:
    return _scratches(u, v, random.uniform(1.4, 2.1), random.uniform(18, 45), random.uniform(3, 9), random)


def _filed(u: np.ndarray, v: np.ndarray, random: Random) -> np.ndarray:
    return _scratches(u, v, random.uniform(1.9, 2.8), random.uniform(30, 70), random.uniform(1, 6), random)


_RELIEFS: dict[str, Callable[[np.ndarray, np.ndarray, Random], np.ndarray]] = {
    "milled": _milled,
    "polished": _polished,
    "turned": _turned_on_lathe,
    "filed": _filed,
}
FINISHES = tuple(_RELIEFS)


def _relief(finish: str, u: np.ndarray, v: np.ndarray, random: Random) -> np.ndarray:
    if finish not in _RELIEFS:
        raise ValueError(f"the finish must be one of {', '.join(FINISHES)}, not {finish!r}")
    return _RELIEFS[finish](u, v, random) + 0.05 * _noise(u, v, 1.5, 1.5, random)


def _lamp(random: Random) -> tuple[float, float]:
    """The slopes, down and to the right, of the facet that mirrors the lamp into the camera."""
    azimuth, tilt = random.uniform(0, 2 * math.pi), random.uniform(0.25, 0.55)
    return tilt * math.sin(azimuth), tilt * math.cos(azimuth)


def _lit(height: np.ndarray, lamp: tuple[float, float]) -> np.ndarray:
    down, right = np.gradient(height)
    light = 0.45 + np.exp(-((down - lamp[0]) ** 2 + (right - lamp[1]) ** 2) / 0.3)
    return light / light.mean()


def _photograph(light: np.ndarray, random: Random) -> np.ndarray:
    rows, columns = light.shape
    falloff, _ = _coordinates((rows, columns), random.uniform(0, 360))
    grey = light * random.uniform(85, 140) * (1 + random.uniform(0, 0.4) * falloff / max(rows, columns))
    grey = grey.astype(np.float32)
    for _ in range(random.poisson(rows * columns / 8000)):
        centre = int(random.integers(columns)), int(random.integers(rows))
        is_fibre = random.random() < 0.2
        axes = (int(random.integers(6, 18)), 0) if is_fibre else random.integers(1, 4, 2).tolist()
        shade = float(random.choice([35, 60, 210]))
        cv2.ellipse(grey, centre, axes, random.uniform(0, 180), 0, 360, (shade,), cv2.FILLED)
    grey = cv2.GaussianBlur(grey, (0, 0), random.uniform(0.45, 0.8))
    return np.rint(grey + random.normal(0, 2, grey.shape)).clip(0, 255).astype(np.uint8)
