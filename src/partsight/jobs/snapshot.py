"""One revision of a job, ready to inspect. Every interface comes through here."""

import logging
import os
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np

from partsight.errors import ImageError, PartsightError
from partsight.images import (
    ImageSource,
    has_zero_tail,
    page_numbers,
    read_bytes,
    read_image,
    require_all_rows,
    without_idle_colour,
)
from partsight.jobs.settings import JobSettings, parse
from partsight.jobs.storage.example_source import ALGORITHM, JobCache, StoredExamples
from partsight.jobs.storage.store import Revision
from partsight.pipeline.conditions import describe_unchecked, unchecked_part
from partsight.pipeline.quality import QualityCheck
from partsight.pipeline.step import Step, fixture_of
from partsight.result import Result, TaskResult, worst
from partsight.sense.backbones.runtime import single_threaded_blas
from partsight.sense.brightness import Scale, choose_scale, depth_of, is_stretched, require_full_depth
from partsight.tasks.base import Example, Frame, digest
from partsight.tasks.labels import Spelling

SMALLEST_SIDE = 8


@dataclass(frozen=True)
class Contents:
    """The truth about one revision; all else is learned from it."""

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

    def _spelling_of_results(self, task: str) -> Spelling:
        settings = parse(self.revision.settings).tasks[task]
        names = (name for example in self.examples_of(task) for name in (example.label, *example.names))
        return Spelling(settings.result_labels(list(names)))

    @cached_property
    def scale(self) -> Scale:
        if self.settings.brightness:
            return Scale(*self.settings.brightness)
        return choose_scale([each.span for each in self.examples if each.span])

    @cached_property
    def has_scale(self) -> bool:
        """Whether anything says what white is in a 16-bit image."""
        return bool(self.settings.brightness or any(each.span for each in self.examples))

    def as_8_bit(self, pixels: np.ndarray) -> np.ndarray:
        if not self.has_scale:
            require_full_depth(pixels)
        return (Scale() if self.is_realigned(pixels) else self.scale).apply(pixels)

    def is_realigned(self, pixels: np.ndarray) -> bool:
        """Whether an image has its 10 or 12 bits at the top, where the examples have theirs at the bottom."""
        if pixels.dtype == np.uint8 or self.settings.brightness or self.scale not in ((0, 1023), (0, 4095)):
            return False
        return (
            depth_of(int(pixels.max())) == 16
            and is_stretched(pixels)
            and not is_stretched(np.array([each.span for each in self.examples if each.span]))
        )

    def examples_of(self, task: str) -> tuple[Example, ...]:
        return tuple(each for each in self.examples if each.task == task)


def decode(image: ImageSource, page: int | None = None) -> np.ndarray:
    """`page` is one of the file's `page_numbers`."""
    pixels = read_image(image, page or 1)
    if min(pixels.shape[:2]) < SMALLEST_SIDE:
        raise ImageError(
            f"{pixels.shape[1]}×{pixels.shape[0]} px is too small; each side needs {SMALLEST_SIDE}"
        )
    return without_idle_colour(pixels)


