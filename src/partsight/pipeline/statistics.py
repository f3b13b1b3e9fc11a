"""Brightness, detail and missing rows of a frame, from a thumbnail, so that any size costs the same."""

from dataclasses import dataclass
from functools import reduce

import cv2
import numpy as np

from partsight.images import to_grey
from partsight.sense.framing import Placement
from partsight.sense.resampling import stretch, warp

VERSION = 2  # raise it whenever an image would give other statistics, since they are cached
WHITE = 254
_SHARES = np.array([0, 0.1, 0.25, 0.4, 0.6, 0.75, 0.9, 0.99, 1])  # of the pixels, the darkest first
_GREYS = np.arange(256)
_NEARLY_WHITE = 220  # 15% more light clips it
_THUMBNAIL_SIDE = 200  # of a square with the same area
_STEP = 3  # grey levels between missing rows and the picture beside them
_COLUMNS = 64


@dataclass(frozen=True)
class FrameStatistics:
    """What the frame-quality check knows of one image."""

    size: tuple[int, int]  # of the whole frame
    flat_rows: int  # of one value, at the frame's top or bottom
    cut_rows: int  # the same, if the picture then starts abruptly
    black_rows: int  # the same, if that value is also 0
    black_edge: bool  # the top or the bottom row is about black
    levels: np.ndarray  # the mean grey level of each band of the histogram, the darkest first
    clipped: float  # the share of pixels with a colour at its top level
    nearly_clipped: float
    fine: float  # detail at the thumbnail's own scale, relative to the brightness
    coarse: float  # the same at four times that scale

    @classmethod
    def of(cls, pixels: np.ndarray, placement: Placement | None = None) -> "FrameStatistics":
        """Measure a uint8 frame. With a placement, light and detail are those of that area."""
        thumbnail = _thumbnail(pixels, placement)
        grey = to_grey(thumbnail)
        histogram = _histogram(grey)
        below, light = histogram.cumsum(), (histogram * _GREYS).cumsum()
        # A coloured part burns out in one channel, long before it turns white.
        peaks = _histogram(reduce(cv2.max, cv2.split(thumbnail))) if thumbnail.ndim == 3 else histogram
        light_at_shares = np.interp(_SHARES, np.append(0, below), np.append(0, light))
        bands, layer = [], grey.astype(np.float32)
        for _ in range(3):
            # Smoothed first, or sensor noise would count as sharpness.
            smooth = cv2.GaussianBlur(layer, (3, 3), 0)
            bands.append(cv2.norm(cv2.Laplacian(smooth, cv2.CV_32F)) / smooth.size**0.5)
            layer = np.ascontiguousarray(smooth[::2, ::2])
        brightness = float(light[-1]) + 5
        columns = np.atleast_3d(pixels[:, :: max(1, pixels.shape[1] // _COLUMNS)])
        flat, cut, black = map(max, _flat_rows(columns), _flat_rows(columns[::-1]))
        return cls(
            size=(pixels.shape[1], pixels.shape[0]),
            flat_rows=flat,
            cut_rows=cut,
            black_rows=black,
            black_edge=bool(min(columns[0].mean(), columns[-1].mean()) <= _STEP),
            levels=np.diff(light_at_shares) / np.diff(_SHARES),
            clipped=float(peaks[WHITE:].sum()),
            nearly_clipped=float(peaks[_NEARLY_WHITE:].sum()),
            fine=(bands[0] + 0.01) / brightness,
            coarse=(bands[2] + 0.01) / brightness,
        )

    @property
    def light(self) -> float:
        """The typical grey level, which is never 0."""
        return float(self.levels.mean()) + 1

    @property
    def sharpness(self) -> float:
        """Defocus lowers this, but a faint or a bold surface does not."""
        return self.fine / self.coarse


def _histogram(levels: np.ndarray) -> np.ndarray:
    return cv2.calcHist([levels], [0], None, [256], [0, 256]).ravel().astype(float) / levels.size


def _thumbnail(pixels: np.ndarray, placement: Placement | None) -> np.ndarray:
    """Sample the frame without reading every pixel."""
    width, height = placement.size if placement else (pixels.shape[1], pixels.shape[0])
    scale = min(1, _THUMBNAIL_SIDE / (width * height) ** 0.5)
    size = max(1, round(width * scale)), max(1, round(height * scale))
    if placement:
        return warp(pixels, placement.to_image @ stretch(size[::-1], (height, width)), size)
    return cv2.resize(pixels, size)


def _flat_rows(rows: np.ndarray) -> tuple[int, int, int]:
    """Return `flat_rows`, `cut_rows` and `black_rows` for the start of a (rows, columns, channels) array.

    One channel is enough, since a TIFF may store its colours one after the other.
    """
    flat = (rows[0] == rows[0, 0]).all(axis=0)
    if not flat.any():
        return 0, 0, 0
    value, count = rows[0, 0, flat], 0
    # In long strides first, so that a tall frame costs little.
    for stride, reach in ((32, len(rows)), (1, 32)):
        differs = (rows[count : count + reach : stride][..., flat] != value).any(axis=(1, 2))
        count += stride * (int(np.append(differs, True).argmax()) - 1)
    count += 1
    # A plain background is flat too, but a part on it begins with a few pixels and not a whole row.
    beyond = rows[min(count + 1, len(rows) - 1)][:, flat]  # the row between may be partly there
    cut = count if np.abs(beyond.astype(int) - value).mean() > _STEP else 0
    return count, cut, 0 if rows[0, 0].any() else cut
