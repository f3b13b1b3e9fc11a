"""The files of an export. Names in annotation files are only looked up among these, and never opened."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path

from partsight.jobs.importers.folders import is_picture, is_system_file, list_folder

_SPLITS = {"train": "train", "training": "train", "teach": "train", "trainval": "train"}
_SPLITS |= {"val": "val", "valid": "val", "validation": "val", "test": "test", "testing": "test"}
_IMAGE_FOLDERS = ("images", "jpegimages", "img", "imgs")
_MASK_FOLDERS = ("segmentationclass", "segmentationobject")
_MOST_NAMESAKES = 8  # that the split may still tell apart; looking through more would take quadratic time

Key = tuple[str, ...]


def split_named(name: str) -> str | None:
    """Return the split of a folder such as `valid`, `train2017` or `obj_train_data`."""
    return _SPLITS.get(re.sub(r"^obj_|_data$|\d{4}$", "", name.casefold()))


def split_of(names: Iterable[str]) -> str | None:
    """Return the half of a split that any of these names stands for."""
    return next(filter(None, map(split_named, names)), None)


def holds_images(name: str) -> bool:
    """Return whether a folder's name says only that images are in it."""
    return name.casefold() in _IMAGE_FOLDERS


def key_of(name: str) -> Key:
    """Return the parts of a path, alike for Windows, macOS and Linux."""
    parts = re.split(r"[/\\]", unicodedata.normalize("NFC", name).casefold())
    return tuple(part for part in parts if part not in ("", ".", ".."))


class Tree:
    """The files of an export, listed once."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.files = list(_walk(root, frozenset()))

    @cached_property
    def images(self) -> list[Path]:
        return [
            file for file in self.files if is_picture(file) and not set(self.key(file)) & set(_MASK_FOLDERS)
        ]

    def ending(self, *suffixes: str) -> list[Path]:
        """Return the files that have one of these suffixes."""
        return [file for file in self.files if file.suffix.casefold() in suffixes]

    def parts(self, file: Path) -> Key:
        """Return a file's path below the root, in the form in which paths are compared."""
        return file.parts[len(self.root.parts) :]

    def key(self, file: Path) -> Key:
        return key_of("/".join(self.parts(file)))

    def split(self, file: Path) -> str | None:
        """Return the half of a split that a file lies in."""
        return split_of(self.parts(file)[:-1])

    def find(self, name: str, near: Path, split: str | None = None, *, by_stem: bool = False) -> Path | None:
        """Return the one image whose path ends most like `name`; of several, the nearest to a file."""
        key, index = key_of(name), self._by_stem if by_stem else self._by_name
        folders = [near.parent, *near.parent.parents][: len(self.parts(near))]
        for start in range(len(key)):
            for folder in folders:
                found = index.get((folder, key[start:]), ())
                if 1 < len(found) <= _MOST_NAMESAKES:
                    found = [image for image in found if self.split(image) == split]
                if len(found) == 1 and (not split or self.split(found[0]) in (split, None)):
                    return found[0]
        return None

    def image_for(self, file: Path) -> Path | None:
        """Return the image that a file is named after. One that lies among images is for one of those."""
        image = self.find("/".join(self.parts(file.with_suffix(""))), file, self.split(file), by_stem=True)
        is_elsewhere = image and image.parent != file.parent and file.parent in self._image_folders
        return None if is_elsewhere else image

    @cached_property
    def _image_folders(self) -> set[Path]:
        return {image.parent for image in self.images}

    @cached_property
    def _by_name(self) -> dict[tuple[Path, Key], list[Path]]:
        return self._index([self.key(image) for image in self.images])

    @cached_property
    def _by_stem(self) -> dict[tuple[Path, Key], list[Path]]:
        return self._index([self.key(image.with_suffix("")) for image in self.images])

    def _index(self, keys: Sequence[Key]) -> dict[tuple[Path, Key], list[Path]]:
        """Return the images by each folder above them and each ending of their path below it."""
        index, above = defaultdict(list), dict[Key, list[Path]]()
        for image, key in zip(self.images, keys, strict=True):
            if (parts := self.parts(image)[:-1]) not in above:
                above[parts] = [self.root.joinpath(*parts[:depth]) for depth in range(len(parts) + 1)]
            for start in range(len(key)):
                ending = key[start:]
                for folder in above[parts]:
                    index[folder, ending].append(image)
        return index


def _walk(folder: Path, seen: frozenset[Path]) -> Iterator[Path]:
    if (real := folder.resolve()) not in seen:
        for path, is_folder in list_folder(folder):
            if not is_system_file(path):
                yield from _walk(path, seen | {real}) if is_folder else [path]
