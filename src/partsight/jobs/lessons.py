"""A lesson while it is being made: which task it is for, and what each image adds."""

import hashlib
import os
from collections import Counter
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from partsight.errors import ImageError, JobError
from partsight.images import ImageSource, encode_png, page_numbers, read_bytes, read_image, require_all_rows
from partsight.jobs import settings
from partsight.jobs.annotations import read_mask
from partsight.jobs.library import ALGORITHM, Shelves
from partsight.jobs.snapshot import Contents, decode
from partsight.jobs.store import Revision, now
from partsight.result import Box
from partsight.tasks.base import Example
from partsight.tasks.labels import clean_name, is_good


@dataclass(frozen=True)
class Item:
    """An image to teach."""

    image: ImageSource
    label: str | None  # locate and measure tasks need none
    box: Box | None = None
    mask: ImageSource | None = None
    name: str = ""

    def __str__(self) -> str:
        return (
            os.fspath(self.image) if isinstance(self.image, str | os.PathLike) else self.name or "the image"
        )


@dataclass(frozen=True)
class Lesson:
    """What a change did. Once you hold it, the change is on disk."""

    revision: int
    summary: str
    task: str | None = None
    added: tuple[Example, ...] = ()
    removed: tuple[Example, ...] = ()
    skipped: tuple[str, ...] = ()  # images that could not be used, each with the reason
    conflicts: tuple[str, ...] = ()  # examples that the job cannot honour


