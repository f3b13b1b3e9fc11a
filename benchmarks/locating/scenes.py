"""Real images, moved by known amounts: what the locating benchmarks share."""

import os
from pathlib import Path

import cv2
import numpy as np

from partsight.sense.pattern.templates import Box, box_centre
from partsight.sense.pose import Pose, wrap_angle

SETS = ("screw", "bottle", "coil20", "kolektor", "magnetic-tile", "neu-steel", "kth-tips")
NOISE = 3.0


def image_paths(name: str, half: str = "*") -> list[Path]:
    if "PARTSIGHT_DATA" not in os.environ:
        raise SystemExit("set PARTSIGHT_DATA to the folder that holds the data sets")
    paths = (Path(os.environ["PARTSIGHT_DATA"]) / name).glob(f"{half}/*/*")
    return sorted(path for path in paths if not path.stem.endswith("_mask"))


def read_grey(path: Path) -> np.ndarray:
    return cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)


def busy_box(image: np.ndarray, side: int, rng: np.random.Generator) -> Box:
    """Return the most varied of five random boxes, so that few fall on bare background."""
    width, height = (min(side, length) for length in image.shape[::-1])
    corners = rng.integers(0, [image.shape[1] - width + 1, image.shape[0] - height + 1], (5, 2)).tolist()
    x, y = max(corners, key=lambda at: image[at[1] : at[1] + height, at[0] : at[0] + width].std())
    return x, y, width, height


def moved(
    image: np.ndarray,
    box: Box,
    rng: np.random.Generator,
    *,
    frame: int = 640,
    cover: np.ndarray | None = None,
    scale_range: float = 0.0,
    most_hidden: float = 1.0,
) -> tuple[np.ndarray, Pose]:
    """Return the image at a random pose, gain and noise, with a fifth of the box under a piece of `cover`."""
    x, y, width, height = box
    source = image.astype(np.float32)
    if cover is not None:
        place = _cover_place(image[y : y + height, x : x + width], most_hidden, rng)
        source[y : y + height, x : x + width][place] = cv2.resize(cover, (width, height))[place]
    reach = min(0.55 * np.hypot(width, height), frame / 2)
    scale = 1 + rng.uniform(-scale_range, scale_range)
    pose = Pose(*rng.uniform(reach, frame - reach, 2), rng.uniform(-180, 180), scale)
    matrix, size = pose.matrix(box_centre(box)), (frame, frame)
    scene = cv2.warpAffine(
        source, matrix, size, flags=cv2.INTER_LANCZOS4, borderValue=float(np.median(image))
    )
    scene = scene * rng.uniform(0.6, 1.4) + NOISE * rng.standard_normal(size, np.float32)
    return np.clip(np.rint(scene), 0, 255).astype(np.uint8), pose


def _cover_place(pattern: np.ndarray, most_hidden: float, rng: np.random.Generator) -> tuple[slice, slice]:
    """Return a fifth of the box, holding at most `most_hidden` of its edges if one of 50 tries does."""
    height, width = pattern.shape
    edges = np.square(np.gradient(cv2.GaussianBlur(pattern.astype(float), (0, 0), 1.5))).sum(axis=0)
    for _ in range(50):
        across = round(width * rng.uniform(0.2, 1))
        down = min(height, round(0.2 * width * height / across))
        left, top = rng.integers(width - across + 1), rng.integers(height - down + 1)
        place = np.s_[top : top + down, left : left + across]
        if edges[place].sum() <= most_hidden * edges.sum():
            break
    return place


def pose_error(found: Pose, truth: Pose) -> tuple[float, float]:
    return abs(found.centre - truth.centre), abs(wrap_angle(found.angle - truth.angle))
