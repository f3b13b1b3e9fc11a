"""Simulated ground metal with flaws about 20 pixels across, for the attention benchmark."""

import cv2
import numpy as np

FLAWS = ["scratch", "pit", "stain", "rough", "smooth"]
FLAW_SIDE = 20
SENSOR_NOISE = 3


def noise(rng: np.random.Generator, shape: tuple[int, ...], across: float, down: float) -> np.ndarray:
    blurred = cv2.GaussianBlur(rng.standard_normal(shape, np.float32), (0, 0), sigmaX=across, sigmaY=down)
    return blurred / blurred.std()


def ground_metal(rng: np.random.Generator, height: int, width: int) -> np.ndarray:
    """Fine and coarse grinding marks, of varying depth, as levels about zero."""
    shape = height, width
    marks = 8 * noise(rng, shape, 12, 0.7) + 3 * noise(rng, shape, 30, 3) + 2 * noise(rng, shape, 1, 1)
    depth = cv2.resize(rng.uniform(0.8, 1.2, (8, 8)).astype(np.float32), (width, height))
    return marks * depth


def flawed(rng: np.random.Generator, patch: np.ndarray, kind: str, strength: float) -> np.ndarray:
    """Return a patch of metal, two flaws wide, with a flaw in its middle."""
    down, across = np.mgrid[-FLAW_SIDE:FLAW_SIDE, -FLAW_SIDE:FLAW_SIDE]
    disc = strength * np.clip((FLAW_SIDE / 2 + 1 - np.hypot(down, across)) / 3, 0, 1)
    if kind == "scratch":
        angle = np.radians(rng.uniform(20, 160))  # one that runs along the marks is just another mark
        off_line = across * np.sin(angle) - down * np.cos(angle)
        return patch + rng.choice([-25, 25]) * disc * np.exp(-((off_line / 1.1) ** 2))
    if kind == "pit":
        return patch + disc * (-30 + 2 * (across + down))
    if kind == "stain":
        return patch - 25 * strength * np.exp(-(down**2 + across**2) / 100)
    if kind == "rough":
        return patch + 9 * disc * noise(rng, patch.shape, 0.8, 0.8)
    return patch * (1 - disc)


class Plate:
    """One piece of metal under its own uneven light."""

    def __init__(self, rng: np.random.Generator, height: int, width: int) -> None:
        self.rng, self.metal = rng, ground_metal(rng, height, width)
        corners = rng.uniform(0.85, 1.15, (3, 3)).astype(np.float32) * rng.uniform(0.9, 1.1)
        self.light = cv2.resize(corners, (width, height), interpolation=cv2.INTER_CUBIC)
        self.image = self._photograph(self.metal, self.light)

    def with_flaw(self, kind: str, strength: float) -> tuple[np.ndarray, int, int]:
        """Return the image with one flaw at a random place, and that place's x and y."""
        y, x = self.rng.integers(FLAW_SIDE, np.array(self.image.shape) - FLAW_SIDE)
        around = np.s_[y - FLAW_SIDE : y + FLAW_SIDE, x - FLAW_SIDE : x + FLAW_SIDE]
        image = self.image.copy()
        image[around] = self._photograph(
            flawed(self.rng, self.metal[around], kind, strength), self.light[around]
        )
        return image, x, y

    def _photograph(self, metal: np.ndarray, light: np.ndarray) -> np.ndarray:
        levels = (130 + metal) * light + SENSOR_NOISE * self.rng.standard_normal(metal.shape, np.float32)
        return levels.clip(0, 255).round().astype(np.uint8)
