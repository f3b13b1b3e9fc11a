"""The keys of a `count` task in job.toml."""

import math
from typing import ClassVar, Literal, Self

from pydantic import NonNegativeInt, model_validator

from partsight.result import Box
from partsight.tasks.base import Example
from partsight.tasks.labels import is_good
from partsight.tasks.settings import BoxSetting, TaskSettings

TOO_FEW, TOO_MANY = "too few", "too many"
NONE = "none"  # the label of an example that shows none of the things


def is_none(label: str) -> bool:
    """Return whether a label says that its image shows none of the things."""
    return label.casefold() in (NONE, "empty")


class CountSettings(TaskSettings):
    """How many things a good part has."""

    kind: Literal["count"] = "count"
    area: BoxSetting | None = None
    low: NonNegativeInt | None = None
    high: NonNegativeInt | None = None

    is_cropped = counts = True
    key_names: ClassVar = {"low": "lowest count", "high": "highest count"}

    @model_validator(mode="after")
    def _limits_are_in_order(self) -> Self:
        if self.high is not None and (self.low or 0) > self.high:
            raise ValueError(f"lowest count {self.low} is above highest count {self.high}")
        return self

    @property
    def has_limits(self) -> bool:
        return self.low is not None or self.high is not None

    @property
    def region_of_interest(self) -> Box | None:
        return self.area

    @property
    def value_names(self) -> tuple[str, ...]:
        return ("count",)

    @property
    def names_regions(self) -> bool:
        return True

    @property
    def depends_on_frame_size(self) -> bool:
        return not self.follows

    def label_for(self, count: int) -> str:
        """Return the label of a part with so many things."""
        if count < (self.low or 0):
            return TOO_FEW
        return TOO_MANY if self.high is not None and count > self.high else "good"

    def is_out_of_limits(self, example: Example) -> bool:
        return not is_good(self.label_for(len(example.regions)))

    def takes_region(self, label: str) -> bool:
        return not is_none(label)

    def label_problem(self, label: str) -> str:
        advice = f"box every thing and give it the thing's name, or label an empty image {NONE}"
        return f"a count task takes no label {label!r}; {advice}" if is_good(label) else ""

    def replaces_regions(self, old: Example, new: Example) -> bool:
        """Boxes on new places only are things that were missed. Others state the whole image anew."""
        before, after = ([region.box for region in example.regions if region.box] for example in (old, new))
        return any(_share_a_centre(one, other) for one in before for other in after)

    def result_labels(self, taught: list[str]) -> list[str]:
        return ["good", TOO_FEW, TOO_MANY]


def _share_a_centre(one: Box, other: Box) -> bool:
    offset = math.dist(*((x + width / 2, y + height / 2) for x, y, width, height in (one, other)))
    return offset < min(*one[2:], *other[2:]) / 2
