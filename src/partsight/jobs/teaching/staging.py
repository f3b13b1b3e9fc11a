"""A lesson while it is being made: what each image adds to the next revision."""

import os
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from partsight.errors import ImageError, JobError
from partsight.images import (
    encode_png,
    page_numbers,
    pixels_or_bytes,
    require_all_rows,
)
from partsight.jobs import settings
from partsight.jobs.items import Item
from partsight.jobs.lessons import pixel_hash
from partsight.jobs.snapshot import Contents, Snapshot
from partsight.jobs.storage.example_source import ALGORITHM, JobCache
from partsight.jobs.storage.store import Revision, now
from partsight.jobs.teaching.rasterising import rasterise
from partsight.jobs.teaching.regions import as_one, merged, relabelled, stored, with_region_named
from partsight.jobs.teaching.trays import split_into_parts
from partsight.pipeline.capture import decode
from partsight.tasks.base import Example, Leader
from partsight.tasks.labels import Spelling, clean_name, is_good
from partsight.tasks.settings import TaskSettings


class StagedRevision:
    """The next revision, inside the store's transaction."""

    def __init__(self, cache: JobCache, base: Contents, before: Callable[[], Snapshot]) -> None:
        """`before` returns the snapshot of `base`, and is called only if a lesson needs it."""
        self._cache, self._store, self.progress = cache, cache.store, cache.progress
        self.base, self.before = base, before
        self.settings = base.revision.settings
        self.examples = {(example.task, example.image): example for example in base.examples}
        self.undoes_to: int | None = base.revision.number
        self.goes_back = False  # an undo counts even if it changes nothing
        self.summary = ""
        self.task: str | None = None
        self.skipped: list[str] = []

    def configure(self, task: str | None, values: Mapping[str, Any] | None) -> None:
        """Set keys of a task, or of the job if `task` is None. With no `values`, remove the task."""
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
        """Return the name if there is such a task. Without a name, the job's only task is meant."""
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
        """Return the examples that are new, changed or among the images to teach `again`.

        Unless `strict`, a bad image is skipped.
        """
        found: dict[str, list[tuple[Item, Example]]] = {}
        spelling = self.contents().spelling(task)
        for item in items:
            try:
                for example in list(self._examples_of(task, item, spelling)):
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
                agreed.append(max(copies, key=lambda copy: len(copy[1].regions)))
        if self.skipped and not agreed:
            raise JobError("\n".join(["No image could be taught.", *self.skipped[:10]]))
        news = (self._news(example, item.from_files, example.image in again) for item, example in agreed)
        return list(filter(None, news))

    def _news(self, example: Example, replaces: bool, again: bool) -> Example | None:
        if not (old := self.examples.get((example.task, example.image))):
            return example
        task = self.task_settings(example.task)
        if not example.regions and task.takes_region(example.label):
            example = relabelled(old, example)
        elif example.regions and task.names_regions and not (replaces or task.replaces_regions(old, example)):
            example = merged(old, example, self._store)
        return example if again or replace(example, corrects=old.corrects).key != old.key else None

    def task_settings(self, task: str) -> TaskSettings:
        return settings.parse(self.settings).tasks[task]

    def rename_region(self, id: int, number: int, label: str | None) -> Example:
        """Rename one region of an example, or remove it if `label` is None. Return the example as it was."""
        if not (old := next((example for example in self.base.examples if example.id == id), None)):
            raise JobError(f"There is no example {id!r}.")
        if label is not None:
            label, task = self.base.spelling(old.task)(label), self.task_settings(old.task)
            if not task.takes_region(label) or is_good(label):
                raise JobError(f"A region cannot be called {label!r}. Remove it, or relabel the example.")
        self.task = old.task
        if (new := with_region_named(old, number, label)).key != old.key:
            self.keep(replace(new, time=now()))
        return old

    def drop(self, examples: Iterable[Example]) -> None:
        """Leave examples out of the next revision."""
        for example in examples:
            del self.examples[example.task, example.image]

    def contents(self, author: str = "") -> Contents:
        """Return the next revision as it stands."""
        number = self.base.revision.number + 1
        revision = Revision(number, now(), author, self.summary, self.settings, ALGORITHM, self.undoes_to)
        return Contents(revision, tuple(sorted(self.examples.values(), key=lambda example: example.id)))

    def learned(self, previous: Snapshot | None = None) -> Snapshot:
        """Return the snapshot of the staged revision as it stands."""
        return Snapshot(self.contents(), self._cache, previous or self.before())

    def keep(self, example: Example) -> None:
        """Store an example, in place of any earlier one of the same part."""
        if example.part is not None:  # it takes over from an example of the whole image
            self.examples.pop((example.task, example.pixel_hash), None)
        self.examples[example.task, example.image] = self._store.add_example(example)

    def _examples_of(self, task: str, item: Item, spelling: Spelling) -> Iterator[Example]:
        # A label is all that some tasks need, whatever is wrong with the regions.
        if item.problem and (item.label is None or _reads_regions(self.task_settings(task), item.label)):
            raise ImageError(item.problem)
        if item.label is None:
            raise ImageError("it has no label; give one, or put it in a subfolder")
        label = spelling(item.label)
        if problem := self.task_settings(task).label_problem(label):
            raise ImageError(problem)
        item = _as_the_task_takes_it(item, label, self.task_settings(task))
        given = pixels_or_bytes(item.image)
        data = encode_png(given) if isinstance(given, np.ndarray) else given
        name = item.name or (Path(item.image).name if isinstance(item.image, str | os.PathLike) else "")
        for page in page_numbers(data):
            pixels = decode(given, page)
            require_all_rows(data, pixels)
            rasters = rasterise(item, data, page, pixels.shape)
            if self.task_settings(task).names_regions:
                regions = [stored(raster, spelling(raster.label or label), self._store) for raster in rasters]
            else:
                regions = [
                    stored(raster, label, self._store) for raster in as_one(rasters, label, pixels.shape)
                ]
            self._cache.decoded = (image := pixel_hash(pixels)), pixels if given is data else pixels.copy()
            example = Example(
                id=0,
                task=task,
                label=label,
                name=name.encode(errors="replace").decode(),
                image=image,
                file=self._store.add_file(data),
                page=page,
                time=now(),
                span=(int(pixels.min()), int(pixels.max())) if pixels.dtype == np.uint16 else None,
            ).with_regions(regions, label)
            yield from self._parts_of(example, item)

    def _parts_of(self, example: Example, item: Item) -> list[Example]:
        """Return an example for each part that the item is about, if its image may hold several."""
        tasks = settings.parse(self.settings).tasks
        name = tasks[example.task].follows
        if not (name and tasks[name].finds_several):
            if item.part:
                raise ImageError(f"it has no place {item.part + 1}: {example.task} takes one part an image")
            return [example]
        leader = self.before().tasks[name].task
        assert isinstance(leader, Leader)
        known = [other for other in self.base.examples_of(example.task) if other.pixel_hash == example.image]
        return split_into_parts(example, item, tasks[example.task], leader, known, self._store)


def _reads_regions(task: TaskSettings, label: str) -> bool:
    return task.names_regions or task.takes_region(label)


def _as_the_task_takes_it(item: Item, label: str, task: TaskSettings) -> Item:
    """Return the item without the regions that mean nothing to the task, unless that would lose a defect."""
    given = len(item.regions) + (item.box is not None)
    if given > 1 and not task.names_regions:
        raise ImageError("an example takes only one region in this task")
    if task.names_regions and (good := next(filter(is_good, map(clean_name, item.names)), None)):
        raise ImageError(f"a region cannot be called {good!r}")
    if task.takes_region(label):
        return item
    if given:
        raise ImageError(f"an example labelled {label!r} takes no box in this task")
    if item.drawing and item.from_files and task.names_regions:
        raise ImageError(f"it is labelled {label}, but {item.drawing.source} marks a defect on it")
    if item.label in item.names and len({name.casefold() for name in item.names}) > 1:
        raise ImageError(f"it shows {' and '.join(item.names)}, but takes one label in this task")
    return replace(item, mask=None, drawing=None)
