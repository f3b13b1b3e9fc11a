"""A task's examples as it sees them behind a locate task, or through a fixture."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np

from partsight.pipeline.fixture import Fixture
from partsight.tasks.base import Example, ExampleSource, Frame, digest
from partsight.tasks.locate import LocateTask

T = TypeVar("T")


class LocatedExamples:
    """Examples on which the locate tasks before this one have already run."""

    def __init__(self, source: ExampleSource, leaders: Sequence[LocateTask]) -> None:
        self._source, self._leaders = source, leaders
        self.key = digest(source.key, *(each.key for each in leaders))
        self._last: tuple[str, Frame] | None = None

    def frame(self, example: Example) -> Frame:
        return self.whole_frame(example)

    def whole_frame(self, example: Example) -> Frame:
        if not (last := self._last) or last[0] != example.image:
            frame = self._source.frame(example)
            for leader in self._leaders:
                frame.results[leader.name] = leader.inspect(frame)
            last = self._last = example.image, frame
        return last[1]

    def region(self, example: Example) -> np.ndarray | None:
        return self._source.region(example)

    def remember(self, key: tuple[object, ...], compute: Callable[[], T], classes: Sequence[type] = ()) -> T:
        return self._source.remember((self.key, *key), compute, classes)

    def load_state(self, key: str, classes: Sequence[type]) -> Any | None:
        return self._source.load_state(key, classes)

    def save_state(self, key: str, state: Callable[[], object], now: bool) -> None:
        self._source.save_state(key, state, now)

    def progress(self, items: Sequence[T], doing: str) -> Iterator[T]:
        return self._source.progress(items, doing)


class CroppedExamples(LocatedExamples):
    """Examples cut to a fixture's area."""

    def __init__(self, source: ExampleSource, fixture: Fixture) -> None:
        super().__init__(source, [fixture.leader] if fixture.leader else [])
        self._fixture = fixture
        self.key = digest(source.key, fixture.key)

    def problem(self, example: Example) -> str:
        return self.remember(
            ("placed", example.image), lambda: self._fixture.place(self.whole_frame(example)).problem
        )

    def frame(self, example: Example) -> Frame:
        whole = self.whole_frame(example)
        return Frame(self._fixture.place(whole).crop(whole.pixels))

    def region(self, example: Example) -> np.ndarray | None:
        region = super().region(example)
        return None if region is None else self._fixture.place(self.whole_frame(example)).crop(region)
