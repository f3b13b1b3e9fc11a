"""The fixed random wiring from pixels to LIRA's units, and the choice of its sparsity."""

import math
from dataclasses import dataclass, replace
from itertools import product

import cv2
import numpy as np

WHITE = 255
MAX_UNITS = 1 << 26  # the coder packs a unit and one of 64 images into 32 bits
ACTIVITY_RANGE = (1.0, 5.0)  # the authors' range for c in K = c·√N


@dataclass(frozen=True)
class Wiring:
    """How a mask is drawn. The defaults are the texture paper's."""

    units: int = 512_000
    on: int = 3
    off: int = 5
    window: tuple[int, int] = (10, 10)  # rows, columns
    eta: float = 1.0
    binary: bool = False

    def __post_init__(self) -> None:
        if not 1 <= self.units <= MAX_UNITS:
            raise ValueError(f"units must be from 1 to {MAX_UNITS}, not {self.units}")
        if min(self.on, self.off) < 0 or self.on + self.off < 1:
            raise ValueError(f"a unit needs a connection, not {self.on} ON and {self.off} OFF")
        if len(self.window) != 2 or min(self.window) < 1:
            raise ValueError(f"the window must be two positive sizes, not {self.window}")
        if not 0 < self.eta <= 1:
            raise ValueError(f"eta must be above 0 and at most 1, not {self.eta}")
        if self.binary and self.on + self.off > math.prod(self.window):
            raise ValueError(
                f"a {self.window} window has too few pixels for {self.on + self.off} connections"
            )

    @property
    def ceiling(self) -> int:
        """Thresholds are uniform from 0 to this grey level."""
        return 1 if self.binary else max(1, round(self.eta * WHITE))


@dataclass(frozen=True, eq=False)
class Mask:
    """Each unit's connections, ON before OFF. ON passes above its threshold, OFF below it."""

    shape: tuple[int, int]
    on: int
    pixels: np.ndarray  # (units, connections) uint32: flat indices into an image
    thresholds: np.ndarray  # (units, connections) uint8

    def __len__(self) -> int:
        return len(self.pixels)


def check_images(images: np.ndarray, shape: tuple[int, int] | None = None) -> np.ndarray:
    images = np.asarray(images)
    if images.dtype != np.uint8 or images.ndim != 3 or 0 in images.shape[1:]:
        raise ValueError(f"expected uint8 images of shape (n, H, W), got {images.dtype} of {images.shape}")
    if shape is not None and images.shape[1:] != shape:
        raise ValueError(f"expected images of shape {shape}, got {images.shape[1:]}")
    return images


def _corner_grid(shape: tuple[int, ...], window: tuple[int, int]) -> tuple[int, int]:
    if shape[0] < window[0] or shape[1] < window[1]:
        raise ValueError(f"a {window} window does not fit into images of shape {shape}")
    return shape[0] - window[0] + 1, shape[1] - window[1] + 1


def draw_mask(shape: tuple[int, int], wiring: Wiring, seed: int) -> Mask:
    """Return the random connections of all units, which the seed fixes."""
    random = np.random.default_rng(seed)
    size = wiring.units, wiring.on + wiring.off
    flat = np.arange(math.prod(shape), dtype=np.uint32).reshape(shape)
    rows, columns = _corner_grid(shape, wiring.window)
    corners = flat[:rows, :columns].ravel()
    cells = flat[: wiring.window[0], : wiring.window[1]].ravel()

    chosen = random.integers(len(cells), size=size, dtype=np.uint32)
    if wiring.binary:
        _make_distinct(chosen, len(cells), random)
    pixels = cells[chosen]
    # Units in raster order read the image once, front to back.
    pixels += corners[np.sort(random.integers(len(corners), size=wiring.units, dtype=np.uint32)), None]

    # Against whole grey levels, a real threshold acts as its floor for ON and its ceiling for OFF.
    thresholds = random.integers(wiring.ceiling, size=size, dtype=np.uint16).astype(np.uint8)
    thresholds += np.tile(np.arange(size[1]) >= wiring.on, (wiring.units, 1))
    return Mask(shape, wiring.on, pixels, thresholds)


def _make_distinct(chosen: np.ndarray, cells: int, random: np.random.Generator) -> None:
    """Redraw repeated pixels: one binary pixel wired both ways would kill its unit."""
    for column in range(1, chosen.shape[1]):
        units = np.arange(len(chosen))
        while len(units := units[(chosen[units, :column] == chosen[units, column, None]).any(axis=1)]):
            chosen[units, column] = random.integers(cells, size=len(units))


def _pass_rates(images: np.ndarray, wiring: Wiring) -> np.ndarray:
    """Return how often an ON connection passes in a sample of the windows, as (images, rows, columns)."""
    rows, columns = _corner_grid(images.shape[1:], wiring.window)
    sample = np.s_[: rows : math.ceil(rows / 32), : columns : math.ceil(columns / 32)]
    passing = (np.minimum(image, wiring.ceiling).astype(np.float32) / wiring.ceiling for image in images)
    return np.array(
        [cv2.blur(share, wiring.window[::-1], anchor=(0, 0))[sample] for share in passing], ndmin=3
    )


def _activity(pass_rates: np.ndarray, wiring: Wiring) -> np.ndarray:
    """Return each image's c in K = c·√N, where K is the number of active units expected of a random mask."""
    firing = pass_rates**wiring.on * (1 - pass_rates) ** wiring.off
    return firing.mean(axis=(1, 2)) * math.sqrt(wiring.units)


def choose_wiring(images: np.ndarray, wiring: Wiring) -> Wiring:
    """Return the wiring nearest to the given one that keeps most images within the authors' range of c."""
    if not len(check_images(images)):
        raise ValueError("choosing the ON and OFF counts needs at least one image")
    sample = images[:: math.ceil(len(images) / 32)]
    counts = sorted(
        product(range(1, 7), range(1, 9)),
        key=lambda pair: abs(pair[0] - wiring.on) + abs(pair[1] - wiring.off),
    )
    etas = [wiring.eta] if wiring.binary else [wiring.eta, 1.0, 0.7, 0.5, 0.35, 0.25, 0.12]
    pass_rates = {eta: _pass_rates(sample, replace(wiring, eta=eta)) for eta in etas}
    low, high = ACTIVITY_RANGE
    best, best_miss = wiring, math.inf
    for (on, off), eta in product([(wiring.on, wiring.off), *counts], pass_rates):
        if wiring.binary and on + off > math.prod(wiring.window):
            continue
        candidate = replace(wiring, on=on, off=off, eta=eta)
        activity = _activity(pass_rates[eta], candidate).clip(1e-3)
        miss = np.abs(np.log(activity / activity.clip(low, high))).mean()
        if miss < best_miss:
            best, best_miss = candidate, miss
        if miss < 0.05:
            break
    return best
