"""What every kind of task is given, and what it gives back."""

import hashlib
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Protocol, TypeVar

import numpy as np

from partsight.images import to_grey
from partsight.result import Box, TaskResult

T = TypeVar("T")

SELF = "self-teaching"  # the author of examples that no person labelled
# Anything with some detail and colour will do to run a task once before the first part.
TEST_CARD = np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8)


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


@dataclass(frozen=True)
class MarkedRegion:
    """A named region of an example. Its mask counts if it has one, and otherwise its box."""

    label: str
    box: Box | None = None
    mask: str | None = None  # a hash of the stored mask
    polygon: tuple[tuple[int, int], ...] = ()  # the outline that the mask was filled from


@dataclass(frozen=True)
class Example:
    id: int
    task: str
    label: str
    name: str  # of the file it came from
    image: str  # a hash of its pixels
    file: str  # a hash of the stored bytes
    page: int | None = None
    box: Box | None = None  # of its first region,
    mask: str | None = None  # and so is this hash of a stored mask
    span: tuple[int, int] | None = None  # its darkest and brightest value, if it has 16 bits
    time: str = ""
    self_taught: bool = False
    tried: bool = False  # the task had learned enough to be asked about it first,
    answer: str | None = None  # and gave this label, or none if it was unsure
    corrects: bool = False  # that answer was a mistake
    regions: tuple[MarkedRegion, ...] = ()

    def __post_init__(self) -> None:
        if not self.regions and (self.box or self.mask):
            object.__setattr__(self, "regions", (MarkedRegion(self.label, self.box, self.mask),))

    @property
    def is_plain(self) -> bool:
        """Whether `label`, `box` and `mask` say all that there is to say of its regions."""
        return self.regions in ((), (MarkedRegion(self.label, self.box, self.mask),))

    @property
    def names(self) -> list[str]:
        """The names of its regions, each once, or else its label."""
        return list(dict.fromkeys(region.label for region in self.regions)) or [self.label]

    def with_regions(self, regions: Sequence[MarkedRegion], label: str) -> "Example":
        box, mask = (regions[0].box, regions[0].mask) if regions else (None, None)
        return replace(self, label=label, box=box, mask=mask, regions=tuple(regions))

    def by_region(self) -> list["Example"]:
        """Return an example for each region, with its name as the label, or itself if it has none."""
        return [self.with_regions([region], region.label) for region in self.regions] or [self]

    @cached_property
    def key(self) -> str:
        """All about it that learning depends on."""
        regions = () if self.is_plain else self.regions
        return digest(self.image, self.label, self.box, self.mask, self.corrects, self.self_taught, *regions)

    def __str__(self) -> str:
        return f"{self.name or 'example'} (#{self.id})"


class Frame:
    """One uint8 image on its way through a job's tasks, with what they have worked out about it."""

    def __init__(self, pixels: np.ndarray, zero_tail: bool = False) -> None:
        self.pixels = pixels
        self.zero_tail = zero_tail  # its file ends in zeros, as one does that was never written to the end
        self.results: dict[str, TaskResult] = {}
        self.placed: dict[str, np.ndarray] = {}  # by locate task: 3×3, from its taught image to this one
        self._shared: dict[Hashable, Any] = {}

    @cached_property
    def grey(self) -> np.ndarray:
        return to_grey(self.pixels)

    def shared(self, key: Hashable, compute: Callable[[], T]) -> T:
        if key not in self._shared:
            self._shared[key] = compute()
        return self._shared[key]


class ExampleSource(Protocol):
    """A task's way to its examples, and to a cache that may lose anything at any time."""

    key: str  # changes whenever `frame` would answer differently

    def frame(self, example: Example) -> Frame:
        """Just as `inspect` would be given it."""

    def region(self, example: Example) -> np.ndarray | None:
        """All its regions as one uint8 image, 255 inside."""

    def remember(self, key: tuple[object, ...], compute: Callable[[], T], classes: Sequence[type] = ()) -> T:
        """`compute()`, or its saved value: arrays, plain values, tuples, and dataclasses among `classes`."""

    def load_state(self, key: str, classes: Sequence[type]) -> Any | None: ...

    def save_state(self, key: str, state: Callable[[], object], now: bool) -> None:
        """If not `now`, when the job is closed, unless a later state has come by then."""

    def progress(self, items: Sequence[T], doing: str) -> Iterator[T]: ...


class Task:
    """Immutable, and decided by its settings and examples alone: `previous` only saves time."""

    Settings: ClassVar[Any]
    default_name: ClassVar[str]
    ready = False  # whether it has learned enough to be tried on a part
    anchor: Example | None = None  # the example whose pose its boxes are given in
    held_out_scores = np.empty(0)  # of examples that were each left out, on the scale of `TaskResult.score`

    def __init__(
        self,
        name: str,
        settings: Any,
        examples: Sequence[Example],
        source: ExampleSource,
        previous: Any = None,
    ) -> None:
        self.name, self.settings, self.examples, self.source = name, settings, tuple(examples), source

    def inspect(self, frame: Frame) -> TaskResult:
        raise NotImplementedError

    def describe(self) -> list[str]:
        raise NotImplementedError

    def chosen_settings(self) -> dict[str, Any]:
        """Return what its `auto` settings resolved to, such as {"framing": "on"}. Folds are given these."""
        return {}

    def warm_up(self) -> None:
        self.inspect(Frame(TEST_CARD))

    def tried_on(self, example: Example) -> Example:
        """The example with this task's answer to it, before it is learned. Called only if `ready`."""
        return example

    def as_one_lesson(self, tried: list[Example]) -> list[Example]:
        """Return the examples of one lesson as they are to be kept, now that each has been tried."""
        return tried

    def unconfirmed(self) -> set[str]:
        """Return the images of examples that it sets aside until a person confirms their label."""
        return set()

    def conflicts(self, added: Sequence[Example]) -> list[str]:
        """Examples that it cannot honour. Those just `added` get a closer look."""
        return []

    def worth_learning(self, result: TaskResult) -> bool:
        """Whether a result is sure enough, and new enough, to become an example unasked."""
        return False
