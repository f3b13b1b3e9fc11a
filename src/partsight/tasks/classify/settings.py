"""The keys of a `classify` task in job.toml."""

from typing import Annotated, ClassVar, Literal, Self

from pydantic import BeforeValidator, Field, TypeAdapter, field_validator, model_validator

from partsight.tasks.classify.learners import DEFAULT_LEARNER, LEARNERS, learner_for
from partsight.tasks.labels import is_good, superclass
from partsight.tasks.settings import FeatureNames, Labels, LearningSettings

# The backbone's vector, alone or with dense LIRA's: the examples decide.
AUTO = "efficientnet-b0+dense-lira"
_FEATURE_NAMES: TypeAdapter[str] = TypeAdapter(FeatureNames)
Degrees = Annotated[
    tuple[Annotated[float, Field(ge=-180, le=180)], ...],
    BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value]),
    Field(max_length=16),
]


class ClassifySettings(LearningSettings):
    kind: Literal["classify"] = "classify"
    kind_guessed: bool = False  # a later `good` example then makes it a `defects` task
    features: str | None = None
    learner: str | None = None
    passing: Literal["all"] | Labels | None = Field(None, alias="pass")
    unchecked: Literal["all"] | Labels = ()  # labels that may pass though no task with `when` runs on them
    least_confidence: float = Field(0.8, ge=0, le=1)
    period: float = Field(360, gt=0, le=360)  # of the angles in labels such as `part/30deg`
    field: int | None = Field(None, ge=16)  # pixels; maps which label is where
    zones: Labels = ()
    skews: Degrees = ()  # LIRA also learns from copies that are skewed by each of these
    turns: Degrees = ()
    forget_after: int | None = Field(
        None, ge=2
    )  # IHDR drops a prototype after so many newer ones of its label

    may_stretch: ClassVar[bool] = True  # texture tells a class at any shape
    sorts = True
    label_keys = ("passing", "unchecked", "zones")
    key_names: ClassVar = {"pass": "types that pass"}

    @property
    def depends_on_frame_size(self) -> bool:
        return not (self.follows or self.field)  # sliding fields keep their scale too

    @property
    def learner_name(self) -> str:
        return self.learner or learner_for(self.features) or DEFAULT_LEARNER

    @property
    def feature_names(self) -> str:
        if named := self.features or LEARNERS[self.learner_name].own_features:
            return named
        if self.field:
            return "dense-lira-any-angle"
        return "dense-lira" if self.preset == "fast" else AUTO if self.chooses_features else "efficientnet-b0"

    @property
    def chooses_features(self) -> bool:
        is_open = not (self.features or self.field) and self.preset == "default"
        return is_open and LEARNERS[self.learner_name].chooses_features

    def for_angles(self) -> Self:
        """Return the settings with the pixels added, because pooled features hardly say where things lie."""
        if self.features or self.field or LEARNERS[self.learner_name].own_features:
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

    @field_validator("learner")
    @classmethod
    def _known_learner(cls, name: str | None) -> str | None:
        if name is not None and (name := name.strip().casefold()) not in LEARNERS:
            raise ValueError(f"there is no learner called {name!r}; choose from {', '.join(LEARNERS)}")
        return name

    @field_validator("features")
    @classmethod
    def _known_features(cls, names: str | None) -> str | None:
        if names is None or learner_for(names := names.strip().casefold()):
            return names
        return _FEATURE_NAMES.validate_python(names)

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        for name, learner in LEARNERS.items():
            is_used, own = name == self.learner_name, learner.own_features
            if own and is_used != (self.feature_names == own):
                raise ValueError(f"the features `{own}` and the learner `{name}` only go together")
            for key in learner.keys:
                if getattr(self, key) and key not in LEARNERS[self.learner_name].keys:
                    raise ValueError(f"{key} needs the learner `{name}`")
        if any(abs(skew) >= 90 for skew in self.skews):
            raise ValueError("skews must be within ±90°")
        if self.zones and not (self.field and self.zones != self.zones[::-1]):
            raise ValueError("zones needs field, and labels that read differently from the two ends")
        return self
