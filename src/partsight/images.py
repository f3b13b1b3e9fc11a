"""From files, bytes and arrays to upright grey or RGB pixels at their full bit depth."""

import io
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL import Image, ImageOps, TiffImagePlugin, UnidentifiedImageError

from partsight.errors import ImageError

ImageSource = str | os.PathLike[str] | bytes | np.ndarray

MAX_PIXELS = 80_000_000
MAX_FILE_BYTES = 500_000_000
SUFFIXES = frozenset(
    {".bmp", ".jpeg", ".jpg", ".pbm", ".pgm", ".png", ".pnm", ".ppm", ".tif", ".tiff", ".webp"}
)
_FORMATS = ("JPEG", "PNG", "BMP", "TIFF", "PPM", "WEBP")
_GREY_MODES = ("1", "L", "LA")


def read_image(image: ImageSource, page: int | None = None) -> np.ndarray:
    """An upright (H, W) or (H, W, 3) RGB array, uint8 or uint16. Pages count from 1.

    A file of several pages needs `page`, so that none is overlooked.
    """
    if isinstance(image, np.ndarray):
        return _checked(image)
    data = read_bytes(image)
    with _opened(data) as opened:
        pages = _pages(opened)
        if page is None and pages > 1:
            raise ImageError(f"the file has {pages} pages; say which one with page=")
        if page is not None:
            if not 1 <= page <= pages:
                raise ImageError(f"the file has no page {page}")
            opened.seek(page - 1)
        _check_size(*opened.size)
        return _decode(opened, data)


def read_bytes(image: str | os.PathLike[str] | bytes) -> bytes:
    if isinstance(image, bytes | bytearray | memoryview):
        return bytes(image)
    if not isinstance(image, str | os.PathLike):
        raise ImageError(f"an image is a path, bytes or a NumPy array, not {type(image).__name__}")
    try:
        if Path(image).stat().st_size > MAX_FILE_BYTES:
            raise ImageError(f"the file is over the limit of {MAX_FILE_BYTES // 10**6} MB")
        return Path(image).read_bytes()
    except OSError as error:
        raise ImageError(f"cannot read the file: {error.strerror}") from error


def page_numbers(data: bytes) -> list[int | None]:
    """What to pass as `page` to read all of a file: [None] unless it has several."""
    if not data.startswith(tuple(TiffImagePlugin.PREFIXES)):
        return [None]
    with _opened(data) as opened:
        pages = _pages(opened)
    return [None] if pages == 1 else list(range(1, pages + 1))


def encode_png(pixels: np.ndarray) -> bytes:
    stored = cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR) if pixels.ndim == 3 else pixels
    return cv2.imencode(".png", stored)[1].tobytes()


def without_idle_colour(pixels: np.ndarray) -> np.ndarray:
    """One channel if all three agree, so that a grey picture is the same however it was saved."""
    if pixels.ndim == 2:
        return pixels
    red, green, blue = cv2.split(pixels)
    return red if np.array_equal(red, green) and np.array_equal(red, blue) else pixels


def to_grey(pixels: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY) if pixels.ndim == 3 else pixels


@contextmanager
def _opened(data: bytes) -> Iterator[Image.Image]:
    if not data:
        raise ImageError("the file is empty")
    try:
        with Image.open(io.BytesIO(data), formats=_FORMATS) as opened:
            yield opened
    except ImageError:
        raise
    except UnidentifiedImageError as error:
        raise ImageError("not a readable JPEG, PNG, BMP, TIFF, PNM or WebP image") from error
    except Image.DecompressionBombError as error:
        raise ImageError(f"the image is over the limit of {MAX_PIXELS // 10**6} megapixels") from error
    except Exception as error:  # decoders raise all kinds on damaged files
        raise ImageError(f"the image is damaged or in an unsupported encoding: {error}") from error


def _pages(opened: Any) -> int:
    return opened.n_frames if opened.format == "TIFF" else 1


def _check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise ImageError(f"{width}×{height} px is over the limit of {MAX_PIXELS // 10**6} megapixels")


def _decode(opened: Image.Image, data: bytes) -> np.ndarray:
    # OpenCV is quicker on JPEG, and Pillow keeps only the top 8 bits of deep colour.
    if (opened.format in ("JPEG", "MPO") and opened.mode != "CMYK") or _is_deep_colour(opened, data):
        return _decode_with_opencv(data, opened.tell())
    ImageOps.exif_transpose(opened, in_place=True)
    if opened.mode == "F":
        raise ImageError("floating-point images are not supported; save 8- or 16-bit integers")
    if opened.mode.startswith("I"):
        return _as_16_bit(np.array(opened))
    opened.info.pop("transparency", None)
    return np.array(opened.convert("L" if opened.mode in _GREY_MODES else "RGB"))


def _is_deep_colour(opened: Any, data: bytes) -> bool:
    if opened.mode not in ("RGB", "RGBA"):
        return False
    if opened.format == "PNG":
        return data[24] == 16  # the bit depth in IHDR, which is always the first chunk
    if opened.format == "PPM":
        arguments = opened.tile[0].args
        return isinstance(arguments, tuple) and arguments[-1] > 255
    if opened.format != "TIFF" or max(opened.tag_v2[TiffImagePlugin.BITSPERSAMPLE]) <= 8:
        return False
    if opened.tag_v2.get(TiffImagePlugin.PLANAR_CONFIGURATION) == 2:
        raise ImageError("16-bit colour TIFF in separate planes is not supported; save it interleaved")
    return True


def _decode_with_opencv(data: bytes, index: int) -> np.ndarray:
    buffer, flags = np.frombuffer(data, np.uint8), cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR
    if index:
        pixels = next(iter(cv2.imdecodemulti(buffer, flags, None, (index, index + 1))[1]), None)
    else:
        pixels = cv2.imdecode(buffer, flags)
    if pixels is None:
        raise ImageError("the image is truncated or damaged")
    return cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB) if pixels.ndim == 3 else pixels


def _as_16_bit(values: np.ndarray) -> np.ndarray:
    if values.min() < 0 or values.max() > 65535:
        raise ImageError("pixel values lie outside 0 to 65535")
    return values.astype(np.uint16)


def _checked(array: np.ndarray) -> np.ndarray:
    if array.size == 0 or not (array.ndim == 2 or (array.ndim == 3 and array.shape[2] in (1, 3, 4))):
        raise ImageError(f"an image array has shape (H, W) or (H, W, 3), not {array.shape}")
    _check_size(array.shape[1], array.shape[0])
    if array.ndim == 3:
        array = array[..., 0] if array.shape[2] == 1 else array[..., :3]
    if array.dtype.kind == "f":
        if not np.isfinite(array).all():
            raise ImageError("the image array holds NaN or infinity")
        if array.min() < 0 or array.max() > 1:
            raise ImageError("a float image runs from 0 to 1; convert other ranges to uint8 or uint16")
        return np.round(array * 255).astype(np.uint8, order="C")
    if array.dtype.kind != "u" or array.itemsize > 2:
        raise ImageError(f"an image array is uint8, uint16 or float, not {array.dtype}")
    return np.ascontiguousarray(array, array.dtype.newbyteorder("="))


# Our own, lower limit gives the message.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning, module="PIL")
