"""From files, bytes and arrays to upright grey or RGB pixels at their full bit depth."""

import io
import os
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL import Image, ImageOps, ImageSequence, TiffImagePlugin, UnidentifiedImageError
from PIL.ExifTags import Base as Tag

from partsight.errors import ImageError

ImageSource = str | os.PathLike[str] | bytes | np.ndarray | Image.Image

MAX_PIXELS = 80_000_000
MAX_FILE_BYTES = 500_000_000
SUFFIXES = frozenset(
    ".apng .bmp .dib .jfif .jpe .jpeg .jpg .mpo .pbm .pgm .png .pnm .ppm .tif .tiff .webp".split()  # noqa: SIM905
)
_FORMATS = ("JPEG", "PNG", "BMP", "TIFF", "PPM", "WEBP")
_ZERO_TAIL = 64  # bytes; padding is shorter
_GREY_MODES = ("1", "L", "LA")
_TOO_LARGE = f"over the limit of {MAX_PIXELS // 10**6} megapixels"


def read_image(image: ImageSource, page: int | None = None) -> np.ndarray:
    """Return an upright (H, W) or (H, W, 3) RGB array of uint8 or uint16.

    Args:
        image: A path, a file's bytes, an array or a PIL image.
        page: The page to read, counted from 1. A file of several needs it, so that none is overlooked.
    """
    if isinstance(image, np.ndarray):
        return _checked(image)
    if isinstance(image, Image.Image):
        return _checked(_from_pillow(image))
    data = read_bytes(image)
    if page is None:
        page, *others = page_numbers(data)
        if others:
            raise ImageError(f"the file has {1 + len(others)} pages; say which one with page=")
    with _opened(data) as opened:
        try:
            opened.seek(0 if page is None else page - 1)
        except EOFError:
            raise ImageError(f"the file has no page {page}") from None
        _check_size(*opened.size)
        return _decode(opened, data)


def pixels_or_bytes(image: ImageSource) -> np.ndarray | bytes:
    """Return the pixels of an array or a PIL image, and the bytes of a file."""
    return read_image(image) if isinstance(image, np.ndarray | Image.Image) else read_bytes(image)


def read_bytes(image: ImageSource) -> bytes:
    """Return the bytes of a file, given by its path or as bytes."""
    if isinstance(image, bytes | bytearray | memoryview):
        return bytes(image)
    if not isinstance(image, str | os.PathLike):
        raise ImageError(
            f"an image is a path, bytes, a NumPy array or a PIL image, not {type(image).__name__}"
        )
    try:
        if Path(image).stat().st_size > MAX_FILE_BYTES:
            raise ImageError(f"the file is over the limit of {MAX_FILE_BYTES // 10**6} MB")
        return Path(image).read_bytes()
    except OSError as error:
        raise ImageError(f"cannot read the file: {error.strerror}") from error


def page_numbers(data: bytes) -> list[int | None]:
    """Check that a file is whole, and return the `page` for each of its images: [None] for a plain file.

    Frames of an animation are pages too. Previews are not.
    """
    with _opened(data) as opened:
        if opened.format == "TIFF":
            pages = _tiff_pages(opened)
        elif opened.format == "MPO":
            pages = _jpeg_pages(opened)
        else:
            _check_size(*opened.size)
            pages = list(range(1, getattr(opened, "n_frames", 1) + 1))
            if opened.format == "PPM":
                _require_one_pnm(opened, data)
            opened.verify()  # decoding alone would not look at a PNG's checksums
    return [None] if pages == [1] else [*pages]


def require_all_rows(data: bytes, pixels: np.ndarray) -> None:
    """Raise if a file has lost its last rows, though it decodes.

    A camera may end a JPEG early, which decoders fill with mid-grey and take for whole.

    A WebP that was left with zeros at its end decodes too. A whole one ends so only if its last row is plain.
    """
    if data.startswith(b"RIFF") and has_zero_tail(data) and np.ptp(pixels[-1], axis=0).any():
        raise ImageError("the image is truncated: its file ends in zeros")
    corners = np.atleast_3d(pixels)[[0, 0, -1, -1], [0, -1, 0, -1]]
    if data.startswith(b"\xff\xd8") and (corners == 128).all(axis=1).any():
        # Without its end marker, only a whole image has the data for its last row.
        with _opened(data[: data.rfind(b"\xff\xd9")] + bytes(16)) as opened:
            if not opened.info.get("progressive"):
                opened.load()


