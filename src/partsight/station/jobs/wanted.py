"""From what a person says about a part to a lesson: which task, which label and which place are meant."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from partsight.jobs.default_task import likely_tasks
from partsight.jobs.items import Annotation
from partsight.jobs.job import Job
from partsight.jobs.lessons import Item, Lesson, pixel_hash
from partsight.jobs.snapshot import Contents
from partsight.pipeline.capture import decode
from partsight.result import PartResult, Result
from partsight.station.faults import Forbidden, StationError
from partsight.station.jobs.corrections import Outline, Pending
from partsight.station.jobs.trays import centre_of, part_at
from partsight.station.release.known_parts import is_reject
from partsight.station.runtime.frames import Frames, frame_of
from partsight.tasks.labels import clean_name, is_good

Change = Callable[[Job], Lesson]


def with_task(job: Job, wanted: Pending) -> Pending:
    """Return the lesson with its task and that task's view. Without a task, teaching will make one."""
    label, view = clean_name(wanted.label), wanted.view and wanted.view.strip().casefold()
    names = [clean_name(wanted.task, "task name")] if wanted.task else []
    names = names or likely_tasks(job.contents, [label], view, is_correction=True)
    if len(names) > 1:
        raise StationError(f"Name the task: {' or '.join(names)}.")
    if settings := job.contents.settings.tasks.get(task := next(iter(names), "")):
        if view and view != settings.view_name:
            raise StationError(f"The task {task!r} judges the view {settings.view_name}, and not {view!r}.")
        view = settings.view_name
    return replace(wanted, label=label, task=task or None, view=view)


def labels_meant(contents: Contents, task: str, label: str) -> list[str]:
    """Return the labels that a correction may mean. For a type check, `good` is any type that passes."""
    settings = contents.settings.tasks.get(task)
    if not (settings and settings.sorts and is_good(label)):
        return [label]
    passing = list(
        filter(settings.passes, dict.fromkeys(known.label for known in contents.examples_of(task)))
    )
    is_a_type = settings.passes(label) and (not passing or any(map(is_good, passing)))
    return [label] if is_a_type else passing


def label_meant(contents: Contents, task: str, label: str) -> str:
    """Return the only one of `labels_meant`, or raise. So `good` never makes a type that fails."""
    if not (labels := labels_meant(contents, task, label)):
        raise StationError(f"No type passes “{task}” yet. An engineer can choose those that do under Setup.")
    if len(labels) > 1:
        raise StationError(f"Several types pass. Say which this is: {' or '.join(labels[:9])}.")
    return labels[0]


def with_type_meant(contents: Contents, wanted: Pending, is_correction: bool) -> Pending:
    """Return the lesson with its `label_meant`. One that corrects no part may add a type that passes."""
    settings = contents.settings.tasks.get(task := wanted.task or "")
    if not settings or (settings.passes(wanted.label) and not is_correction):
        return wanted
    return replace(wanted, label=label_meant(contents, task, wanted.label))


def type_check_meant(contents: Contents, result: Result, label: str, view: str | None) -> str | None:
    """Return the type check that `good` is meant for, if no surface check has stopped the part."""
    tasks = contents.settings.tasks
    stopping = [said.name for said in result.tasks if said.verdict != "pass" and said.name in tasks]
    if not is_good(clean_name(label)) or any(tasks[name].has_limit for name in stopping):
        return None
    return next(
        (name for name in stopping if tasks[name].sorts and view in (None, tasks[name].view_name)), None
    )


def hash_of(frames: Frames, view: str | None = None) -> str:
    """Return the hash by which a job knows the image of a view."""
    return pixel_hash(decode(frame_of(frames, view), None))


def defects_erased(job: Job, lesson: Change, image: str) -> tuple[str, ...]:
    """Return the names of the defects and failing types that a lesson would take off an image."""
    tasks = job.contents.settings.tasks
    rejects = [
        example
        for example in job.examples
        if example.pixel_hash == image and is_reject(tasks[example.task], example.label)
    ]
    kept = {example.id for example in job.rehearse(lesson).contents.examples} if rejects else set()
    return tuple(name for example in rejects if example.id not in kept for name in example.names)


def lesson_of(wanted: Pending, frames: Frames, regions: Sequence[Annotation]) -> Change:
    """Return the change that teaches a correction."""

    def lesson(job: Job) -> Lesson:
        name, index = f"part {wanted.part}" if wanted.part else "", _index_of(job, wanted, frames)
        item = Item(frame_of(frames, wanted.view), wanted.label, wanted.box, None, name, regions, part=index)
        is_new = wanted.task not in job.contents.settings.tasks
        keys: dict[str, Any] = {"view": wanted.view} if is_new and wanted.view else {}
        return job.teach_all([item], task=wanted.task, by=wanted.author, strict=True, **keys)

    return lesson


def _index_of(job: Job, wanted: Pending, frames: Frames) -> int | None:
    """A part from the history is sought where it lay, as the job may number the parts differently by now."""
    if not wanted.centre:
        return wanted.place and wanted.place - 1
    snapshot = job.snapshot()
    if not (part := part_at(result := snapshot.inspect(frames), wanted.centre)):
        why = f": {result.reason}" if result.verdict == "error" else ""
        raise StationError(f"The job no longer finds the part at place {wanted.place}{why}.")
    step = snapshot.tasks.get(wanted.task or "")
    return step.part_index(part) if step else part.index


def require_centre(part: PartResult) -> tuple[int, int]:
    """Return where a part of a tray lies. Raise for an empty place."""
    if not (centre := centre_of(part)):
        raise StationError(f"No part was found at place {part.index + 1}, so there is none to teach.")
    return centre


def outline_of(region: Annotation) -> Outline:
    """Return a region in the form in which it can wait for an engineer."""
    if region.mask is not None:
        raise Forbidden("Only an engineer can teach a part that passes with a mask.")
    polygon = None if region.polygon is None else [(float(x), float(y)) for x, y in region.polygon]
    return Outline(region.label, region.box, polygon)
