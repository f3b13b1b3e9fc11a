"""What simulated parts are drawn with: shapes as signed distances, ground metal, and flaws.

Places are complex numbers in millimetres, x + iy with y down, so a part is drawn exactly at any pose.
"""

from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

from partsight.sense.pose import Pose

FLAW_KINDS = ("scratch", "pit", "stain", "chatter", "unground", "cross-grind")
_TILE = 512


def disc(at: np.ndarray, centre: complex, diameter: float) -> np.ndarray:
    """Return the distance to a circle, which is negative inside it."""
    return np.abs(at - centre) - diameter / 2


def slab(at: np.ndarray, centre: complex, width: float, height: float, corner: float = 0.0) -> np.ndarray:
    """Return the distance to a rectangle with rounded corners, which is negative inside it."""
    x = np.abs(at.real - centre.real) - (width / 2 - corner)
    y = np.abs(at.imag - centre.imag) - (height / 2 - corner)
    outside = np.sqrt(np.maximum(x, 0) ** 2 + np.maximum(y, 0) ** 2)
    return outside + np.minimum(np.maximum(x, y), 0) - corner


def filled(distance: np.ndarray, softness: float) -> np.ndarray:
    """Return 1 inside and 0 outside, with a ramp `softness` wide on each side of the outline."""
    ramp = np.clip(distance / softness, -1, 1)
    return 0.5 - ramp * (0.75 - 0.25 * ramp * ramp)


def noise(at: np.ndarray, length: float, width: float, seed: int) -> np.ndarray:
    """Return smooth noise with a deviation of about 1, in blobs of `length` (along x) by `width` mm."""
    start_x, start_y = np.random.default_rng(seed).uniform(0, _TILE, 2).tolist()
    x, y = at.real * (3 / length) + start_x, at.imag * (3 / width) + start_y
    # Sheared, so that the tile's repeats do not line up along or across the blobs.
    x = x + 0.037 * y
    places = [np.asarray(values - _TILE * np.floor(values / _TILE), np.float32) for values in (x, y)]
    return cv2.remap(_noise_tile(), places[0], places[1], cv2.INTER_LINEAR)


def ground(at: np.ndarray, seed: int, depth: float = 1.0) -> np.ndarray:
    """Return the brightness, about 1, of metal ground along x."""
    marks = 0.045 * noise(at, 9, 0.28, seed) + 0.025 * noise(at, 30, 0.9, seed + 1)
    return 1 + depth * (marks + 0.012 * noise(at, 14, 9, seed + 2))


@dataclass(frozen=True)
class Flaw:
    """One of `FLAW_KINDS` on a part, with its centre and size in millimetres."""

    kind: str
    centre: complex
    size: float = 5.0
    angle: float = 0.0
    strength: float = 1.0

    def __post_init__(self) -> None:
        if self.kind not in FLAW_KINDS:
            raise ValueError(f"there is no flaw called {self.kind!r}; choose from {', '.join(FLAW_KINDS)}")
        if not self.size > 0:
            raise ValueError(f"a flaw's size must be above 0 mm, not {self.size}")

    def distance(self, at: np.ndarray) -> np.ndarray:
        """Return the distance to the flaw's outline, which is negative inside it."""
        local = self._local(at)
        if self.kind == "scratch":
            return slab(local + 0.15j * local.real**2 / self.size, 0j, self.size, min(0.6, self.size), 0.25)
        lobes = 1 + 0.12 * np.sin(3 * np.angle(local) + self.angle)
        return np.abs(local) * lobes - self.size * (0.2 if self.kind == "pit" else 0.45)

    def mark(self, surface: np.ndarray, at: np.ndarray, pixel: float, seed: int) -> None:
        """Change `surface` in place. The last three kinds alter the texture and keep the mean brightness."""
        window = self.window(at)
        if window is None:
            return
        at, sound = at[window], surface[window]
        local = self._local(at)
        looks = {
            "scratch": lambda: (
                sound * (0.62 + 0.5 * np.tanh(4 * local.imag + 0.6 * local.real**2 / self.size - 0.5))
            ),
            "pit": lambda: sound * (0.45 + 1.2 * local.imag / self.size + 0.08 * noise(at, 0.4, 0.4, seed)),
            "stain": lambda: sound * (0.7 + 0.05 * noise(at, 1.5, 1.5, seed)),
            "chatter": lambda: sound * (1 + 0.16 * np.sin(2 * np.pi * at.real / 1.1)),
            "unground": lambda: 1 + 0.13 * noise(at, 0.4, 0.4, seed),
            "cross-grind": lambda: ground(at * np.complex64(np.exp(1.1j)), seed + 3, 2.0),
        }
        softness = pixel if self.kind in ("scratch", "pit") else max(pixel, 0.12 * self.size)
        sound += (looks[self.kind]() - sound) * filled(self.distance(at), softness) * self.strength

    def window(self, at: np.ndarray) -> tuple[slice, slice] | None:
        """Return the rows and columns that the flaw can reach, or None if it is out of view."""
        stride = 4
        coarse = at[::stride, ::stride]
        slack = 1.5 * abs(coarse[0, 0] - coarse[-1, -1]) / max(coarse.shape)
        left, top, width, height = cv2.boundingRect(
            (np.abs(coarse - self.centre) < 0.7 * self.size + slack).view(np.uint8)
        )
        return (
            np.s_[stride * top : stride * (top + height), stride * left : stride * (left + width)]
            if width
            else None
        )

    def _local(self, at: np.ndarray) -> np.ndarray:
        return (at - self.centre) / Pose(0, 0, self.angle).turn


@cache
def _noise_tile() -> np.ndarray:
    """Return one period of the noise, and a last row and column that repeat the first."""
    white = np.random.default_rng(0).standard_normal((_TILE, _TILE), np.float32)
    tile = cv2.GaussianBlur(np.pad(white, (8, 9), "wrap"), (0, 0), 1.0)[8:-8, 8:-8]
    return np.ascontiguousarray(tile / tile.std())
