"""Masks, as pictures in any of the ways that tools save them, and as arrays."""

import numpy as np

from partsight.errors import ImageError
from partsight.images import ImageSource, page_numbers, read_alpha, read_bytes, read_image, turned_like

_MOST_CLASSES = 16


def read_mask(
    source: ImageSource, image: bytes, page: int | None, shape: tuple[int, ...]
) -> np.ndarray | None:
    """Return 255 inside the region on a page whose upright shape is given, or None if the mask is blank."""
    height, width = shape[:2]
    try:
        marked = _marked(source, page)
    except ImageError as error:
        raise ImageError(f"its mask: {error}") from error
    if marked.shape != (height, width) and marked.shape == (width, height):
        marked = turned_like(image, marked)  # by a tool that ignores EXIF
    if marked.shape != (height, width):
        raise ImageError(
            f"its mask is {marked.shape[1]}×{marked.shape[0]} px, but the image {width}×{height}"
        )
    return marked * np.uint8(255) if marked.any() else None


def _marked(source: ImageSource, page: int | None) -> np.ndarray:
    if isinstance(source, np.ndarray):
        if source.dtype.kind not in "buif" or not np.isfinite(source).all():
            raise ImageError("the array holds NaN, or no numbers")
        pixels = read_image((source != 0).view(np.uint8))
        return pixels.max(axis=2) if pixels.ndim == 3 else pixels
    data = read_bytes(source)
    pixels = np.atleast_3d(read_image(data, page if len(page_numbers(data)) > 1 else None))
    alpha = read_alpha(data)
    if alpha is not None and alpha.min() == 0 < alpha.max():
        strength = alpha  # a layer that was painted over the image
    else:
        # The background is the darkest colour, which in a colour map is not black.
        colours = pixels.reshape(-1, pixels.shape[2])
        darkest = colours[colours.sum(axis=1).argmin()]
        strength = (np.maximum(pixels, darkest) - np.minimum(pixels, darkest)).max(axis=2)
        strength = strength if strength.any() else pixels.max(axis=2)
    # A few levels are class numbers, and all count. Many are soft edges or JPEG's ripples.
    is_soft = np.count_nonzero(np.bincount(strength.ravel())) > _MOST_CLASSES
    return (strength > (strength.max() // 8 if is_soft or data.startswith(b"\xff\xd8") else 0)).view(np.uint8)
