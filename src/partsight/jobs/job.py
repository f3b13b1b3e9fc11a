"""The Python interface to a job."""

import os
import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from partsight.errors import JobError
from partsight.images import ImageSource
from partsight.jobs.folders import mask_beside
from partsight.jobs.journal import Journal, user_name
from partsight.jobs.lessons import Draft, Item, Lesson, counted
from partsight.jobs.library import ALGORITHM, Progress, Shelves, with_progress
from partsight.jobs.snapshot import Contents, Snapshot
from partsight.jobs.store import FILE_NAME, Revision, now
from partsight.result import Box, Result
from partsight.sense.backbones.runtime import single_threaded_blas
from partsight.tasks.base import Example
from partsight.tasks.labels import clean_name


class _Rehearsed(Exception):
    """Carries a snapshot out of a transaction, which it rolls back."""


class Job:
    """All that is known about one product. Threads and processes may share it."""

    def __init__(
        self, path: str | os.PathLike[str], *, create: bool = False, progress: Progress | None = None
    ) -> None:
        self.path = Path(path).absolute()
        self._lock = threading.RLock()
        self._journal = Journal(self.path, create)
        self._shelves = Shelves(self.path, self._journal.store, progress)
        self._snapshot: Snapshot | None = None
        self._rehearsing = False
        try:
            self._journal.current()
        except BaseException:
            self.close()
            raise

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
            self._journal.store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def contents(self) -> Contents:
        with self._lock:
            return self._journal.current()

    @property
    def revision(self) -> int:
        return self.contents.revision.number

    @property
    def examples(self) -> tuple[Example, ...]:
        return self.contents.examples

    def revisions(self, most: int = -1) -> list[Revision]:
        """Newest first."""
        with self._lock:
            return self._journal.store.revisions(most)

    def file(self, name: str) -> bytes:
        """The stored bytes that an example's `file` or `mask` names."""
        with self._lock:
            return self._journal.store.file(name)

    def snapshot(self) -> Snapshot:
        """The newest revision, whoever made it. While another thread teaches, the one before its lesson."""
        if not self._lock.acquire(blocking=self._snapshot is None):
            assert self._snapshot
            return self._snapshot
        try:
            return self._learned(self._journal.current())
        finally:
            self._lock.release()

    def snapshot_at(self, revision: int) -> Snapshot:
        """The job as it was at an earlier revision."""
        with self._lock:
            store = self._journal.store
            return self._learn(Contents(store.revision(revision), store.examples(revision)))

    def rehearse(self, change: Callable[[Self], Lesson]) -> Snapshot:
        """What one change, such as `lambda job: job.teach(image, "good")`, would lead to. Nothing is kept."""
        with self._lock:
            self._rehearsing = True
            try:
                change(self)
            except _Rehearsed as rehearsed:
                return rehearsed.args[0]
            finally:
                self._rehearsing = False
            return self.snapshot()

    def inspect(self, image: ImageSource) -> Result:
        """A path, the bytes of a file, or a grey or RGB array. A bad image gets the verdict `error`."""
        return self.snapshot().inspect(image)

    def teach(
        self,
        image: ImageSource,
        label: str,
        *,
        box: Box | None = None,
        mask: ImageSource | None = None,
        task: str | None = None,
        kind: str | None = None,
        by: str | None = None,
        **settings: Any,
    ) -> Lesson:
        """One example. Further keywords are keys of the task in job.toml, with `passing` for `pass`."""
        if mask is None and box is None and isinstance(image, str | os.PathLike):
            mask = mask_beside(Path(image))
        return self.teach_all(
            [Item(image, label, box, mask)], task=task, kind=kind, by=by, strict=True, **settings
        )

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
        items = list(items)
        labels = [clean_name(each.label) for each in items]

        def edit(draft: Draft) -> None:
            name = draft.choose_task(task, kind, labels, _as_keys(settings))
            fresh = draft.add(name, with_progress(items, "Opening", self._shelves.progress), strict)
            known = sum((name, each.image) in draft.examples for each in fresh)
            for example in self._with_corrections_marked(draft.base, name, fresh):
                draft.keep(example)
            corrected = f", correcting {known}" if known else ""
            draft.summary = (
                f"taught {counted(fresh)}{corrected}" if fresh else f"set {', '.join(settings) or 'kind'}"
            )

        return self._change(edit, by)

    def configure(self, task: str | None = None, *, by: str | None = None, **settings: Any) -> Lesson:
        """Set keys of a task in job.toml; None restores a default. A new `task` with a `kind` is added."""

        def edit(draft: Draft) -> None:
            values = _as_keys(settings)
            if "brightness" in values:
                draft.configure(None, {"brightness": values.pop("brightness")})
            if values:
                kind = values.pop("kind", None)
                draft.choose_task(task if kind else draft.existing_task(task), kind, [], values)
            draft.summary = f"set {', '.join(_as_keys(settings))}"

        return self._change(edit, by)

    def forget(self, *examples: Example | int, by: str | None = None) -> Lesson:
        """Examples, or their numbers. `undo` brings them back."""
        ids = {each.id if isinstance(each, Example) else each for each in examples}

        def edit(draft: Draft) -> None:
            if unknown := ids - {each.id for each in draft.base.examples}:
                raise JobError(f"There is no example {unknown.pop()!r}.")
            draft.examples = {key: each for key, each in draft.examples.items() if each.id not in ids}
            draft.summary = f"forgot {counted([each for each in draft.base.examples if each.id in ids])}"

        return self._change(edit, by)

    def forget_task(self, task: str | None = None, *, by: str | None = None) -> Lesson:
        def edit(draft: Draft) -> None:
            name = draft.existing_task(task)
            draft.configure(name, None)
            draft.examples = {key: each for key, each in draft.examples.items() if each.task != name}
            draft.summary = f"forgot the task {name}"

        return self._change(edit, by)

    def undo(self, to: int | None = None, *, by: str | None = None) -> Lesson:
        """Take back the last change that still stands, or go back to revision `to`, as a new revision."""

        def edit(draft: Draft) -> None:
            if (number := draft.base.revision.undoes_to if to is None else to) is None:
                raise JobError("There is nothing to undo.")
            target = self._journal.store.revision(number)
            draft.settings, draft.summary = target.settings, f"went back to revision {number}"
            draft.examples = {(each.task, each.image): each for each in self._journal.store.examples(number)}
            if to is None:
                draft.undoes_to = target.undoes_to

        return self._change(edit, by)

    def _learned(self, contents: Contents) -> Snapshot:
        if self._snapshot is None or self._snapshot.contents is not contents:
            self._snapshot = self._learn(contents)
        return self._snapshot

    def _learn(self, contents: Contents) -> Snapshot:
        before = self._snapshot
        snapshot = Snapshot(contents, self._shelves, before)
        if not before or before.contents.revision.settings != contents.revision.settings:
            snapshot.warm_up()
        return snapshot

    def _with_corrections_marked(
        self, base: Contents, name: str, fresh: Sequence[Example]
    ) -> Sequence[Example]:
        if not fresh or not base.examples_of(name):
            return fresh
        snapshot = self._learned(base)
        task, library = snapshot.tasks[name], snapshot.libraries[name]
        # An image beyond the old brightness scale is about to change that scale.
        black, white = base.scale
        return [
            replace(each, corrects=task.is_wrong_about(each, library))
            if not each.span or black <= each.span[0] <= each.span[1] <= white
            else each
            for each in with_progress(fresh, "Checking", self._shelves.progress)
        ]

    def _change(self, edit: Callable[[Draft], None], by: str | None) -> Lesson:
        with self._lock, single_threaded_blas():
            with self._journal.writing() as base:
                edit(draft := Draft(self._shelves, base))
                examples = tuple(sorted(draft.examples.values(), key=lambda each: each.id))
                old, new = ({each.id for each in group} for group in (base.examples, examples))
                number, skipped = base.revision.number, tuple(draft.skipped)
                if (old, base.revision.settings, number) == (new, draft.settings, draft.undoes_to):
                    return Lesson(number, "nothing new", draft.task, skipped=skipped)
                author = by or user_name()
                revision = Revision(
                    number + 1, now(), author, draft.summary, draft.settings, ALGORITHM, draft.undoes_to
                )
                # Learning comes before the commit, so that a job never holds what it cannot learn.
                snapshot = self._learn(Contents(revision, examples))
                if self._rehearsing:
                    raise _Rehearsed(snapshot)
                added = tuple(each for each in examples if each.id not in old)
                conflicts = snapshot.conflicts(added)
                self._journal.record(snapshot.contents)
            self._snapshot = snapshot
        removed = tuple(each for each in base.examples if each.id not in new)
        return Lesson(revision.number, draft.summary, draft.task, added, removed, skipped, tuple(conflicts))


def _as_keys(settings: dict[str, Any]) -> dict[str, Any]:
    values = {"pass" if key == "passing" else key: value for key, value in settings.items()}
    if isinstance(passing := values.get("pass"), str) and passing != "all":
        values["pass"] = [passing]
    return values
