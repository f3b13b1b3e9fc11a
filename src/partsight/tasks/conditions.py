"""A task's `when`: whether it holds for a part, whether it ever can, and what it leaves unchecked."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from partsight.result import TaskResult
from partsight.tasks.labels import is_good, superclass
from partsight.tasks.locate import reference_of
from partsight.tasks.measure.settings import MeasureSettings
from partsight.tasks.settings import LearningSettings, TaskSettings

if TYPE_CHECKING:
    from partsight.tasks.step import Step


def gave(result: TaskResult | None, labels: Sequence[str]) -> bool:
    if not result or result.verdict == "review":
        return False
    # A rule may pass a surface that the learner would not call good.
    label = "good" if (result.kind, result.verdict) == ("defects", "pass") else result.label
    return bool(label and {label, superclass(label)} & set(labels))


def unmet_condition(settings: TaskSettings, earlier: Mapping[str, "Step"]) -> str:
    """A mistyped label would skip a check on every part, so it stops them all."""
    for name, labels in settings.when.items():
        step = earlier[name]
        known = {form for label in _labels_of(step) for form in (label, superclass(label))}
        if unknown := [label for label in labels if label not in known]:
            return f"it waits for the label {unknown[0]!r}, which {name} never gives"
        if not labels:
            return f"it waits for {name}, but names no label"
        if step.settings.kind == "classify" and step.route and step.route.route == "rule":
            return f"it waits for a label from {name}, whose rule gives none"
    return ""


def _labels_of(step: "Step") -> list[str]:
    """Those that its results can have."""
    taught = list(dict.fromkeys(each.label for each in step.examples))
    if isinstance(step.settings, MeasureSettings):
        return ["good", *step.settings.checks]
    if step.settings.kind == "defects":
        return ["good", "anomaly", *(label for label in taught if not is_good(label))]
    if step.settings.kind == "locate":
        return [first.label] if (first := reference_of(step.examples)) else []
    return taught


def let_by(settings: TaskSettings, earlier: Mapping[str, "Step"]) -> list[str]:
    """The passing labels for which a task does not run."""
    return [
        label
        for name, labels in settings.when.items()
        if isinstance(leader := earlier[name].settings, LearningSettings)
        for label in _labels_of(earlier[name])
        if leader.passes(label) and not {label, superclass(label)} & set(labels)
    ]
