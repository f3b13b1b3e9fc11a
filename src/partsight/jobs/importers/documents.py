"""Telling which tool wrote a JSON or XML file, and handing it to that importer."""

import json
import os
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from partsight.errors import ImageError
from partsight.images import read_bytes
from partsight.jobs.importers import coco, cvat, label_studio, labelme, voc
from partsight.jobs.importers.folders import SIDECAR_SUFFIXES
from partsight.jobs.importers.listing import Listing, guarded, labelled, reading
from partsight.jobs.importers.tree import Tree
from partsight.jobs.items import Item


class UnknownFormat(ImageError):
    """A file that is whole, but holds no labels that are read."""


def read_document(file: Path, tree: Tree, is_named: bool) -> tuple[str, list[Listing]]:
    """Return the file's format and its listings. Raises an ImageError that says why if it has none."""
    document = _parsed(file)
    if isinstance(document, ElementTree.Element):
        if cvat.is_cvat(document):
            with reading(file, "CVAT"):
                return "CVAT", list(cvat.read(document, file, tree))
    elif coco.is_coco(document):
        if coco.holds_findings(document) and not is_named:
            raise UnknownFormat(f"{file.name} holds what `inspect` found; name it to take that for labels")
        with reading(file, "COCO"):
            return "COCO", list(coco.read(document, file, tree))
    elif label_studio.is_label_studio(document):
        with reading(file, "Label Studio"):
            return "Label Studio", list(label_studio.read(document, file, tree))
    listing = Listing(file, f"{file.stem}.*", tree.image_for(file), split=tree.split(file))
    if not (found := _of_one_image(document, listing)):
        raise UnknownFormat(f"{file.name} is in none of the formats that are read")
    return found[0], [found[1]]


def with_sidecar(item: Item) -> Item:
    """Return the item with the regions of a LabelMe or Pascal VOC file: its `mask`, or one beside it."""
    files = []
    if isinstance(item.mask, str | os.PathLike) and Path(item.mask).suffix in SIDECAR_SUFFIXES:
        files, item = [Path(item.mask)], replace(item, mask=None)
    if item.from_files and not (item.drawing or item.problem) and isinstance(item.image, str | os.PathLike):
        files += filter(os.path.isfile, map(Path(item.image).with_suffix, SIDECAR_SUFFIXES))
    for file in dict.fromkeys(files):
        try:
            if found := _of_one_image(_parsed(file), Listing(file, str(item), None)):
                return labelled(item, found[1])
        except ImageError as error:
            return replace(item, problem=str(error))
    return item  # any file beside it is of some other kind, such as a camera's notes


def _of_one_image(document: Any, listing: Listing) -> tuple[str, Listing] | None:
    if labelme.is_labelme(document):
        return "LabelMe", guarded(listing, "LabelMe", partial(labelme.read, document))
    if isinstance(document, ElementTree.Element) and voc.is_voc(document):
        return "Pascal VOC", guarded(listing, "Pascal VOC", partial(voc.read, document))
    return None


def _parsed(file: Path) -> Any:
    data = read_bytes(file)
    if file.suffix.casefold() == ".json":
        with reading(file, "JSON"):
            return json.loads(data)
    # Expat loads no external entities, and stops internal ones that grow out of bounds.
    with reading(file, "XML"):
        return ElementTree.fromstring(data)
