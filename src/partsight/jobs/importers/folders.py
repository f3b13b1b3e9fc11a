"""Images and their labels in folders as people keep them, and as MVTec AD and VisA lay them out."""

import os
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from partsight.errors import JobError
from partsight.images import SUFFIXES
from partsight.jobs.items import Item
from partsight.tasks.labels import clean_name, is_good

OVERLAY_ENDING = ".overlay.png"
SIDECAR_SUFFIXES = (".json", ".JSON", ".xml", ".XML")

# Pictures that cannot be read are still listed, so that they are refused by name and not passed over.
_PICTURES = SUFFIXES | {".avif", ".dcm", ".dng", ".exr", ".gif", ".heic", ".heif", ".jp2", ".jxl", ".raw"}
_JUNK = {
    "$recycle.bin",
    "@eadir",
    "desktop.ini",
    "ehthumbs.db",
    "icon\r",
    "thumbs.db",
    "__macosx",
    "lost+found",
    "system volume information",
}
_TEACHING_HALVES = ("train", "teach", "training")
_TEST_HALVES = ("test", "testing", "test_public", "val", "valid", "validation")
_MASK_FOLDERS = ("ground_truth", "Ground_Truth", "masks", "Masks", "mask", "Mask")
_MASK_SUFFIXES = (".png", ".PNG", ".bmp", ".BMP", ".tif", ".TIF", ".tiff", ".pgm", ".jpg", ".JPG")
_DEEPEST = 3  # folders between an image and the one that holds a folder of masks


class _Found(NamedTuple):
    image: Path
    above: tuple[str, ...]  # the folders above its half of a split: a product's name, or a label
    below: tuple[str, ...]


class _MaskHome(NamedTuple):
    folder: Path
    rivals: list[Path]  # other folders whose images it may be meant for


def find_images(paths: Sequence[Path]) -> Iterator[Path]:
    """Yield each file that is named, and the images under each folder, in order of name."""
    return (
        image
        for path in wanted_paths(paths)
        for image in (_walk(path) if path.is_dir() else [path])
        if not _marks_an_image(image)
    )


def is_listed(path: Path, is_folder: bool) -> bool:
    """Return whether `find_images` takes this entry of a folder, or looks into it."""
    return _may_hold_parts(path, is_folder) and (is_folder or not _marks_an_image(path))


def find_examples(paths: Sequence[Path], label: str | None = None, *, to_test: bool = False) -> list[Item]:
    """Return labelled items. Subfolders give the labels by default, and a split tree gives one half."""
    wanted, items, mask_homes = wanted_paths(paths), [], cache(_mask_homes)
    require_one_half(wanted)
    for path in wanted:
        for image, folders in _labelled(path, to_test) if path.is_dir() else [(path, ())]:
            if image.name.casefold().endswith("_mask.png") or _marks_an_image(image):
                continue
            if label is not None and any(map(is_good, folders)):
                raise JobError(
                    f"{path} has a folder {next(filter(is_good, folders))!r}, "
                    "so its folders are labels: leave out --label."
                )
            name = "/".join(folders) or None if label is None else label
            mask = _mask_of(image, mask_homes(image.parent))
            # Calling one image good overrules what its files mark on it.
            is_overruled = image == path and is_good(name or "")
            items.append(Item(image, name and clean_name(name), mask=mask, from_files=not is_overruled))
    if not items:
        raise JobError(f"There are no images in {', '.join(map(str, paths))}, apart from any test half.")
    return items


def require_one_half(paths: Sequence[Path]) -> None:
    """Raise if a shell's `*` has named both halves of a split, since test images must not be taught."""
    halves = {(path.parent, _name(path)) for path in paths}
    for path in paths:
        if _name(path) in _TEST_HALVES and any((path.parent, half) in halves for half in _TEACHING_HALVES):
            raise JobError(f"{path} is a test half. Leave it out, or name {path.parent} alone.")


def is_picture(path: Path) -> bool:
    """Return whether a file's suffix is that of an image, even one in a format that is refused."""
    return path.suffix.casefold() in _PICTURES


def is_system_file(path: Path) -> bool:
    """Return whether it is hidden, or was left there by an operating system or a file server."""
    return (name := _name(path)).startswith(".") or name in _JUNK


def mask_beside(image: Path) -> Path | None:
    """Return an image's mask or annotation file, from next to it or from the tree's folder of masks."""
    return _mask_of(image, _mask_homes(image.parent))


def _mask_of(image: Path, homes: Sequence[_MaskHome]) -> Path | None:
    endings = [f"_mask{suffix}" for suffix in _MASK_SUFFIXES]
    places = [(image.parent, (*endings, *SIDECAR_SUFFIXES))] + [
        (home.folder, (*endings, *_MASK_SUFFIXES))
        for home in homes
        if not any((rival / image.name).is_file() for rival in home.rivals)
    ]
    names = (f"{folder / image.stem}{ending}" for folder, options in places for ending in options)
    return next(map(Path, filter(os.path.isfile, names)), None)


def _mask_homes(folder: Path) -> list[_MaskHome]:
    homes, folder = [], folder.absolute()
    for root in [folder, *folder.parents][: _DEEPEST + 1]:
        way = folder.relative_to(root).parts
        for masks in filter(_holds_masks, (root / mask_folder for mask_folder in _MASK_FOLDERS)):
            homes.append(_MaskHome(masks.joinpath(*way), []))
            if way:
                # `ground_truth/crack` leaves out `test`, and a flat `masks` leaves out the label.
                others = [] if way[0].casefold() in _TEST_HALVES else _subfolders(root).values()
                rivals = [other for other in others if other.name != way[0] and not is_good(other.name)]
                homes.append(
                    _MaskHome(masks.joinpath(*way[1:]), [rival.joinpath(*way[1:]) for rival in rivals])
                )
    return homes


