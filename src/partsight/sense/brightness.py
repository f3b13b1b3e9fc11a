"""One brightness scale for all of a job's 16-bit images, so that a dark frame stays dark."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from partsight.errors import ImageError

_CAMERA_DEPTHS = (8, 10, 12, 14, 16)


class Scale(NamedTuple):
    """How images of more than 8 bits are brought to 8."""

    black: int = 0
    white: int = 65535

    def apply(self, pixels: np.ndarray, strict: bool = True) -> np.ndarray:
        """Return the image as uint8. One that already is uint8 is left alone."""
        if pixels.dtype == np.uint8:
            return pixels
        # A few hot pixels may saturate, as in a camera; clipping more could hide a defect.
        if strict and np.count_nonzero((pixels < self.black) | (pixels > self.white)) > 0.01 * pixels.size:
            raise ImageError(
                f"its values, {pixels.min()} to {pixels.max()}, lie outside the job's "
                f"brightness scale, {self.black} to {self.white}; is it saved at another bit depth?"
            )
        gain = 255 / (self.white - self.black)
        return cv2.convertScaleAbs(np.maximum(pixels, self.black), alpha=gain, beta=-gain * self.black)


def depth_of(brightest: int) -> int:
    """Return the fewest bits of a camera that can give this value."""
    return next(bits for bits in _CAMERA_DEPTHS if brightest < 2**bits)


def is_stretched(values: np.ndarray) -> bool:
    """Data that was brought to 16 bits from fewer shows it in its lowest bits, however dark it is."""
    return not ((values & 3).any() and (values % 257).any())


def require_full_depth(pixels: np.ndarray) -> None:
    """For a job with no 16-bit example, to which 12-bit data and a dark 16-bit frame look the same."""
    if pixels.dtype == np.uint8 or (bits := depth_of(brightest := int(pixels.max()))) == 16:
        return
    if not is_stretched(pixels):
        raise ImageError(
            f"its 16-bit values reach only {brightest}, so it is dark or from a camera of fewer bits, "
            f"and the job has no 16-bit example to tell by. If it has {bits} bits: "
            f'partsight set JOB "brightness=[0,{2**bits - 1}]"'
        )


def choose_scale(spans: Sequence[tuple[int, int]]) -> Scale:
    """From the darkest and brightest value of each 16-bit example."""
    if not spans:
        return Scale()
    darkest, brightest = min(low for low, _ in spans), max(high for _, high in spans)
    white = 2 ** depth_of(brightest) - 1
    # Thermal and X-ray frames fill a narrow band, which the whole scale would flatten to a few levels.
    step = 1 << max(7, (brightest - darkest).bit_length())
    if 16 * step > white:
        return Scale(0, white)
    return Scale(max(0, (darkest // step - 1) * step), min(white, (brightest // step + 2) * step - 1))
