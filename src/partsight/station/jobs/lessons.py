"""Lessons from people at the station: who may teach what, and what a lesson would change."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from partsight.jobs.default_task import likely_tasks
from partsight.jobs.items import Annotation
from partsight.jobs.job import Job
from partsight.jobs.lessons import Item, Lesson
from partsight.result import Box
from partsight.station.accounts.access import Person
from partsight.station.faults import Forbidden, NotFound, StationError
from partsight.station.history.database import Database
from partsight.station.history.parts import History
from partsight.station.jobs.catalog import Catalog
from partsight.station.jobs.corrections import Corrections, Pending
from partsight.station.jobs.preview import Preview, judge_again
from partsight.station.runtime.frames import Frame, as_file
from partsight.station.runtime.recorder import Recorder
from partsight.tasks.labels import clean_name
from partsight.tasks.settings import LearningSettings

Change = Callable[[Job], Lesson]


@dataclass(frozen=True)
class Taught:
    """Either a lesson that is on disk, or the id of a correction that waits for an engineer."""

    lesson: Lesson | None = None
    pending: int | None = None
    in_effect: bool = False  # the next part is judged with it
    notice: str = ""


class Teaching:
    """Each method works on the active job unless it is given another's name."""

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
        image: Frame,
        label: str,
        box: Box | None = None,
        task: str | None = None,
        job: str | None = None,
        part: int | None = None,
        regions: Sequence[Annotation] = (),
    ) -> Taught:
        name, label = job or self._jobs.current().name, clean_name(label)
        with self._jobs.opened(name) as opened:
            task = task or _default_task(opened, label)
            lesson = lesson_of(image, label, box, task, by.name, part, regions)
            if not by.is_engineer and self._needs_approval(opened, task, label):
                if regions:
                    raise Forbidden("Only an engineer can teach a part that passes with several regions.")
                opened.rehearse(lesson)  # a bad image is refused now, while its sender is there
                wanted = Pending(0, time.time(), by.name, name, task, label, part, box)
                id = self._corrections.add(wanted, as_file(image))
                return Taught(pending=id, notice="It waits for an engineer's approval.")
            made = lesson(opened)
            if made.added:
                self._database.remember(f"last lesson of {name}", [by.name, made.revision])
        return self._taught(name, made)

    def correct(
        self,
        by: Person,
        part: int,
        label: str,
        box: Box | None = None,
        task: str | None = None,
        regions: Sequence[Annotation] = (),
    ) -> Taught:
        """Teach a part of the history to the job that judged it."""
        image, job = self._recorder.image(part), self._history.get(part).job
        return self.teach(by, image, label, box, task, job, part, regions)

    def resolve(
        self, by: Person, id: int, label: str, box: Box | None = None, regions: Sequence[Annotation] = ()
    ) -> Taught:
        """Teach a part from the active job's queue of doubtful ones."""
        active = self._jobs.current()
        if not (doubt := next((each for each in active.job.queue() if each.id == id), None)):
            raise NotFound(f"There is no part {id} in the queue.")
        taught = self.teach(
            by, active.job.queued_image(id), label, box, doubt.task, active.name, None, regions
        )
        active.job.dismiss(id)
        return taught

    def dismiss(self, by: Person, id: int) -> None:
        by.must_be_engineer("drop a part from the queue")
        self._jobs.current().job.dismiss(id)

    def change(self, by: Person, change: Change, job: str | None = None) -> Taught:
        """Any change that `Job` offers, such as `lambda job: job.forget(7, by=person.name)`."""
        by.must_be_engineer("change a job")
        name = job or self._jobs.current().name
        with self._jobs.opened(name) as opened:
            made = change(opened)
        return self._taught(name, made)

    def configure(
        self, by: Person, task: str | None, values: dict[str, Any], job: str | None = None
    ) -> Taught:
        return self.change(by, settings_change(task, values, by.name), job)

    def undo(self, by: Person, to: int | None = None, job: str | None = None) -> Taught:
        """An operator can take back their own lesson, while it is the newest."""
        name = job or self._jobs.current().name
        with self._jobs.opened(name) as opened:
            is_own = self._database.recall(f"last lesson of {name}") == [by.name, opened.revision]
            if to is not None or not is_own:
                by.must_be_engineer("undo anything but their own last lesson")
            made = opened.undo(to, by=by.name)
        return self._taught(name, made)

    def approve(self, by: Person, id: int) -> Taught:
        by.must_be_engineer("approve a correction")
        wanted, image = self._corrections.get(id), self._corrections.image(id)
        author = f"{wanted.author}, approved by {by.name}"
        lesson = lesson_of(image, wanted.label, wanted.box, wanted.task, author, wanted.part)
        taught = self.change(by, lesson, wanted.job)
        # After a crash in between, approving again changes nothing.
        self._corrections.settle(by, wanted, "approved")
        return taught

    def decline(self, by: Person, id: int) -> None:
        if (wanted := self._corrections.get(id)).author != by.name:
            by.must_be_engineer("decline another's correction")
        self._corrections.settle(by, wanted, "declined")

    def preview(self, change: Change, most: int = 200, job: str | None = None) -> Preview:
        """Which of the newest `most` parts with an image would get another verdict. Nothing is kept."""
        name = job or self._jobs.current().name
        with self._jobs.opened(name) as opened:
            snapshot = opened.rehearse(change)
        return judge_again(
            snapshot, self._recorder.ids_with_images(name, most), self._history, self._recorder
        )

    def preview_lesson(
        self,
        image: Frame,
        label: str,
        box: Box | None = None,
        task: str | None = None,
        most: int = 200,
        regions: Sequence[Annotation] = (),
    ) -> Preview:
        task = task or _default_task(self._jobs.current().job, label)
        return self.preview(lesson_of(image, label, box, task, "preview", None, regions), most)

    def _needs_approval(self, job: Job, task: str | None, label: str) -> bool:
        settings = job.contents.settings.tasks.get(task or "")
        if not isinstance(settings, LearningSettings):
            raise Forbidden("Only an engineer can add a task, or teach one that locates or measures.")
        return settings.passes(job.contents.spelling(task or "")(label)) and not self._operators_teach_good

    def _taught(self, name: str, lesson: Lesson) -> Taught:
        if not (active := self._jobs.if_active(name)):
            return Taught(lesson)
        in_use = active.in_use
        return Taught(
            lesson, None, in_use.may_judge and in_use.snapshot.revision >= lesson.revision, in_use.notice
        )


def lesson_of(
    image: Frame,
    label: str,
    box: Box | None,
    task: str | None,
    by: str,
    part: int | None = None,
    regions: Sequence[Annotation] = (),
) -> Change:
    item = Item(image, label, box, name=f"part {part}" if part else "", regions=regions)
    return lambda job: job.teach_all([item], task=task, by=by, strict=True)


def settings_change(task: str | None, values: dict[str, Any], by: str) -> Change:
    if clashing := values.keys() & {"self", "task", "by"}:
        raise StationError(f"There is no setting {clashing.pop()!r}.")
    return lambda job: job.configure(task, by=by, **values)


def _default_task(job: Job, label: str) -> str | None:
    names = likely_tasks(job.contents, [label], is_correction=True)
    if len(names) > 1:
        raise StationError(f"Name the task: {' or '.join(names)}.")
    return next(iter(names), None)
