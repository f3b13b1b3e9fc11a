"""The parts that a job's `when` conditions leave unchecked."""

from collections.abc import Mapping

from partsight.pipeline.step import Step
from partsight.result import TaskResult
from partsight.tasks.labels import superclass


def unchecked_part(steps: Mapping[str, Step], results: Mapping[str, TaskResult]) -> TaskResult | None:
    """Return a `review` if every check that waits for a task's label has skipped a part that would pass."""
    for name in results:
        waiting = _checks_waiting_for(name, steps)
        if not waiting or any(step.name in results for step in waiting):
            continue
        skipped_for = [
            results[leader]
            for step in waiting
            for leader, labels in step.settings.when.items()
            if leader in results and not steps[leader].gave(results[leader], labels)
        ]
        if not any(steps[said.name].settings.may_go_unchecked(_said(said)) for said in skipped_for):
            said = next(iter(skipped_for), results[name])
            reason = f"no task checks {_said(said)}: add one, or list it under `unchecked` in {said.name}"
            check = waiting[0].settings
            return TaskResult(waiting[0].name, check.kind, "review", reason, view=check.view, unfit=True)
    return None


def _said(result: TaskResult) -> str:
    return result.text or result.label or ""


def describe_unchecked(name: str, steps: Mapping[str, Step]) -> list[str]:
    """Return lines on the passing labels that `when` leaves without a check, for the tasks on either side."""
    lines = []
    for leader in (name, *steps[name].settings.when):
        settings, waiting = steps[leader].settings, _checks_waiting_for(leader, steps)
        named = {label for step in waiting for label in step.settings.when[leader]}
        left = [
            label
            for label in settings.taught_labels(steps[leader].examples)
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


def _checks_waiting_for(name: str, steps: Mapping[str, Step]) -> list[Step]:
    """A task that waits only for labels that fail sorts the rejects, and is no check of good parts."""
    waiting = [step for step in steps.values() if name in step.settings.when]
    if not waiting:
        return []
    settings, examples = steps[name].settings, steps[name].examples
    return [
        step
        for step in waiting
        if any(settings.passes_under(label, examples) for label in step.settings.when[name])
    ]
