"""The keys of a `defects` task in job.toml."""

from typing import Literal

from pydantic import Field

from partsight.sense.framing import Mode
from partsight.tasks.base import BoxSetting, FeatureNames, TaskSettings
from partsight.tasks.labels import is_good


class DefectsSettings(TaskSettings):
    kind: Literal["defects"] = "defects"
    preset: Literal["default", "fast"] = "default"
    features: FeatureNames | None = None
    learner: Literal["memory"] = "memory"
    false_rejects: float = Field(0.05, gt=0, le=0.5)
    framing: Mode = "auto"
    smallest_defect: float | None = Field(None, ge=2)
    ignore: tuple[BoxSetting, ...] = ()

    def takes_region(self, label: str) -> bool:
        return not is_good(label)

    @property
    def feature_names(self) -> str:
        return self.features or (
            "efficientnet-b0" if self.preset == "fast" else "dinov2-small+efficientnet-b0"
        )
