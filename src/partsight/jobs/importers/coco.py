"""COCO: one JSON file for a split, with boxes, polygons and run-length masks."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from partsight.errors import ImageError
from partsight.jobs.importers.listing import Listing, from_runs, guarded, stated_size
from partsight.jobs.importers.tree import Tree, split_of
from partsight.jobs.items import Drawing, Shape

FINDINGS = "Findings of Partsight"  # the description in a file that `inspect` wrote


def is_coco(document: Any) -> bool:
    return isinstance(document, dict) and {"images", "annotations", "categories"} <= document.keys()


def holds_findings(document: dict[str, Any]) -> bool:
    """Return whether `inspect --coco` wrote the document."""
    return isinstance(info := document.get("info"), dict) and info.get("description") == FINDINGS


def read(document: dict[str, Any], file: Path, tree: Tree) -> Iterator[Listing]:
    """Yield a listing for each image of a COCO document."""
    # Some tools write ids as text in one list and as numbers in another.
    names = {str(category["id"]): category["name"] for category in document["categories"]}
    annotations = defaultdict(list)
    for annotation in document["annotations"]:
        annotations[str(annotation["image_id"])].append(annotation)
    ids = {str(entry["id"]) for entry in document["images"]}
    if len(ids) < len(document["images"]):
        raise ValueError("two images have the same id")
    if unknown := annotations.keys() - ids:
        raise ValueError(f"an annotation has the image_id {min(unknown)}, which no image has")
    split = tree.split(file) or split_of(re.split(r"[\W_]", file.stem))
    for entry in document["images"]:
        listing = Listing(file, entry["file_name"], tree.find(entry["file_name"], file, split), split=split)
        yield guarded(listing, "COCO", partial(_read_image, entry, annotations[str(entry["id"])], names))


def _read_image(
    entry: dict[str, Any], annotations: Sequence[dict[str, Any]], names: dict[str, str], listing: Listing
) -> Listing:
    shapes, tags = [], []
    for annotation in annotations:
        if (number := str(annotation["category_id"])) not in names:
            raise ImageError(f"{listing.file.name} gives it the category {number}, which it does not list")
        if shape := _shape(names[number], annotation):
            shapes.append(shape)
        else:
            tags.append(names[number])
    size = stated_size(entry.get("width"), entry.get("height"))
    return replace(listing, drawing=Drawing(listing.file.name, shapes, size), tags=tags)


def _shape(label: str, annotation: dict[str, Any]) -> Shape | None:
    outline = annotation.get("segmentation")
    if isinstance(outline, dict):
        return Shape(label, "mask", decode=partial(_run_length_mask, outline))
    polygons = [np.array(numbers, float).reshape(-1, 2) for numbers in outline or () if len(numbers) >= 6]
    if len(polygons) > 1:
        return Shape(label, "mask", decode=partial(_polygons_mask, polygons))
    if polygons:
        return Shape(label, "polygon", polygons[0].tolist())
    if not annotation.get("bbox"):
        return None
    x, y, width, height = map(float, annotation["bbox"])
    if min(width, height) < 0:
        raise ValueError(f"the bbox {annotation['bbox']} has a negative side")
    return Shape(label, "box", [(x, y), (x + width, y + height)])


def _polygons_mask(polygons: Sequence[np.ndarray], width: int, height: int) -> np.ndarray:
    mask = np.zeros((height, width), np.uint8)
    for polygon in polygons:  # one call for all would leave out where they overlap
        cv2.fillPoly(mask, [np.asarray_chkfinite(polygon).round().astype(np.int32)], 1)
    return mask


def _run_length_mask(encoded: dict[str, Any], width: int, height: int) -> np.ndarray:
    if list(encoded["size"]) != [height, width]:
        raise ImageError(f"its mask is {encoded['size'][1]}×{encoded['size'][0]} px, not {width}×{height}")
    counts = encoded["counts"]
    return np.ascontiguousarray(
        from_runs(_unpacked(counts) if isinstance(counts, str) else counts, width, height).T
    )


def _unpacked(text: str) -> list[int]:
    """Decode pycocotools' string: signed numbers in 5-bit groups, each a difference from two runs back."""
    runs: list[int] = []
    value = bits = 0
    for code in (ord(character) - 48 for character in text):
        value, bits = value | (code & 31) << bits, bits + 5
        if bits > 64:
            raise ImageError("its run lengths are damaged")
        if not code & 32:
            value -= 1 << bits if code & 16 else 0
            runs.append(value + runs[-2] if len(runs) > 2 else value)
            value = bits = 0
    return runs
