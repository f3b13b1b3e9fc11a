"""Three drawn shapes that every learner can tell apart."""

import cv2
import numpy as np
from samples import noisy


def shape(name, seed, jitter=1):
    image = np.full((96, 96), 40, np.uint8)
    drawn = {
        "ring": lambda: cv2.circle(image, (48, 48), 30, 200, 9),
        "bar": lambda: cv2.line(image, (14, 48), (82, 48), 200, 14),
        "cross": lambda: cv2.drawMarker(image, (48, 48), 200, cv2.MARKER_TILTED_CROSS, 55, 9),
    }
    return noisy(drawn[name](), seed, shift=np.random.default_rng(seed).integers(-jitter, jitter + 1, 2))
