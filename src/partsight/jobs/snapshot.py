"""One revision of a job, ready to inspect. Every interface comes through here."""

import logging
import os
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import cv2
import numpy as np

from partsight.errors import ImageError, PartsightError
from partsight.images import (
    ImageSource,
    has_zero_tail,
    page_numbers,
    pixels_or_bytes,
    require_all_rows,
)
from partsight.jobs.settings import JobSettings, parse
from partsight.jobs.storage.example_source import ALGORITHM, JobCache, StoredExamples
from partsight.jobs.storage.store import Revision
from partsight.pipeline.capture import (
    Brightness,
    Images,
    about,
    clean_serial,
    decode,
    images_by_view,
    serial_from_name,
)
from partsight.pipeline.conditions import describe_unchecked
from partsight.pipeline.inspection import Pipeline
from partsight.pipeline.step import Step
from partsight.result import Result, View, worst
from partsight.sense.backbones.runtime import single_threaded_blas
from partsight.tasks.base import Example, Frame, digest
from partsight.tasks.labels import Spelling

_THUMBNAIL_SIDE = 384


@dataclass(frozen=True)
class Contents:
    """The settings and examples of one revision, from which all else is learned."""

    revision: Revision
    examples: tuple[Example, ...]

    @cached_property
    def settings(self) -> JobSettings:
        written, spelling_of = parse(self.revision.settings), lru_cache(self._spelling_of_results)
        tasks = {name: task.respelled(name, spelling_of) for name, task in written.tasks.items()}
        return replace(written, tasks=tasks)

    def spelling(self, task: str) -> Spelling:
        """Return a function that spells a label as the task's examples do."""
        examples = self.examples_of(task)
        return Spelling(name for example in examples for name in (example.label, *example.names))

    def _spelling_of_results(self, task: str) -> Callable[[str], str]:
        settings = parse(self.revision.settings).tasks[task]
        return (
            str
            if settings.labels_are_exact
            else Spelling(settings.taught_labels(self.examples_of(task))).of_setting
        )

    @cached_property
    def brightness(self) -> dict[str, Brightness]:
        """How the 16-bit images of each view are scaled."""
        spans: dict[str, list[tuple[int, int]]] = {view: [] for view in self.settings.views}
        for example in self.examples:
            if example.span:
                spans[self.view_of(example.task)].append(example.span)
        return {view: Brightness.of(self.settings.brightness.get(view), own) for view, own in spans.items()}

    def view_of(self, task: str) -> str:
        """Return the name of the view that a task judges."""
        return self.settings.tasks[task].view_name

    def examples_of(self, task: str) -> tuple[Example, ...]:
        """Return a task's examples in the order in which they were taught."""
        return tuple(example for example in self.examples if example.task == task)


