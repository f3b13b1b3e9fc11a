"""YOLO, as Ultralytics and Darknet lay it out: a text file for each image, and one file of class names."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import yaml

from partsight.errors import ImageError, JobError
from partsight.jobs.importers.folders import is_listed
from partsight.jobs.importers.listing import Listing, guarded, reading, text_lines
from partsight.jobs.importers.tree import Key, Tree, holds_images, key_of, split_named
from partsight.jobs.items import Drawing, Shape

_DEEPEST = 2  # folders between a split, such as `images/train`, and the export's data.yaml


def read(tree: Tree) -> list[Listing]:
    """Return a listing for every image, or none if the tree holds no YOLO labels."""
    images = {image: _pairing_key(tree, image) for image in tree.images if is_listed(image, False)}
    keys, paired, strays = set(images.values()), defaultdict(list), []
    for file in tree.ending(".txt"):
        if (key := _pairing_key(tree, file)) in keys:
            paired[key].append(file)
        elif _looks_like_labels(file):
            strays.append(file)
    if not (paired or strays):
        return []
    # A camera may leave a text file of its own beside each image.
    sample = next(filter(_looks_like_labels, (files[0] for files in paired.values())), None)
    configs = dict(_configs(tree))
    if not configs and (sample or strays):
        raise JobError(
            f"{sample or strays[0]} holds YOLO labels, but their names are missing. "
            "Expected data.yaml, classes.txt or obj.names in the export."
        )
    if not configs:
        return []
    (source, config), *others = configs.items()
    if rival := next((file for file, other in others if other["names"] != config["names"]), None):
        raise JobError(f"{source} and {rival} name the classes differently. Name one export at a time.")
    splits = dict(_splits(tree, source, config))
    unpaired = {file.stem.casefold(): file for file in strays}
    listings = [Listing(file, f"{file.stem}.*", None) for file in strays]
    labelled_folders = {image.parent for image, key in images.items() if key in paired}
    for image, key in images.items():
        files = paired.get(key, [])
        # An image needs no file to count as good, but a chart from a training run is no part.
        if not (
            image in splits or image.parent in labelled_folders or any(map(holds_images, tree.parts(image)))
        ):
            continue
        listing = Listing(files[0] if files else source, image.name, image, split=splits.get(image))
        if len(files) > 1:
            listing = replace(listing, problem=f"both {files[0]} and {files[1]} label it")
        elif files:
            listing = guarded(listing, "YOLO", partial(_read_labels, config, source))
        elif (stray := unpaired.get(key[-1])) is not None:
            listing = replace(listing, problem=f"{stray} may label it, but is not in the matching folder")
        listings.append(listing)
    return listings


def _pairing_key(tree: Tree, file: Path) -> Key:
    """Return the same for `images/train/1.jpg` and `labels/train/1.txt`."""
    *folders, stem = tree.key(file.with_suffix(""))
    return (
        *(name for name in folders if not holds_images(name) and name not in ("labels", "annotations")),
        stem,
    )


def _looks_like_labels(file: Path) -> bool:
    with file.open("rb") as opened:
        return bool(re.match(rb"\W*\d+(?:[ \t]+-?[01](?:\.[\d.eE+-]*)?(?![^\s])){4}", opened.read(400)))


def _configs(tree: Tree) -> Iterator[tuple[Path, dict[str, Any]]]:
    """Yield each file of class names, with its `names` by number. data.yaml comes first."""
    found = False
    above = [folder / "data.yaml" for folder in list(tree.root.absolute().parents)[:_DEEPEST]]
    outer = filter(Path.is_file, above) if split_named(tree.root.absolute().name) else ()
    for file in tree.ending(".yaml", ".yml") or outer:
        try:
            # This loader leaves every value text, so that a class called `no` is not False.
            config = yaml.load(file.read_bytes(), yaml.BaseLoader)
        except (yaml.YAMLError, RecursionError) as error:
            if file.stem.casefold() in ("data", "dataset"):
                raise JobError(f"{file} is not valid YAML: {error}") from error
            continue  # such as a camera's calibration, in OpenCV's dialect
        if isinstance(config, dict) and isinstance(names := config.get("names"), list | dict):
            found = True
            with reading(file, "YOLO"):
                numbered = names.items() if isinstance(names, dict) else enumerate(names)
                yield file, config | {"names": {int(number): name for number, name in numbered}}
    for file in () if found else tree.ending(".names", ".labels", ".txt"):
        if file.suffix.casefold() != ".txt" or file.name.casefold() == "classes.txt":
            yield file, {"names": dict(enumerate(filter(None, text_lines(file))))}


def _splits(tree: Tree, source: Path, config: dict[str, Any]) -> Iterator[tuple[Path, str]]:
    """Yield images with their splits. `train` comes last, as `val` often names the same folder."""
    lists = {tree.key(file)[-1]: file for file in tree.ending(".txt") if file.parent == source.parent}
    folders = defaultdict(list)
    for image in tree.images:
        key = key_of(str(image.parent.absolute()))[len(key_of(str(source.parent.absolute()))) :]
        for depth in range(len(key)):
            folders[key[: depth + 1]].append(image)
    for split in ("test", "val", "train"):
        usual = [name for name in lists if split_named(name.removesuffix(".txt")) == split]
        stated = config.get(split) or usual
        for key in (key_of(str(entry)) for entry in (stated if isinstance(stated, list) else [stated])):
            if key and key[-1] in lists:
                found = (tree.find(name, source) for name in filter(None, text_lines(lists[key[-1]])))
                yield from ((image, split) for image in found if image)
            else:  # the path may begin on another PC, or with `..` as Roboflow's does
                images = next((folders[key[at:]] for at in range(len(key)) if key[at:] in folders), [])
                yield from ((image, split) for image in images)


def _read_labels(config: dict[str, Any], source: Path, listing: Listing) -> Listing:
    shapes = []
    for number, line in enumerate(text_lines(listing.file), 1):
        if not line:
            continue
        where = f"{listing.file.name}, line {number}"
        try:
            class_number, *values = map(float, line.split())
        except ValueError:
            raise ImageError(f"{where} is not numbers with spaces between them: {line[:60]!r}") from None
        if (label := config["names"].get(class_number)) is None:
            raise ImageError(f"{where} has the class number {class_number:g}, which {source.name} lacks")
        if len(values) == 4 or (len(values) > 4 and "kpt_shape" in config):
            x, y, width, height = values[:4]
            corners = [(x - width / 2, y - height / 2), (x + width / 2, y + height / 2)]
            shapes.append(Shape(label, "box", corners))
        elif len(values) >= 6 and len(values) % 2 == 0:
            shapes.append(Shape(label, "polygon", list(zip(values[::2], values[1::2], strict=True))))
        else:
            raise ImageError(
                f"{where} has {len(values)} numbers after the class: neither a box nor a polygon"
            )
    return replace(listing, drawing=Drawing(listing.file.name, shapes, is_relative=True))
