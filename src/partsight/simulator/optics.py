"""The simulated camera and its lamp."""

import math
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np


@dataclass(frozen=True)
class Optics:
    """A camera. Places on the belt are complex millimetres from the axis of the stage, x + iy with y down."""

    width: int = 640
    height: int = 480
    pixels_per_mm: float = 5.0
    aim: complex = 0j
    """The place at the middle of the frame."""
    distortion: float = 0.0
    """The share by which the frame's corners are drawn in (barrel, above 0) or pushed out."""
    keystone: float = 0.0
    """The share by which things look smaller at a half diagonal above the middle: a tilted camera."""
    blur: float = 0.7
    noise: float = 2.0
    """The deviation in grey levels at mid grey. It grows with brightness, as shot noise does."""

    def __post_init__(self) -> None:
        if min(self.width, self.height) < 8 or not self.pixels_per_mm > 0 or min(self.blur, self.noise) < 0:
            raise ValueError(
                "optics need a frame of 8×8 px or more, a scale above 0, and no negative blur or noise"
            )
        if max(abs(self.distortion), abs(self.keystone)) > 0.2:
            raise ValueError("distortion and keystone must be between -0.2 and 0.2")

    @property
    def middle(self) -> complex:
        return complex(self.width - 1, self.height - 1) / 2

    def to_pixels(self, places: np.ndarray | complex) -> np.ndarray:
        """Return where places on the belt lie in the frame, as complex pixels."""
        ideal = (np.asarray(places) - self.aim) * (self.pixels_per_mm / abs(self.middle))
        ideal = ideal / (1 - self.keystone * ideal.imag)
        bent = ideal * (1 - self.distortion * np.minimum(np.abs(ideal) ** 2, 1.5))
        return self.middle + bent * abs(self.middle)

    @cached_property
    def field(self) -> np.ndarray:
        """Each pixel's offset from the middle, in half diagonals."""
        pixels = np.arange(self.width) + 1j * np.arange(self.height)[:, None]
        return ((pixels - self.middle) / abs(self.middle)).astype(np.complex64)

    @cached_property
    def places(self) -> np.ndarray:
        """The place that each pixel sees: the inverse of `to_pixels`."""
        ideal = self.field
        for _ in range(40 if self.distortion else 0):
            ideal = self.field / (1 - self.distortion * np.minimum(np.abs(ideal) ** 2, 1.5))
        return ideal / (1 + self.keystone * ideal.imag) * (abs(self.middle) / self.pixels_per_mm) + self.aim

    def expose(self, radiance: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """Return an 8-bit frame of a scene in which 1 is white."""
        scene = cv2.GaussianBlur(radiance, (0, 0), self.blur) if self.blur else radiance
        grain = (
            self.noise
            * np.sqrt(0.4 + 1.2 * np.maximum(scene, 0))
            * random.standard_normal(scene.shape, np.float32)
        )
        return np.clip(np.rint(255 * scene + grain), 0, 255).astype(np.uint8)


@dataclass(frozen=True)
class Light:
    """The lamp over the belt."""

    level: float = 1.0
    unevenness: float = 0.15
    """The share lost towards the corners, and gained from one side to the other."""
    flicker: float = 0.02
    drift: float = 0.0
    """The share gained with each frame; below 0, the lamp fades."""

    def __post_init__(self) -> None:
        if min(self.level, self.flicker) < 0 or not 0 <= self.unevenness <= 0.6 or self.drift <= -1:
            raise ValueError(
                "light needs a level and flicker of 0 or more, unevenness up to 0.6, and drift above -1"
            )

    def gain(self, frame: int, random: np.random.Generator) -> float:
        """Return the brightness for the frame with this number, with its drift and flicker."""
        return self.level * math.exp(
            min(frame * math.log1p(self.drift), 10) + self.flicker * random.standard_normal()
        )

    def spread(self, field: np.ndarray) -> np.ndarray:
        """Return the relative brightness at each offset from the frame's middle."""
        x, y = field.real, field.imag
        return 1 + self.unevenness * (0.25 - x * x - y * y - 0.4 * x - 0.3 * y)
