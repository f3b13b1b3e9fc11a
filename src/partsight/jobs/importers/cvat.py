"""CVAT for images 1.1: one XML file for a task or a project."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np

from partsight.errors import ImageError
from partsight.jobs.importers.listing import (
    Listing,
    ellipse,
    from_runs,
    guarded,
    pasted,
    rectangle,
    stated_size,
)
from partsight.jobs.importers.tree import Tree, split_named
from partsight.jobs.items import Drawing, Shape


def is_cvat(root: Element) -> bool:
    return root.tag == "annotations"


def read(root: Element, file: Path, tree: Tree) -> Iterator[Listing]:
    """Yield a listing for each image of a "CVAT for images" document."""
    if root.find("track") is not None:
        raise ImageError(f"{file.name} is in the format CVAT for video; export CVAT for images")
    for element in root.iterfind("image"):
        name, subset = element.attrib["name"], element.get("subset", "")
        split = split_named(subset) or tree.split(file)
        # A project keeps each subset's images in a folder of that name.
        listing = Listing(file, name, tree.find(f"{subset}/{name}", file, split), split=split)
        yield guarded(listing, "CVAT", partial(_read_image, element))


def _read_image(element: Element, listing: Listing) -> Listing:
    shapes = [_shape(child) for child in element if child.tag != "tag"]
    size = stated_size(element.get("width"), element.get("height"))
    tags = [tag.attrib["label"] for tag in element.iterfind("tag")]
    return replace(listing, drawing=Drawing(listing.file.name, shapes, size), tags=tags)


def _shape(element: Element) -> Shape:
    def numbers(*keys: str) -> list[float]:
        return [float(element.attrib[key]) for key in keys]

    label, degrees = element.attrib["label"], float(element.get("rotation", 0))
    if element.tag == "box":
        left, top, right, bottom = edges = numbers("xtl", "ytl", "xbr", "ybr")
        return rectangle(label, edges, ((left + right) / 2, (top + bottom) / 2), degrees)
    if element.tag == "ellipse":
        return ellipse(label, numbers("cx", "cy"), numbers("rx", "ry"), degrees)
    if element.tag == "mask":
        box = [round(number) for number in numbers("left", "top", "width", "height")]
        return Shape(label, "mask", decode=partial(_mask, element.attrib["rle"], box))
    if element.tag not in ("polygon", "polyline", "points"):
        raise ImageError(f"its {label} is a {element.tag}, which marks no region")
    points = [[float(number) for number in point.split(",")] for point in element.attrib["points"].split(";")]
    return Shape(label, "polygon" if element.tag == "polygon" else "line", points)


def _mask(runs: str, box: list[int], width: int, height: int) -> np.ndarray:
    left, top, columns, rows = box
    if columns > width + 1 or rows > height + 1:
        raise ImageError(f"its mask is larger than the {width}×{height} px image")
    return pasted(from_runs([int(run) for run in runs.split(",")], rows, columns), left, top, width, height)