class Draft:
    """The next revision, inside the store's transaction."""

    def __init__(self, shelves: Shelves, base: Contents) -> None:
        self._shelves, self._store = shelves, shelves.store
        self.base = base
        self.settings = base.revision.settings
        self.examples = {(each.task, each.image): each for each in base.examples}
        self.undoes_to: int | None = base.revision.number
        self.goes_back = False  # an undo counts even if it changes nothing
        self.summary = ""
        self.task: str | None = None
        self.skipped: list[str] = []

    def configure(self, task: str | None, values: Mapping[str, Any] | None) -> None:
        if values is None or values:
            old = settings.parse(self.settings).tasks.get(task or "")
            if old and values and any(values.get(key) is not None for key in old.alternatives):
                values = {**dict.fromkeys(old.alternatives), **values}
            self.settings = settings.changed(self.settings, task, values)
            new = settings.parse(self.settings).tasks.get(task or "")
            if values and old and new and old.kind == new.kind:
                given = [tuple(key.split(".")) for key in values]
                rest = {
                    key: value
                    for key, value in new.follow_ups(old).items()
                    if not any(key[: len(start)] == start for start in given)
                }
                self.settings = settings.changed(self.settings, task, rest)

    def existing_task(self, name: str | None) -> str:
        names = list(settings.parse(self.settings).tasks)
        if name is None and len(names) == 1:
            return names[0]
        if name is None or name not in names:
            problem = "Name the task with --task" if name is None else f"There is no task {name!r}"
            raise JobError(f"{problem}; this job has {', '.join(names) or 'none'}.")
        return name

    def add(
        self, task: str, items: Iterable[Item], strict: bool, again: Container[str] = ()
    ) -> list[Example]:
        """The examples that are new, changed or among the images to teach `again`.

        Unless `strict`, a bad image is skipped.
        """
        found: dict[str, list[tuple[Item, Example]]] = {}
        for item in items:
            try:
                for example in list(self._examples_of(task, item)):
                    found.setdefault(example.image, []).append((item, example))
            except ImageError as error:
                if strict:
                    raise ImageError(f"{item}: {error}") from error
                self.skipped.append(f"{item}: {error}")
        agreed = []
        for copies in found.values():
            if len(labels := sorted({example.label for _, example in copies})) > 1:
                self.skipped += [
                    f"{item}: the same image is labelled {' and '.join(labels)}" for item, _ in copies
                ]
            else:
                agreed.append(max((each for _, each in copies), key=lambda each: bool(each.mask or each.box)))
        if self.skipped and not agreed:
            raise JobError("\n".join(["No image could be taught.", *self.skipped[:10]]))
        return [new for each in agreed if (new := each if each.image in again else self._news(each))]

    def _news(self, example: Example) -> Example | None:
        if not (old := self.examples.get((example.task, example.image))):
            return example
        if not (example.mask or example.box) and self._takes_region(example.task, example.label):
            example = replace(example, box=old.box, mask=old.mask)  # a new name leaves the defect where it is
        return None if replace(example, corrects=old.corrects).key == old.key else example

    def _takes_region(self, task: str, label: str) -> bool:
        return settings.parse(self.settings).tasks[task].takes_region(label)

    def drop(self, examples: Iterable[Example]) -> None:
        for each in examples:
            del self.examples[each.task, each.image]

    def contents(self, author: str = "") -> Contents:
        number = self.base.revision.number + 1
        revision = Revision(number, now(), author, self.summary, self.settings, ALGORITHM, self.undoes_to)
        return Contents(revision, tuple(sorted(self.examples.values(), key=lambda each: each.id)))

    def keep(self, example: Example) -> None:
        self.examples[example.task, example.image] = self._store.add_example(example)

    def _examples_of(self, task: str, item: Item) -> Iterator[Example]:
        if item.label is None:
            raise ImageError("it has no label; give one, or put it in a subfolder")
        label = clean_name(item.label)
        kind = settings.parse(self.settings).tasks[task].kind
        if kind == "defects" and not is_good(label) and any(map(is_good, label.split("/"))):
            raise ImageError(
                f"{label!r} would be learned as a defect; teach the folder that holds the labels"
            )
        is_array = isinstance(item.image, np.ndarray)
        data = (
            encode_png(read_image(item.image))
            if isinstance(item.image, np.ndarray)
            else read_bytes(item.image)
        )
        name = item.name or (Path(item.image).name if isinstance(item.image, str | os.PathLike) else "")
        takes_region = self._takes_region(task, label)
        for page in page_numbers(data):
            pixels = decode(item.image if is_array else data, page)
            require_all_rows(data, pixels)
            mask = (
                read_mask(item.mask, data, page, pixels.shape)
                if item.mask is not None and takes_region
                else None
            )
            if item.box is not None and not takes_region:
                raise ImageError(f"an example labelled {label!r} takes no box in this task")
            self._shelves.decoded = (image := pixel_hash(pixels)), pixels.copy() if is_array else pixels
            yield Example(
                id=0,
                task=task,
                label=label,
                name=name.encode(errors="replace").decode(),
                image=image,
                box=None if item.box is None else _checked_box(item.box, pixels.shape),
                file=self._store.add_file(data),
                page=page,
                mask=None if mask is None else self._store.add_file(encode_png(mask)),
                time=now(),
                span=(int(pixels.min()), int(pixels.max())) if pixels.dtype == np.uint16 else None,
            )


def pixel_hash(pixels: np.ndarray) -> str:
    """The same for a picture in any lossless format."""
    hasher = hashlib.sha256(f"{pixels.shape}{pixels.dtype}".encode())
    hasher.update(pixels.data)
    return hasher.hexdigest()[:32]


def counted(examples: Sequence[Example]) -> str:
    """Such as `16 good, 5 crack`."""
    counts = Counter(each.label for each in examples)
    if len(counts) > 8:
        return f"{len(examples)} examples of {len(counts)} labels"
    return ", ".join(f"{count} {label}" for label, count in counts.items())


def _checked_box(box: Sequence[float], shape: tuple[int, ...]) -> Box:
    try:
        x, y, width, height = (round(each) for each in box)
    except (TypeError, ValueError, OverflowError):
        raise ImageError(f"a box is four numbers, X, Y, W and H, not {box!r}") from None
    if min(x, y) < 0 or min(width, height) < 1 or x + width > shape[1] or y + height > shape[0]:
        raise ImageError(f"the box {x},{y},{width},{height} is not inside the {shape[1]}×{shape[0]} px image")
    return x, y, width, height


def pixel_hashes(path: Path) -> list[str]:
    """Those of each page of a file; none if it is not an image."""
    try:
        data = read_bytes(path)
        return [pixel_hash(decode(data, page)) for page in page_numbers(data)]
    except ImageError:
        return []
