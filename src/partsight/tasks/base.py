"""What every kind of task is given, and what it gives back."""

import hashlib
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Literal, NamedTuple, Protocol, TypeVar

import numpy as np

from partsight.images import to_grey
from partsight.result import Box, TaskResult
from partsight.sense.framing import Placement
from partsight.sense.resampling import transform
from partsight.tasks.display import Display
from partsight.tasks.forms import FormField as FormField

T = TypeVar("T")

ENOUGH_GOOD = 16  # good parts, after which more of them gain little
_ON_PART = 0.6  # of its size from its centre; a little over half, for a defect on its edge
SELF = "self-teaching"  # the author of examples that no person labelled
# Anything with some detail and colour will do to run a task once before the first part.
TEST_CARD = np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8)


def digest(*parts: object) -> str:
    """Return a short hash of the values' text, for use as a cache key."""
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
    """One labelled part that a task was taught."""

    id: int
    task: str
    label: str
    name: str  # of the file it came from
    image: str  # a hash of its pixels, and after `@` its place if it is one of several parts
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
    part: int | None = None  # its index among the parts of its image, if there are several,
    centre: tuple[int, int] | None = None  # and where it lies

    def __post_init__(self) -> None:
        if not self.regions and (self.box or self.mask):
            object.__setattr__(self, "regions", (MarkedRegion(self.label, self.box, self.mask),))

    @property
    def pixel_hash(self) -> str:
        """The hash of its whole image, which the parts of one tray share."""
        return self.image.partition("@")[0]

    @property
    def is_plain(self) -> bool:
        """Whether `label`, `box` and `mask` say all that there is to say of its regions."""
        return self.regions in ((), (MarkedRegion(self.label, self.box, self.mask),))

    @property
    def names(self) -> list[str]:
        """The names of its regions, each once, or else its label."""
        return list(dict.fromkeys(region.label for region in self.regions)) or [self.label]

    def with_regions(self, regions: Sequence[MarkedRegion], label: str) -> "Example":
        """Return the example with these regions and this label."""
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
        place = "" if self.part is None else f", place {self.part + 1}"
        return f"{self.name or 'example'}{place} (#{self.id})"


