"""Overexposure: what a frame's brighter light leaves of the pattern."""

from dataclasses import replace

import cv2
import numpy as np

from partsight.sense.pattern.crowd import search
from partsight.sense.pattern.disambiguation import Candidate, disambiguate
from partsight.sense.pattern.model import PatternModel
from partsight.sense.pose import Pose

_WHITE = 253.5  # after smoothing, and with noise that dips below the ceiling
_LEAST_SATURATED = 0.1  # of the pattern, beyond what was white when it was taught
_LEAST_AGREEMENT = 0.2


def through_saturation(
    model: PatternModel, pyramid: list[np.ndarray], miss: Candidate, count: int, limit: float
) -> list[tuple[Candidate, PatternModel]]:
    """Return the places that reach the limit once the pattern is clipped as the frame is at `miss`."""
    patch, mask, centre, noise, scale_range = model.arguments
    if miss.score >= limit or not miss.clear or (level := _clipping_level(model, pyramid, miss.pose)) is None:
        return []
    try:
        clipped = PatternModel(np.minimum(patch, level), mask, centre, noise, scale_range)
    except ValueError:
        return []
    turned_ambiguous = clipped.similarity.ambiguous and not model.similarity.ambiguous
    if turned_ambiguous or clipped.symmetry.order != model.symmetry.order:
        return []

    def is_confirmed(pose: np.ndarray) -> bool:
        """Return whether the pattern as it was taught also wins clearly in this pose."""
        first = miss
        if count > 1 and not model.metric.overlaps(pose, miss.pose):
            first = disambiguate(model, pyramid, pose[None], hops=1, last_try=True, crowd=True)
        is_same = first.clear and model.metric.apart(pose, first.pose) < model.same_pose
        return is_same and (first is miss or _clipping_level(model, pyramid, pose) is not None)

    # Less is left to go by, so chance scores higher.
    handicap = max(clipped.min_score - model.min_score, 0.0)
    return [
        (replace(place, score=place.score - handicap), clipped)
        for place in search(clipped, pyramid, count, limit + handicap)
        if place.clear and place.score - handicap >= limit and is_confirmed(place.pose)
    ]


def _clipping_level(model: PatternModel, pyramid: list[np.ndarray], pose: np.ndarray) -> float | None:
    """Return the taught brightness above which the frame is white, or None if light does not explain it.

    Light saturates the brightest parts first. A white cover, or a missing part against a backlight, does not.
    """
    taught, frame, mask, centre = model.pyramid[0], pyramid[0], model.mask, model.home[0]
    matrix = Pose.from_complex(*pose).matrix((centre.real, centre.imag))
    seen = cv2.warpAffine(frame, matrix, taught.shape[::-1], flags=cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP)
    # What lies outside the frame reads as black, so is never taken for saturated.
    inside = (mask > 0) & (taught < _WHITE)
    white, brightness = seen[inside] >= _WHITE, taught[inside]
    if white.sum() < _LEAST_SATURATED * np.count_nonzero(mask) or white.all():
        return None
    order = np.argsort(brightness, kind="stable")
    white = white[order]
    # For each level: the share of unsaturated pixels below it, less the share of saturated ones.
    agreement = np.cumsum(~white) / np.count_nonzero(~white) - np.cumsum(white) / np.count_nonzero(white)
    if agreement.max() < _LEAST_AGREEMENT:
        return None
    # The level that leaves the fewest pixels on the wrong side.
    return float(brightness[order[np.cumsum(np.where(white, -1, 1)).argmax()]])
