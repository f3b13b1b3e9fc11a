"""The keys of a `defects` task in job.toml."""

from collections.abc import Sequence
from typing import ClassVar, Literal, Self

from pydantic import Field, model_validator

from partsight.learn.patches.config import CONFIG
from partsight.result import Box, TaskResult
from partsight.tasks.labels import UNKNOWN, is_good
from partsight.tasks.settings import BoxSetting, FeatureNames, LearningSettings


class DefectsSettings(LearningSettings):
    kind: Literal["defects"] = "defects"
    features: FeatureNames | None = None
    learner: Literal["memory"] = "memory"
    false_rejects: float = Field(CONFIG.false_rejects, gt=0, le=0.5)
    escapes: float | None = Field(None, gt=0, le=0.5)
    limit: float | None = Field(None, gt=1)
    smallest_defect: float | None = Field(None, ge=2)
    attention: int = Field(0, ge=0, le=64)  # in place of tiles, how much of a second look to take
    ignore: tuple[BoxSetting, ...] = ()

    alternatives = ("false_rejects", "escapes", "limit")
    has_limit = True
    key_names: ClassVar = {
        "false_rejects": "false reject rate",
        "escapes": "escape rate",
        "ignore": "ignored areas",
    }

    @property
    def has_boxes(self) -> bool:
        return bool(self.area or self.ignore)

    def gave(self, result: TaskResult, labels: Sequence[str]) -> bool:
        # A rule may pass a surface that the learner would not call good.
        return "good" in labels if result.verdict == "pass" else super().gave(result, labels)

    def label_problem(self, label: str) -> str:
        if not is_good(label) and any(map(is_good, label.split("/"))):
            return f"{label!r} would be learned as a defect; teach the folder that holds the labels"
        return ""

    def inside(self, area: Box) -> Self:
        moved = ((x - area[0], y - area[1], width, height) for x, y, width, height in self.ignore)
        ignore = tuple(
            (max(x, 0), max(y, 0), width + min(x, 0), height + min(y, 0))
            for x, y, width, height in moved
            if x + width > 0 and y + height > 0
        )
        return super().inside(area).model_copy(update={"ignore": ignore} if self.ignore else {})

    def result_labels(self, taught: list[str]) -> list[str]:
        return ["good", UNKNOWN, *(label for label in taught if not is_good(label))]

    @property
    def names_regions(self) -> bool:
        return True

    def takes_region(self, label: str) -> bool:
        return not is_good(label)

    @property
    def feature_names(self) -> str:
        return self.features or (
            "efficientnet-b0" if self.preset == "fast" else "dinov2-small+efficientnet-b0"
        )

    @property
    def extraction_key(self) -> tuple[object, ...]:
        """The settings that patch features depend on."""
        return (
            self.feature_names,
            self.preset,
            self.framing,
            self.smallest_defect,
            self.attention,
            self.ignore,
        )

    @model_validator(mode="after")
    def _attention_has_a_scale(self) -> Self:
        if self.attention and not self.smallest_defect:
            raise ValueError("attention needs smallest_defect, which sets the size of its fields")
        return self

    @model_validator(mode="after")
    def _has_one_limit(self) -> Self:
        if len(given := [key for key in self.alternatives if key in self.model_fields_set]) > 1:
            raise ValueError(f"{' and '.join(given)} each set the limit; keep one of them")
        return self
