"""Setting up a `measure` task by drawing on an image."""

from collections.abc import Callable, Sequence
from typing import Any, cast

import numpy as np

from partsight.errors import JobError
from partsight.jobs.job import Job
from partsight.jobs.lessons import Item, Lesson
from partsight.jobs.snapshot import Contents, Snapshot
from partsight.jobs.teaching.drawing import first_task, new_task
from partsight.pipeline.following import LocatedExamples
from partsight.tasks.base import ENOUGH_GOOD, Frame, Leader
from partsight.tasks.labels import is_good
from partsight.tasks.measure.editing import Editor
from partsight.tasks.measure.settings import MeasureSettings

Sketch = Callable[[Editor, Frame], None]


def settings_of(contents: Contents, task: str) -> MeasureSettings:
    """Return the settings of a task that measures, or raise if there is none of this name."""
    settings = contents.settings.tasks.get(task)
    if not (settings and settings.measures):
        raise JobError(f"This job has no measuring task called {task}. It may have been removed.")
    return cast(MeasureSettings, settings)


def first_settings(contents: Contents, view: str) -> MeasureSettings:
    """Return what a new task starts with: it follows the part, and has the scale of the view's others."""
    other = first_task(contents, "measures", view)
    scale = settings_of(contents, other).model_dump(include={"mm_per_pixel", "calibration"}) if other else {}
    return MeasureSettings(follows=first_task(contents, "gives_pose", view), **scale)


def located_frame(
    snapshot: Snapshot, leaders: Sequence[str], view: str, image: bytes, near: Sequence[float] | None
) -> Frame:
    """Return an image with the poses of these locate tasks. In a tray, the part `near` a point counts."""
    tasks = [task for name in leaders if isinstance(task := snapshot.tasks[name].task, Leader)]
    pixels = snapshot.pixels(image, view=view if view in snapshot.views else None)
    return LocatedExamples.located(Frame(pixels), tasks, near)


def edit(job: Job, task: str, change: Callable[[Editor], None], by: str) -> Lesson:
    """Change a task's landmarks or checks."""
    change(editor := Editor(settings_of(job.contents, task)))
    return job.configure(task, by=by, **_news(editor))


def draw(job: Job, task: str, image: Item, near: Sequence[float] | None, sketch: Sketch, by: str) -> Lesson:
    """Add what was drawn on an image, on the part that lies `near` a point."""
    settings = settings_of(job.contents, task)
    keys = _sketched(job, settings, settings.view_name, image, near, sketch)
    if job.contents.examples_of(task):
        return job.configure(task, by=by, **keys)
    return job.teach_all([image], task=task, by=by, strict=True, **keys)


def draw_first(
    job: Job, task: str, view: str, image: Item, near: Sequence[float] | None, sketch: Sketch, by: str
) -> Lesson:
    """Add a task with what was drawn. It is taught that image, and the surface check's newest good ones."""
    contents, settings = job.contents, first_settings(job.contents, view)
    keys = new_task(contents, "measure", view, task) | _sketched(job, settings, view, image, near, sketch)
    keys |= {"follows": settings.follows, "mm_per_pixel": settings.mm_per_pixel}
    keys["calibration"] = settings.calibration and settings.calibration.as_settings()
    surface = contents.examples_of(first_task(contents, "has_limit", view) or "")
    good = [example for example in surface if is_good(example.label) and not example.self_taught]
    others = [
        Item(job.image_of(example), "good", name=example.name, part=example.part)
        for example in good[-ENOUGH_GOOD:]
    ]
    job.configure(by=by, **keys)
    return job.teach_all([image, *others], task=keys["task"], by=by)


def follow_part(job: Job, task: str, by: str) -> Lesson:
    """Let a task follow a part that was located later. Its landmarks stay as on its first example."""
    contents, settings = job.contents, settings_of(job.contents, task)
    view, editor = settings.view_name, Editor(settings)
    if settings.follows or not (leader := first_task(contents, "gives_pose", view)):
        raise JobError("The task or the way the part is located has changed. Load the page again.")
    if settings.has_geometry:
        example = next(iter(contents.examples_of(task)), None)
        places = (landmark.centre for landmark in settings.landmarks.values() if landmark.centre)
        image = job.image_of(example) if example else None
        frame = image and located_frame(job.snapshot(), [leader], view, image, next(places, None))
        if not (frame and leader in frame.placed):
            raise JobError(
                "The part is not found in the image that these landmarks were drawn on. "
                "Remove this task, and draw it anew."
            )
        editor.move_all(np.linalg.inv(frame.placed[leader]))
    if isinstance(locator := job.snapshot().tasks[leader].task, Leader) and locator.settings.finds_several:
        editor.confine_outlines(locator.part[0])
    order = list(contents.settings.tasks)
    if order.index(leader) > order.index(task):
        job.lead_with(leader, by=by)
    return job.configure(task, by=by, follows=leader, **editor.keys())


def _sketched(
    job: Job, settings: MeasureSettings, view: str, image: Item, near: Sequence[float] | None, sketch: Sketch
) -> dict[str, Any]:
    assert isinstance(image.image, bytes)
    frame = located_frame(job.snapshot(), settings.leaders, view, image.image, near)
    if settings.follows and settings.follows not in frame.placed:
        raise JobError("No part is found there. Draw on the part.")
    sketch(editor := Editor(settings), frame)
    return _news(editor)


def _news(editor: Editor) -> dict[str, Any]:
    if not (keys := editor.keys()):
        raise JobError("The task has that already, so nothing was changed.")
    return keys
