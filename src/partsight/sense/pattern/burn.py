"""Overexposure: what a frame's brighter light leaves of the pattern."""

import cv2
import numpy as np

from partsight.sense.pose import Pose

_WHITE = 253.5  # after smoothing, and with noise that dips below the ceiling
_LEAST_BURNT = 0.1  # of the pattern, beyond what was white when it was taught
_LEAST_AGREEMENT = 0.2


def burn_level(
    taught: np.ndarray, mask: np.ndarray, centre: complex, frame: np.ndarray, pose: np.ndarray
) -> float | None:
    """The taught brightness above which the frame is white at `pose`, or None if light does not explain it.

    Light burns the brightest parts first. A white cover, or a missing part against a backlight, does not.
    """
    matrix = Pose.from_complex(*pose).matrix((centre.real, centre.imag))
    seen = cv2.warpAffine(frame, matrix, taught.shape[::-1], flags=cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP)
    # What lies outside the frame reads as black, so is never taken for burnt.
    inside = (mask > 0) & (taught < _WHITE)
    white, brightness = seen[inside] >= _WHITE, taught[inside]
    if white.sum() < _LEAST_BURNT * np.count_nonzero(mask) or white.all():
        return None
    order = np.argsort(brightness, kind="stable")
    white = white[order]
    # For each level: the share of unburnt pixels below it, less the share of burnt ones.
    agreement = np.cumsum(~white) / np.count_nonzero(~white) - np.cumsum(white) / np.count_nonzero(white)
    if agreement.max() < _LEAST_AGREEMENT:
        return None
    # The level that leaves the fewest pixels on the wrong side.
    return float(brightness[order[np.cumsum(np.where(white, -1, 1)).argmax()]])
