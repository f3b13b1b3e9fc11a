"""The keys of a `classify` task in job.toml."""

from typing import ClassVar, Literal, Self

from pydantic import Field, model_validator

from partsight.tasks.labels import is_good, superclass
from partsight.tasks.settings import FeatureNames, Labels, LearningSettings

# The backbone's vector, alone or with dense LIRA's: the examples decide.
AUTO = "efficientnet-b0+dense-lira"


class ClassifySettings(LearningSettings):
    kind: Literal["classify"] = "classify"
    kind_guessed: bool = False  # a later `good` example then makes it a `defects` task
    features: Literal["lira"] | FeatureNames | None = None
    learner: Literal["ridge", "ihdr", "lira"] | None = None
    passing: Literal["all"] | Labels | None = Field(None, alias="pass")
    unchecked: Literal["all"] | Labels = ()  # labels that may pass though no task with `when` runs on them
    least_confidence: float = Field(0.8, ge=0, le=1)
    period: float = Field(360, gt=0, le=360)  # of the angles in labels such as `part/30deg`
    field: int | None = Field(None, ge=16)  # pixels; maps which label is where
    zones: Labels = ()

    may_stretch: ClassVar[bool] = True  # texture tells a class at any shape
    sorts = True
    label_keys = ("passing", "unchecked", "zones")

    @property
    def depends_on_frame_size(self) -> bool:
        return not (self.follows or self.field)  # sliding fields keep their scale too

    @property
    def learner_name(self) -> str:
        return self.learner or ("lira" if self.features == "lira" else "ridge")

    @property
    def feature_names(self) -> str:
        if self.features or self.learner == "lira":
            return self.features or "lira"
        if self.field:
            return "dense-lira-any-angle"
        return "dense-lira" if self.preset == "fast" else AUTO if self.chooses_features else "efficientnet-b0"

    @property
    def chooses_features(self) -> bool:
        return not (self.features or self.field) and self.preset == "default" and self.learner_name == "ridge"

    def for_angles(self) -> Self:
        """Pooled features hardly say where things lie, so labels with angles get the pixels as well."""
        if self.features or self.field or self.learner_name == "lira":
            return self
        return self.model_copy(update={"features": f"{self.feature_names.partition('+')[0]}+pixels"})

    @property
    def names_regions(self) -> bool:
        return self.kind_guessed

    def takes_region(self, label: str) -> bool:
        return self.kind_guessed or bool(self.field)  # a guess may yet turn out to be a defect

    def passes(self, label: str) -> bool:
        if self.passing == "all":
            return True
        if self.passing is None:
            return is_good(label)
        return label in self.passing or superclass(label) in self.passing

    def may_go_unchecked(self, label: str) -> bool:
        return self.unchecked == "all" or label in self.unchecked or superclass(label) in self.unchecked

    def may_pass(self, label: str) -> bool:
        return bool(self.zones) or self.passes(label)

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        if (self.feature_names == "lira") != (self.learner_name == "lira"):
            raise ValueError("the features `lira` and the learner `lira` only go together; see dense-lira")
        if self.field and self.learner_name != "ridge":
            raise ValueError("a map (field) needs the learner `ridge`")
        if self.zones and not (self.field and self.zones != self.zones[::-1]):
            raise ValueError("zones needs field, and labels that read differently from the two ends")
        return self