def wanted_paths(paths: Sequence[Path]) -> list[Path]:
    """Return the paths without the system files and masks that a shell's `*` brings along."""
    for path in paths:
        if not os.path.lexists(path):
            raise JobError(f"{path} does not exist.")
    return [
        path
        for path in paths
        if len(paths) == 1 or not (_name(path) in _JUNK or path.name.startswith("._") or _holds_masks(path))
    ]


def _labelled(root: Path, to_test: bool) -> list[tuple[Path, tuple[str, ...]]]:
    """Each image of one half, with the folders that make its label."""
    found = list(_one_half(root, to_test, (), None, frozenset()))
    # Above a split lie either labels, as in `good/train`, or products, as in `bottle/train/good`.
    if any(entry.above and is_good(entry.above[0]) for entry in found):
        return [(entry.image, entry.above + entry.below) for entry in found]
    if len(products := sorted({entry.above for entry in found if entry.below})) > 1:
        first = root.joinpath(*next(filter(None, products)))
        raise JobError(
            f"{root} holds {len(products)} sets of images, and a job is for one. Name one: {first}"
        )
    return [(entry.image, entry.below or entry.above) for entry in found]


def _one_half(
    folder: Path, to_test: bool, folders: tuple[str, ...], split_at: int | None, seen: frozenset[Path]
) -> Iterator[_Found]:
    if (real := folder.resolve()) in seen:
        return
    subfolders, seen = _subfolders(folder), seen | {real}
    teaching, tests = (
        [subfolders[name] for name in names if name in subfolders]
        for names in (_TEACHING_HALVES, _TEST_HALVES)
    )
    # A lone class may be called `train` or `test` too; a split has both halves, or labels inside.
    if not (teaching and tests):
        teaching, tests = ([entry for entry in half if _subfolders(entry)] for half in (teaching, tests))
    chosen = tests + teaching if to_test else teaching
    if "images" in subfolders and any(_holds_masks(folder / mask_folder) for mask_folder in _MASK_FOLDERS):
        chosen.append(subfolders["images"])
    if chosen:
        yield from _one_half(chosen[0], to_test, folders, len(folders), seen)
        return
    beside_good = any(map(is_good, subfolders))
    is_visa = _name(folder) == "images" and subfolders.keys() == {"normal", "anomaly"}
    for path, is_folder in _entries(folder):
        if not is_folder:
            yield _Found(path, folders[: split_at or 0], folders[split_at or 0 :])
        elif not (path in tests or (beside_good and _name(path) in _TEST_HALVES)):
            label = "good" if is_visa and _name(path) == "normal" else path.name
            yield from _one_half(path, to_test, (*folders, label), split_at, seen)


def _holds_masks(folder: Path) -> bool:
    """A class of parts may be called `mask` too, so that name counts only where the layout bears it out."""
    if (name := _name(folder)) not in map(str.casefold, _MASK_FOLDERS) or not os.path.isdir(folder):  # noqa: PTH112
        return False
    if name == "ground_truth":
        return True
    beside = {_name(sibling) for sibling, _ in list_folder(folder.parent)} - {name}
    has_parts = any(
        is_good(sibling) or sibling in _TEACHING_HALVES or Path(sibling).suffix in SUFFIXES
        for sibling in beside
    )
    mirrors = any(is_folder and _name(entry) in beside for entry, is_folder in list_folder(folder))
    return "images" in beside or mirrors or (name == "masks" and has_parts)


def _marks_an_image(path: Path) -> bool:
    """A part may be called `solder_mask.png`: it is only a mask if its image lies beside it."""
    if path.suffix in SIDECAR_SUFFIXES:
        stem = path.stem
    elif path.stem.casefold().endswith("_mask"):
        stem = path.stem[: -len("_mask")]
    else:
        return False
    return any(
        (path.parent / f"{stem}{case}").exists() for suffix in SUFFIXES for case in (suffix, suffix.upper())
    )


def _walk(folder: Path, seen: frozenset[Path] = frozenset()) -> Iterator[Path]:
    if (real := folder.resolve()) not in seen:
        for path, is_folder in _entries(folder):
            yield from _walk(path, seen | {real}) if is_folder else [path]


def _subfolders(folder: Path) -> dict[str, Path]:
    return {_name(path): path for path, is_folder in _entries(folder) if is_folder}


def _entries(folder: Path) -> Iterator[tuple[Path, bool]]:
    """The pictures that may show parts, and the folders that may hold some."""
    return (entry for entry in list_folder(folder) if _may_hold_parts(*entry))


def _may_hold_parts(path: Path, is_folder: bool) -> bool:
    if is_system_file(path) or _name(path).endswith(OVERLAY_ENDING):
        return False
    return not _holds_masks(path) if is_folder else is_picture(path)


def list_folder(folder: Path) -> Iterator[tuple[Path, bool]]:
    """Yield each entry of a folder, with whether it is a folder itself."""
    try:
        entries = sorted((entry.name, _is_folder(entry)) for entry in os.scandir(folder))
    except OSError as error:
        raise JobError(f"Cannot list {folder}: {error.strerror}.") from error
    return ((folder / name, is_folder) for name, is_folder in entries)


def _is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:  # a link that leads round in a circle
        return False


def _name(path: Path) -> str:
    return path.name.casefold()