def has_zero_tail(data: bytes) -> bool:
    """Return whether a BMP, TIFF, PNM or WebP file ends in zeros, as an unfinished one may."""
    if data.startswith(b"RIFF"):
        return _webp_picture(data).endswith(bytes(_ZERO_TAIL))
    return data.startswith((b"BM", b"P", *TiffImagePlugin.PREFIXES)) and data.endswith(bytes(_ZERO_TAIL))


def turned_like(data: bytes, drawn: np.ndarray) -> np.ndarray:
    """Turn what was drawn on a file's stored pixels, as `read_image` turns those pixels."""
    with _opened(data) as opened:
        orientation = opened.getexif().get(Tag.Orientation, 1)
    picture = Image.fromarray(drawn)
    picture.getexif()[Tag.Orientation] = orientation
    return np.array(ImageOps.exif_transpose(picture))


def read_alpha(data: bytes) -> np.ndarray | None:
    """Return the opacity that `read_image` ignores, if the file has any."""
    with _opened(data) as opened:
        if not opened.has_transparency_data:
            return None
        _check_size(*opened.size)
        return np.array(ImageOps.exif_transpose(opened).convert("RGBA").getchannel("A"))


def encode_png(pixels: np.ndarray) -> bytes:
    """Return a lossless file of grey or RGB pixels."""
    stored = cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR) if pixels.ndim == 3 else pixels
    return cv2.imencode(".png", stored)[1].tobytes()


def without_idle_colour(pixels: np.ndarray) -> np.ndarray:
    """Return one channel if all three agree, so that a grey picture is the same however it was saved."""
    if pixels.ndim == 2:
        return pixels
    red, green, blue = cv2.split(pixels)
    return red if np.array_equal(red, green) and np.array_equal(red, blue) else pixels


def to_grey(pixels: np.ndarray) -> np.ndarray:
    """Return the brightness of RGB pixels, and grey ones as they are."""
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
        if data.startswith(tuple(TiffImagePlugin.PREFIXES)):
            raise ImageError(
                "the TIFF is truncated, or in an unsupported encoding such as 16-bit grey with alpha"
            ) from error
        raise ImageError("not a readable JPEG, PNG, BMP, TIFF, PNM or WebP image") from error
    except Image.DecompressionBombError as error:
        raise ImageError(f"the image is {_TOO_LARGE}") from error
    except MemoryError as error:
        raise ImageError("there is not enough memory to read the image") from error
    except Exception as error:  # decoders raise all kinds on damaged files
        raise ImageError(f"the image is truncated, damaged or in an unsupported encoding: {error}") from error


def _tiff_pages(opened: Any) -> list[int]:
    stack = re.match(r"ImageJ=.*^images=(\d+)", str(opened.tag_v2.get(Tag.ImageDescription)), re.S | re.M)
    previews = []
    for page in ImageSequence.Iterator(opened):
        tags = page.tag_v2  # type: ignore[attr-defined]
        # Pillow takes a page whose description is cut short for the last, and libtiff leaves it black.
        if tags.next in (None, tags.offset):
            raise ImageError("the image is truncated")
        previews.append(tags.get(Tag.NewSubfileType, 0) & 1)
    if stack and int(stack[1]) > len(previews):
        raise ImageError(f"only {len(previews)} of this ImageJ stack's {stack[1]} images are TIFF pages")
    return [number for number, preview in enumerate(previews, 1) if not preview or all(previews)]


def _jpeg_pages(opened: Any) -> list[int]:
    """Phones append previews, depth maps and gain maps, which are smaller than the picture or grey."""
    first, pages = (opened.size, opened.mode), [1]
    for index, entry in enumerate(opened.mpinfo[0xB002][1:], 1):
        if (kind := entry["Attribute"]["MPType"]).startswith("Multi-Frame"):
            pages.append(index + 1)
        elif "Thumbnail" not in kind:
            # An editor may keep the list of images, yet drop all but the first.
            with suppress(ValueError, SyntaxError):
                opened.seek(index)
                pages += [index + 1] * ((opened.size, opened.mode) == first)
    return pages