class Snapshot:
    """A job at one revision. It is immutable, so threads can inspect with it while the next is learned."""

    def __init__(self, contents: Contents, cache: JobCache, previous: "Snapshot | None" = None) -> None:
        self.contents, self.revision, self.views = contents, contents.revision.number, contents.settings.views
        self.tasks: dict[str, Step] = {}
        with single_threaded_blas():
            for name, settings in contents.settings.tasks.items():
                source = StoredExamples(cache, name, contents.brightness[settings.view_name].scale)
                examples, before = contents.examples_of(name), previous.tasks.get(name) if previous else None
                self.tasks[name] = Step(name, settings, examples, source, self.tasks, before, cache.rules)
            self._pipeline = Pipeline(self.tasks)
        self.state = digest(ALGORITHM, [(name, step.key) for name, step in self.tasks.items()])[:16]
        self.measurement_names = tuple(
            (name, value) for name, step in self.tasks.items() for value in step.settings.value_names
        )

    def is_like(self, other: "Snapshot") -> bool:
        """Return whether the two need the same networks and kernels."""
        mine, theirs = (
            [(step.settings, bool(step.examples)) for step in one.tasks.values()] for one in (self, other)
        )
        return mine == theirs

    def warm_up(self) -> None:
        """Load the networks now, so that the first part is not late and missing weights are named at once."""
        with single_threaded_blas():
            self._pipeline.warm_up()

    def describe(self, task: str) -> list[str]:
        """Return what a task has learned, and what its place in the job leaves unchecked."""
        return self.tasks[task].describe() + describe_unchecked(task, self.tasks)

    def conflicts(self, added: Sequence[Example] = ()) -> list[str]:
        """Return a sentence for each example that the job cannot honour, looking hardest at those `added`."""
        with single_threaded_blas():
            return [
                conflict
                for name, step in self.tasks.items()
                for conflict in step.conflicts([example for example in added if example.task == name])
            ]

    def inspect(self, image: Images, serial: str | None = None, thumbnails: bool = False) -> Result:
        """Return the result for one image, or for a mapping with an image for each view.

        A bad or missing image gets the verdict `error`. Of several pages, the worst counts. With
        `thumbnails` the result can show itself in a notebook.
        """
        results = list(self.inspect_pages(image, serial, thumbnails))
        verdict = worst(result.verdict for result in results)
        return next(result for result in results if result.verdict == verdict)

    def inspect_pages(
        self, image: Images, serial: str | None = None, thumbnails: bool = False
    ) -> Iterator[Result]:
        """Yield a result for each page of a file. With several views, each file has to be of one page."""
        serial, began = clean_serial(serial), time.perf_counter()
        paths = _paths_of(image, self.views)
        first = next(iter(paths.items()), None)
        path, named = (first[1], serial_from_name(first[1], first[0])) if first else (None, None)
        blank = Result(
            image=path,
            verdict="error",
            reason="",
            revision=self.revision,
            state=self.state,
            ms=0,
            serial=serial or named,
        )
        try:
            read = {view: self._read(view, one) for view, one in images_by_view(image, self.views).items()}
        except ImageError as error:
            yield replace(blank, reason=str(error), ms=_ms_since(began))
            return
        for page in read[self.views[0]][1]:
            began = time.perf_counter()
            try:
                frames = {view: self._frame(view, data, page) for view, (data, _) in read.items()}
                with single_threaded_blas():
                    parts = self._pipeline.run(frames)
            except Exception as error:  # whatever went wrong, this part must get a verdict and not pass
                yield replace(blank, page=page, reason=_explained(error), ms=_ms_since(began))
                continue
            verdict = worst(part.verdict for part in parts)
            deciding = next(part for part in parts if part.verdict == verdict)
            views = [
                View(
                    view,
                    paths.get(view),
                    frame.pixels.shape[1],
                    frame.pixels.shape[0],
                    _thumbnail(frame) if thumbnails else None,
                )
                for view, frame in frames.items()
            ]
            yield replace(
                blank,
                page=page,
                verdict=verdict,
                reason=deciding.reason,
                bin=deciding.bin,
                tasks=deciding.tasks,
                serial=serial or (deciding.serial if len(parts) == 1 else None) or named,
                views=tuple(views),
                parts=tuple(parts),
                ms=_ms_since(began),
            )

    def pixels(self, image: ImageSource, page: int | None = None, view: str | None = None) -> np.ndarray:
        """Return an image as the tasks of a view see it. The default is the first view."""
        return self.contents.brightness[view or self.views[0]].as_8_bit(decode(image, page))

    def _read(self, view: str, image: ImageSource) -> tuple[bytes | np.ndarray, Sequence[int | None]]:
        with self._naming(view):
            data = pixels_or_bytes(image)
            pages: Sequence[int | None] = [None] if isinstance(data, np.ndarray) else page_numbers(data)
            if len(pages) > 1 and len(self.views) > 1:
                raise ImageError(f"the file has {len(pages)} pages, but a view is one image")
            return data, pages

    def _frame(self, view: str, data: bytes | np.ndarray, page: int | None) -> Frame:
        with self._naming(view):
            frame = Frame(self.pixels(data, page, view), isinstance(data, bytes) and has_zero_tail(data))
            if isinstance(data, bytes):
                require_all_rows(data, frame.pixels)
            return frame

    @contextmanager
    def _naming(self, view: str) -> Iterator[None]:
        try:
            yield
        except ImageError as error:
            raise ImageError(about(view, self.views) + str(error)) from error


def _paths_of(image: Images, views: Sequence[str]) -> dict[str, str]:
    given = image if isinstance(image, Mapping) else {views[0]: image}
    return {
        str(view).casefold(): os.fspath(path)
        for view, path in given.items()
        if isinstance(path, str | os.PathLike)
    }


def _explained(error: Exception) -> str:
    if isinstance(error, PartsightError):
        return str(error)
    if isinstance(error, MemoryError):
        return "there is not enough memory to inspect the image"
    logging.getLogger(__name__).error("Inspection failed", exc_info=error)
    return f"internal error: {error!r}"


def _ms_since(began: float) -> float:
    return round(1000 * (time.perf_counter() - began), 3)


def _thumbnail(frame: Frame) -> np.ndarray:
    height, width = frame.pixels.shape[:2]
    zoom = min(1, _THUMBNAIL_SIDE / max(height, width))
    return cv2.resize(frame.pixels, (max(1, round(width * zoom)), max(1, round(height * zoom))))
