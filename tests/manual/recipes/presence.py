"""Simulated panels, with or without a washer at one place."""

import cv2
import numpy as np
from samples import save
from simulated_things import scene


def panel(seed, is_present):
    image = scene(seed, 0, light=0.05)[0]
    x, y = np.random.default_rng(seed).integers(-3, 4, 2).tolist()
    if is_present:
        cv2.circle(image, (160 + x, 120 + y), 26, (190, 190, 198), cv2.FILLED, cv2.LINE_AA)
    return cv2.circle(image, (160, 120), 10, (25, 25, 25), cv2.FILLED, cv2.LINE_AA)


def lay_out(folder):
    for seed in range(12):
        save(folder / f"panels/{'present' if seed % 2 else 'absent'}/{seed}.png", panel(seed, seed % 2))
    save(folder / "with-washer.png", panel(21, True))
    save(folder / "without-washer.png", panel(22, False))
