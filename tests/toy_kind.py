"""A kind of task that the product knows nothing of. `KINDS` is all that it touches."""

from typing import Literal

import numpy as np
import pytest

from partsight.jobs import settings
from partsight.result import Region, TaskResult
from partsight.tasks.base import Advice, FormField, Task
from partsight.tasks.kinds import KINDS
from partsight.tasks.settings import TaskSettings


class ToySettings(TaskSettings):
    kind: Literal["glare"] = "glare"
    margin: float = 30

    label_is_given = False


class ToyTask(Task):
    """Fails a part whose brightest pixel is well above those of the examples."""

    Settings = ToySettings
    default_name = "glare"

    def __init__(self, name, settings, examples, source, previous=None):
        super().__init__(name, settings, examples, source)
        peaks = [int(source.frame(example).grey.max()) for example in examples]
        self.limit = max(peaks) + settings.margin if peaks else None

    def inspect(self, frame):
        if self.limit is None:
            return TaskResult(self.name, "glare", "review", "it has no examples yet")
        y, x = map(int, np.unravel_index(frame.grey.argmax(), frame.grey.shape))
        if (peak := float(frame.grey[y, x])) <= self.limit:
            return TaskResult(self.name, "glare", "pass", label="good", score=peak, limit=self.limit)
        spot = Region("hot spot", (max(x - 4, 0), max(y - 4, 0), 9, 9), peak)
        return TaskResult(
            self.name, "glare", "fail", "hot spot", "hot spot", peak, self.limit, regions=(spot,)
        )

    def describe(self):
        return [f"passes up to a brightness of {self.limit}"]

    def advice(self):
        return [Advice("advice", "keep the lamp clean.")]

    def form(self):
        return [FormField("margin", "Margin, in grey levels", self.settings.margin)]


def dull(seed):
    return np.random.default_rng(seed).integers(60, 140, (96, 96), np.uint8)


def glaring(seed):
    image = dull(seed)
    image[40:44, 60:64] = 250
    return image


@pytest.fixture
def toy_kind(monkeypatch):
    monkeypatch.setitem(KINDS, "glare", ToyTask)
    yield
    settings.parse.cache_clear()
