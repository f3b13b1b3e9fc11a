"""Adding to a job by drawing a box on an image."""

from itertools import count
from typing import Literal

from partsight.errors import JobError
from partsight.jobs.job import Job
from partsight.jobs.lessons import Lesson
from partsight.jobs.snapshot import Contents
from partsight.result import Box
from partsight.tasks.base import Example
from partsight.tasks.kinds import KINDS

Tool = Literal["locate", "surface", "classify", "measure", "ignore"]


def first_task(contents: Contents, kind: str) -> str | None:
    return next((name for name, task in contents.settings.tasks.items() if task.kind == kind), None)


def master_example(contents: Contents) -> Example | None:
    """The image that boxes have to be drawn on, once a part is located."""
    leader = first_task(contents, "locate")
    return contents.settings.tasks[leader].reference_among(contents.examples_of(leader)) if leader else None


def draw(job: Job, tool: Tool, image: bytes, box: Box, by: str) -> Lesson:
    """`image` is the one that the box was drawn on."""
    contents = job.contents
    if (master := master_example(contents)) and job.file(master.file) != image:
        raise JobError(f"Draw on {master}, the image from which the part is located.")
    if tool == "locate":
        if master:
            raise JobError("The part is located already. Remove that task to draw it anew.")
        lesson = job.teach(image, box=box, task=_free_name(contents, "locate"), kind="locate", by=by)
        return job.lead_with(lesson.task or "", by=by) if contents.settings.tasks else lesson
    if tool == "measure":
        return job.teach(image, box=box, task=_free_name(contents, "measure"), kind="measure", by=by)
    kind = "classify" if tool == "classify" else "defects"
    name = first_task(contents, kind)
    task = contents.settings.tasks[name] if name else None
    if master and task and not task.follows:
        raise JobError(f"{name} does not follow the part. Remove that task to draw it anew.")
    values = {"ignore": [*getattr(task, "ignore", ()), box]} if tool == "ignore" else {"area": box}
    return job.configure(name or _free_name(contents, kind), kind=kind, by=by, **values)


def _free_name(contents: Contents, kind: str) -> str:
    usual = KINDS[kind].default_name
    names = (usual if number == 1 else f"{usual} {number}" for number in count(1))
    return next(name for name in names if name not in contents.settings.tasks)
