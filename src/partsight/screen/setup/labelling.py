"""Teaching one capture of the Setup page by boxes: its defects, or every thing that is counted."""

from collections.abc import Callable
from functools import partial
from typing import Any

from nicegui import ui

from partsight.errors import JobError
from partsight.jobs.items import Annotation, Item
from partsight.jobs.job import Job
from partsight.jobs.lessons import Lesson
from partsight.jobs.teaching.drawing import new_task, tasks_with
from partsight.screen.correcting.regions import CountEditor, DefectEditor, RegionEditor, known_labels
from partsight.screen.setup.canvas import Drawing, SetupCanvas, ShownImage
from partsight.screen.setup.pending_images import Capture
from partsight.screen.widgets import card, choice, field, toggle


def start_counting(
    canvas: SetupCanvas, image: ShownImage, name: Callable[[], str], on_added: Callable[[], object]
) -> None:
    """Ask for the first boxes of a new count, whose task is to be called `name()`."""

    def lesson(task: str, label: str, regions: list[Annotation], job: Job, by: str) -> Lesson:
        if not regions:
            raise JobError("Drag a box around every thing that is to be counted.")
        if not label.strip():
            raise JobError("Name the thing that is counted, such as “screw”.")
        arguments = new_task(job.contents, "count", image.view, task)
        return job.teach_all([_item(image, label, regions)], by=by, strict=True, **arguments)

    async def teach(_: str, regions: list[Annotation]) -> None:
        if await canvas.apply(partial(lesson, name(), thing.value or "", regions), _captures(image)):
            on_added()

    with card():
        thing = field("Name of the thing that is counted")
    _hand_over(canvas, CountEditor(canvas.picture, image.picture, "thing", [], teach, canvas.cancel))


def start_recounting(canvas: SetupCanvas, task: str, image: ShownImage) -> None:
    """Ask for every thing in an image, starting from those that a task finds."""

    async def teach(label: str, regions: list[Annotation]) -> None:
        items = [_item(image, label, regions)]
        await canvas.apply(
            lambda job, by: job.teach_all(items, task=task, by=by, strict=True), _captures(image)
        )

    contents = canvas.snapshot.contents
    toggle(
        "Teach the task",
        tasks_with(contents, "counts", image.view),
        task,
        lambda other: canvas.begin(Drawing(partial(start_recounting, canvas, other), image.view)),
    )
    results = [said for part in (image.result.parts if image.result else ()) for said in part.tasks]
    boxes = [region.box for said in results if said.name == task for region in said.regions]
    thing = next(filter(contents.settings.tasks[task].takes_region, known_labels(contents, task)), "thing")
    _hand_over(canvas, CountEditor(canvas.picture, image.picture, thing, boxes, teach, canvas.cancel))


def start_marking_defects(canvas: SetupCanvas, image: ShownImage) -> None:
    """Ask for the defects in an image, and whether the other waiting images have the same."""

    async def teach(label: str, regions: list[Annotation]) -> None:
        rest, task = others if for_all.value else [], surface.value
        index = int(place.value) - 1 if place.value else None

        def lesson(job: Job, by: str) -> Lesson:
            if surfaces and not task:
                raise JobError("Choose the task whose area holds the defect.")
            items = [_item(image, label, regions, None if regions else index)]
            items += [Item(other.images[view], label, name=other.name, part=index) for other in rest]
            arguments: dict[str, Any] = {"task": task} if task else new_task(job.contents, "surface", view)
            return job.teach_all(items, by=by, strict=True, **arguments)

        await canvas.apply(lesson, [*_captures(image), *rest])

    contents, view = canvas.snapshot.contents, image.view
    surfaces = tasks_with(contents, "has_limit", view)
    others = [
        other for other in canvas.pending.captures if other != image.capture and view in set(other.images)
    ]
    with card() as options:
        surface = choice("Teach the task", surfaces, surfaces[0] if len(surfaces) == 1 else None)
        for_all = ui.checkbox(f"Give all {len(others) + 1} waiting images this name")
        place = ui.number("Place in the tray, if you draw no box", min=1, precision=0).props("outlined")
    surface.visible, for_all.visible = len(surfaces) > 1, bool(others)
    place.visible = any(
        task.finds_several and task.view_name == view for task in contents.settings.tasks.values()
    )
    options.visible = surface.visible or for_all.visible or place.visible
    known = list(dict.fromkeys(name for task in surfaces for name in known_labels(contents, task)))
    _hand_over(
        canvas, DefectEditor(canvas.session, canvas.picture, image.picture, known, teach, canvas.cancel)
    )


def _hand_over(canvas: SetupCanvas, editor: RegionEditor) -> None:
    canvas.on_box, canvas.on_tap = editor.add, editor.remove_at


def _item(image: ShownImage, label: str, regions: list[Annotation], part: int | None = None) -> Item:
    return Item(
        image.data, label, name=image.capture.name if image.capture else "", regions=regions, part=part
    )


def _captures(image: ShownImage) -> list[Capture]:
    return [image.capture] if image.capture else []
