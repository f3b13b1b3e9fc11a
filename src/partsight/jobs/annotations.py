"""Regions drawn in other tools, as masks: pictures, arrays, and LabelMe and Pascal VOC files."""

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import cv2
import numpy as np

from partsight.errors import ImageError
from partsight.images import ImageSource, page_numbers, read_alpha, read_bytes, read_image, turned_like

SUFFIXES = (".json", ".JSON", ".xml", ".XML")
_LINE_WIDTH = 7  # pixels given to shapes that have no area
_MOST_CLASSES = 16


class _Shape(NamedTuple):
    kind: str
    points: np.ndarray


def read_mask(
    source: ImageSource, image: bytes, page: int | None, shape: tuple[int, ...]
) -> np.ndarray | None:
    """255 inside the region on a page of an image file, which has this shape upright. None if it is blank."""
    height, width = shape[:2]
    if isinstance(source, str | os.PathLike) and Path(source).suffix in SUFFIXES:
        marked = _drawn(Path(source), (width, height))
    else:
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


def _drawn(path: Path, upright: tuple[int, int]) -> np.ndarray:
    """1 inside every shape. It is blank for a file of some other format, such as a camera's notes."""
    data = read_bytes(path)
    try:
        stated, shapes = (_labelme if path.suffix.casefold() == ".json" else _voc)(data)
        size = stated if all(stated) else upright
        if size not in (upright, upright[::-1]):
            raise ImageError(f"{path.name} was drawn on an image of {size[0]}×{size[1]} px")
        marked = np.zeros(size[::-1], np.uint8)
        for shape in shapes:
            if not (layer := _filled(shape, np.zeros_like(marked))).any():
                raise ImageError(f"a region in {path.name} lies outside the {size[0]}×{size[1]} px image")
            marked |= layer
    except ImageError:
        raise
    except (
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
        OverflowError,
        ElementTree.ParseError,
        cv2.error,
    ) as error:
        raise ImageError(f"{path.name} is not a valid LabelMe or Pascal VOC file: {error}") from error
    return marked


def _filled(shape: _Shape, layer: np.ndarray) -> np.ndarray:
    points = np.round(np.asarray_chkfinite(shape.points)).astype(np.int32)
    if shape.kind in ("rectangle", "mask"):
        return cv2.rectangle(layer, points.min(axis=0).tolist(), points.max(axis=0).tolist(), 1, cv2.FILLED)
    if shape.kind == "circle":
        return cv2.circle(layer, points[0].tolist(), round(np.hypot(*(points[1] - points[0]))), 1, cv2.FILLED)
    if shape.kind in ("line", "linestrip", "point", "points"):
        return cv2.polylines(layer, [points.repeat(2, axis=0)], False, 1, _LINE_WIDTH)
    return cv2.fillPoly(layer, [points], 1)


def _labelme(data: bytes) -> tuple[tuple[int, int], Iterator[_Shape]]:
    document = json.loads(data)
    if not isinstance(document, dict) or "shapes" not in document:
        return (0, 0), iter(())
    return (int(document.get("imageWidth") or 0), int(document.get("imageHeight") or 0)), (
        _Shape(each.get("shape_type") or "polygon", np.array(each["points"], float))
        for each in document["shapes"]
    )


def _voc(data: bytes) -> tuple[tuple[int, int], Iterator[_Shape]]:
    root = ElementTree.fromstring(data)
    width, height = (
        round(float(root.findtext(f"{{*}}size/{{*}}{side}") or 0)) for side in ("width", "height")
    )
    corners = (
        [[float(box.findtext(f"{{*}}{axis}{end}", "")) for axis in "xy"] for end in ("min", "max")]
        for box in root.iterfind("{*}object/{*}bndbox")
    )
    return (width, height), (_Shape("rectangle", np.round(each) - 1) for each in corners)  # it counts from 1
