"""The keys of a `classify` task in job.toml."""

from typing import Literal

from pydantic import Field

from partsight.sense.framing import Mode
from partsight.tasks.base import FeatureNames, TaskSettings
from partsight.tasks.labels import is_good, superclass


class ClassifySettings(TaskSettings):
    kind: Literal["classify"] = "classify"
    kind_guessed: bool = False  # a later `good` example then makes it a `defects` task
    preset: Literal["default", "fast"] = "default"
    features: FeatureNames | None = None
    learner: Literal["ridge"] = "ridge"
    framing: Mode = "auto"
    passing: tuple[str, ...] | Literal["all"] = Field((), alias="pass")
    least_confidence: float = Field(0.8, ge=0, le=1)

    @property
    def feature_names(self) -> str:
        return self.features or "efficientnet-b0"

    def takes_region(self, label: str) -> bool:
        return self.kind_guessed  # it may yet turn out to be a defect

    def passes(self, label: str) -> bool:
        if self.passing == "all":
            return True
        return bool({label, superclass(label)} & set(self.passing)) if self.passing else is_good(label)
