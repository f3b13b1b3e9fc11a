"""Adding a task to a job, or moving its area, by drawing a box on an image."""

from itertools import count
from typing import Any, Literal

from partsight.errors import JobError
from partsight.jobs.job import Job
from partsight.jobs.lessons import Lesson
from partsight.jobs.snapshot import Contents
from partsight.result import MAIN_VIEW, Box
from partsight.tasks.base import Example
from partsight.tasks.kinds import KINDS
from partsight.tasks.labels import clean_name

Tool = Literal["locate", "surface", "classify", "count", "code", "measure"]
Trait = Literal["gives_pose", "has_limit", "sorts", "counts", "measures"]

_KIND_MADE: dict[Tool, str] = {"surface": "defects"}  # the other tools are called after their kinds


def tasks_with(contents: Contents, trait: Trait, view: str | None = None) -> list[str]:
    """Return the tasks whose settings have a trait, in one view or in any."""
    tasks = contents.settings.tasks.items()
    return [name for name, task in tasks if getattr(task, trait) and view in (None, task.view_name)]


def first_task(contents: Contents, trait: Trait, view: str | None = None) -> str | None:
    """Return the first of `tasks_with`, if there is one."""
    return next(iter(tasks_with(contents, trait, view)), None)


def master_example(contents: Contents, view: str) -> Example | None:
    """Return the image that a view's boxes have to be drawn on, once its part is located."""
    leader = first_task(contents, "gives_pose", view)
    return contents.settings.tasks[leader].reference_among(contents.examples_of(leader)) if leader else None


def new_task(contents: Contents, tool: Tool, view: str, name: str = "") -> dict[str, Any]:
    """Return the arguments of `Job.teach` or `Job.configure` that add a tool's task to a view."""
    kind, is_named = _KIND_MADE.get(tool, tool), view != MAIN_VIEW
    taken = {task.casefold() for task in contents.settings.tasks}
    if not name.strip():
        usual = f"{view}-" * is_named + KINDS[kind].default_name
        names = (usual if number == 1 else f"{usual} {number}" for number in count(1))
        name = next(name for name in names if name not in taken)
    if (name := clean_name(name, "task name")).casefold() in taken:
        raise JobError(f"There is a task called {name} already. Give this one another name.")
    task = {"task": name, "kind": kind}
    return task | {"view": view} if is_named or len(contents.settings.views) > 1 else task


def add_task(
    job: Job, tool: Tool, image: bytes, box: Box | None, by: str, view: str, name: str = "", **settings: Any
) -> Lesson:
    """Add a task for a box that was drawn on an image of this view, or without one for the whole part."""
    contents, arguments = job.contents, new_task(job.contents, tool, view, name) | settings
    made = KINDS[arguments["kind"]].Settings
    if made.gives_pose and master_example(contents, view):
        raise JobError("The part is located already. Remove that task to draw it anew.")
    _require_master(job, view, image)
    if made.is_cropped and made.label_is_given:
        return job.configure(by=by, area=box, **arguments)
    if made.is_cropped:
        return job.teach(image, by=by, area=box, **arguments)
    lesson = job.teach(image, box=box, by=by, **arguments)  # it learns from what is inside the box
    return job.lead_with(arguments["task"], by=by) if made.gives_pose and contents.settings.tasks else lesson


def set_area(job: Job, task: str, image: bytes, box: Box | None, by: str) -> Lesson:
    """Let a task judge a box that was drawn on an image, or without one the whole part."""
    _require_drawn_for(job, task, image)
    return job.configure(task, by=by, area=box)


def add_ignored_area(job: Job, task: str, image: bytes, box: Box, by: str) -> Lesson:
    """Let a surface check overlook a box that was drawn on an image."""
    _require_drawn_for(job, task, image)
    return job.configure(task, by=by, ignore=[*getattr(job.contents.settings.tasks[task], "ignore", ()), box])


def _require_drawn_for(job: Job, task: str, image: bytes) -> None:
    if not (settings := job.contents.settings.tasks.get(task)):
        raise JobError(f"The task {task} has been removed.")
    if master_example(job.contents, settings.view_name) and not settings.follows:
        raise JobError(f"{task} does not follow the part. Remove that task to draw it anew.")
    _require_master(job, settings.view_name, image)


def _require_master(job: Job, view: str, image: bytes) -> None:
    if (master := master_example(job.contents, view)) and job.image_of(master) != image:
        raise JobError(f"Draw on {master}, the image from which the part is located.")
