"""Small drawn parts that raw pixels can tell apart, for quick jobs."""

import cv2
import numpy as np
from samples import PIXELS

from partsight.images import encode_png
from partsight.jobs.lessons import Item

DETECTOR = {"kind": "defects", "framing": "off", **PIXELS}
IHDR = {"kind": "classify", "features": "pixels", "learner": "ihdr", "framing": "off"}


def part(seed, spot=0, level=120):
    """Stripes with a grain of their own, and a spot that is `spot` levels brighter."""
    image = level + 25 * np.sin(np.arange(96) / 2) + np.random.default_rng(seed).normal(0, 12, (96, 96))
    image[40:56, 40:56] += spot
    return image.clip(0, 255).astype(np.uint8)


def parts(label, seeds, **looks):
    return [Item(part(seed, **looks), label) for seed in seeds]


def dial(angle, seed=0):
    """A hand that points `angle` degrees anticlockwise from three o'clock."""
    image, tip = np.zeros((96, 96)), 48 + 48j + 40 * np.exp(-1j * np.radians(angle))
    cv2.line(image, (48, 48), (round(tip.real), round(tip.imag)), 150, 12)
    noise = np.random.default_rng([seed, round(angle) % 360]).normal(50, 8, image.shape)
    return (cv2.GaussianBlur(image, (0, 0), 4) + noise).clip(0, 255).astype(np.uint8)


def write_folder(root, items):
    for number, item in enumerate(items):
        path = root / item.label / f"{item.name or number}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(encode_png(item.image))
    return root
