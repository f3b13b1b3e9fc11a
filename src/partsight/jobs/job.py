"""The Python interface to a job."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

from partsight.errors import JobError
from partsight.images import ImageSource, encode_png, read_image
from partsight.jobs.importers.folders import mask_beside
from partsight.jobs.items import Annotation
from partsight.jobs.lessons import Draft, Item, Lesson, counted
from partsight.jobs.settings import JOB_KEYS, parse, with_task_first
from partsight.jobs.snapshot import Contents, Snapshot
from partsight.jobs.storage import queue
from partsight.jobs.storage.example_source import JobCache, Progress
from partsight.jobs.storage.queue import Doubt
from partsight.jobs.storage.repository import JobRepository
from partsight.jobs.storage.store import FILE_NAME, Revision
from partsight.jobs.teaching import teach as teaching
from partsight.jobs.teaching.anchors import require_same_anchors
from partsight.jobs.teaching.autonomy import Autonomy, Observation
from partsight.pipeline.routes import PythonRule
from partsight.result import Box, Result
from partsight.tasks.base import Example
from partsight.tasks.labels import clean_name, is_good
from partsight.tasks.settings import LearningSettings


class _Rehearsed(Exception):
    """Carries a snapshot out of a transaction, which it rolls back."""


class Job:
    """All that is known about one product. Threads and processes may share it."""

    def __init__(
        self, path: str | os.PathLike[str], *, create: bool = False, progress: Progress | None = None
    ) -> None:
        self.path = Path(path).absolute()
        self._repository = JobRepository(self.path, create, progress)
        self._store, self._lock = self._repository.store, self._repository.lock
        self._autonomy = Autonomy(self._repository)

    @classmethod
    def create(
        cls, path: str | os.PathLike[str], *, exist_ok: bool = False, progress: Progress | None = None
    ) -> Self:
        if not exist_ok and Path(path, FILE_NAME).exists():
            raise JobError(f"There is a job at {path} already; use Job.open.")
        return cls(path, create=True, progress=progress)

    @classmethod
    def open(cls, path: str | os.PathLike[str], *, progress: Progress | None = None) -> Self:
        return cls(path, progress=progress)

    def close(self) -> None:
        with self._lock:
            for task in list(self._repository.cache.unsaved):
                self._repository.cache.save(task)
            self._store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def contents(self) -> Contents:
        return self._repository.contents()

    @property
    def revision(self) -> int:
        return self.contents.revision.number

    @property
    def examples(self) -> tuple[Example, ...]:
        return self.contents.examples

    def revisions(self, most: int = -1) -> list[Revision]:
        """Newest first."""
        with self._lock:
            return self._store.revisions(most)

    def file(self, name: str) -> bytes:
        """The stored bytes that an example's `file` or `mask` names."""
        with self._lock:
            return self._store.file(name)

    def image_of(self, example: Example) -> bytes:
        """A file that holds only this example, which may have been taught as one page of several."""
        data = self.file(example.file)
        return encode_png(read_image(data, example.page)) if example.page else data

    def require_images(self) -> None:
        """Raises, with their names, if any examples' stored images are missing or damaged."""
        with self._lock:
            self._store.require_whole(self.examples)

    def snapshot(self) -> Snapshot:
        """The newest revision, whoever made it. While another thread teaches, the one before its lesson."""
        return self._repository.snapshot()

    def snapshot_at(self, revision: int) -> Snapshot:
        """The job as it was at an earlier revision."""
        with self._lock:
            return self._repository.learn(
                Contents(self._store.revision(revision), self._store.examples(revision))
            )

    @contextmanager
    def scratch_learner(self, progress: Progress | None = None) -> Iterator[Callable[[Contents], Snapshot]]:
        """Yield a function that learns a selection of the examples, leaving the job and its cache alone."""
        with TemporaryDirectory() as folder:
            cache = JobCache(Path(folder), self._store, progress)
            cache.rules = self._repository.cache.rules
            previous: Snapshot | None = None

            def learn(contents: Contents) -> Snapshot:
                nonlocal previous
                with self._lock:
                    previous = Snapshot(contents, cache, previous)
                return previous

            yield learn

    def rehearse(self, change: Callable[[Self], Lesson]) -> Snapshot:
        """What one change, such as `lambda job: job.teach(image, "good")`, would lead to. Nothing is kept."""

        def stop(snapshot: Snapshot) -> None:
            raise _Rehearsed(snapshot)

        with self._lock:
            self._repository.vet = stop
            try:
                change(self)
            except _Rehearsed as rehearsed:
                return rehearsed.args[0]
            finally:
                self._repository.vet = None
            return self.snapshot()

    def inspect(self, image: ImageSource) -> Result:
        """A path, the bytes of a file, or a grey or RGB array. A bad image gets the verdict `error`."""
        return self._repository.snapshot().inspect(image)

    def teach(
        self,
        image: ImageSource,
        label: str | None = None,
        *,
        box: Box | None = None,
        mask: ImageSource | None = None,
        regions: Iterable[Annotation] = (),
        task: str | None = None,
        kind: str | None = None,
        by: str | None = None,
        **settings: Any,
    ) -> Lesson:
        """One example. Further keywords are keys of the task in job.toml, with `passing` for `pass`."""
        item = Item(image, label, box, mask, regions=tuple(regions))
        if mask is None and box is None and not item.regions and isinstance(image, str | os.PathLike):
            # Calling an image good overrules what its files mark on it.
            is_overruled = label is not None and is_good(clean_name(label))
            item = replace(item, mask=mask_beside(Path(image)), from_files=not is_overruled)
        return self.teach_all([item], task=task, kind=kind, by=by, strict=True, **settings)

    def teach_all(
        self,
        items: Iterable[Item],
        *,
        task: str | None = None,
        kind: str | None = None,
        by: str | None = None,
        strict: bool = False,
        **settings: Any,
    ) -> Lesson:
        """Many examples as one revision. Unless `strict`, a bad image is skipped and named in the lesson."""
        listed, values = list(items), _as_keys(settings)
        return self._repository.change(
            lambda draft: teaching.teach(self._repository, draft, listed, task, kind, values, strict), by
        )

    def configure(self, task: str | None = None, *, by: str | None = None, **settings: Any) -> Lesson:
        """Set keys of job.toml; None restores a default. A new `task` with a `kind` is added."""

        def edit(draft: Draft) -> None:
            values = _as_keys(settings)
            draft.summary = f"set {', '.join(values)}"
            draft.configure(None, {key: values.pop(key) for key in JOB_KEYS if key in values})
            if values:
                kind = values.pop("kind", None)
                teaching.choose_task(draft, task if kind else draft.existing_task(task), kind, set(), values)

        return self._repository.change(edit, by)

    def forget(self, *examples: Example | int, by: str | None = None) -> Lesson:
        """Examples, or their numbers. `undo` brings them back."""
        ids = set(map(_id_of, examples))

        def edit(draft: Draft) -> None:
            if unknown := ids - {each.id for each in draft.base.examples}:
                raise JobError(f"There is no example {unknown.pop()!r}.")
            draft.drop(gone := [each for each in draft.base.examples if each.id in ids])
            require_same_anchors(self._repository, draft)
            draft.summary = f"forgot {counted(gone)}"

        return self._repository.change(edit, by)

    def forget_region(self, example: Example | int, number: int, *, by: str | None = None) -> Lesson:
        """Remove one region of an example. Regions count from 1."""

        def edit(draft: Draft) -> None:
            old = draft.rename_region(_id_of(example), number, None)
            require_same_anchors(self._repository, draft)
            draft.summary = f"forgot region {number} ({old.regions[number - 1].label}) of {old}"

        return self._repository.change(edit, by)

    def rename_region(
        self, example: Example | int, number: int, label: str, *, by: str | None = None
    ) -> Lesson:
        """Give one region of an example another name. Regions count from 1."""

        def edit(draft: Draft) -> None:
            old = draft.rename_region(_id_of(example), number, label)
            require_same_anchors(self._repository, draft)
            draft.summary = f"renamed region {number} of {old} to {label.strip()}"

        return self._repository.change(edit, by)

    def forget_self_taught(self, *, by: str | None = None) -> Lesson:
        with self._lock:
            return self.forget(*(each for each in self.examples if each.self_taught), by=by)

    def forget_task(self, task: str | None = None, *, by: str | None = None) -> Lesson:
        def edit(draft: Draft) -> None:
            name = draft.existing_task(task)
            draft.configure(name, None)
            draft.drop(draft.base.examples_of(name))
            draft.summary = f"forgot the task {name}"

        return self._repository.change(edit, by)

    def lead_with(self, task: str, *, by: str | None = None) -> Lesson:
        """Run a locate task first. The tasks that judge the whole image then follow its pose."""

        def edit(draft: Draft) -> None:
            draft.settings = with_task_first(draft.settings, draft.existing_task(task))
            for name, settings in parse(draft.settings).tasks.items():
                if isinstance(settings, LearningSettings) and not (settings.follows or settings.has_boxes):
                    draft.configure(name, {"follows": task})
            draft.task, draft.summary = task, f"put {task} first"

        return self._repository.change(edit, by)

    def undo(self, to: int | None = None, *, by: str | None = None) -> Lesson:
        """Take back the last change that still stands, or go back to revision `to`, as a new revision."""

        def edit(draft: Draft) -> None:
            if (number := draft.base.revision.undoes_to if to is None else to) is None:
                raise JobError("There is nothing to undo.")
            target = self._store.revision(number)
            draft.settings, draft.summary = target.settings, f"went back to revision {number}"
            draft.examples = {(each.task, each.image): each for each in self._store.examples(number)}
            if to is None:
                draft.undoes_to, draft.goes_back = target.undoes_to, True

        return self._repository.change(edit, by)

    def note(self, summary: str, *, by: str | None = None) -> Lesson:
        """Record a change outside the job, such as the camera's exposure, as a revision that `undo` skips."""

        def edit(draft: Draft) -> None:
            draft.summary, draft.undoes_to, draft.goes_back = summary, draft.base.revision.undoes_to, True

        return self._repository.change(edit, by)

    def use_rule(self, task: str, rule: PythonRule) -> None:
        """The rule of a task whose job.toml says `rule = "python"`. It lasts as long as this object."""
        if getattr(self.contents.settings.tasks.get(task), "rule", None) != "python":
            raise JobError(f'First set rule = "python" for the task {task!r}.')
        self._repository.cache.rules[task] = rule

    def observe(self, image: ImageSource, result: Result) -> Observation:
        """For each part on a line, after its verdict: drift, the queue and any self-teaching."""
        return self._autonomy.observe(image, result)

    def queue(self) -> list[Doubt]:
        """Doubtful parts, the most telling first."""
        with self._lock:
            return queue.waiting(self._store)

    def queued_image(self, id: int) -> bytes:
        with self._lock:
            return queue.task_and_file(self._store, id)[1]

    def resolve(self, id: int, label: str, *, box: Box | None = None, by: str | None = None) -> Lesson:
        """Teach a queued part."""
        with self._lock:
            task, data = queue.task_and_file(self._store, id)
            lesson = self.teach(data, label, box=box, task=task, by=by)
            self.dismiss(id)
            return lesson

    def dismiss(self, id: int) -> None:
        with self._lock:
            queue.remove(self._store, id)


def _id_of(example: Example | int) -> int:
    return example.id if isinstance(example, Example) else example


def _as_keys(settings: dict[str, Any]) -> dict[str, Any]:
    return {"pass" if key == "passing" else key: value for key, value in settings.items()}
