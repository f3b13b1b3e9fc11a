"""Simulated bars of known size, on a plain belt."""

import cv2
import numpy as np
from samples import noisy


def cover(length, width, angle=0.0, centre=(120.3, 119.6), size=240):
    """The share of each pixel that a bar covers. The angle is anticlockwise on screen."""
    places = np.arange(size) + 1j * np.arange(size)[:, None] - complex(*centre)
    on_bar = places * np.exp(1j * np.radians(angle))
    return (length / 2 + 0.5 - abs(on_bar.real)).clip(0, 1) * (width / 2 + 0.5 - abs(on_bar.imag)).clip(0, 1)


def on_belt(shape, seed=0, colour=60, shadow=0):
    """A part on a bright belt, on which it may cast a soft shadow of so many grey levels."""
    belt = 200 - shadow * cv2.GaussianBlur(np.roll(shape, (9, 6), (0, 1)), (0, 0), 8)
    if np.ndim(colour):
        shape, belt = shape[..., None], belt[..., None]
    return noisy(cv2.GaussianBlur(shape * colour + (1 - shape) * belt, (0, 0), 1) + 0.5, seed)


def bar(length=160.0, width=40.0, angle=0.0, seed=0, **looks):
    return on_belt(cover(length, width, angle), seed, **looks)


def bolt(length=160.0, angle=0.0, seed=0, shank=20.0):
    """A shank with a head that is 50 px wide at its left end."""
    head = 120 + 120j - (length / 2 - 8) * np.exp(-1j * np.radians(angle))
    shape = np.maximum(cover(length, shank, angle, (120, 120)), cover(16, 50, angle, (head.real, head.imag)))
    return on_belt(shape, seed, shadow=50)
