"""Images, labels and masks in folders as people keep them."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from partsight.errors import JobError
from partsight.images import SUFFIXES
from partsight.jobs import annotations
from partsight.jobs.lessons import Item
from partsight.tasks.labels import clean_name, is_good

# Pictures that cannot be read are still listed, so that they are refused by name and not passed over.
_PICTURES = SUFFIXES | {".avif", ".dng", ".exr", ".gif", ".heic", ".jp2", ".jxl", ".raw"}
_NOT_EXAMPLES = {"ground_truth", "__macosx", "@eadir"}
_TEACHING_HALVES = ("train", "teach")


def mask_beside(image: Path) -> Path | None:
    """Its mask, or else its LabelMe or Pascal VOC file."""
    endings = ("_mask.png", "_mask.PNG", *annotations.SUFFIXES)
    return next(filter(os.path.isfile, (image.parent / f"{image.stem}{each}" for each in endings)), None)


def find_images(paths: Sequence[Path]) -> Iterator[Path]:
    """Each file that is named, and the images under each folder, in order of name."""
    _require(paths)
    return (
        image for path in paths for image in (_walk(path) if path.is_dir() else [path]) if not _is_mask(image)
    )


def find_examples(paths: Sequence[Path], label: str | None = None) -> list[Item]:
    """Without a `label`, subfolders give the labels. Of a tree with a test half, only the other is taken."""
    _require(paths)
    found = []
    for path in paths:
        root = _teaching_half(path) if path.is_dir() else path.parent
        for image in _walk(root) if path.is_dir() else [path]:
            folders = image.parent.relative_to(root).parts
            if _is_mask(image, orphans_too=True):
                continue
            if label is not None and folders and is_good(folders[0]):
                raise JobError(
                    f"{root} has a folder {folders[0]!r}, so its folders are labels: leave out --label."
                )
            name = "/".join(folders) or None if label is None else label
            found.append(Item(image, name and clean_name(name), mask=mask_beside(image)))
    if not found:
        raise JobError(f"There are no images in {', '.join(map(str, paths))}.")
    return found


def _require(paths: Sequence[Path]) -> None:
    for path in paths:
        if not os.path.lexists(path):
            raise JobError(f"{path} does not exist.")


def _teaching_half(folder: Path) -> Path:
    halves = {each.name.casefold(): each for each in folder.iterdir() if each.is_dir()}
    half = next((halves[name] for name in _TEACHING_HALVES if name in halves), None)
    # A lone class may be called `train` too; a split has a test half, or labels inside.
    return half if half and ("test" in halves or any(each.is_dir() for each in half.iterdir())) else folder


def _is_mask(path: Path, orphans_too: bool = False) -> bool:
    """A part may be called `solder_mask.png`: it is only a mask if its image lies beside it."""
    if not path.name.casefold().endswith("_mask.png"):
        return False
    stem = path.name[: -len("_mask.png")]
    return orphans_too or any(
        (path.parent / f"{stem}{case}").exists() for each in SUFFIXES for case in (each, each.upper())
    )


def _walk(folder: Path, above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    if (real := folder.resolve()) in above:
        return
    try:
        entries = sorted((entry.name, entry.is_dir()) for entry in os.scandir(folder))
    except OSError as error:
        raise JobError(f"Cannot list {folder}: {error.strerror}.") from error
    for name, is_folder in entries:
        if name.startswith("."):
            continue
        if is_folder and name.casefold() not in _NOT_EXAMPLES:
            yield from _walk(folder / name, above | {real})
        elif not is_folder and Path(name).suffix.casefold() in _PICTURES:
            yield folder / name
