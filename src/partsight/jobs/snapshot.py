"""One revision of a job, ready to inspect. Every interface comes through here."""

import logging
import os
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from partsight.errors import ImageError, PartsightError
from partsight.images import ImageSource, page_numbers, read_bytes, read_image, without_idle_colour
from partsight.jobs.library import ALGORITHM, JobLibrary, Shelves
from partsight.jobs.settings import JobSettings, parse
from partsight.jobs.store import Revision
from partsight.result import Result, TaskResult, worst
from partsight.sense.backbones.runtime import single_threaded_blas
from partsight.sense.brightness import Scale, choose_scale
from partsight.tasks.base import Example, Task, digest
from partsight.tasks.kinds import KINDS

SMALLEST_SIDE = 8


@dataclass(frozen=True)
class Contents:
    """The truth about one revision; all else is learned from it."""

    revision: Revision
    examples: tuple[Example, ...]

    @property
    def settings(self) -> JobSettings:
        return parse(self.revision.settings)

    @cached_property
    def scale(self) -> Scale:
        if self.settings.brightness:
            return Scale(*self.settings.brightness)
        return choose_scale([each.span for each in self.examples if each.span])

    def examples_of(self, task: str) -> tuple[Example, ...]:
        return tuple(each for each in self.examples if each.task == task)


def decode(image: ImageSource, page: int | None = None) -> np.ndarray:
    pixels = read_image(image, page)
    if min(pixels.shape[:2]) < SMALLEST_SIDE:
        raise ImageError(
            f"{pixels.shape[1]}×{pixels.shape[0]} px is too small; each side needs {SMALLEST_SIDE}"
        )
    return without_idle_colour(pixels)


class Snapshot:
    """Immutable, so any thread may inspect with it while the next one is learned."""

    def __init__(self, contents: Contents, shelves: Shelves, previous: "Snapshot | None" = None) -> None:
        self.contents = contents
        self.revision = contents.revision.number
        self.tasks: dict[str, Task] = {}
        self.libraries: dict[str, JobLibrary] = {}
        self._keys: dict[str, str] = {}
        for name, settings in contents.settings.tasks.items():
            kind, examples = KINDS[settings.kind], contents.examples_of(name)
            library = self.libraries[name] = JobLibrary(shelves, name, contents.scale)
            key = self._keys[name] = digest(library.key, settings, *(each.key for each in examples))
            before = previous.tasks.get(name) if previous else None
            if previous and before and previous._keys[name] == key and before.examples == examples:
                self.tasks[name] = before
            else:
                with single_threaded_blas():
                    self.tasks[name] = kind(
                        name, settings, examples, library, before if type(before) is kind else None
                    )
        self.state = digest(ALGORITHM, self._keys)[:16]

    def warm_up(self) -> None:
        """Load the networks now, so that the first part is not late and missing weights are named at once."""
        with single_threaded_blas():
            for task in self.tasks.values():
                task.warm_up()

    def conflicts(self, fresh: Sequence[Example] = ()) -> list[str]:
        with single_threaded_blas():
            return [
                conflict
                for name, task in self.tasks.items()
                for conflict in task.conflicts(
                    [each for each in fresh if each.task == name], self.libraries[name]
                )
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
        return self.contents.scale.apply(decode(image, page))

    def _inspect(self, data: bytes | np.ndarray, page: int | None) -> Result:
        began = time.perf_counter()
        try:
            pixels = self.pixels(data, page)
            with single_threaded_blas():
                return self._result(began, tuple(task.inspect(pixels) for task in self.tasks.values()))
        except PartsightError as error:
            return self._result(began, (), str(error))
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
