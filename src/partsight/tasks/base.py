"""What every kind of task is given, and what it gives back."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, ClassVar, Protocol, TypeVar

import numpy as np
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, NonNegativeInt, PositiveInt

from partsight.result import Box, TaskResult
from partsight.sense.features import FEATURES

T = TypeVar("T")
BoxSetting = tuple[NonNegativeInt, NonNegativeInt, PositiveInt, PositiveInt]
Bin = Annotated[int, Field(ge=1, le=65535)]

# Anything with some detail and colour will do to run a task once before the first part.
TEST_CARD = np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8)


def _known_features(names: str) -> str:
    if unknown := [name for name in names.split("+") if name not in FEATURES]:
        raise ValueError(f"there are no features called {unknown[0]!r}; choose from {', '.join(FEATURES)}")
    return names


FeatureNames = Annotated[str, AfterValidator(_known_features)]


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


class TaskSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    kind: str
    bins: dict[str, Bin] = {}

    def takes_region(self, label: str) -> bool:
        """Whether a box or mask means anything on an example with this label."""
        return False


@dataclass(frozen=True)
class Example:
    id: int
    task: str
    label: str
    name: str  # of the file it came from
    image: str  # a hash of its pixels
    file: str  # a hash of the stored bytes
    page: int | None = None
    box: Box | None = None
    mask: str | None = None  # a hash of the stored mask
    span: tuple[int, int] | None = None  # its darkest and brightest value, if it has 16 bits
    corrects: bool = False  # the task was wrong about it before

    @cached_property
    def key(self) -> str:
        """All about it that learning depends on."""
        return digest(self.image, self.label, self.box, self.mask, self.corrects)

    def __str__(self) -> str:
        return f"{self.name or 'example'} (#{self.id})"


class Library(Protocol):
    """A task's way to its examples, and to a cache that may lose anything at any time."""

    key: str  # changes whenever `pixels` would answer differently

    def pixels(self, example: Example) -> np.ndarray:
        """As uint8, just as `inspect` would be given them."""

    def region(self, example: Example) -> np.ndarray | None:
        """Its mask or box as a uint8 image, 255 inside."""

    def remember(self, key: tuple[object, ...], compute: Callable[[], T], classes: Sequence[type] = ()) -> T:
        """`compute()`, or its saved value: arrays, plain values, tuples, and dataclasses among `classes`."""

    def load_state(self, key: str, classes: Sequence[type]) -> Any | None: ...

    def save_state(self, key: str, state: object) -> None: ...

    def progress(self, items: Sequence[T], doing: str) -> Iterator[T]: ...


class Task(Protocol):
    """Immutable, and decided by its settings and examples alone: `previous` only saves time."""

    Settings: ClassVar[Any]
    name: str
    examples: tuple[Example, ...]

    def __init__(
        self, name: str, settings: Any, examples: Sequence[Example], library: Library, previous: Any = None
    ) -> None: ...

    def inspect(self, pixels: np.ndarray) -> TaskResult: ...

    def warm_up(self) -> None: ...

    def is_wrong_about(self, example: Example, library: Library) -> bool:
        """Whether teaching this example would be a correction."""

    def conflicts(self, fresh: Sequence[Example], library: Library) -> list[str]:
        """Examples that it cannot honour. The `fresh` ones get a closer look."""

    def describe(self) -> list[str]: ...
