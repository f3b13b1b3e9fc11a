"""Hard-coded attention: the outlines of whatever contrasts with the border of an image."""

from dataclasses import dataclass

import cv2
import numpy as np

from partsight.sense.resampling import resize

_WORKING_SIDE = 160
_SQUARE = np.ones((3, 3), np.uint8)
_LEAST_CONTRAST = 10  # grey levels
_LEAST_SHARE = 0.002  # of the image; anything smaller is dust


@dataclass(frozen=True)
class Outline:
    """The contour of one part, with its size and direction."""

    points: np.ndarray  # (n, 2) x and y, in the image's pixels
    centre: np.ndarray
    area: float
    share: float  # of the image
    axis: float  # radians, clockwise on screen, known only up to half a turn
    elongation: float  # the long axis over the short one
    cut_off: bool


def find_outlines(pixels: np.ndarray) -> list[Outline]:
    """Return the outlines of parts on a plain background, lighter or darker than it, largest first."""
    size = np.array(pixels.shape[1::-1])
    small_size = np.maximum(1, np.round(size * min(1, _WORKING_SIDE / size.max()))).astype(int)
    small = cv2.blur(resize(pixels, (int(small_size[0]), int(small_size[1]))), (3, 3))
    background = np.median(_border(small), axis=0)
    difference = cv2.absdiff(small, np.resize(background, 4).astype(float))
    if difference.ndim == 3:
        difference = np.maximum(np.maximum(difference[..., 0], difference[..., 1]), difference[..., 2])
    otsu, _ = cv2.threshold(difference, 0, 1, cv2.THRESH_BINARY + cv2.THRESH_OTSU)
    # A surface has no background: its border varies as much as the rest.
    threshold = max(otsu, _LEAST_CONTRAST, 5 * np.median(_border(difference)))
    above = difference > threshold
    if not above.any():
        return []
    # Shadows and uneven light are faint and soft. A part is strong, or at least has a sharp edge.
    sharp = cv2.morphologyEx(difference, cv2.MORPH_GRADIENT, _SQUARE) > 0.4 * threshold
    mask = above & (sharp | (difference >= difference[above].mean()))
    mask = cv2.morphologyEx(mask.view(np.uint8), cv2.MORPH_CLOSE, _SQUARE, borderType=cv2.BORDER_REPLICATE)
    contours, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    large = (contour for contour in contours if cv2.contourArea(contour) > max(4, _LEAST_SHARE * mask.size))
    return sorted(
        (_describe(contour[:, 0], small_size, size) for contour in large), key=lambda outline: -outline.area
    )


def _border(image: np.ndarray) -> np.ndarray:
    return np.concatenate([image[0], image[-1], image[:, 0], image[:, -1]])


def _describe(contour: np.ndarray, small_size: np.ndarray, size: np.ndarray) -> Outline:
    points = ((contour + 0.5) * size / small_size - 0.5).astype(np.float32)
    moments = cv2.moments(points)
    xx, xy, yy = moments["mu20"], moments["mu11"], moments["mu02"]
    short, long = np.linalg.eigvalsh([[xx, xy], [xy, yy]])
    return Outline(
        points=points,
        centre=np.array([moments["m10"], moments["m01"]]) / moments["m00"],
        area=moments["m00"],
        share=moments["m00"] / float(size.prod()),
        axis=0.5 * float(np.arctan2(2 * xy, xx - yy)),
        elongation=float(np.sqrt(long / max(short, 1e-9))),
        cut_off=bool((contour == 0).any() or (contour == small_size - 1).any()),
    )
