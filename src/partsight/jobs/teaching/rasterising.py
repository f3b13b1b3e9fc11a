"""An item's boxes, polygons and masks, checked against its image and put into the image's pixels."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from partsight.errors import ImageError
from partsight.images import turned_like
from partsight.jobs.items import Annotation, Drawing, Item, Points, Shape
from partsight.jobs.teaching.masks import read_mask
from partsight.result import Box
from partsight.sense.resampling import box_slices

_LINE_WIDTH = 7  # pixels given to shapes that have no area
_LEAST_OVERHANG, _OVERHANG = 2, 0.01  # of a box, in pixels and of the image's side; tools round differently
_FARTHEST = 10**6  # pixels


class Raster(NamedTuple):
    """A region in the pixels of its upright image."""

    label: str | None
    box: Box | None = None
    mask: np.ndarray | None = None  # 255 inside
    polygon: tuple[tuple[int, int], ...] = ()

    @property
    def bounds(self) -> Box:
        if self.mask is None:
            assert self.box
            return self.box
        x, y, width, height = cv2.boundingRect(self.mask)
        return x, y, width, height

    def pieces(self) -> list[tuple[Sequence[float], Box]]:
        """Return the centre and bounds of each connected piece. One mask may mark several parts."""
        if self.mask is None:
            x, y, width, height = self.bounds
            return [((x + width / 2, y + height / 2), self.bounds)]
        _, _, statistics, centres = cv2.connectedComponentsWithStats((self.mask > 0).view(np.uint8))
        return list(zip(centres[1:].tolist(), map(tuple, statistics[1:, :4].tolist()), strict=True))

    def filled(self, shape: tuple[int, ...]) -> np.ndarray:
        """Return an image of this shape that is 255 inside the region."""
        if self.mask is not None:
            return self.mask
        mask = np.zeros(shape[:2], np.uint8)
        mask[box_slices(self.bounds)] = 255
        return mask


def rasterise(item: Item, data: bytes, page: int | None, shape: tuple[int, ...]) -> Iterator[Raster]:
    """Yield the regions on one page of the item's image file, which has this shape upright."""
    for region in (Annotation(None, item.box, None, item.mask), *item.regions):
        box = None if region.box is None else _checked_box(region.box, shape)
        mask = None if region.mask is None else read_mask(region.mask, data, page, shape)
        if region.polygon is not None:
            yield _polygon(region.label, _checked_points(region.polygon), shape)
        elif box or mask is not None:
            yield Raster(region.label, box, mask)
    if item.drawing:
        yield from _drawn(item.drawing, data, shape)


def _drawn(drawing: Drawing, data: bytes, shape: tuple[int, ...]) -> Iterator[Raster]:
    upright = shape[1], shape[0]
    width, height = size = drawing.size or upright
    if size not in (upright, upright[::-1]):
        raise ImageError(f"{drawing.source} was drawn on an image of {width}×{height} px")
    for drawn in drawing.shapes:
        try:
            raster = _placed(drawn, size if drawing.is_relative else (1, 1), (height, width))
        except (ValueError, LookupError, TypeError, OverflowError, ImageError, cv2.error) as error:
            raise ImageError(f"{drawn.label or 'a region'} in {drawing.source}: {error}") from error
        if size != upright:  # drawn in a tool that ignores EXIF
            turned = Raster(raster.label, mask=turned_like(data, raster.filled((height, width))))
            if turned.filled(shape).shape != shape[:2]:
                raise ImageError(f"{drawing.source} was drawn on an image of {width}×{height} px")
            raster = Raster(raster.label, turned.bounds) if raster.box else turned
        # COCO and YOLO have no other way to label a whole image.
        if len(drawing.shapes) > 1 or raster.box != (0, 0, *upright):
            yield raster


def _placed(drawn: Shape, scale: tuple[int, int], shape: tuple[int, int]) -> Raster:
    if drawn.decode:
        if (mask := drawn.decode(shape[1], shape[0])).shape != shape:
            raise ImageError(f"its mask is {mask.shape[1]}×{mask.shape[0]} px, not {shape[1]}×{shape[0]}")
        return _not_blank(Raster(drawn.label, mask=(mask != 0) * np.uint8(255)))
    points = np.asarray_chkfinite(drawn.points, float).reshape(-1, 2) * scale
    # Two decimals first, so that a half rounds the same way whether it was given in pixels or in shares.
    points = np.floor(points.clip(-_FARTHEST, _FARTHEST).round(2) + 0.5).astype(np.int32)
    if drawn.kind == "line":
        mask = cv2.polylines(np.zeros(shape, np.uint8), [points.repeat(2, axis=0)], False, 255, _LINE_WIDTH)
        return _not_blank(Raster(drawn.label, mask=mask))
    if drawn.kind == "polygon" and not _is_rectangle(points):
        return _polygon(drawn.label, _checked_points(points.tolist()), shape)
    size, low, high = np.array(shape[::-1]), points.min(axis=0), points.max(axis=0)
    overhang = np.maximum(_LEAST_OVERHANG, _OVERHANG * size)
    if (low < -overhang).any() or (high > size + overhang).any() or (low >= size).any() or (high < 0).any():
        numbers = ",".join(map(str, [*low, *(high - low)]))
        raise ImageError(f"the box {numbers} reaches outside the {size[0]}×{size[1]} px image")
    low = low.clip(0)
    x, y, width, height = map(int, (*low, *(high.clip(low + 1, size) - low)))
    return Raster(drawn.label, (x, y, width, height))


def _is_rectangle(points: np.ndarray) -> bool:
    """Whether a polygon is an upright rectangle, as a box is in an export for segmentation."""
    sides_are_upright = (points == np.roll(points, 1, axis=0)).any(axis=1).all()
    return bool(sides_are_upright) and len(set(map(tuple, points.tolist()))) == 4


def _polygon(label: str | None, points: np.ndarray, shape: tuple[int, ...]) -> Raster:
    mask = cv2.fillPoly(np.zeros(shape[:2], np.uint8), [points], 255)
    return _not_blank(Raster(label, None, mask, tuple(map(tuple, points.tolist()))))


def _not_blank(raster: Raster) -> Raster:
    if raster.mask is not None and not raster.mask.any():
        height, width = raster.mask.shape
        raise ImageError(f"the region is empty or lies outside the {width}×{height} px image")
    return raster


def _checked_points(polygon: Points) -> np.ndarray:
    try:
        points = np.array([(round(x), round(y)) for x, y in polygon], float)
    except (TypeError, ValueError, OverflowError):
        raise ImageError("a polygon is a list of points, each with an X and a Y") from None
    if len(points) < 3:
        raise ImageError("a polygon needs at least three points")
    return points.clip(-_FARTHEST, _FARTHEST).astype(np.int32)


def _checked_box(box: Sequence[float], shape: tuple[int, ...]) -> Box:
    try:
        x, y, width, height = (round(number) for number in box)
    except (TypeError, ValueError, OverflowError):
        raise ImageError(f"a box is four numbers, X, Y, W and H, not {box!r}") from None
    if min(x, y) < 0 or min(width, height) < 1 or x + width > shape[1] or y + height > shape[0]:
        raise ImageError(f"the box {x},{y},{width},{height} is not inside the {shape[1]}×{shape[0]} px image")
    return x, y, width, height
