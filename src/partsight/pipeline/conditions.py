"""A task's `when`: whether it holds for a part, whether it ever can, and what it leaves unchecked."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from partsight.result import TaskResult
from partsight.tasks.labels import superclass
from partsight.tasks.locate import reference_of
from partsight.tasks.settings import TaskSettings

if TYPE_CHECKING:
    from partsight.pipeline.step import Step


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
    if step.settings.kind == "locate":
        return [first.label] if (first := reference_of(step.examples)) else []
    names = (name for example in step.examples for name in (example.label, *example.names))
    return step.settings.result_labels(list(dict.fromkeys(names)))


def unchecked_part(steps: Mapping[str, "Step"], results: Mapping[str, TaskResult]) -> TaskResult | None:
    """Return a `review` if every check that waits for a task's label has skipped a part that would pass."""
    for name in results:
        waiting = _checks_waiting_for(name, steps)
        if not waiting or any(step.name in results for step in waiting):
            continue
        skipped_for = [
            results[leader]
            for step in waiting
            for leader, labels in step.settings.when.items()
            if leader in results and not gave(results[leader], labels)
        ]
        if not any(steps[said.name].settings.may_go_unchecked(said.label or "") for said in skipped_for):
            said = next(iter(skipped_for), results[name])
            reason = f"no task checks {said.label}: add one, or list it under `unchecked` in {said.name}"
            return TaskResult(waiting[0].name, waiting[0].settings.kind, "review", reason, unfit=True)
    return None


def describe_unchecked(name: str, steps: Mapping[str, "Step"]) -> list[str]:
    """Return lines on the passing labels that `when` leaves without a check, for the tasks on either side."""
    lines = []
    for leader in (name, *steps[name].settings.when):
        settings, waiting = steps[leader].settings, _checks_waiting_for(leader, steps)
        named = {label for step in waiting for label in step.settings.when[leader]}
        left = [
            label
            for label in _labels_of(steps[leader])
            if waiting and settings.may_pass(label) and not {label, superclass(label)} & named
        ]
        for meant, outcome in (
            (True, "may pass"),
            (False, f"go to review unless {leader} has them in `unchecked`"),
        ):
            if labels := [label for label in left if settings.may_go_unchecked(label) == meant]:
                more = f" and {len(labels) - 4} more" if len(labels) > 4 else ""
                lines.append(f"no task checks {', '.join(labels[:4])}{more}: such parts {outcome}")
    return lines


def _checks_waiting_for(name: str, steps: Mapping[str, "Step"]) -> list["Step"]:
    """A task that waits only for labels that fail sorts the rejects, and is no check of good parts."""
    waiting = [step for step in steps.values() if name in step.settings.when]
    if not waiting:
        return []
    passing = [label for label in _labels_of(steps[name]) if steps[name].settings.may_pass(label)]
    forms = {*passing, *map(superclass, passing)}
    return [step for step in waiting if forms & set(step.settings.when[name])]
