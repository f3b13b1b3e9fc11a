"""The keys of job.toml that several kinds of task share."""

import math
from collections.abc import Callable, Iterator
from typing import Annotated, Any, ClassVar, Literal, Self, get_args, get_origin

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
from partsight.sense.features import FEATURES
from partsight.sense.framing import Mode
from partsight.tasks.labels import Spelling, is_good


def _known_features(names: str) -> str:
    names = names.strip().casefold()
    if unknown := [name for name in names.split("+") if name not in FEATURES]:
        raise ValueError(f"there are no features called {unknown[0]!r}; choose from {', '.join(FEATURES)}")
    return names


BoxSetting = tuple[NonNegativeInt, NonNegativeInt, PositiveInt, PositiveInt]
FeatureNames = Annotated[str, AfterValidator(_known_features)]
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
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class TaskSettings(Strict):
    kind: str
    follows: str | None = None
    when: dict[str, Labels] = Field(default_factory=dict)
    bins: dict[str, Annotated[int, Field(ge=1, le=65535)]] = Field(default_factory=dict)

    alternatives: ClassVar[tuple[str, ...]] = ()  # keys of which it takes one; setting one drops the others
    searches_frame: ClassVar[bool] = False  # for a pattern, whose match shows that the frame will do
    may_stretch: ClassVar[bool] = False  # whether a frame of another shape can still be judged
    label_keys: ClassVar[tuple[str, ...]] = ()  # those that list labels of its own

    def respelled(self, name: str, spelling_of: Callable[[str], Spelling]) -> Self:
        """Return the settings of the task `name`, with each label spelled as in its task's results."""
        own = spelling_of(name).of_setting
        changes: dict[str, Any] = {
            "when": {
                task: tuple(map(spelling_of(task).of_setting, each)) for task, each in self.when.items()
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
        return any(getattr(self, key, None) for key in ("area", "ignore"))

    def passes(self, label: str) -> bool:
        return is_good(label)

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
        """Whether a box or mask means anything on an example with this label."""
        return False


class RuleSettings(Strict):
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
    """Of the tasks that judge an area by its looks."""

    area: BoxSetting | None = None
    framing: Mode = "auto"
    preset: Literal["default", "fast"] = "default"
    rule: RuleSettings | Literal["python"] | None = None
    self_teach: bool = False
    self_taught_most: int = Field(100, ge=2, le=2000)
    self_taught_days: float = Field(30, gt=0)

    @property
    def depends_on_frame_size(self) -> bool:
        return not self.follows  # a located part keeps its scale in a frame of any size
