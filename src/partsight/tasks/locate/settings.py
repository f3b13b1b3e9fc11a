"""The keys of a `locate` task in job.toml."""

from collections.abc import Sequence
from typing import Annotated, ClassVar, Literal

from pydantic import Field

from partsight.tasks.base import Example
from partsight.tasks.settings import TaskSettings

MOST_COPIES = 100


class LocateSettings(TaskSettings):
    kind: Literal["locate"] = "locate"
    follows: None = None
    count: Annotated[int, Field(ge=1, le=MOST_COPIES)] | Literal["any"] = 1
    exact: bool | None = None  # a further part fails, or with False is ignored; by default it is for review
    symmetry: int | None = Field(None, ge=1, le=60)  # the part's own; any more doubt about its angle stops it
    least_score: float | None = Field(None, gt=0, le=1)
    scale_range: float = Field(0.1, ge=0, le=0.3)

    gives_pose = searches_frame = True
    label_is_given = False
    key_names: ClassVar = {"count": "number of parts", "exact": "verdict on further parts"}

    @property
    def finds_several(self) -> bool:
        return self.count != 1

    @property
    def most(self) -> int:
        return MOST_COPIES if self.count == "any" else self.count

    def default_label(self, task: str) -> str:
        return task

    def reference_among(self, examples: Sequence[Example]) -> Example | None:
        """The first example with a box says what the pattern is; the others only show how it varies."""
        return min(examples, key=lambda example: not (example.box or example.mask), default=None)

    def taught_labels(self, examples: Sequence[Example]) -> list[str]:
        return [first.label] if (first := self.reference_among(examples)) else []

    def passes(self, label: str) -> bool:
        return True

    def takes_region(self, label: str) -> bool:
        return True
