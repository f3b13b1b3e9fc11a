"""The keys of a `defects` task in job.toml."""

from typing import Literal, Self

from pydantic import Field, model_validator

from partsight.tasks.labels import is_good
from partsight.tasks.settings import BoxSetting, FeatureNames, LearningSettings


class DefectsSettings(LearningSettings):
    kind: Literal["defects"] = "defects"
    features: FeatureNames | None = None
    learner: Literal["memory"] = "memory"
    false_rejects: float = Field(0.05, gt=0, le=0.5)
    smallest_defect: float | None = Field(None, ge=2)
    attention: int = Field(0, ge=0, le=64)  # fields to judge; 0 judges everything
    ignore: tuple[BoxSetting, ...] = ()

    def takes_region(self, label: str) -> bool:
        return not is_good(label)

    @property
    def feature_names(self) -> str:
        return self.features or (
            "efficientnet-b0" if self.preset == "fast" else "dinov2-small+efficientnet-b0"
        )

    @property
    def reading_key(self) -> tuple[object, ...]:
        """The settings that cell features depend on."""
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
