"""Adding to a job by drawing a box on an image."""

from itertools import count
from typing import Any, Literal

from partsight.errors import JobError
from partsight.jobs.job import Job
from partsight.jobs.lessons import Lesson
from partsight.jobs.snapshot import Contents
from partsight.result import MAIN_VIEW, Box
from partsight.tasks.base import Example
from partsight.tasks.kinds import KINDS

Tool = Literal["locate", "surface", "classify", "measure", "ignore"]
Trait = Literal["gives_pose", "has_limit", "sorts"]

# The kind of task that each tool makes.
_KIND_MADE: dict[Tool, str] = {
    "locate": "locate",
    "surface": "defects",
    "classify": "classify",
    "measure": "measure",
    "ignore": "defects",
}


def first_task(contents: Contents, trait: Trait, view: str | None = None) -> str | None:
    """Return the first task whose settings have a trait, in one view or in any."""
    tasks = contents.settings.tasks.items()
    return next(
        (name for name, task in tasks if getattr(task, trait) and view in (None, task.view_name)), None
    )


def master_example(contents: Contents, view: str) -> Example | None:
    """Return the image that a view's boxes have to be drawn on, once its part is located."""
    leader = first_task(contents, "gives_pose", view)
    return contents.settings.tasks[leader].reference_among(contents.examples_of(leader)) if leader else None


def new_task(contents: Contents, tool: Tool, view: str) -> dict[str, Any]:
    """Return the arguments of `Job.teach` or `Job.configure` that add a tool's task to a view."""
    kind, is_named = _KIND_MADE[tool], view != MAIN_VIEW
    usual = f"{view}-" * is_named + KINDS[kind].default_name
    names = (usual if number == 1 else f"{usual} {number}" for number in count(1))
    task = {"task": next(name for name in names if name not in contents.settings.tasks), "kind": kind}
    return task | {"view": view} if is_named or len(contents.settings.views) > 1 else task


def draw(job: Job, tool: Tool, image: bytes, box: Box, by: str, view: str = MAIN_VIEW) -> Lesson:
    """Add a task or change its area, from a box that was drawn on an image of this view."""
    contents, arguments = job.contents, new_task(job.contents, tool, view)
    made = KINDS[arguments["kind"]].Settings
    if (master := master_example(contents, view)) and job.image_of(master) != image:
        raise JobError(f"Draw on {master}, the image from which the part is located.")
    if made.gives_pose and master:
        raise JobError("The part is located already. Remove that task to draw it anew.")
    if not made.is_cropped:  # it learns from what is inside the box
        lesson = job.teach(image, box=box, by=by, **arguments)
        return (
            job.lead_with(arguments["task"], by=by) if made.gives_pose and contents.settings.tasks else lesson
        )
    name = first_task(contents, "sorts" if made.sorts else "has_limit", view)
    task = contents.settings.tasks[name] if name else None
    if master and task and not task.follows:
        raise JobError(f"{name} does not follow the part. Remove that task to draw it anew.")
    values: dict[str, Any] = (
        {"ignore": [*getattr(task, "ignore", ()), box]} if tool == "ignore" else {"area": box}
    )
    return job.configure(by=by, **({"task": name} if name else arguments), **values)
