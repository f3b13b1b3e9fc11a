"""A simulated bar of known size, drawn by the exact share of each pixel that its sides cover."""

import cv2
import numpy as np


def bar(
    length: float,
    width: float,
    angle: float,
    seed: int,
    size: tuple[int, int] = (320, 320),
    blur: float = 1.0,
    noise: float = 2.0,
    shadow: float = 0.0,
) -> np.ndarray:
    """Return a dark bar near the middle of a bright belt. `shadow` is the blur of one that it casts."""
    random = np.random.default_rng(seed)
    centre = complex(*(np.array(size) / 2 + random.uniform(-5, 5, 2)))
    turn = np.exp(1j * np.radians(angle))
    on_bar = (np.arange(size[0]) + 1j * np.arange(size[1])[:, None] - centre) / turn
    cover = _covered(length / 2 - abs(on_bar.real), turn) * _covered(width / 2 - abs(on_bar.imag), turn)
    belt = 200 - 90 * cv2.GaussianBlur(np.roll(cover, (9, 6), (0, 1)), (0, 0), shadow) if shadow else 200
    image = cv2.GaussianBlur(60 * cover + belt * (1 - cover), (0, 0), blur)
    return (
        (image + noise * random.standard_normal(image.shape, np.float32))
        .round()
        .clip(0, 255)
        .astype(np.uint8)
    )


def _covered(depth: np.ndarray, turn: complex) -> np.ndarray:
    """Return the share of a square pixel that lies behind a straight edge, `depth` from its centre."""
    wide, narrow = max(abs(turn.real), abs(turn.imag)), max(min(abs(turn.real), abs(turn.imag)), 1e-4)
    start = depth.clip(-1, 1) + (wide + narrow) / 2
    ramps = ((1, 0), (-1, wide), (-1, narrow), (1, wide + narrow))
    return sum(sign * (start - step).clip(0) ** 2 for sign, step in ramps) / (2 * wide * narrow)
