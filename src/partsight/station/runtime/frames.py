"""An image as it reached the station: a file's bytes, or a camera's pixels."""

import numpy as np

from partsight.images import encode_png

Frame = bytes | np.ndarray


def as_file(frame: Frame) -> bytes:
    """Lossless, so that a kept image scores as the live one did."""
    return encode_png(frame) if isinstance(frame, np.ndarray) else frame


def size_of(frame: Frame | None) -> int:
    return frame.nbytes if isinstance(frame, np.ndarray) else len(frame or b"")
