"""The keys of job.toml that several kinds of task share."""

import math
import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self, get_args, get_origin

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeInt,
    PositiveInt,
    model_validator,
)

from partsight.act.rules import Measure, Rule
from partsight.result import MAIN_VIEW, Box, TaskResult
from partsight.sense.features import FEATURES
from partsight.sense.framing import Mode
from partsight.tasks.labels import is_good, superclass

if TYPE_CHECKING:
    from partsight.tasks.base import Example

_KEY_NAMES = {
    "follows": "part to follow",
    "when": "conditions",
    "unchecked": "labels that may go unchecked",
    "preset": "speed",
    "self_teach": "self-teaching",
}


def clean_view(name: str) -> str:
    """Return a view's name in lower case. It also names folders and ends file names."""
    name = unicodedata.normalize("NFC", name).strip().casefold()
    if not re.fullmatch(r"[\w-]{1,40}", name):
        raise ValueError("a view's name is one word of up to 40 letters, digits, - and _")
    return name


def _known_features(names: str) -> str:
    names = names.strip().casefold()
    if unknown := [name for name in names.split("+") if name not in FEATURES]:
        raise ValueError(f"there are no features called {unknown[0]!r}; choose from {', '.join(FEATURES)}")
    return names


BoxSetting = tuple[NonNegativeInt, NonNegativeInt, PositiveInt, PositiveInt]
FeatureNames = Annotated[str, AfterValidator(_known_features)]
ViewName = Annotated[str, AfterValidator(clean_view)]
Labels = Annotated[
    tuple[str, ...], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
]


def _choices(annotation: Any) -> Iterator[Any]:
    for argument in get_args(annotation):
        yield from [argument] if get_origin(annotation) is Literal else _choices(argument)


class AnyCase(BaseModel):
    """Takes a key's fixed choices, such as `"fast"`, in any case."""

    @model_validator(mode="before")
    @classmethod
    def _with_known_choices(cls, values: Any) -> Any:
        if not isinstance(values, dict):
            return values
        values = dict(values)
        for name, field in cls.model_fields.items():
            if isinstance(value := values.get(key := field.alias or name), str):
                choices = {str(choice).casefold(): choice for choice in _choices(field.annotation)}
                values[key] = choices.get(value.strip().casefold(), value)
        return values


