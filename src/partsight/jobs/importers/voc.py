"""Pascal VOC: an XML file for each image, lists of the splits, and the colour masks that CVAT adds."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from xml.etree.ElementTree import Element

import cv2
import numpy as np

from partsight.errors import ImageError, JobError
from partsight.images import read_image
from partsight.jobs.importers.listing import Listing, guarded, reading, stated_size, text_lines
from partsight.jobs.importers.tree import Tree, split_named
from partsight.jobs.items import Drawing, Shape

_VOID = 0xE0E0C0  # the colour of the borders in VOC's own masks


def is_voc(root: Element) -> bool:
    return root.tag.rpartition("}")[2] == "annotation"


def read(root: Element, listing: Listing) -> Listing:
    """Return the listing with the objects of a Pascal VOC document."""
    size = stated_size(*(root.findtext(f"{{*}}size/{{*}}{side}") for side in ("width", "height")))
    shapes = [_shape(element) for element in root.iterfind("{*}object")]
    return replace(listing, drawing=Drawing(listing.file.name, shapes, size))


def _shape(element: Element) -> Shape:
    label = (element.findtext("{*}name") or "").strip() or None
    left, top, right, bottom = (
        element.findtext(f"{{*}}bndbox/{{*}}{edge}") for edge in ("xmin", "ymin", "xmax", "ymax")
    )
    if not (left and top and right and bottom):
        raise ValueError("an object needs a bndbox with xmin, ymin, xmax and ymax")
    # VOC counts pixels from 1, and a box includes its last ones.
    return Shape(label, "box", [(float(left) - 1, float(top) - 1), (float(right), float(bottom))])


def completed(tree: Tree, listings: Sequence[Listing], unread: list[str]) -> list[Listing]:
    """Return the listings of the XML files with what the export's masks and lists add to them."""
    labelmaps = [file for file in tree.ending(".txt") if file.name.casefold() == "labelmap.txt"]
    if (masks := masks_in(tree)) and not labelmaps:
        if not listings:
            raise JobError(f"{masks[0].parent} holds masks, but labelmap.txt, which names them, is missing.")
        unread.append("the masks in SegmentationClass have no labelmap.txt")
    for labelmap in labelmaps if masks else ():
        listings = list(_with_masks(tree, labelmap, listings))
    return _with_image_sets(tree, listings)


def _with_image_sets(tree: Tree, listings: Sequence[Listing]) -> list[Listing]:
    """Return the listings with their splits, and a blank one for each image that only `ImageSets` lists."""
    files = [
        file
        for file in tree.ending(".txt")
        if "imagesets" in tree.key(file) and (split_named(file.stem) or file.stem.casefold() == "default")
    ]
    splits: dict[Path, str | None] = {}
    blank, listed = [], {listing.image for listing in listings}
    for file in sorted(files, key=lambda file: file.stem.casefold() == "trainval"):  # it includes `val`
        for name in filter(None, text_lines(file)):
            image = tree.find(name, file, by_stem=True)
            if not image or (image not in listed and image not in splits):
                blank.append(Listing(file, name, image, split=split_named(file.stem)))
            if image:
                splits.setdefault(image, split_named(file.stem))
    return blank + [
        replace(listing, split=splits.get(listing.image, listing.split)) if listing.image else listing
        for listing in listings
    ]


def _with_masks(tree: Tree, labelmap: Path, listings: Sequence[Listing]) -> Iterator[Listing]:
    """Yield the listings with a region for each blob in their image's mask in `SegmentationClass`."""
    with reading(labelmap, "label map"):
        names = dict(_colour(line) for line in text_lines(labelmap) if line and not line.startswith("#"))
    yield from (listing for listing in listings if not listing.image)
    boxed = {listing.image: listing for listing in listings if listing.image}
    for file in masks_in(tree):
        if file.is_relative_to(labelmap.parent):
            image = tree.image_for(file)
            listing = (image and boxed.pop(image, None)) or Listing(file, f"{file.stem}.*", image)
            yield guarded(listing, "mask", partial(_with_blobs, file, names))
    yield from boxed.values()


def masks_in(tree: Tree) -> list[Path]:
    """Return the segmentation masks of an export."""
    return [file for file in tree.ending(".png") if "segmentationclass" in tree.key(file)]


def _colour(line: str) -> tuple[int, str]:
    name, colour, *_ = line.rsplit(":", 3)
    return int.from_bytes(bytes(map(int, colour.split(",")))), name


def _with_blobs(file: Path, names: dict[int, str], listing: Listing) -> Listing:
    colours = _colours(file)
    boxes = list(listing.drawing.shapes) if listing.drawing else []
    shapes = []
    for colour in np.unique(colours).tolist():
        if names.get(colour, "").casefold() == "background" or (colour in (0, _VOID) and colour not in names):
            continue
        if colour not in names:
            raise ImageError(f"labelmap.txt lacks the colour {tuple(colour.to_bytes(3))} of {file.name}")
        count, _, _, centres = cv2.connectedComponentsWithStats((colours == colour).view(np.uint8))
        # An export may hold one defect both as a box and in the mask.
        own = [np.array(box.points) for box in boxes if box.label == names[colour]]
        shapes += [
            Shape(names[colour], "mask", decode=partial(_blob, file, colour, blob))
            for blob in range(1, count)
            if not any(((low <= centres[blob]) & (centres[blob] <= high)).all() for low, high in own)
        ]
    return replace(listing, drawing=Drawing(listing.file.name, boxes + shapes, colours.shape[1::-1]))


def _blob(file: Path, colour: int, blob: int, *_size: int) -> np.ndarray:
    return cv2.connectedComponentsWithStats((_colours(file) == colour).view(np.uint8))[1] == blob


def _colours(file: Path) -> np.ndarray:
    """Return each pixel's colour as 0xRRGGBB."""
    try:
        pixels = np.atleast_3d(read_image(file)).astype(np.uint32)
    except ImageError as error:
        raise ImageError(f"its mask {file.name}: {error}") from error
    red, green, blue = np.broadcast_to(pixels, (*pixels.shape[:2], 3)).transpose(2, 0, 1)
    return red << 16 | green << 8 | blue