class Frame:
    """One uint8 image as a task is given it, with the results of the tasks before. Tasks only read it."""

    def __init__(self, pixels: np.ndarray, zero_tail: bool = False) -> None:
        self.pixels = pixels
        self.zero_tail = zero_tail  # its file ends in zeros, as one does that was never written to the end
        self.results: Mapping[str, TaskResult] = {}
        self._shared: dict[Hashable, Any] = {}

    @property
    def grey(self) -> np.ndarray:
        return self.shared("grey", lambda: to_grey(self.pixels))

    @property
    def placed(self) -> dict[str, np.ndarray]:
        """For each task that located the part, the 3×3 matrix from its taught image to this one."""
        return {name: result.placements[0] for name, result in self.results.items() if result.placements}

    def with_results(self, results: Mapping[str, TaskResult]) -> "Frame":
        """Return the same image with these earlier results. The two share what has been computed."""
        frame = copy(self)
        frame.results = dict(results)
        return frame

    def shared(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Return `compute()`, which runs once for all the tasks that ask with this key."""
        if key not in self._shared:
            self._shared[key] = compute()
        return self._shared[key]


class ExampleSource(Protocol):
    """A task's way to its examples, and to a cache that may lose anything at any time."""

    key: str  # changes whenever `frame` would answer differently

    def frame(self, example: Example) -> Frame:
        """Return the example just as `inspect` would be given it."""

    def region(self, example: Example) -> np.ndarray | None:
        """Return all its regions as one uint8 image, 255 inside."""

    def remember(self, key: tuple[object, ...], compute: Callable[[], T], classes: Sequence[type] = ()) -> T:
        """Return `compute()` or its saved value: arrays, plain values, tuples and the dataclass `classes`."""

    def load_state(self, key: str, classes: Sequence[type]) -> Any | None:
        """Return the learned state that was saved under a key, or None."""

    def save_state(self, key: str, state: Callable[[], object], now: bool) -> None:
        """Save a learned state `now`, or else when the job is closed, unless a later one has come by then."""

    def progress(self, items: Sequence[T], doing: str) -> Iterator[T]:
        """Yield the items, and show the user how many are done."""


class Advice(NamedTuple):
    """A sentence on what a task's examples prove, or on what to show it next."""

    state: Literal["proven", "advice", "missing"]  # while anything is missing, no part passes
    text: str


class Task(Display):
    """A kind of task. It is immutable, and decided by its settings and examples alone.

    `previous` is the same task one revision earlier, and may only be used to save time.
    """

    Settings: ClassVar[Any]
    default_name: ClassVar[str]
    ready = False  # whether it has learned enough to be tried on a part
    anchor: Example | None = None  # the example whose pose its boxes are given in
    held_out_scores = np.empty(0)  # of examples that were each left out, on the scale of `TaskResult.score`
    held_out_defect_scores = np.empty(0)  # likewise of its defective examples, if it has a limit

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
        """Judge one part. Several threads may call this at once."""
        raise NotImplementedError

    def describe(self) -> list[str]:
        """Return what it has learned, as lines for `partsight show`."""
        raise NotImplementedError

    def advice(self) -> Iterable[Advice]:
        """Return what its examples prove, and what to show it next."""
        return ()

    def form(self) -> list[FormField]:
        """Return the settings that someone at the line may need to change."""
        return []

    def limit_at(self, false_rejects: float | None = None) -> float:
        """Return its limit, or the one that this rate would give. Called only if `ready` and `has_limit`."""
        raise NotImplementedError

    def label_issues(self) -> dict[int, str]:
        """Return, by example number, the reason for each label that is likely to be wrong."""
        return {}

    def chosen_settings(self) -> dict[str, Any]:
        """Return what its `auto` settings resolved to, such as {"framing": "on"}. Folds are given these."""
        return {}

    def proposed_settings(self, added: Sequence[Example]) -> dict[str, Any]:
        """Return keys to write into job.toml after a lesson. It is called if `settings.wants_proposal`."""
        return {}

    def placement(self, pixels: np.ndarray) -> Placement:
        """Return the window of an image that it judges."""
        return Placement(np.eye(3), (pixels.shape[1], pixels.shape[0]))

    def warm_up(self) -> None:
        """Load whatever the first inspection would otherwise have to wait for."""
        self.inspect(Frame(TEST_CARD))

    def tried_on(self, example: Example) -> Example:
        """Return the example with this task's answer to it, before it is learned. Called only if `ready`."""
        return example

    def as_one_lesson(self, tried: list[Example]) -> list[Example]:
        """Return the examples of one lesson as they are to be kept, now that each has been tried."""
        return tried

    def unconfirmed(self) -> set[str]:
        """Return the images of examples that it sets aside until a person confirms their label."""
        return set()

    def conflicts(self, added: Sequence[Example]) -> list[str]:
        """Return a sentence for each example that it cannot honour. Those just `added` get a closer look."""
        return []

    def worth_learning(self, result: TaskResult) -> bool:
        """Return whether a result is sure enough, and new enough, to become an example unasked."""
        return False


class Leader(Task):
    """A task that gives poses, which later tasks can follow. Its settings say `gives_pose`."""

    key: str  # changes whenever it would give other poses

    @property
    def part(self) -> tuple[Box, np.ndarray]:
        """The box that holds the whole part in the taught image, and the points that must be in view."""
        raise NotImplementedError

    def split(self, result: TaskResult) -> list[TaskResult]:
        """Return its result for each part or place in reading order, each with only its own pose."""
        return [result]

    def part_near(self, result: TaskResult, point: Sequence[float] | None) -> TaskResult:
        """Return its result for the part that a point lies on, which has no pose if there is none.

        Without a point, the first part counts.
        """
        parts = [part for part in self.split(result) if part.pose]
        if point is not None:
            x, y, width, height = self.part[0]
            offsets = [
                transform(np.linalg.inv(part.placements[0]), np.array(point)) - (x, y) for part in parts
            ]
            distances = [abs(offset / (width, height) - 0.5).max() for offset in offsets]
            parts = [parts[int(np.argmin(distances))]] if min(distances, default=1) <= _ON_PART else []
        return parts[0] if parts else replace(result, pose=None, strokes=(), placements=())

    def watch_for_further_parts(self) -> Callable[[Frame], bool]:
        """Return a function that says whether a frame holds a part beside those that were located."""
        return lambda frame: False

    def angle_in(self, pixels: np.ndarray) -> float | None:
        """Return the turn from the taught image, if the frame leaves no doubt about it."""
        raise NotImplementedError
