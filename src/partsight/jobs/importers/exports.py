"""From the listings of an export to the items of one of its splits."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import takewhile
from pathlib import Path

from partsight.jobs.importers.folders import is_listed, mask_beside
from partsight.jobs.importers.listing import Listing, labelled, means_good
from partsight.jobs.importers.tree import Tree, holds_images, split_named
from partsight.jobs.items import Item
from partsight.tasks.labels import clean_name, is_good

_BAD_FOLDERS = {"bad", "ng", "nok", "defect", "defects", "defective", "anomaly"}


def export_items(
    tree: Tree, listings: Sequence[Listing], label: str | None, to_test: bool, only_listed: bool
) -> tuple[list[Item], list[str]]:
    """Return the items of the split to teach or to test, and notes on how they were chosen."""
    by_image = defaultdict(list)
    for listing in listings:
        by_image[listing.image].append(listing)
    images = filter(None, by_image) if only_listed else tree.images
    folders = {image: _folder_label(tree, image) for image in images}
    is_sorted = any(name and is_good(name) for name in folders.values())
    defects = _BAD_FOLDERS | {name.casefold() for name in _names(listings) if not means_good(name)}
    holds_parts = cache(partial(_holds_parts, tree))
    found: list[tuple[str | None, Item, bool]] = []
    for image, folder in folders.items():
        item = Item(image, label or (folder if is_sorted else None), from_files=True)
        if image in by_image:
            listing = _agreed(by_image[image])
            if listing.is_blank and folder and folder.casefold() in defects:
                item = replace(item, label=item.label or folder)  # a bad part that nobody has marked yet
            is_assumed = listing.is_blank and not item.label
            found.append((listing.split or tree.split(image), labelled(item, listing), is_assumed))
        elif is_listed(image, False) and holds_parts(image.parent):
            problem = "" if item.label else "no annotation file lists it; if it is good, put it in `good`"
            found.append((tree.split(image), replace(item, mask=mask_beside(image), problem=problem), False))
    for listing in by_image.get(None, ()):
        problem = f"its image {listing.name} is missing, or several images have that name"
        found.append(
            (listing.split or tree.split(listing.file), Item(listing.file, None, problem=problem), False)
        )
    wanted = _wanted_splits({split for split, _, _ in found}, to_test)
    notes = []
    if count := sum(is_assumed for split, _, is_assumed in found if split in wanted):
        notes.append(f"Taken as good, since the export lists them with no annotation: {count}.")
    left = Counter(split or "no" for split, _, _ in found if split not in wanted)
    notes += [f"Left out, since they are in {_the(split)} split: {count}." for split, count in left.items()]
    return [item for split, item, _ in found if split in wanted], notes


def _the(split: str) -> str:
    return split if split == "no" else f"the {split}"


def _wanted_splits(splits: set[str | None], to_test: bool) -> set[str | None]:
    if to_test:
        return next(({split} for split in ("test", "val") if split in splits), splits)
    return splits & {"train", None} or next(({split} for split in ("val", "test") if split in splits), set())


def _agreed(listings: Sequence[Listing]) -> Listing:
    """Return the one listing of an image. An export may hold its boxes and its tags in separate files."""
    first, *others = listings
    if rival := next(
        (other for other in others if other.file == first.file and other.name != first.name), None
    ):
        return replace(
            first, problem=f"{first.file.name} lists {first.name} and {rival.name}, but one is missing"
        )
    drawn = [
        listing for listing in listings if listing.problem or (listing.drawing and listing.drawing.shapes)
    ]
    if rival := next((other for other in drawn[1:] if _outlines(other) != _outlines(drawn[0])), None):
        return replace(
            first, problem=f"{drawn[0].file} and {rival.file} mark it differently; name one of them"
        )
    splits = {listing.split for listing in listings}
    return replace(
        drawn[0] if drawn else first,
        tags=[tag for listing in listings for tag in listing.tags],
        split=next((split for split in ("train", "val", "test") if split in splits), None),
    )


def _outlines(listing: Listing) -> list[object]:
    return [shape[:3] for shape in listing.drawing.shapes] if listing.drawing else []


def _names(listings: Sequence[Listing]) -> Iterator[str]:
    for listing in listings:
        shapes = listing.drawing.shapes if listing.drawing else ()
        yield from (shape.label for shape in shapes if isinstance(shape.label, str))


def _folder_label(tree: Tree, image: Path) -> str | None:
    """Return the folders nearest to the image that name neither a split nor a place for images."""

    def is_label(name: str) -> bool:
        return not (holds_images(name) or split_named(name))

    upwards = list(tree.parts(image)[-2::-1])
    while upwards and not is_label(upwards[0]):
        upwards.pop(0)
    return "/".join(map(clean_name, reversed(list(takewhile(is_label, upwards))))) or None


def _holds_parts(tree: Tree, folder: Path) -> bool:
    return all(is_listed(above, True) for above in [folder, *folder.parents][: len(tree.parts(folder))])