class Snapshot:
    """Immutable, so any thread may inspect with it while the next one is learned."""

    def __init__(self, contents: Contents, cache: JobCache, previous: "Snapshot | None" = None) -> None:
        self.contents = contents
        self.revision = contents.revision.number
        self._rules = cache.rules
        self.tasks: dict[str, Step] = {}
        self._checks: dict[str, QualityCheck] = {}
        with single_threaded_blas():
            for name, settings in contents.settings.tasks.items():
                source, before = (
                    StoredExamples(cache, name, contents.scale),
                    previous.tasks.get(name) if previous else None,
                )
                examples = contents.examples_of(name)
                check = self._checks[name] = QualityCheck(
                    settings,
                    examples,
                    source,
                    fixture_of(settings, self.tasks),
                    previous._checks.get(name) if previous else None,
                )
                self.tasks[name] = Step(name, settings, examples, source, self.tasks, before, check.left_out)
        self.state = digest(ALGORITHM, [(name, step.key) for name, step in self.tasks.items()])[:16]
        self.measurement_names = tuple(
            (name, check)
            for name, step in self.tasks.items()
            for check in getattr(step.settings, "checks", ())
        )

    def is_like(self, other: "Snapshot") -> bool:
        """Whether the two need the same networks and kernels."""
        mine, theirs = (
            [(step.settings, bool(step.examples)) for step in each.tasks.values()] for each in (self, other)
        )
        return mine == theirs

    def warm_up(self) -> None:
        """Load the networks now, so that the first part is not late and missing weights are named at once."""
        with single_threaded_blas():
            for step in self.tasks.values():
                step.task.warm_up()

    def describe(self, task: str) -> list[str]:
        """Return what a task has learned, and what its place in the job leaves unchecked."""
        return self.tasks[task].describe() + describe_unchecked(task, self.tasks)

    def conflicts(self, added: Sequence[Example] = ()) -> list[str]:
        """Examples that the job cannot honour. Those just `added` get a closer look."""
        with single_threaded_blas():
            return [
                conflict
                for name, step in self.tasks.items()
                if step.is_loaded
                for conflict in step.conflicts([each for each in added if each.task == name])
            ]

    def inspect(self, image: ImageSource) -> Result:
        """Never raises for a bad image: its verdict is `error`. Of several pages, the worst counts."""
        results = list(self.inspect_pages(image))
        verdict = worst(each.verdict for each in results)
        return next(each for each in results if each.verdict == verdict)

    def inspect_pages(self, image: ImageSource) -> Iterator[Result]:
        name = os.fspath(image) if isinstance(image, str | os.PathLike) else None
        began = time.perf_counter()
        try:
            data = image if isinstance(image, np.ndarray) else read_bytes(image)
            pages = [None] if isinstance(data, np.ndarray) else page_numbers(data)
        except ImageError as error:
            yield replace(self._result(began, (), str(error)), image=name)
            return
        for page in pages:
            yield replace(self._inspect(data, page), image=name, page=page)

    def pixels(self, image: ImageSource, page: int | None = None) -> np.ndarray:
        """The image as the tasks see it."""
        return self.contents.as_8_bit(decode(image, page))

    def _inspect(self, data: bytes | np.ndarray, page: int | None) -> Result:
        began = time.perf_counter()
        try:
            frame = Frame(self.pixels(data, page), isinstance(data, bytes) and has_zero_tail(data))
            if isinstance(data, bytes):
                require_all_rows(data, frame.pixels)
            with single_threaded_blas():
                for name, step in self.tasks.items():
                    if result := step.run(frame, self._rules.get(name)):
                        frame.results[name] = self._checks[name].applied(result, frame, step.is_framed)
            passes = all(result.verdict == "pass" for result in frame.results.values())
            if passes and (stop := unchecked_part(self.tasks, frame.results)):
                frame.results[stop.name] = stop
            return self._result(
                began, tuple(frame.results[name] for name in self.tasks if name in frame.results)
            )
        except PartsightError as error:
            return self._result(began, (), str(error))
        except MemoryError:
            return self._result(began, (), "there is not enough memory to inspect the image")
        except Exception as error:  # whatever went wrong, this part must get a verdict and not pass
            logging.getLogger(__name__).exception("Inspection failed")
            return self._result(began, (), f"internal error: {error!r}")

    def _result(self, began: float, tasks: tuple[TaskResult, ...], error: str = "") -> Result:
        verdict = "error" if error else worst(each.verdict for each in tasks)
        deciding = [each for each in tasks if each.verdict == verdict]
        return Result(
            verdict=verdict,
            reason=error or (deciding[0].reason if tasks else "the job has not been taught anything"),
            bin=next((each.bin for each in reversed(deciding) if each.bin is not None), None),
            revision=self.revision,
            state=self.state,
            ms=round(1000 * (time.perf_counter() - began), 3),
            tasks=tasks,
        )
