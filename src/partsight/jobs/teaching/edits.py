"""The changes to a draft that add no example. `Job` has a method for each."""

from typing import Any

from partsight.errors import JobError
from partsight.jobs.lessons import counted
from partsight.jobs.settings import JOB_KEYS, parse, with_task_first
from partsight.jobs.storage.store import Store
from partsight.jobs.teaching.anchors import require_same_anchors
from partsight.jobs.teaching.draft import Draft
from partsight.jobs.teaching.teach import choose_task, settings_summary


def configure(draft: Draft, task: str | None, values: dict[str, Any]) -> None:
    """Set keys of the job and of a task, which is added if `values` has its kind."""
    keys = list(values)
    draft.configure(None, {key: values.pop(key) for key in JOB_KEYS if key in values})
    if values:
        kind = values.pop("kind", None)
        choose_task(draft, task if kind else draft.existing_task(task), kind, set(), values)
    draft.summary = settings_summary(draft, keys)


def forget(draft: Draft, ids: set[int]) -> None:
    """Remove the examples with these numbers."""
    if unknown := ids - {example.id for example in draft.base.examples}:
        raise JobError(f"There is no example {unknown.pop()!r}.")
    draft.drop(gone := [example for example in draft.base.examples if example.id in ids])
    require_same_anchors(draft)
    draft.summary = f"forgot {counted(gone)}"


def forget_region(draft: Draft, id: int, number: int) -> None:
    """Remove one region of an example."""
    old = draft.rename_region(id, number, None)
    require_same_anchors(draft)
    draft.summary = f"forgot region {number} ({old.regions[number - 1].label}) of {old}"


def rename_region(draft: Draft, id: int, number: int, label: str) -> None:
    """Give one region of an example another name."""
    old = draft.rename_region(id, number, label)
    require_same_anchors(draft)
    draft.summary = f"renamed region {number} of {old} to {label.strip()}"


def forget_task(draft: Draft, task: str | None) -> None:
    """Remove a task with its examples."""
    name = draft.existing_task(task)
    for other, settings in draft.base.settings.tasks.items():
        if name in (*settings.leaders, *settings.when):
            raise JobError(f"The task {other} depends on {name}, so remove {other} first.")
    draft.configure(name, None)
    draft.drop(draft.base.examples_of(name))
    draft.summary = f"forgot the task {name}"


def lead_with(draft: Draft, task: str) -> None:
    """Put a task first, and let the tasks that judge the whole image of its view follow it."""
    draft.settings = with_task_first(draft.settings, draft.existing_task(task))
    for name, settings in parse(draft.settings).tasks.items():
        is_free = settings.is_cropped and not (settings.follows or settings.has_boxes)
        if is_free and settings.view == parse(draft.settings).tasks[task].view:
            draft.configure(name, {"follows": task})
    draft.task, draft.summary = task, f"put {task} first"


def undo(draft: Draft, store: Store, to: int | None) -> None:
    """Go back to a revision, by default the one before the last change that still stands."""
    if (number := draft.base.revision.undoes_to if to is None else to) is None:
        raise JobError("There is nothing to undo.")
    target = store.revision(number)
    draft.settings, draft.summary = target.settings, f"went back to revision {number}"
    draft.examples = {(example.task, example.image): example for example in store.examples(number)}
    if to is None:
        draft.undoes_to, draft.goes_back = target.undoes_to, True


def note(draft: Draft, summary: str) -> None:
    """Record something that changes neither settings nor examples."""
    draft.summary, draft.undoes_to, draft.goes_back = summary, draft.base.revision.undoes_to, True
