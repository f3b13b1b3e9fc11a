"""From maps of scores to regions, each with a pixel outline and the name of a taught defect."""

from collections import Counter
from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from partsight.learn.patches.config import CONFIG
from partsight.learn.patches.discriminant import Discriminant
from partsight.learn.patches.memory import most_novel
from partsight.result import Region
from partsight.sense.resampling import as_pixels, shift, stretch, transform
from partsight.tasks.defects.extraction import PatchFeatures
from partsight.tasks.defects.scorers import AnomalyMap, Evidence
from partsight.tasks.defects.scoring import DIGITS
from partsight.tasks.labels import UNKNOWN

_MOST_REGIONS = 50
_ONE_DEVIATION = np.exp(CONFIG.log_score_per_deviation)
_MOST_TRACED_PIXELS = 256**2


def find_regions(
    maps: Sequence[AnomalyMap],
    limit: float,
    features: PatchFeatures,
    evidence: Evidence,
    discriminants: Sequence[Discriminant | None],
    shape: tuple[int, ...],
) -> tuple[Region, ...]:
    """Return the places that are over the limit, worst first, in the pixels of an image of this shape."""
    blocks = [block for scores in maps for block in zip(scores.values, scores.to_view, strict=True)]
    found = [
        (peak, outline, index)
        for index, (scores, to_view) in enumerate(blocks)
        for peak, outline in _outlines(scores, limit, to_view)
    ]
    kept: list[tuple[float, np.ndarray, int]] = []
    for peak, outline, index in sorted(found, key=lambda region: -region[0]):
        # The limit is for the mean of a few patches. Beside a real defect, one just over it is mostly noise.
        if kept and peak < min(limit * _ONE_DEVIATION, kept[0][0] / _ONE_DEVIATION):
            break
        # Spots overlap, and several scorers may see one flaw.
        reach = abs(blocks[index][1][0, 0])
        if not any(block != index and _gap(outline, other) < reach for _, other, block in kept):
            kept.append((peak, outline, index))
    regions = []
    for peak, outline, _ in kept[:_MOST_REGIONS]:
        pixels = as_pixels(transform(features.placement.to_image, outline), shape)
        x, y, width, height = cv2.boundingRect(np.array(pixels, np.int32))
        regions.append(
            Region(_name(outline, features, evidence, discriminants), (x, y, width, height), peak, pixels)
        )
    return tuple(regions)


def _gap(one: np.ndarray, other: np.ndarray) -> float:
    """Return the distance between the boxes around two outlines, which is negative if they overlap."""
    return float(np.max([one.min(axis=0) - other.max(axis=0), other.min(axis=0) - one.max(axis=0)]))


def _outlines(scores: np.ndarray, limit: float, to_view: np.ndarray) -> Iterator[tuple[float, np.ndarray]]:
    if not (over := scores > limit).any():
        return
    count, blobs = cv2.connectedComponents(over.view(np.uint8))
    peaks = np.zeros(count)
    np.maximum.at(peaks, blobs[over].astype(int), scores[over])
    logs = np.log(np.maximum(scores, 1e-3)).astype(np.float32)
    for blob in np.argsort(-peaks, kind="stable")[: min(count - 1, _MOST_REGIONS)]:
        # About halfway down: a strong defect lifts its surroundings over the limit, a faint one its core.
        level = 0.45 * np.log(peaks[blob])
        yield (
            round(float(peaks[blob]), DIGITS),
            transform(to_view, _trace(logs, blobs == blob, level, to_view[0, 0])),
        )


def _trace(logs: np.ndarray, blob: np.ndarray, level: float, zoom: float) -> np.ndarray:
    """Return the contour at `level` around a blob, in the map's own columns and rows."""
    near = cv2.dilate(blob.view(np.uint8), np.ones((3, 3)))
    x, y, width, height = cv2.boundingRect(near)
    crop = np.where(near, logs, min(level, 0) - 1)[y : y + height, x : x + width].astype(np.float32)
    zoom = max(2, min(abs(zoom), (_MOST_TRACED_PIXELS / crop.size) ** 0.5))
    fine = cv2.resize(crop, (round(zoom * width), round(zoom * height)), interpolation=cv2.INTER_CUBIC)
    inside = (fine >= min(level, fine.max())).view(np.uint8)
    contours, _ = cv2.findContours(inside, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    contour = max(contours, key=cv2.contourArea)
    points = cv2.approxPolyDP(contour, 0.7, closed=True)[:, 0]
    return transform(shift(x, y) @ stretch(fine.shape, crop.shape), points)


def _name(
    outline: np.ndarray,
    features: PatchFeatures,
    evidence: Evidence,
    discriminants: Sequence[Discriminant | None],
) -> str:
    resemblance: Counter[str] = Counter()
    for grid, (patches, novelty), discriminant in zip(
        features.grids, evidence.patches, discriminants, strict=True
    ):
        if discriminant and len(rows := grid.near(outline)):
            rows = rows[most_novel(novelty[rows], CONFIG.marked_patches)]
            responses = np.average(discriminant.responses(patches[rows]), axis=0, weights=novelty[rows])
            resemblance.update(dict(zip(discriminant.labels, responses, strict=True)))
    return (
        max(resemblance, key=resemblance.__getitem__)
        if resemblance.total() > CONFIG.least_resemblance
        else UNKNOWN
    )
