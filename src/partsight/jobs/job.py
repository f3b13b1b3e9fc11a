"""The Python interface to a job."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import numpy as np

from partsight.errors import JobError
from partsight.images import ImageSource, encode_png, read_image
from partsight.jobs.importers.folders import mask_beside
from partsight.jobs.items import Annotation
from partsight.jobs.lessons import Item, Lesson
from partsight.jobs.snapshot import Contents, Snapshot
from partsight.jobs.storage import queue
from partsight.jobs.storage.example_source import JobCache, Progress
from partsight.jobs.storage.journal import Journal, contents_at
from partsight.jobs.storage.queue import Doubt
from partsight.jobs.storage.repository import Edit, JobRepository
from partsight.jobs.storage.store import FILE_NAME, Revision
from partsight.jobs.teaching import edits, merges
from partsight.jobs.teaching import teach as teaching
from partsight.jobs.teaching.autonomy import Autonomy, Observation
from partsight.pipeline.capture import Images
from partsight.pipeline.routes import PythonRule
from partsight.pipeline.threads import in_parallel
from partsight.result import Box, Result
from partsight.tasks.base import Example
from partsight.tasks.labels import clean_name, is_good


class Job:
    """All that is known about one product. Threads and processes may share it."""

    def __init__(
        self, path: str | os.PathLike[str], *, create: bool = False, progress: Progress | None = None
    ) -> None:
        self.path = Path(path).absolute()
        self._repository = JobRepository(self._open_journal(create), progress)
        self.store, self._lock = self._repository.store, self._repository.lock
        self._autonomy = Autonomy(self._repository)

    @classmethod
    def create(
        cls, path: str | os.PathLike[str], *, exist_ok: bool = False, progress: Progress | None = None
    ) -> Self:
        """Make a job in a new or empty folder.

        Args:
            path: The job's folder.
            exist_ok: Whether to open a job that is there already, in place of raising.
            progress: Called during long work with what is being done, how many are done, and of how many.
        """
        if not exist_ok and Path(path, FILE_NAME).exists():
            raise JobError(f"There is a job at {path} already; use Job.open.")
        return cls(path, create=True, progress=progress)

    @classmethod
    def open(cls, path: str | os.PathLike[str], *, progress: Progress | None = None) -> Self:
        """Open the job in a folder. The parameters are those of `create`."""
        return cls(path, progress=progress)

    def close(self) -> None:
        """Save what has been learned, so that the next start is quick, and close the files."""
        with self._lock:
            self.save_learned()
            self.store.close()

    def save_learned(self) -> None:
        """Write what has been learned to the job's cache now, and not only when it is closed."""
        self._repository.save_learned()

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
        """Return up to `most` revisions, the newest first."""
        with self._lock:
            return self.store.revisions(most)

    def file(self, name: str) -> bytes:
        """Return the stored bytes that an example's `file` or `mask` names."""
        with self._lock:
            return self.store.file(name)

    def image_of(self, example: Example) -> bytes:
        """Return a file of only this example's image, which may have been one page of several."""
        data = self.file(example.file)
        return encode_png(read_image(data, example.page)) if example.page else data

    def require_images(self) -> None:
        """Raise, with their names, if any examples' stored images are missing or damaged."""
        with self._lock:
            self.store.require_whole(self.examples)

    def snapshot(self) -> Snapshot:
        """Return the newest revision, whoever made it, without waiting for a lesson that is under way."""
        return self._repository.snapshot()

    def snapshot_at(self, revision: int) -> Snapshot:
        """Return the job as it was at an earlier revision."""
        with self._lock:
            return self._repository.learn(contents_at(self.store, revision))

    @contextmanager
    def scratch_learner(self, progress: Progress | None = None) -> Iterator[Callable[[Contents], Snapshot]]:
        """Yield a function that learns a selection of the examples, leaving the job and its cache alone."""
        with TemporaryDirectory() as folder:
            cache = JobCache(Path(folder), self.store, progress)
            cache.rules = self._repository.cache.rules
            previous: Snapshot | None = None

            def learn(contents: Contents) -> Snapshot:
                nonlocal previous
                with self._lock:
                    previous = Snapshot(contents, cache, previous)
                return previous

            yield learn

    def rehearse(self, change: Callable[["Job"], Lesson]) -> Snapshot:
        """Return the snapshot that one change would give, without keeping it.

        An example of a `change` is `lambda job: job.teach(image, "good")`.
        """
        with self._lock:
            change(rehearsal := _Rehearsal(self))
            return rehearsal.outcome or self.snapshot()

    def inspect(self, image: Images, *, serial: str | None = None) -> Result:
        """Inspect one capture. An image that is bad or missing gets the verdict `error`.

        Args:
            image: A path, a file's bytes, a grey or RGB array, or a PIL image. For a job with several
                views, a mapping from each view's name to its image.
            serial: Up to 64 characters that identify the part. The default is the text of a code that
                the job reads as the serial, or else the file's name.
        """
        return self._repository.snapshot().inspect(image, serial, thumbnails=True)

    def inspect_many(self, images: Iterable[Images]) -> list[Result]:
        """Inspect captures with one revision of the job, and return their results in order.

        Args:
            images: Any number of what `inspect` takes. They are read as they are needed.
        """
        if isinstance(images, str | bytes | os.PathLike | Mapping) or _is_one_array(images):
            raise JobError("inspect_many takes a list of images; give a single one to inspect.")
        snapshot = self._repository.snapshot()
        # A camera's generator may fill the same array again while the last image is still being judged.
        own = (image.copy() if isinstance(image, np.ndarray) else image for image in images)
        return list(in_parallel(partial(snapshot.inspect, thumbnails=True), own))

    def teach(
        self,
        image: ImageSource,
        label: str | None = None,
        *,
        box: Box | None = None,
        mask: ImageSource | None = None,
        regions: Iterable[Annotation] = (),
        part: int | None = None,
        task: str | None = None,
        kind: str | None = None,
        by: str | None = None,
        **settings: Any,
    ) -> Lesson:
        """Teach one image, and return the lesson once it is on disk.

        Args:
            image: A path, a file's bytes, a grey or RGB array, or a PIL image.
            label: What it shows, such as "good" or the name of a defect or type.
            box: The x, y, width and height of the defect, or of the pattern to locate.
            mask: An image that is not zero on the defect, in place of a box.
            regions: Several defects, each with its own name.
            part: In a tray, the index of the one part that is meant. By default a lesson is about the
                parts that its regions lie on, or without regions about all of them.
            task: The task's name, if the job has several or is to gain one.
            kind: The kind of a new task, where the labels do not show it.
            by: The author of the revision. The default is the user of this process.
            settings: Keys of the task in job.toml, such as `view`, with `passing` for `pass`.
        """
        item = Item(image, label, box, mask, regions=tuple(regions), part=part)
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
        """Teach many images as one revision. The other parameters are those of `teach`.

        Args:
            items: The images with their labels and regions.
            strict: Whether a bad image raises. By default it is skipped, and named in the lesson.
        """
        listed, values = list(items), _as_keys(settings)
        return self._change(lambda staged: teaching.teach(staged, listed, task, kind, values, strict), by)

    def configure(self, task: str | None = None, *, by: str | None = None, **settings: Any) -> Lesson:
        """Set keys of job.toml; None restores a default. A new `task` with a `kind` is added.

        Args:
            task: The task's name, if the job has several.
            by: The author of the revision.
            settings: The keys with their values, with `passing` for `pass`.
        """
        return self._change(lambda staged: edits.configure(staged, task, _as_keys(settings)), by)

    def forget(self, *examples: Example | int, by: str | None = None) -> Lesson:
        """Remove examples, given as such or by their numbers. `undo` brings them back."""
        return self._change(lambda staged: edits.forget(staged, set(map(_id_of, examples))), by)

    def forget_region(self, example: Example | int, number: int, *, by: str | None = None) -> Lesson:
        """Remove one region of an example. Regions count from 1."""
        return self._change(lambda staged: edits.forget_region(staged, _id_of(example), number), by)

    def rename_region(
        self, example: Example | int, number: int, label: str, *, by: str | None = None
    ) -> Lesson:
        """Give one region of an example another name. Regions count from 1."""
        return self._change(lambda staged: edits.rename_region(staged, _id_of(example), number, label), by)

    def forget_self_taught(self, *, by: str | None = None) -> Lesson:
        """Remove all the examples that the job taught itself."""
        with self._lock:
            return self.forget(*(example for example in self.examples if example.self_taught), by=by)

    def forget_task(self, task: str | None = None, *, by: str | None = None) -> Lesson:
        """Remove a task with its examples."""
        return self._change(lambda staged: edits.forget_task(staged, task), by)

    def lead_with(self, task: str, *, by: str | None = None) -> Lesson:
        """Run a locate task first. The tasks that judge the whole image then follow its pose."""
        return self._change(lambda staged: edits.lead_with(staged, task), by)

    def undo(self, to: int | None = None, *, by: str | None = None) -> Lesson:
        """Take back the last change that still stands, or go back to revision `to`, as a new revision."""
        return self._change(lambda staged: edits.undo(staged, self.store, to), by)

    def revert(self, revision: int, *, by: str | None = None) -> Lesson:
        """Take back one revision and keep the later ones. Raise if one of them changed the same thing."""
        return self._change(lambda staged: merges.revert(staged, self.store, revision), by)

    def apply_draft(self, *, by: str | None = None) -> Lesson:
        """Make one revision of the draft that the screen's Setup page has edited, and empty the draft."""
        return self._change(lambda staged: merges.apply_draft(staged, self.store), by)

    def note(self, summary: str, *, by: str | None = None) -> Lesson:
        """Record a change outside the job, such as the camera's exposure, as a revision that `undo` skips."""
        return self._change(lambda staged: edits.note(staged, summary), by)

    def use_rule(self, task: str, rule: PythonRule) -> None:
        """Give the rule of a task whose job.toml says `rule = "python"`. It lasts as long as this object."""
        if getattr(self.contents.settings.tasks.get(task), "rule", None) != "python":
            raise JobError(f'First set rule = "python" for the task {task!r}.')
        self._repository.cache.rules[task] = rule

    def observe(self, image: Images, result: Result) -> Observation:
        """Show the job a capture and its result, to notice drift, queue doubts and perhaps self-teach."""
        return self._autonomy.observe(image, result)

    def queue(self) -> list[Doubt]:
        """Return the doubtful parts, the most telling first."""
        with self._lock:
            return queue.waiting(self.store)

    def queued_image(self, id: int) -> bytes:
        """Return the file of a queued part."""
        with self._lock:
            return queue.task_and_file(self.store, id)[1]

    def resolve(self, id: int, label: str, *, box: Box | None = None, by: str | None = None) -> Lesson:
        """Teach the queued part with this `id`, and take it out of the queue. See `teach` for the rest."""
        with self._lock:
            task, data = queue.task_and_file(self.store, id)
            result = next(Result.from_dict(doubt.result) for doubt in self.queue() if doubt.id == id)
            step = self.snapshot().tasks.get(task)
            part = step.part_index(result.parts[0]) if step else None
            lesson = self.teach(data, label, box=box, part=part, task=task, by=by)
            self.dismiss(id)
            return lesson

    def dismiss(self, id: int) -> None:
        """Take a part out of the queue without teaching it."""
        with self._lock:
            queue.remove(self.store, id)

    def _open_journal(self, create: bool) -> Journal:
        return Journal(self.path, create)

    def _change(self, edit: Edit, by: str | None) -> Lesson:
        return self._repository.change(edit, by)


class _Rehearsal(Job):
    """The same job, but a change is learned and not kept."""

    def __init__(self, job: Job) -> None:
        vars(self).update(vars(job))
        self.outcome: Snapshot | None = None

    def dismiss(self, id: int) -> None:
        pass

    def _change(self, edit: Edit, by: str | None) -> Lesson:
        lesson, self.outcome = self._repository.rehearse(edit, by)
        return lesson


def _id_of(example: Example | int) -> int:
    return example.id if isinstance(example, Example) else example


def _as_keys(settings: dict[str, Any]) -> dict[str, Any]:
    return {"pass" if key == "passing" else key: value for key, value in settings.items()}


def _is_one_array(images: object) -> bool:
    return isinstance(images, np.ndarray) and (images.ndim < 3 or (images.ndim == 3 and images.shape[2] <= 4))
