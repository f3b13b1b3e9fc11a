"""Lessons from people at the station: who may teach what, and what a lesson would change."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from partsight.jobs.default_task import likely_tasks
from partsight.jobs.items import Annotation
from partsight.jobs.job import Job
from partsight.jobs.lessons import Item, Lesson
from partsight.result import Box, PartResult, Result
from partsight.station.accounts.access import Person
from partsight.station.cameras.views import is_one_for_one
from partsight.station.faults import Forbidden, NotFound, StationError
from partsight.station.history.database import Database
from partsight.station.history.parts import History
from partsight.station.jobs.catalog import Catalog
from partsight.station.jobs.corrections import Corrections, Outline, Pending
from partsight.station.jobs.preview import Preview, judge_again
from partsight.station.jobs.trays import centre_of, part_at
from partsight.station.release.known_parts import is_reject
from partsight.station.runtime.frames import Frames, frame_of
from partsight.station.runtime.recorder import Recorder
from partsight.tasks.labels import clean_name

Change = Callable[[Job], Lesson]


@dataclass(frozen=True)
class Taught:
    """Either a lesson that is on disk, or the id of a correction that waits for an engineer."""

    lesson: Lesson | None = None
    pending: int | None = None
    in_effect: bool = False  # the next part is judged with it
    notice: str = ""


class Teaching:
    """Takes lessons from people. Each method works on the active job unless it is given another's name."""

    def __init__(
        self,
        jobs: Catalog,
        recorder: Recorder,
        history: History,
        corrections: Corrections,
        database: Database,
        operators_teach_good: bool,
    ) -> None:
        self._jobs, self._recorder, self._history = jobs, recorder, history
        self._database, self._corrections = database, corrections
        self._operators_teach_good = operators_teach_good

    def teach(
        self,
        by: Person,
        image: Frames,
        label: str,
        box: Box | None = None,
        task: str | None = None,
        job: str | None = None,
        part: int | None = None,
        regions: Sequence[Annotation] = (),
        view: str | None = None,
        place: int | None = None,
    ) -> Taught:
        """Teach an image, or keep the lesson for an engineer's approval.

        `part` is the id in the history that the image came from. `place` counts from 1 and names one
        part of a tray; a part from the history brings its own. `view` narrows the choice of the task.
        """
        name, centre = job or self._jobs.current().name, None
        if part and (record := self._history.get(part)).place:
            image, place = self._recorder.frames(part), record.place
            centre = _require_centre(record.to_result().parts[0])
        wanted = Pending(0, time.time(), by.name, name, task, label, part, box, view, place, centre)
        return self._teach(by, wanted, image, regions)

    def correct(
        self,
        by: Person,
        part: int,
        label: str,
        box: Box | None = None,
        task: str | None = None,
        regions: Sequence[Annotation] = (),
        view: str | None = None,
    ) -> Taught:
        """Teach one part of the history, in the view of its task, to the job that judged it."""
        frames, job = self._recorder.frames(part), self._history.get(part).job
        return self.teach(by, frames, label, box, task, job, part, regions, view)

    def resolve(
        self, by: Person, id: int, label: str, box: Box | None = None, regions: Sequence[Annotation] = ()
    ) -> Taught:
        """Teach a part from the active job's queue of doubtful ones."""
        active = self._jobs.current()
        if not (doubt := next((doubt for doubt in active.job.queue() if doubt.id == id), None)):
            raise NotFound(f"There is no part {id} in the queue.")
        step = active.job.snapshot().tasks.get(doubt.task)
        index = step.part_index(Result.from_dict(doubt.result).parts[0]) if step else None
        place, image = None if index is None else index + 1, active.job.queued_image(id)
        taught = self.teach(by, image, label, box, doubt.task, active.name, regions=regions, place=place)
        active.job.dismiss(id)
        return taught

    def dismiss(self, by: Person, id: int) -> None:
        """Drop a part from the active job's queue without teaching it."""
        by.must_be_engineer("drop a part from the queue")
        self._jobs.current().job.dismiss(id)

    def change(self, by: Person, change: Change, job: str | None = None) -> Taught:
        """Make any change that `Job` offers, such as `lambda job: job.forget(7, by=person.name)`."""
        by.must_be_engineer("change a job")
        name = job or self._jobs.current().name
        with self._jobs.opened(name) as opened:
            made = change(opened)
        return self._taught(name, made)

    def configure(
        self, by: Person, task: str | None, values: dict[str, Any], job: str | None = None
    ) -> Taught:
        """Set keys of a task in job.toml."""
        return self.change(by, settings_change(task, values, by.name), job)

    def undo(self, by: Person, to: int | None = None, job: str | None = None) -> Taught:
        """Undo a change. An operator can only take back their own lesson, while it is the newest."""
        name = job or self._jobs.current().name
        with self._jobs.opened(name) as opened:
            is_own = self._database.recall(f"last lesson of {name}") == [by.name, opened.revision]
            if to is not None or not is_own:
                by.must_be_engineer("undo anything but their own last lesson")
            made = opened.undo(to, by=by.name)
        return self._taught(name, made)

    def approve(self, by: Person, id: int) -> Taught:
        """Teach a correction that waits."""
        by.must_be_engineer("approve a correction")
        wanted, frames = self._corrections.get(id), self._corrections.frames(id)
        approved = replace(wanted, author=f"{wanted.author}, approved by {by.name}")
        regions = [Annotation(region.label, region.box, region.polygon) for region in wanted.regions]
        taught = self.change(by, _lesson_of(approved, frames, regions), wanted.job)
        # After a crash in between, approving again changes nothing.
        self._corrections.settle(by, wanted, "approved")
        return taught

    def decline(self, by: Person, id: int) -> None:
        """Drop a correction that waits. An operator can drop their own."""
        if (wanted := self._corrections.get(id)).author != by.name:
            by.must_be_engineer("decline another's correction")
        self._corrections.settle(by, wanted, "declined")

    def preview(self, change: Change, most: int = 200, job: str | None = None) -> Preview:
        """Return which of the newest `most` parts with an image a change would judge differently."""
        name = job or self._jobs.current().name
        with self._jobs.opened(name) as opened:
            snapshot = opened.rehearse(change)
        return judge_again(snapshot, name, most, self._history, self._recorder)

    def preview_lesson(
        self,
        image: Frames,
        label: str,
        box: Box | None = None,
        task: str | None = None,
        most: int = 200,
        regions: Sequence[Annotation] = (),
        view: str | None = None,
        place: int | None = None,
    ) -> Preview:
        """Return the `preview` of what `teach` would do."""
        active = self._jobs.current()
        wanted = Pending(0, time.time(), "preview", active.name, task, label, None, box, view, place)
        return self.preview(_lesson_of(_with_task(active.job, wanted), image, regions), most)

    def _teach(self, by: Person, wanted: Pending, frames: Frames, regions: Sequence[Annotation]) -> Taught:
        with self._jobs.opened(wanted.job) as job:
            wanted = _with_task(job, wanted)
            if isinstance(frames, dict) and is_one_for_one(frames, job.contents.settings.views):
                frames = frame_of(frames)
            lesson = _lesson_of(wanted, frames, regions)
            if not by.is_engineer and self._needs_approval(job, wanted):
                job.rehearse(lesson)  # a bad image is refused now, while its sender is there
                id = self._corrections.add(replace(wanted, regions=tuple(map(_outline, regions))), frames)
                return Taught(pending=id, notice="It waits for an engineer's approval.")
            made = lesson(job)
            if made.added:
                self._database.remember(f"last lesson of {wanted.job}", [by.name, made.revision])
        return self._taught(wanted.job, made)

    def _needs_approval(self, job: Job, wanted: Pending) -> bool:
        settings = job.contents.settings.tasks.get(task := wanted.task or "")
        if not (settings and settings.label_is_given):
            raise Forbidden("Only an engineer can add a task, or teach one that takes no labels.")
        return not (
            self._operators_teach_good or is_reject(settings, job.contents.spelling(task)(wanted.label))
        )

    def _taught(self, name: str, lesson: Lesson) -> Taught:
        if not (active := self._jobs.if_active(name)):
            return Taught(lesson)
        in_use = active.in_use
        return Taught(
            lesson, None, in_use.may_judge and in_use.snapshot.revision >= lesson.revision, in_use.notice
        )


def settings_change(task: str | None, values: dict[str, Any], by: str) -> Change:
    """Return the change that sets keys of a task."""
    if clashing := values.keys() & {"self", "task", "by"}:
        raise StationError(f"There is no setting {clashing.pop()!r}.")
    return lambda job: job.configure(task, by=by, **values)


def _with_task(job: Job, wanted: Pending) -> Pending:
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


def _lesson_of(wanted: Pending, frames: Frames, regions: Sequence[Annotation]) -> Change:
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


def _require_centre(part: PartResult) -> tuple[int, int]:
    if not (centre := centre_of(part)):
        raise StationError(f"No part was found at place {part.index + 1}, so there is none to teach.")
    return centre


def _outline(region: Annotation) -> Outline:
    if region.mask is not None:
        raise Forbidden("Only an engineer can teach a part that passes with a mask.")
    polygon = None if region.polygon is None else [(float(x), float(y)) for x, y in region.polygon]
    return Outline(region.label, region.box, polygon)