def _webp_picture(data: bytes) -> bytes:
    """Return the last chunk of image data, since metadata or padding after it may well be zeros."""
    start, picture = 12, b""
    while (name := data[start : start + 4]).strip(b"\0"):
        end = start + 8 + int.from_bytes(data[start + 4 : start + 8], "little")
        picture = data[start:end] if name in (b"VP8 ", b"VP8L", b"ANMF") else picture
        start = end + end % 2
    return picture


def _require_one_pnm(opened: Any, data: bytes) -> None:
    samples = opened.width * opened.height * len(opened.getbands())
    end = opened.tile[0].offset + samples * (2 if opened.mode == "I" or _is_deep_colour(opened, data) else 1)
    if re.match(rb"\s*P[1-6]\s", data[end : end + 8]):
        raise ImageError("a PNM file of several images is not supported; save one file for each")


def _check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise ImageError(f"{width}×{height} px is {_TOO_LARGE}")


def _decode(opened: Any, data: bytes) -> np.ndarray:
    # OpenCV is quicker on JPEG, and Pillow keeps only the top 8 bits of deep colour.
    if opened.format in ("JPEG", "MPO") and opened.mode != "CMYK" and not opened.tell():
        return _decode_with_opencv(data, 0)
    if _is_deep_colour(opened, data):
        return _decode_with_opencv(data, opened.tell())
    if opened.format == "PPM" and opened.mode == "I" and opened.tile[0].codec_name == "ppm":
        # Pillow stretches 10- and 12-bit PGM to 16 bits just so, but takes two seconds a megapixel.
        white = opened.tile[0].args[-1]
        return (np.minimum(_decode_with_opencv(data, 0) / white, 1) * 65535).round().astype(np.uint16)
    tags = opened.tag_v2 if opened.format == "TIFF" else {}
    return _pixels_of(opened, tags)


def _from_pillow(image: Image.Image) -> np.ndarray:
    _check_size(*image.size)
    try:
        return _pixels_of(image.copy(), getattr(image, "tag_v2", {}))
    except (OSError, ValueError) as error:  # Pillow reads a file only now
        raise ImageError(f"the PIL image cannot be read: {error}") from error


def _pixels_of(opened: Image.Image, tags: Any) -> np.ndarray:
    if opened.mode == "F":
        raise ImageError("floating-point images are not supported; save 8- or 16-bit integers")
    ImageOps.exif_transpose(opened, in_place=True)
    if opened.mode.startswith("I"):
        pixels = _as_16_bit(np.array(opened))
        # Where zero is white, Pillow inverts only up to 8 bits.
        return ~pixels if tags.get(Tag.PhotometricInterpretation) == 0 else pixels
    opened.info.pop("transparency", None)
    pixels = np.array(opened.convert("L" if opened.mode in _GREY_MODES else "RGB"))
    if tags.get(Tag.SampleFormat) == (2,) and pixels.max() > 127:
        raise ImageError("negative pixel values are not supported")
    return pixels


def _is_deep_colour(opened: Any, data: bytes) -> bool:
    if opened.mode not in ("RGB", "RGBA"):
        return False
    if opened.format == "PNG":
        return data[24] == 16  # the bit depth in IHDR, which is always the first chunk
    if opened.format == "PPM":
        arguments = opened.tile[0].args
        return isinstance(arguments, tuple) and arguments[-1] > 255
    if opened.format != "TIFF" or max(opened.tag_v2[Tag.BitsPerSample]) <= 8:
        return False
    if opened.tag_v2.get(Tag.PlanarConfiguration) == 2:
        raise ImageError("16-bit colour TIFF in separate planes is not supported; save it interleaved")
    return True


def _decode_with_opencv(data: bytes, index: int) -> np.ndarray:
    buffer, flags = np.frombuffer(data, np.uint8), cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR
    if index:
        pixels = next(iter(cv2.imdecodemulti(buffer, flags, None, (index, index + 1))[1]), None)
    else:
        pixels = cv2.imdecode(buffer, flags)
    if pixels is None:
        raise ImageError("the image is truncated, damaged or compressed in an unsupported way")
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
