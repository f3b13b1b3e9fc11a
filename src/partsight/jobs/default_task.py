"""Which task a lesson, a correction or a set of labels is for, when nobody names one."""

from collections.abc import Collection

from partsight.errors import JobError
from partsight.jobs.snapshot import Contents
from partsight.tasks.labels import split_angle, superclass


def likely_tasks(
    contents: Contents, labels: Collection[str] = (), view: str | None = None, is_correction: bool = False
) -> list[str]:
    """Return the tasks that learn from labels, narrowed to a view and to those that know any of the labels.

    A correction with a name that no task knows is about a defect, if the job looks for any.
    """
    tasks = contents.settings.tasks
    names = [name for name, task in tasks.items() if task.label_is_given and view in (None, task.view_name)]
    wanted = set(map(_family, labels))
    knowing = [
        name
        for name in names
        if len(names) > 1 and any(_family(example.label) in wanted for example in contents.examples_of(name))
    ]
    names = knowing or names
    return (is_correction and [name for name in names if tasks[name].has_limit]) or names


def only_task(names: list[str]) -> str | None:
    """Return the one task among these, or None if there is none. Raise if there is a choice."""
    if len(names) > 1:
        raise JobError(f"Name the task with --task; it could be {' or '.join(names)}.")
    return names[0] if names else None


def _family(label: str) -> str:
    return split_angle(superclass(label))[0].casefold()
