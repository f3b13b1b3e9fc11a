"""Resizing and warping, with 3×3 matrices whose (0, 0) is the centre of the top-left pixel."""

import cv2
import numpy as np

from partsight.result import Box


def resize(pixels: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Resize to (width, height), counting every pixel. Halving first is far quicker than INTER_AREA."""
    while pixels.shape[1] >= 2 * size[0] or pixels.shape[0] >= 2 * size[1]:
        height, width = pixels.shape[:2]
        half = [
            side // 2 if side >= 2 * wanted else side
            for side, wanted in zip((width, height), size, strict=True)
        ]
        pixels = cv2.resize(pixels, half)
    return cv2.resize(pixels, size)


def grid_shape(shape: tuple[int, ...], cells: int) -> tuple[int, int]:
    """Return the rows and columns of about `cells` square cells over an image of this shape."""
    rows, columns = (min(cells, max(1, round((cells * a / b) ** 0.5))) for a, b in (shape[:2], shape[1::-1]))
    return rows, columns


def coverage(mask: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """Return the share of each cell of a grid that a 0/255 mask covers."""
    return cv2.resize(mask.astype(np.float32) / 255, shape[::-1], interpolation=cv2.INTER_AREA)


def shift(x: float, y: float) -> np.ndarray:
    """Return the 3×3 matrix of a shift."""
    return np.array([[1, 0, x], [0, 1, y], [0, 0, 1]], float)


def turn(radians: float) -> np.ndarray:
    """Return the 3×3 matrix of a turn that is clockwise on screen."""
    cos, sin = np.cos(radians), np.sin(radians)
    return np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])


def stretch(small: tuple[int, ...], large: tuple[int, ...]) -> np.ndarray:
    """From the pixels of one shape to those of the same picture at another."""
    return shift(-0.5, -0.5) @ np.diag([large[1] / small[1], large[0] / small[0], 1]) @ shift(0.5, 0.5)


def transform(matrix: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Return (x, y) points after an affine map."""
    return points @ matrix[:2, :2].T + matrix[:2, 2]


def warp(pixels: np.ndarray, to_image: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Return the (width, height) picture whose pixels lie at `to_image` in this one."""
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(pixels, to_image[:2], size, flags=flags, borderMode=cv2.BORDER_REPLICATE)


def corners(box: Box) -> np.ndarray:
    x, y, width, height = box
    return np.array([[x, y], [x + width, y], [x + width, y + height], [x, y + height]]) - 0.5


def enclosing_box(points: np.ndarray, shape: tuple[int, ...]) -> Box:
    """Return the box around these points, kept inside an image of this shape."""
    size = np.array(shape[1::-1])
    low = np.clip(np.round(points.min(axis=0) + 0.5), 0, size - 1)
    extent = np.clip(np.round(points.max(axis=0) + 0.5), low + 1, size) - low
    return int(low[0]), int(low[1]), int(extent[0]), int(extent[1])


def as_pixels(points: np.ndarray, shape: tuple[int, ...]) -> tuple[tuple[int, int], ...]:
    """Return the nearest pixels inside an image of this shape."""
    return tuple(
        (x, y) for x, y in np.clip(points.round(), 0, np.subtract(shape[1::-1], 1)).astype(int).tolist()
    )


def box_slices(box: Box) -> tuple[slice, slice]:
    x, y, width, height = box
    return slice(y, y + height), slice(x, x + width)


def jittered(pixels: np.ndarray, x: float, y: float, gain: float, noise: int) -> np.ndarray:
    """Return the same part as a later frame might show it: shifted, lit otherwise, and with sensor noise."""
    moved = cv2.convertScaleAbs(warp(pixels, shift(-x, -y), (pixels.shape[1], pixels.shape[0])), alpha=gain)
    speckle = np.random.default_rng(0).integers(-noise, noise + 1, moved.shape, np.int16)
    return np.clip(moved + speckle, 0, 255).astype(np.uint8)
