"""From taught images to patches: cut out the first, align the others to it, and average those alike."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import cv2
import numpy as np

from partsight.result import Box
from partsight.sense.grey import noise_level, require_grey
from partsight.sense.pattern.cells import build_pyramid
from partsight.sense.pattern.crowd import search
from partsight.sense.pattern.model import PatternModel
from partsight.sense.pattern.search import finish
from partsight.sense.pose import Pose

_SMALLEST_SIDE = 12
_MOST_MODELS = 4
_SAME_APPEARANCE = 0.55
_ALIGNABLE = 0.3


@dataclass
class _Group:
    model: PatternModel
    patches: list[np.ndarray] = field(default_factory=list)


def box_centre(box: Box) -> tuple[float, float]:
    x, y, width, height = box
    return x + (width - 1) / 2, y + (height - 1) / 2


def teach_state(
    images: Sequence[np.ndarray], box: Box | None, mask: np.ndarray | None, scale_range: float
) -> dict[str, np.ndarray]:
    """Return the arrays that a `Locator` is made from."""
    if not len(images):
        raise ValueError("a locator needs at least one image")
    if not 0 <= scale_range <= 0.3:
        raise ValueError(f"the range of scale must be from 0 to 0.3, not {scale_range}")
    for image in images:
        require_grey(image)
    box, inside = _taught_area(images[0], box, mask)
    window, origin = _surroundings(box, images[0].shape)
    first, inside = images[0][window].astype(np.float32), np.ascontiguousarray(inside[window])
    centre = complex(*box_centre(box)) - origin
    noise = noise_level(first)
    patches, skipped = [first], []
    if len(images) > 1:
        groups = [_Group(PatternModel(first, inside, centre, noise, scale_range), [first])]
        for index, image in enumerate(images[1:], 1):
            score, group, pose = _best_alignment(groups, image)
            if score < _ALIGNABLE:
                skipped.append(index)
                continue
            patch = _aligned(image, pose, centre, first, inside)
            if score >= _SAME_APPEARANCE or len(groups) == _MOST_MODELS:
                group.patches.append(patch)
                continue
            try:
                groups.append(_Group(PatternModel(patch, inside, centre, noise, scale_range), [patch]))
            except ValueError:
                skipped.append(index)
        patches = [np.mean(group.patches, axis=0) for group in groups]
    return {
        "patches": np.stack(patches),
        "mask": inside,
        "centre": np.array([centre.real, centre.imag]),
        "box": np.array(box),
        "noise": np.array(noise),
        "scale_range": np.array(float(scale_range)),
        "skipped": np.array(skipped, int),
    }


def _taught_area(image: np.ndarray, box: Box | None, mask: np.ndarray | None) -> tuple[Box, np.ndarray]:
    rows, columns = image.shape
    allowed = np.ones(image.shape, np.uint8)
    if mask is not None:
        if mask.shape != image.shape or not mask.any():
            raise ValueError("the mask must have the first image's size, and mark part of it")
        allowed = (mask > 0).astype(np.uint8)
    x, y, width, height = (round(value) for value in (cv2.boundingRect(allowed) if box is None else box))
    if min(width, height) < _SMALLEST_SIDE:
        raise ValueError(f"the box is {width}×{height} px; each side needs at least {_SMALLEST_SIDE}")
    if x < 0 or y < 0 or x + width > columns or y + height > rows:
        raise ValueError(f"the box {x},{y},{width},{height} is not inside the {columns}×{rows} image")
    inside: np.ndarray = np.zeros_like(allowed)
    inside[y : y + height, x : x + width] = allowed[y : y + height, x : x + width]
    if np.count_nonzero(inside) < _SMALLEST_SIDE**2:
        raise ValueError("the mask leaves too little of the box to locate by")
    if mask is not None and box is None:
        # A part's outline lies on its mask's border, and needs some background beside it to show.
        side = 2 * max(3, round(0.04 * np.sqrt(width * height))) + 1
        inside = cv2.dilate(inside, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (side, side)))
    return (x, y, width, height), inside


def _surroundings(box: Box, shape: tuple[int, ...]) -> tuple[tuple[slice, slice], complex]:
    """Return the box with enough around it to blur it, and to see what could be mistaken for it."""
    x, y, width, height = box
    margin = 8 + round(0.4 * np.sqrt(width * height))
    left, top = max(x - margin, 0), max(y - margin, 0)
    right, bottom = min(x + width + margin, shape[1]), min(y + height + margin, shape[0])
    return (slice(top, bottom), slice(left, right)), complex(left, top)


def _best_alignment(groups: list[_Group], image: np.ndarray) -> tuple[float, _Group, np.ndarray]:
    pyramid = build_pyramid(image, groups[0].model.depth)
    found = [
        (candidate, group) for group in groups for candidate in search(group.model, pyramid, 1, _ALIGNABLE)
    ]
    # A pose that barely beats another would blur the pattern with a misplaced copy.
    clear = [(candidate, group) for candidate, group in found if candidate.clear]
    if not clear:
        return 0.0, groups[0], np.empty(0)
    best, group = max(clear, key=lambda pair: pair[0].score)
    return best.score, group, finish(group.model, pyramid, best)[0]


def _aligned(
    image: np.ndarray, pose: np.ndarray, centre: complex, first: np.ndarray, inside: np.ndarray
) -> np.ndarray:
    """Return the example in the first patch's frame, and with its brightness and contrast."""
    matrix = Pose.from_complex(*pose).matrix((centre.real, centre.imag))
    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    patch = cv2.warpAffine(
        image.astype(np.float32), matrix, first.shape[::-1], flags=flags, borderMode=cv2.BORDER_REPLICATE
    )
    ours, theirs = patch[inside > 0], first[inside > 0]
    return (patch - ours.mean()) * (theirs.std() / max(ours.std(), 1e-3)) + theirs.mean()
