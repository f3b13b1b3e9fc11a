"""The kinds of task, by the name that job.toml gives them. A new kind needs only a line in `KINDS`."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from partsight.errors import JobError
from partsight.result import PartResult, Result, TaskResult
from partsight.tasks.base import Task
from partsight.tasks.classify.task import ClassifyTask
from partsight.tasks.code.task import CodeTask
from partsight.tasks.count.task import CountTask
from partsight.tasks.defects.task import DefectsTask
from partsight.tasks.display import NEAR_LIMIT
from partsight.tasks.labels import is_good
from partsight.tasks.locate.task import LocateTask
from partsight.tasks.measure.task import MeasureTask
from partsight.tasks.settings import TaskSettings

KINDS: dict[str, type[Task]] = {
    "locate": LocateTask,
    "classify": ClassifyTask,
    "defects": DefectsTask,
    "measure": MeasureTask,
    "count": CountTask,
    "code": CodeTask,
}


def kind_of(result: TaskResult) -> type[Task]:
    """Return the class that knows how to show a result. History may hold a kind that is no longer known."""
    return KINDS.get(result.kind, Task)


def values_of(part: PartResult) -> dict[tuple[str, str], float | None]:
    """Return a part's numbers for the PLC, under the keys of `Snapshot.measurement_names`."""
    return {
        (task.name, name): value for task in part.tasks for name, value in kind_of(task).values(task).items()
    }


def is_near_limit(result: Result) -> bool:
    """Return whether any task came close to its limit, or went past it, on any part."""
    tasks = (task for part in result.parts for task in part.tasks)
    return any(kind_of(task).limit_ratio(task) > 1 - NEAR_LIMIT for task in tasks)


def known_kind(name: object) -> str:
    """Return a kind's name as `KINDS` has it."""
    if (kind := str(name).strip().casefold()) not in KINDS:
        raise JobError(f"There is no kind {kind!r}; choose from {', '.join(KINDS)}.")
    return kind


def guess_kind(labels: Collection[str], values: Mapping[str, Any]) -> str:
    """Return the kind for a lesson that names none: one with a good example is about defects."""
    return "defects" if any(map(is_good, labels)) and not _only_for_classes(values) else "classify"


def may_become(task: TaskSettings, kind: str) -> bool:
    """Return whether a task's kind was only a guess, which a lesson of this kind may overturn."""
    return kind in ("defects", "classify") and getattr(task, "kind_guessed", False)


def keys_for_lesson(
    task: TaskSettings | None, kind: str | None, labels: Collection[str], values: Mapping[str, Any]
) -> dict[str, Any]:
    """Return the keys that a lesson sets in its task, which is None if it is new."""
    keys, wanted = dict(values), kind or guess_kind(labels, values)
    is_open = task is None or getattr(task, "kind_guessed", False)
    is_settled = bool(kind) or wanted == "defects" or "pass" in values or _only_for_classes(values)
    is_of_defects = (task.kind if task and not is_open else wanted) == "defects"
    if is_of_defects and not all(is_good(str(label)) for label in np.atleast_1d(keys.pop("pass", ()))):
        raise JobError("In a defects task only good parts pass. To pass other labels, add --kind classify.")
    if task is None or (is_open and is_settled):
        return {"kind": wanted, "kind_guessed": None if is_settled else True, **keys}
    return keys


def _only_for_classes(values: Mapping[str, Any]) -> bool:
    learner, features = (str(values.get(key)).strip().casefold() for key in ("learner", "features"))
    return "field" in values or learner not in ("none", "memory") or features == "lira"
