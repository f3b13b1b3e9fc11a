"""LabelMe: a JSON file for each image."""

from base64 import b64decode
from dataclasses import replace
from functools import partial
from math import dist
from typing import Any

import numpy as np

from partsight.images import read_image, to_grey
from partsight.jobs.importers.listing import Listing, ellipse, pasted, stated_size
from partsight.jobs.items import Drawing, Points, Shape

_RESERVED = ("_background_", "__ignore__")  # names that LabelMe gives to no class


def is_labelme(document: Any) -> bool:
    return isinstance(document, dict) and "shapes" in document


def read(document: dict[str, Any], listing: Listing) -> Listing:
    """Return the listing with the shapes of a LabelMe document."""
    size = stated_size(document.get("imageWidth"), document.get("imageHeight"))
    shapes = [_shape(shape) for shape in document["shapes"] if shape.get("label") not in _RESERVED]
    tags = [name for name, is_set in (document.get("flags") or {}).items() if is_set]
    if "__ignore__" in tags:
        return replace(listing, problem=f"{listing.file.name} flags it as __ignore__")
    return replace(listing, drawing=Drawing(listing.file.name, shapes, size), tags=tags)


def _shape(shape: dict[str, Any]) -> Shape:
    label, points, kind = shape.get("label") or None, shape["points"], shape.get("shape_type") or "polygon"
    if kind == "mask":
        return Shape(label, "mask", decode=partial(_mask, shape["mask"], points))
    if kind == "circle":
        return ellipse(label, points[0], [dist(*points)] * 2)
    if kind in ("line", "linestrip", "point", "points"):
        return Shape(label, "line", points)
    return Shape(label, "box" if kind == "rectangle" else "polygon", points)


def _mask(encoded: str, corners: Points, width: int, height: int) -> np.ndarray:
    """The file holds a PNG of only the box between the two corners."""
    left, top = np.min(corners, axis=0).astype(int)
    return pasted(to_grey(read_image(b64decode(encoded))), left, top, width, height)
