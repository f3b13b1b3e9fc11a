"""Labelled images from the paths that a user names: folders by label, or the export of a labelling tool."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path

from partsight.errors import ImageError, JobError
from partsight.jobs.importers import voc, yolo
from partsight.jobs.importers.documents import UnknownFormat, read_document, with_sidecar
from partsight.jobs.importers.exports import export_items
from partsight.jobs.importers.folders import find_examples, is_picture, require_one_half, wanted_paths
from partsight.jobs.importers.listing import Listing
from partsight.jobs.importers.tree import Tree, holds_images, split_named
from partsight.jobs.items import Item
from partsight.tasks.labels import clean_name, is_good

_DOCUMENTS, _CONFIGS = (".json", ".xml"), (".yaml", ".yml")
_OTHERS = (".csv", ".jsonl", ".ndjson", ".tfrecord")  # that may hold annotations
_EXPECTED = (
    "Expected a subfolder for each label, --label, or an unpacked export with its images: "
    "COCO, YOLO, Pascal VOC, LabelMe, CVAT for images, CVAT's segmentation masks or Label Studio's JSON."
)
_LISTED = 3


@dataclass
class Dataset:
    """The items that some paths hold, and how they were read."""

    items: list[Item] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # what the user should know of how it was read
    unread: list[str] = field(default_factory=list)  # files that may hold annotations, each with the cause
    files: Counter[str] = field(default_factory=Counter)  # by suffix

    def require_labels(self) -> None:
        """Raise, with what was found and what is expected, unless some image has a label."""
        if not any(item.label for item in self.items):
            problems = [f"{item}: {item.problem}" for item in self.items if item.problem]
            found = ", ".join(f"{count} {suffix}" for suffix, count in self.files.most_common(8))
            lines = [f"The images have no label. Found: {found or 'no files'}.", *self.unread[:_LISTED]]
            raise JobError("\n".join([*lines, *problems[:_LISTED], _EXPECTED]))


def read_dataset(paths: Sequence[Path], label: str | None = None, *, to_test: bool = False) -> Dataset:
    """Return the images to teach, or to test on. A `label` is given to them all."""
    dataset, plain, label = Dataset(), [], label and clean_name(label)
    require_one_half(wanted := wanted_paths(paths))
    images = {path.with_suffix("") for path in wanted if is_picture(path)}
    tree_at = cache(partial(_counted_tree, dataset))  # a shell's `*` may name thousands of files in one
    for path in wanted:
        is_document = path.suffix.casefold() in _DOCUMENTS + _CONFIGS and path.with_suffix("") not in images
        if not (path.is_dir() or is_document):
            dataset.files[path.suffix.casefold()] += 1
            plain.append(path)
        elif not _read_export(dataset, tree_at(_root_of(path)), path, label, to_test):
            if path.is_dir():
                plain.append(path)
            elif len(wanted) == 1:
                raise JobError("\n".join([f"{path} lists no images.", *dataset.unread[:_LISTED], _EXPECTED]))
    if plain:
        try:
            items = find_examples(plain, label, to_test=to_test)
        except JobError as error:
            raise JobError("\n".join([str(error), *dataset.unread[:_LISTED]])) from error
        dataset.items += _with_sidecars(
            items if label else _without_layout(items, dataset.unread), dataset.notes
        )
    dataset.notes += [f"Not read: {cause}." for cause in dataset.unread[:_LISTED]]
    if len(dataset.unread) > _LISTED:
        dataset.notes.append(f"Further files that were not read: {len(dataset.unread) - _LISTED}.")
    return dataset


def _root_of(path: Path) -> Path:
    if path.is_dir():
        return path
    return path.parent.parent if path.parent.name.casefold() == "annotations" else path.parent


def _counted_tree(dataset: Dataset, root: Path) -> Tree:
    tree = Tree(root)
    dataset.files.update(file.suffix.casefold() or "without a suffix" for file in tree.files)
    return tree


def _read_export(dataset: Dataset, tree: Tree, path: Path, label: str | None, to_test: bool) -> bool:
    """Add the items of an export, and return whether it is one. A file stands for its part of the export."""
    is_document = not path.is_dir() and path.suffix.casefold() in _DOCUMENTS
    try:
        formats = dict([read_document(path, tree, True)]) if is_document else _listings(tree, dataset.unread)
    except ImageError as error:
        if not is_document:
            raise JobError(f"{path}: {error}.") from error
        dataset.unread.append(str(error))
        return False
    if not (listings := [listing for found in formats.values() for listing in found]):
        return False
    items, notes = export_items(tree, listings, label, to_test, only_listed=is_document)
    dataset.items += items
    dataset.notes += [f"Read {path} as {' and '.join(formats)}.", *notes]
    return True


def _listings(tree: Tree, unread: list[str]) -> dict[str, list[Listing]]:
    """Return the listings by format. There are none if the only annotation files lie beside their images."""
    stems, documents = {image.with_suffix("") for image in tree.images}, tree.ending(*_DOCUMENTS)
    sidecars = [file for file in documents if file.with_suffix("") in stems]
    formats: dict[str, list[Listing]] = {}
    broken = _read_all(
        [file for file in documents if file.with_suffix("") not in stems], tree, formats, unread
    )
    unread += [f"{file.name} is in none of the formats that are read" for file in tree.ending(*_OTHERS)]
    if listings := yolo.read(tree):
        formats["YOLO"] = listings
    listings = [listing for found in formats.values() for listing in found]
    lists_images = formats.keys() - {"LabelMe", "Pascal VOC"} or any(listing.image for listing in listings)
    if not (lists_images or voc.masks_in(tree)):
        unread += [f"the image of {listing.file.name} is missing" for listing in listings]
        return {}
    broken += _read_all(sidecars, tree, formats, unread)
    if "Pascal VOC" in formats or voc.masks_in(tree):
        formats["Pascal VOC"] = voc.completed(tree, formats.get("Pascal VOC", []) + broken, unread)
    else:
        next(iter(formats.values())).extend(broken)
    return formats


def _read_all(
    files: Sequence[Path], tree: Tree, formats: dict[str, list[Listing]], unread: list[str]
) -> list[Listing]:
    """Add the files' listings to `formats`. Return one for each image whose own file is damaged."""
    broken = []
    for file in files:
        try:
            format, listings = read_document(file, tree, is_named=False)
            formats.setdefault(format, []).extend(listings)
        except ImageError as error:
            unread.append(str(error))
            # Without its annotation, the image could be taken for a good one.
            if not isinstance(error, UnknownFormat) and (image := tree.image_for(file)):
                broken.append(Listing(file, image.name, image, problem=str(error)))
    return broken


def _without_layout(items: Sequence[Item], unread: Sequence[str]) -> list[Item]:
    """Return the items without the folders that say where images are kept, and not what they show."""
    labels = [[name for name in (item.label or "").split("/") if not holds_images(name)] for item in items]
    folders = {item.label for item in items}
    above = {name for item in items for name in Path(str(item)).parts[-3:-1]}
    is_export = len(folders) == 1 or any(map(holds_images, above))
    if unread and is_export and not any(folder and is_good(folder) for folder in folders):
        labels = [[] for _ in items]  # they are in the file that could not be read
    # A class may be called `train` too, but only beside others.
    if all(split_named(names[0]) for names in labels if any(names)):
        labels = [names[1:] for names in labels]
    return [replace(item, label="/".join(names) or None) for item, names in zip(items, labels, strict=True)]


def _with_sidecars(items: Sequence[Item], notes: list[str]) -> list[Item]:
    read = [with_sidecar(item) for item in items]
    pairs = zip(items, read, strict=True)
    if count := sum(not before.label and after.label == "good" for before, after in pairs):
        notes.append(f"Taken as good, since their annotation files mark no defect: {count}.")
    return read
