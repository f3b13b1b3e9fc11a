"""A variation model: the colour that each place of a part may have, where parts can be registered."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import reduce

import cv2
import numpy as np

from partsight.images import to_grey
from partsight.learn.patches.config import CONFIG
from partsight.sense.resampling import corners, grid_shape, resize, stretch, transform, warp

_LEAST_PARTS = 3
_LEAST_SIDE, _LEAST_RIM = 16, 2
_LEAST_DEVIATION = 0.3  # in tolerances
_STEPS = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 20, 1e-4)
_SATURATED, _DARK = 245, 20


def thumbnail(view: np.ndarray) -> np.ndarray:
    rows, columns = grid_shape(view.shape, CONFIG.thumbnail_side**2)
    return resize(view, (columns, rows))


@dataclass(frozen=True)
class Registered:
    """A thumbnail in the template's pose and brightness."""

    pixels: np.ndarray
    to_thumbnail: np.ndarray
    correlation: float
    white: float  # the level at which it was saturated
    rim: int  # pixels at the edge that show what the others do not, as the part has moved


@dataclass(frozen=True)
class PositionModel:
    """What good parts look like at each position, once they are aligned."""

    template: np.ndarray
    references: np.ndarray  # registered thumbnails of good parts
    groups: np.ndarray
    tolerance: np.ndarray  # of each pixel, in grey levels
    later: tuple[tuple[np.ndarray, int], ...] = ()  # corrections and unusual parts, with their groups

    @classmethod
    def fit(cls, thumbnails: Sequence[np.ndarray], groups: Sequence[int]) -> "PositionModel | None":
        """Return None for surfaces, and for parts that do not look alike in the same places."""
        first = max(thumbnails, key=np.ndim)
        if len(set(groups)) < _LEAST_PARTS or min(first.shape[:2]) < _LEAST_SIDE:
            return None
        alike = np.stack([_like(first, small) for small in thumbnails])
        template = alike[
            np.abs(alike - np.median(alike, axis=0)).reshape(len(alike), -1).sum(axis=1).argmin()
        ]
        registered = [_register(template, small) for small in thumbnails]
        if np.median([aligned.correlation for aligned in registered]) < CONFIG.least_alignment:
            return None
        references = np.stack([aligned.pixels for aligned in registered])
        model = cls(template, references, np.array(groups), np.ones(template.shape[:2], np.float32))
        residuals = [
            model.deviations(aligned, group) for aligned, group in zip(registered, groups, strict=True)
        ]
        # The worst example at each pixel is left out, or a flawed one would excuse its own flaw.
        usual = np.sqrt(np.square(np.sort(residuals, axis=0)[:-1]).mean(axis=0))
        floor = CONFIG.least_tolerance * max(float(template.mean()), 64)
        return replace(model, tolerance=cv2.dilate(usual, np.ones((3, 3))) + np.float32(floor))

    def register(self, thumbnail: np.ndarray) -> Registered:
        return _register(self.template, thumbnail)

    def widened(self, references: Sequence[np.ndarray], groups: Sequence[int]) -> "PositionModel":
        return replace(self, later=tuple(zip(references, groups, strict=True)))

    def deviations(self, image: Registered, without: int | None = None) -> np.ndarray:
        """Return how far each pixel is from the same place of the most alike good parts, in tolerances.

        Only a few are asked, so that known pieces in a combination that no good part had stand out.
        """
        first = [
            reference
            for reference, group in zip(self.references, self.groups, strict=True)
            if group != without
        ]
        first.sort(key=lambda reference: cv2.norm(reference, image.pixels, cv2.NORM_L1))
        least = np.full(self.tolerance.shape, 255, np.uint8)
        for reference in first[: CONFIG.compared_parts] + [
            reference for reference, group in self.later if group != without
        ]:
            _, clipped = cv2.threshold(reference, image.white, 0, cv2.THRESH_TRUNC)
            difference = cv2.absdiff(image.pixels, clipped)
            difference = reduce(cv2.max, cv2.split(difference))
            cv2.min(least, cv2.blur(difference, (3, 3)), dst=least)
        deviations, inner = np.zeros_like(self.tolerance), (slice(image.rim, -image.rim),) * 2
        deviations[inner] = least[inner] / self.tolerance[inner]
        return deviations


def worst_deviation(deviations: np.ndarray) -> float:
    """Return the mean of the few worst pixels."""
    worst = np.partition(deviations.ravel(), -CONFIG.pooled_pixels)[-CONFIG.pooled_pixels :]
    return max(float(worst.mean()), _LEAST_DEVIATION)


def _like(template: np.ndarray, image: np.ndarray) -> np.ndarray:
    image = resize(image, (template.shape[1], template.shape[0]))
    if image.ndim == template.ndim:
        return image
    return to_grey(image) if image.ndim == 3 else cv2.cvtColor(image, cv2.COLOR_GRAY2RGB)


def _register(template: np.ndarray, thumbnail: np.ndarray) -> Registered:
    image = _like(template, thumbnail)
    size = template.shape[1], template.shape[0]
    fixed, moving = (resize(to_grey(pixels), (size[0] // 2, size[1] // 2)) for pixels in (template, image))
    correlation, motion = 0.0, np.eye(3)
    with suppress(cv2.error):  # raised if the images have nothing in common
        start = np.eye(2, 3, dtype=np.float32)
        correlation, motion[:2] = cv2.findTransformECC(fixed, moving, start, cv2.MOTION_EUCLIDEAN, _STEPS)
    # Registration turns and shifts but never scales, so that a part of another size stands out.
    doubled = stretch(fixed.shape, template.shape)
    to_image = doubled @ motion @ np.linalg.inv(doubled)
    moved = warp(image, to_image, size)
    ours, theirs = moved[::3, ::3].ravel(), template[::3, ::3].ravel()
    usable = (np.minimum(ours, theirs) > _DARK) & (np.maximum(ours, theirs) < _SATURATED)
    gain = float(np.median(theirs[usable] / ours[usable])) if usable.any() else 1.0
    to_thumbnail = stretch(template.shape, thumbnail.shape) @ to_image
    edges = corners((0, 0, *size))
    rim = _LEAST_RIM + min(round(np.abs(transform(to_image, edges) - edges).max()), min(size) // 8)
    white = min(255, 255 * gain)
    return Registered(cv2.convertScaleAbs(moved, alpha=gain), to_thumbnail, float(correlation), white, rim)
