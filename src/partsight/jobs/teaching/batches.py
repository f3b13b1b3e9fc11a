"""Teaching a batch of like parts to all the tasks that can learn from it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from partsight.errors import JobError
from partsight.jobs.job import Job
from partsight.jobs.lessons import Item, Lesson
from partsight.jobs.snapshot import Contents
from partsight.jobs.teaching.drawing import new_task
from partsight.tasks.labels import superclass


class PartType(NamedTuple):
    """What a batch is to one task that tells types apart."""

    name: str
    passes: bool


class PlannedLesson(NamedTuple):
    """What one task is to be taught of a batch."""

    view: str
    label: str
    arguments: dict[str, Any]  # of `Job.teach_all`; they hold a `kind` if the task is new

    @property
    def task(self) -> str:
        return str(self.arguments["task"])


def plan_batch(
    contents: Contents, views: Sequence[str], types: Mapping[str, PartType]
) -> list[PlannedLesson]:
    """Return the lessons for these views of a batch, which has the `types` by task and is otherwise good.

    A view that no task judges gains a surface check. A type that is stopped is no example of a good part.
    """
    tasks, lessons = contents.settings.tasks, []
    is_good = all(type.passes for type in types.values())
    named = {task: contents.spelling(task).of_setting(type.name) for task, type in types.items()}
    for name, task in tasks.items():
        is_called_for = all(
            leader in named and {named[leader], superclass(named[leader])} & set(labels)
            for leader, labels in task.when.items()
        )
        learns_from_good = task.has_limit or not (task.label_is_given or task.gives_pose)
        if task.view_name in views and name in types:
            known = dict.fromkeys(example.label for example in contents.examples_of(name))
            passing = [label for label in known if label != named[name] and task.passes(label)]
            arguments = {"task": name, "passing": passing + [named[name]] * types[name].passes}
            lessons.append(PlannedLesson(task.view_name, named[name], arguments))
        elif task.view_name in views and is_good and is_called_for and learns_from_good:
            lessons.append(PlannedLesson(task.view_name, "good", {"task": name}))
    judged = {task.view_name for task in tasks.values() if not task.gives_pose}
    return lessons + [
        PlannedLesson(view, "good", new_task(contents, "surface", view))
        for view in views
        if is_good and view not in judged
    ]


def teach_batch(
    job: Job, parts: Sequence[tuple[str, Mapping[str, bytes]]], plan: Sequence[PlannedLesson], by: str
) -> Lesson:
    """Teach parts, each a name and its images by view. Return the last lesson, with the warnings of all."""
    lessons = []
    for view, label, arguments in plan:
        items = [Item(images[view], label, name=name) for name, images in parts if view in images]
        if not items:
            raise JobError(f"None of these images is of the view {view}.")
        lessons.append(job.teach_all(items, by=by, strict=True, **arguments))
    if not lessons:
        raise JobError("No task would learn from these images.")
    conflicts = dict.fromkeys(conflict for lesson in lessons for conflict in lesson.conflicts)
    return replace(
        max(lessons, key=lambda lesson: (lesson.revision, len(lesson.added))), conflicts=tuple(conflicts)
    )