class Strict(AnyCase):
    """A table that is immutable, and refuses unknown keys."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class TaskSettings(Strict):
    """A task's table in job.toml. Its class also says all that is known of the kind before it has learned."""

    kind: str
    view: ViewName | None = None
    follows: str | None = None
    when: dict[str, Labels] = Field(default_factory=dict)
    bins: dict[str, Annotated[int, Field(ge=1, le=65535)]] = Field(default_factory=dict)

    alternatives: ClassVar[tuple[str, ...]] = ()  # keys of which it takes one; setting one drops the others
    gives_pose: ClassVar[bool] = False  # its task is a `Leader`
    is_cropped: ClassVar[bool] = False  # it is given the located part or its area, cut out and upright
    has_limit: ClassVar[bool] = False  # its verdict is a score against a limit that users can move
    sorts: ClassVar[bool] = False  # it tells types of part apart, and not just good from bad
    counts: ClassVar[bool] = False  # it is taught a box around every thing in an image
    measures: ClassVar[bool] = False  # its task is a `MeasureTask`, set up by drawing on an image
    label_is_given: ClassVar[bool] = True  # by the user; or else `default_label` serves
    searches_frame: ClassVar[bool] = False  # for a pattern, whose match shows that the frame will do
    checks_frame: ClassVar[bool] = True  # a frame's light and focus are compared with the examples'
    labels_are_exact: ClassVar[bool] = False  # in `when` and `bins`, so they are not respelled
    may_stretch: ClassVar[bool] = False  # whether a frame of another shape can still be judged
    label_keys: ClassVar[tuple[str, ...]] = ()  # those that list labels of its own
    key_names: ClassVar[dict[str, str]] = {}  # what people call the keys whose own names would not tell them

    @classmethod
    def name_of(cls, key: str) -> str:
        """Return a key in plain words. A dotted key is called after its table."""
        key = key.partition(".")[0]
        return (_KEY_NAMES | cls.key_names).get(key, key.replace("_", " "))

    def respelled(self, name: str, spelling_of: Callable[[str], Callable[[str], str]]) -> Self:
        """Return the settings of the task `name`, with each label spelled as in its task's results."""
        own = spelling_of(name)
        changes: dict[str, Any] = {
            "when": {
                task: tuple(map(spelling_of(task), labels_of_task))
                for task, labels_of_task in self.when.items()
            },
            "bins": {own(label): number for label, number in self.bins.items()},
        }
        for key in self.label_keys:
            if isinstance(labels := getattr(self, key), tuple):
                changes[key] = tuple(map(own, labels))
        return self.model_copy(update={key: new for key, new in changes.items() if new != getattr(self, key)})

    def result_labels(self, taught: list[str]) -> list[str]:
        """Return the labels that a result may have, given those that were taught."""
        return taught

    @property
    def view_name(self) -> str:
        return self.view or MAIN_VIEW

    @property
    def value_names(self) -> tuple[str, ...]:
        """The names of the numbers that its results give to the PLC, in their order."""
        return ()

    @property
    def finds_several(self) -> bool:
        """Whether each pose that it gives is a part of its own."""
        return False

    @property
    def wants_proposal(self) -> bool:
        """Whether the next lesson is to fill in its settings, through `Task.proposed_settings`."""
        return False

    @property
    def has_geometry(self) -> bool:
        """Whether it holds coordinates, which are those of the image taught to the task that it follows."""
        return self.has_boxes

    def default_label(self, task: str) -> str:
        """Return the label of an example that comes without one, unless `label_is_given`."""
        return "good"

    def reference_among(self, examples: Sequence["Example"]) -> "Example | None":
        """Return the example that the coordinates of its followers refer to, if it gives a pose."""
        return None

    def taught_labels(self, examples: Sequence["Example"]) -> list[str]:
        """Return the labels that a result may have after these examples."""
        names = (name for example in examples for name in (example.label, *example.names))
        return self.result_labels(list(dict.fromkeys(names)))

    def can_give(self, label: str, examples: Sequence["Example"]) -> bool:
        """Return whether a later task's `when` could ever be met by this label."""
        return any(label in (known, superclass(known)) for known in self.taught_labels(examples))

    def passes_under(self, label: str, examples: Sequence["Example"]) -> bool:
        """Return whether a result that meets a later task's `when` for this label can be a pass."""
        return any(
            label in (known, superclass(known)) and self.may_pass(known)
            for known in self.taught_labels(examples)
        )

    def gave(self, result: TaskResult, labels: Sequence[str]) -> bool:
        """Return whether its result meets a later task's `when` for these labels."""
        return bool(result.label and {result.label, superclass(result.label)} & set(labels))

    def replaces_regions(self, old: "Example", new: "Example") -> bool:
        """Return whether a lesson's regions take the place of those that its image was taught before."""
        return False

    def label_problem(self, label: str) -> str:
        """Return why an example cannot have this label, or an empty string."""
        return ""

    def inside(self, area: Box) -> Self:
        """Return the settings for a task that is given only this area of each image."""
        return self

    @property
    def names_regions(self) -> bool:
        """Whether an example may have several regions, each with a name of its own."""
        return False

    @property
    def leaders(self) -> list[str]:
        """The locate tasks whose poses it needs."""
        return [self.follows] if self.follows else []

    @property
    def depends_on_frame_size(self) -> bool:
        return False

    @property
    def has_boxes(self) -> bool:
        """Whether it names pixels, which in a frame of another size would be other parts of the part."""
        return bool(self.region_of_interest)

    @property
    def region_of_interest(self) -> Box | None:
        """The area that it is given in place of the whole image."""
        return None

    def passes(self, label: str) -> bool:
        """Return whether an example with this label shows a part that should pass."""
        return is_good(label)

    def is_out_of_limits(self, example: "Example") -> bool:
        """Return whether an example's regions show a part that should not pass, whatever its label."""
        return False

    def may_pass(self, label: str) -> bool:
        """Return whether a result with this label can be a pass."""
        return self.passes(label)

    def may_go_unchecked(self, label: str) -> bool:
        """Return whether a part with this label may pass when the tasks that wait for others skip it."""
        return False

    def follow_ups(self, old: Self) -> dict[tuple[str, ...], float]:
        """Return the keys that have to change too, to keep their meaning after a change from `old`."""
        return {}

    def takes_region(self, label: str) -> bool:
        """Return whether a box or mask means anything on an example with this label."""
        return False


class RuleSettings(Strict):
    """The `rule` table of a task."""

    measure: Measure
    low: float = -math.inf
    high: float = math.inf
    blob_contrast: float = 40

    @property
    def rule(self) -> Rule:
        return Rule(**vars(self))

    @model_validator(mode="after")
    def _makes_a_rule(self) -> Self:
        assert self.rule
        return self


class LearningSettings(TaskSettings):
    """The keys of the tasks that judge an area by its looks, and learn from corrections."""

    area: BoxSetting | None = None
    framing: Mode = "auto"
    preset: Literal["default", "fast"] = "default"
    rule: RuleSettings | Literal["python"] | None = None
    self_teach: bool = False
    self_taught_most: int = Field(100, ge=2, le=2000)
    self_taught_days: float = Field(30, gt=0)

    is_cropped = True

    @property
    def region_of_interest(self) -> Box | None:
        return self.area

    def inside(self, area: Box) -> Self:
        # The pose has framed the part already.
        return self.model_copy(update={"framing": "off"}) if self.follows and self.framing == "auto" else self

    @property
    def depends_on_frame_size(self) -> bool:
        return not self.follows  # a located part keeps its scale in a frame of any size
