"""The learners of a `classify` task, by their names in job.toml. A new one needs only a line here."""

from importlib import import_module
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from partsight.tasks.classify.classifier import Classifier


class Learner(NamedTuple):
    path: str  # "module:class"; it is imported on first use, because Numba is slow to load
    keys: tuple[str, ...] = ()  # the keys of job.toml that only work with this learner
    own_features: str | None = None  # features that go with this learner, and with no other
    chooses_features: bool = False  # whether it can tell from the examples which features help

    def load(self) -> "type[Classifier]":
        module, name = self.path.split(":")
        return getattr(import_module(module), name)


LEARNERS = {
    "ridge": Learner("partsight.tasks.classify.ridge:RidgeClassifier", ("field",), chooses_features=True),
    "ihdr": Learner("partsight.tasks.classify.ihdr:IhdrClassifier", ("forget_after",)),
    "lira": Learner("partsight.tasks.classify.lira:LiraClassifier", ("skews", "turns"), own_features="lira"),
}
DEFAULT_LEARNER = "ridge"


def learner_for(features: str | None) -> str | None:
    """Return the name of the learner that these features belong to, if they belong to one."""
    return next(
        (name for name, known in LEARNERS.items() if features and known.own_features == features), None
    )
