"""Overexposure: what a frame's brighter light leaves of the pattern."""

from dataclasses import replace

import cv2
import numpy as np

from partsight.sense.pattern.cells import build_pyramid
from partsight.sense.pattern.disambiguation import Candidate
from partsight.sense.pattern.search import search
from partsight.sense.pattern.view import View
from partsight.sense.pose import Pose

_WHITE = 253.5  # after smoothing, and with noise that dips below the ceiling
_LEAST_BURNT = 0.1  # of the pattern, beyond what was white when it was taught
_LEAST_AGREEMENT = 0.2


def through_saturation(
    view: View, pyramid: list[np.ndarray], candidate: Candidate, count: int, limit: float
) -> tuple[Candidate, View]:
    """A second opinion on a low score, from the pattern burnt out as far as the frame is there."""
    patch, mask, centre, noise, scale_range = view.lesson
    if candidate.score >= limit or not candidate.clear:
        return candidate, view
    level = _burn_level(build_pyramid(patch, 0)[0], mask, centre, pyramid[0], candidate.pose)
    if level is None:
        return candidate, view
    try:
        burnt = View(np.minimum(patch, level), mask, centre, noise, scale_range)
    except ValueError:
        return candidate, view
    turned_deceptive = burnt.lookalikes.deceptive and not view.lookalikes.deceptive
    if turned_deceptive or burnt.symmetry.order != view.symmetry.order:
        return candidate, view
    # Less is left to go by, so chance scores higher.
    handicap = max(burnt.min_score - view.min_score, 0.0)
    for other in search(burnt, pyramid, count, limit + handicap):
        same = view.ruler.apart(other.pose, candidate.pose) < view.same_pose
        if same and other.clear and other.score - handicap >= limit:
            return replace(other, score=other.score - handicap), burnt
    return candidate, view


def _burn_level(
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
