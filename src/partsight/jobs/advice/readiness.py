"""In plain words: what a job's examples prove, and what to show it next."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from partsight.jobs.snapshot import Snapshot
from partsight.tasks.classify.task import ClassifyTask
from partsight.tasks.defects.model import LEAST_GOOD
from partsight.tasks.defects.task import DefectsTask
from partsight.tasks.labels import is_good
from partsight.tasks.locate import LocateTask
from partsight.tasks.measure.task import MeasureTask

ENOUGH_GOOD, ENOUGH_OF_A_TYPE = 16, 5


@dataclass(frozen=True)
class Finding:
    state: Literal["proven", "advice", "missing"]  # while anything is missing, no part passes
    text: str


def findings(snapshot: Snapshot) -> list[Finding]:
    found = [] if snapshot.tasks else [Finding("missing", f"Show it good parts: about {ENOUGH_GOOD}.")]
    for name, step in snapshot.tasks.items():
        said: Iterator[Finding] = iter(())
        if isinstance(task := step.task, DefectsTask):
            said = _of_surface(task)
        elif isinstance(task, ClassifyTask):
            said = _of_types(task)
        elif isinstance(task, MeasureTask):
            said = _of_sizes(task)
        elif isinstance(task, LocateTask) and not task.locator:
            said = iter([Finding("missing", "draw a box around the part.")])
        found += [Finding(each.state, f"{name[:1].upper()}{name[1:]}: {each.text}") for each in said]
        if lost := len(step.examples) - len(task.examples):
            found.append(Finding("advice", f"The part was not found in {lost} of the examples of {name}."))
    if snapshot.tasks and not any(step.settings.kind == "defects" for step in snapshot.tasks.values()):
        found.append(Finding("advice", "Nothing checks the surface. Draw a surface area if it matters."))
    return found


def _of_surface(task: DefectsTask) -> Iterator[Finding]:
    if not task.ready:
        missing = _more_good(LEAST_GOOD - task.good_parts)
        yield Finding("missing", f"show it at least {missing}, each a different one.")
        return
    if lacking := task.lacking():
        yield Finding("missing", f"{lacking}.")
    parts = task.good_parts
    for line in task.proof()[: 1 + bool(len(task.detector.bad_scores))]:
        yield Finding("proven", f"{line}.")
    if parts < ENOUGH_GOOD:
        yield Finding("advice", f"show it {_more_good(ENOUGH_GOOD - parts)}, to catch fainter defects.")
    if not (defects := Counter(each.label for each in task.examples if not is_good(each.label))):
        yield Finding("advice", "it has never met a defect. Show it one.")
    elif once := [label for label, count in defects.items() if count == 1]:
        yield Finding("advice", f"show it another {' and another '.join(once[:3])}.")
    if not task.settings.smallest_defect:
        yield Finding("advice", f"defects under about {task.smallest_defect:.0f} px can be missed.")


def _more_good(parts: int) -> str:
    return f"{parts} more good part{'s' * (parts > 1)}"


def _of_types(task: ClassifyTask) -> Iterator[Finding]:
    counts = Counter(each.label for each in task.examples)
    if not counts:
        yield Finding("missing", "capture parts of one type, name it and teach them.")
        return
    if not any(map(task.settings.passes, counts)):
        yield Finding("missing", "no type passes yet. Say which do, in the task's settings.")
    if len(counts) == 1:
        yield Finding("advice", "it knows one type only. Show it those that could be mixed in.")
    elif tried := [each for each in task.examples if each.key in task.held_out_labels]:
        right = sum(task.held_out_labels[each.key] == each.label for each in tried)
        yield Finding("proven", f"{right} of {len(tried)} parts are named rightly when each is left out.")
    if few := [label for label, count in counts.items() if count < ENOUGH_OF_A_TYPE]:
        yield Finding("advice", f"show it more of {', '.join(few[:3])}: {ENOUGH_OF_A_TYPE} of each or more.")


def _of_sizes(task: MeasureTask) -> Iterator[Finding]:
    if task.lacks_limits:
        yield Finding("missing", "give it a tolerance, in the task's settings.")
    if not task.settings.to_mm:
        yield Finding("advice", "sizes are in pixels until the task's settings give the scale.")
