"""Regions drawn in other tools: a LabelMe or Pascal VOC file as a mask."""

import json
from pathlib import Path
from xml.etree import ElementTree

import cv2
import numpy as np

from partsight.errors import ImageError
from partsight.images import read_bytes

SUFFIXES = (".json", ".xml")
_LINE_WIDTH = 7  # pixels given to shapes that have no area


def read_annotation(path: Path, shape: tuple[int, ...]) -> np.ndarray:
    """255 inside every shape. It is blank for a file of some other format, such as a camera's notes."""
    mask, data = np.zeros(shape[:2], np.uint8), read_bytes(path)
    try:
        size = (_draw_labelme if path.suffix == ".json" else _draw_voc)(data, mask)
    except (ValueError, KeyError, TypeError, IndexError, ElementTree.ParseError, cv2.error) as error:
        raise ImageError(f"{path.name} is not a valid LabelMe or Pascal VOC file: {error}") from error
    if all(size) and size != mask.shape[::-1]:
        raise ImageError(f"{path.name} was drawn on an image of {size[0]}×{size[1]} px")
    return mask


def _draw_labelme(data: bytes, mask: np.ndarray) -> tuple[int, int]:
    document = json.loads(data)
    if not isinstance(document, dict) or "shapes" not in document:
        return 0, 0
    for shape in document["shapes"]:
        points, kind = np.round(shape["points"]).astype(np.int32), shape.get("shape_type") or "polygon"
        if kind in ("rectangle", "mask"):
            cv2.rectangle(mask, points.min(axis=0).tolist(), points.max(axis=0).tolist(), 255, cv2.FILLED)
        elif kind == "circle":
            cv2.circle(mask, points[0].tolist(), round(np.hypot(*(points[1] - points[0]))), 255, cv2.FILLED)
        elif kind in ("line", "linestrip", "point", "points"):
            cv2.polylines(mask, [points.repeat(2, axis=0)], False, 255, _LINE_WIDTH)
        else:
            cv2.fillPoly(mask, [points], 255)
    return document.get("imageWidth") or 0, document.get("imageHeight") or 0


def _draw_voc(data: bytes, mask: np.ndarray) -> tuple[int, int]:
    root = ElementTree.fromstring(data)
    for box in root.iterfind("object/bndbox"):
        # The format counts pixels from 1.
        left, top, right, bottom = (
            round(float(box.findtext(each, ""))) - 1 for each in ("xmin", "ymin", "xmax", "ymax")
        )
        cv2.rectangle(mask, (left, top), (right, bottom), 255, cv2.FILLED)
    return int(root.findtext("size/width") or 0), int(root.findtext("size/height") or 0)
