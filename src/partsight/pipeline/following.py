"""A task's examples as it sees them behind a locate task, or through a fixture."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, TypeVar

import numpy as np

from partsight.pipeline.fixture import Fixture
from partsight.result import Pose, Region, TaskResult
from partsight.tasks.base import Example, ExampleSource, Frame, Leader, digest

T = TypeVar("T")

_IN_A_RESULT = (TaskResult, Pose, Region)


class LocatedExamples:
    """Examples on which the locate tasks before this one have already run."""

    def __init__(self, source: ExampleSource, leaders: Sequence[Leader]) -> None:
        self._source, self._leaders = source, leaders
        self.key = digest(source.key, *(leader.key for leader in leaders))
        self._last: tuple[str, Frame] | None = None

    def frame(self, example: Example) -> Frame:
        return self.whole_frame(example)

    def whole_frame(self, example: Example) -> Frame:
        if not (last := self._last) or last[0] != example.pixel_hash:
            last = self._last = example.pixel_hash, self._source.frame(example)
            for leader in self._leaders:
                # Learning goes through the examples several times, and a search is slow.
                key, search = _key_of(leader), partial(leader.inspect, last[1])
                last[1].shared(key, partial(self._source.remember, (*key, last[0]), search, _IN_A_RESULT))
        return self.located(last[1], self._leaders, example.centre or _centre_of(example))

    @staticmethod
    def located(frame: Frame, leaders: Iterable[Leader], near: Sequence[float] | None) -> Frame:
        """Return the frame with the leaders' results. Of several parts, the one `near` a point counts."""
        results = {}
        for leader in leaders:
            result = frame.shared(_key_of(leader), partial(leader.inspect, frame))
            results[leader.name] = leader.part_near(result, near) if leader.settings.finds_several else result
        return frame.with_results(results)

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


def _key_of(leader: Leader) -> tuple[str, ...]:
    return "located", leader.name, leader.key, digest(leader.settings)


def _centre_of(example: Example) -> tuple[float, float] | None:
    """An example from before its task followed several parts is of the one that its box lies on."""
    return example.box and (example.box[0] + example.box[2] / 2, example.box[1] + example.box[3] / 2)
