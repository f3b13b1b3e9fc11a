"""The changes to a staged revision that add no example. `Job` has a method for each."""

from typing import Any

from partsight.errors import JobError
from partsight.jobs.lessons import counted
from partsight.jobs.settings import JOB_KEYS, parse, with_task_first
from partsight.jobs.storage.store import Store
from partsight.jobs.teaching.anchors import require_same_anchors
from partsight.jobs.teaching.staging import StagedRevision
from partsight.jobs.teaching.teach import choose_task, settings_summary


def configure(staged: StagedRevision, task: str | None, values: dict[str, Any]) -> None:
    """Set keys of the job and of a task, which is added if `values` has its kind."""
    keys = list(values)
    staged.configure(None, {key: values.pop(key) for key in JOB_KEYS if key in values})
    if values:
        kind = values.pop("kind", None)
        choose_task(staged, task if kind else staged.existing_task(task), kind, set(), values)
    staged.summary = settings_summary(staged, keys)


def forget(staged: StagedRevision, ids: set[int]) -> None:
    """Remove the examples with these numbers."""
    if unknown := ids - {example.id for example in staged.base.examples}:
        raise JobError(f"There is no example {unknown.pop()!r}.")
    staged.drop(gone := [example for example in staged.base.examples if example.id in ids])
    require_same_anchors(staged)
    staged.summary = f"forgot {counted(gone)}"


def forget_region(staged: StagedRevision, id: int, number: int) -> None:
    """Remove one region of an example."""
    old = staged.rename_region(id, number, None)
    require_same_anchors(staged)
    staged.summary = f"forgot region {number} ({old.regions[number - 1].label}) of {old}"


def rename_region(staged: StagedRevision, id: int, number: int, label: str) -> None:
    """Give one region of an example another name."""
    old = staged.rename_region(id, number, label)
    require_same_anchors(staged)
    staged.summary = f"renamed region {number} of {old} to {label.strip()}"


def forget_task(staged: StagedRevision, task: str | None) -> None:
    """Remove a task with its examples."""
    name = staged.existing_task(task)
    for other, settings in staged.base.settings.tasks.items():
        if name in (*settings.leaders, *settings.when):
            raise JobError(f"The task {other} depends on {name}, so remove {other} first.")
    staged.configure(name, None)
    staged.drop(staged.base.examples_of(name))
    staged.summary = f"forgot the task {name}"


def lead_with(staged: StagedRevision, task: str) -> None:
    """Put a task first, and let the tasks that judge the whole image of its view follow it."""
    staged.settings = with_task_first(staged.settings, staged.existing_task(task))
    for name, settings in parse(staged.settings).tasks.items():
        is_free = settings.is_cropped and not (settings.follows or settings.has_boxes)
        if is_free and settings.view == parse(staged.settings).tasks[task].view:
            staged.configure(name, {"follows": task})
    staged.task, staged.summary = task, f"put {task} first"


def undo(staged: StagedRevision, store: Store, to: int | None) -> None:
    """Go back to a revision, by default the one before the last change that still stands."""
    if (number := staged.base.revision.undoes_to if to is None else to) is None:
        raise JobError("There is nothing to undo.")
    target = store.revision(number)
    staged.settings, staged.summary = target.settings, f"went back to revision {number}"
    staged.examples = {(example.task, example.image): example for example in store.examples(number)}
    if to is None:
        staged.undoes_to, staged.goes_back = target.undoes_to, True


def note(staged: StagedRevision, summary: str) -> None:
    """Record something that changes neither settings nor examples."""
    staged.summary, staged.undoes_to, staged.goes_back = summary, staged.base.revision.undoes_to, True
