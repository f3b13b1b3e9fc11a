"""Lessons from people at the station: who may teach what, what a lesson would change, and undoing it."""

import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from copy import copy
from dataclasses import dataclass, replace
from typing import Any, Self

from partsight.errors import JobError
from partsight.jobs.items import Annotation
from partsight.jobs.job import Job
from partsight.jobs.lessons import Lesson
from partsight.jobs.storage import queue
from partsight.pipeline.capture import is_one_for_one
from partsight.result import Box, Result
from partsight.station.accounts.access import Person
from partsight.station.faults import Forbidden, NotFound, StationError
from partsight.station.history.database import Database
from partsight.station.history.parts import History
from partsight.station.jobs.catalog import Catalog
from partsight.station.jobs.changes import ChangeLog, Kind, LoggedChange
from partsight.station.jobs.corrections import Corrections, Pending
from partsight.station.jobs.preview import Preview, judge_again
from partsight.station.jobs.undoing import Undoing, with_lesson
from partsight.station.jobs.wanted import Change as Change
from partsight.station.jobs.wanted import (
    defects_erased,
    hash_of,
    lesson_of,
    outline_of,
    require_centre,
    type_check_meant,
    with_task,
    with_type_meant,
)
from partsight.station.release.known_parts import is_reject
from partsight.station.runtime.frames import Frames, frame_of
from partsight.station.runtime.recorder import Recorder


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
        self._page, self._lock = "", threading.RLock()
        self.changes = ChangeLog(database)
        self._undoing = Undoing(self.changes, corrections, database)

    def from_page(self, page: str) -> Self:
        """Return the same teaching, whose changes are logged as made on a page of the screen."""
        teaching = copy(self)
        teaching._page = page
        return teaching

    def doubt_ids(self) -> list[int]:
        """Return the ids of the active job's doubtful parts, without waiting for a lesson."""
        with suppress(JobError):  # its folder may have gone
            if active := self._jobs.active:
                with queue.opened(active.job.path) as store:
                    return queue.ids(store)
        return []

    def review_count(self) -> int:
        """Return how many corrections and doubtful parts wait. It takes no lock and reads no image."""
        return len(self._corrections.ids()) + len(self.doubt_ids())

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
            centre = require_centre(record.to_result().parts[0])
        wanted = Pending(0, time.time(), by.name, name, task, label, part, box, view, place, centre)
        return self._teach(by, wanted, image, regions, is_correction=bool(part))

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
        frames, record = self._recorder.frames(part), self._history.get(part)
        if not task:
            with self._jobs.reading(record.job) as job:
                task = type_check_meant(job.contents, record.to_result(), label, view)
        return self.teach(by, frames, label, box, task, record.job, part, regions, view)

    def resolve(
        self,
        by: Person,
        id: int,
        label: str,
        box: Box | None = None,
        regions: Sequence[Annotation] = (),
        task: str | None = None,
    ) -> Taught:
        """Teach a part from the active job's queue of doubtful ones, by default to the task that doubted."""
        active = self._jobs.current()
        if not (doubt := next((doubt for doubt in active.job.queue() if doubt.id == id), None)):
            raise NotFound(f"There is no part {id} in the queue.")
        step = active.job.snapshot().tasks.get(doubt.task)
        index = step.part_index(Result.from_dict(doubt.result).parts[0]) if step else None
        place, view = None if index is None else index + 1, step.settings.view_name if step else None
        wanted = Pending(
            0, time.time(), by.name, active.name, task or doubt.task, label, None, box, view, place
        )
        return self._teach(by, wanted, active.job.queued_image(id), regions, is_correction=True, doubt=id)

    def dismiss(self, by: Person, id: int) -> None:
        """Drop a part from the active job's queue without teaching it."""
        by.must_be_engineer("drop a part from the queue")
        with self._opened(name := self._jobs.current().name) as job, queue.opened(job.path) as store:
            queue.task_and_file(store, id)
            self.changes.add(self._logged("dropped", by, name), queue.rows_of(store, id=id))
            queue.remove(store, id)

    def change(self, by: Person, change: Change, job: str | None = None) -> Taught:
        """Make any change that `Job` offers, such as `lambda job: job.forget(7, by=person.name)`."""
        by.must_be_engineer("change a job")
        name = job or self._jobs.current().name
        with self._jobs.opened(name) as opened:
            before, made = opened.revision, change(opened)
            if made.revision > before:
                self.changes.add(with_lesson(self._logged("changed", by, name), opened, made))
        return self._taught(name, made)

    def configure(
        self, by: Person, task: str | None, values: dict[str, Any], job: str | None = None
    ) -> Taught:
        """Set keys of a task in job.toml."""
        return self.change(by, settings_change(task, values, by.name), job)

    def undo(self, by: Person, to: int | None = None, job: str | None = None) -> Taught:
        """Undo a change. An operator can only take back their own lesson, while it is the newest."""
        name = job or self._jobs.current().name
        with self._opened(name) as opened:
            last = self._undoing.newest_of(name, opened) if to is None else None
            if not (last and last.author == by.name and last.kind == "taught"):
                by.must_be_engineer("undo anything but their own last lesson")
            made = opened.undo(to, by=by.name)
            if last:
                self._undoing.bring_back(by, last, opened)
        return self._taught(name, made)

    def take_back(self, by: Person, id: int) -> Taught:
        """Undo one logged change, also after later ones. Parts that it took out of Review come back."""
        name = (change := self.changes.get(id)).job
        needs_job = change.revision is not None or name in self._jobs.names()
        with self._jobs.opened(name) if needs_job else nullcontext() as job, self._lock:
            made = self._undoing.undo(by, self.changes.get(id), job)
        return self._taught(name, made) if made else Taught()

    def approve(self, by: Person, id: int) -> Taught:
        """Teach a correction that waits, unless it would erase a defect that was taught after it."""
        by.must_be_engineer("approve a correction")
        with self._opened(self._corrections.get(id).job) as job:
            wanted, frames = self._corrections.get(id), self._corrections.frames(id)
            regions = [Annotation(region.label, region.box, region.polygon) for region in wanted.regions]
            lesson = lesson_of(
                replace(wanted, author=f"{wanted.author}, approved by {by.name}"), frames, regions
            )
            change = self._about("approved", by, wanted, frames)
            if later := set(defects_erased(job, lesson, change.image)) - set(wanted.replaces):
                raise StationError(
                    f"This part has since been taught as “{min(later)}”, which approving would erase. "
                    "Decline the correction, or relabel the part under Examples."
                )
            before, made = job.revision, lesson(job)
            # After a crash in between, approving again changes nothing.
            self._settle(by, wanted, with_lesson(change, job, made) if made.revision > before else change)
        return self._taught(wanted.job, made)

    def decline(self, by: Person, id: int) -> None:
        """Drop a correction that waits, also if its job is gone. An operator can drop their own."""
        with self._lock:
            if (wanted := self._corrections.get(id)).author != by.name:
                by.must_be_engineer("decline another's correction")
            self._settle(by, wanted, self._about("declined", by, wanted, self._corrections.frames(id)))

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
        wanted = with_type_meant(active.job.contents, with_task(active.job, wanted), is_correction=False)
        return self.preview(lesson_of(wanted, image, regions), most)

    @contextmanager
    def _opened(self, name: str) -> Iterator[Job]:
        """Yield a job while no correction is made or settled by anyone else."""
        with self._jobs.opened(name) as job, self._lock:
            yield job

    def _teach(
        self,
        by: Person,
        wanted: Pending,
        frames: Frames,
        regions: Sequence[Annotation],
        is_correction: bool,
        doubt: int | None = None,
    ) -> Taught:
        with self._opened(wanted.job) as job:
            wanted = with_type_meant(job.contents, with_task(job, wanted), is_correction)
            if isinstance(frames, dict) and is_one_for_one(frames, job.contents.settings.views):
                frames = frame_of(frames)
            lesson = lesson_of(wanted, frames, regions)
            if not by.is_engineer and self._needs_approval(job, wanted):
                job.rehearse(lesson)  # a bad image is refused now, while its sender is there
                erased = defects_erased(job, lesson, hash_of(frames, wanted.view))
                wanted = replace(wanted, regions=tuple(map(outline_of, regions)), replaces=erased)
                id = self._ask(by, job, wanted, frames, doubt)
                return Taught(pending=id, notice="It waits for an engineer's approval.")
            before, made = job.revision, lesson(job)
            change = self._about("taught", by, replace(wanted, task=made.task), frames)
            change = with_lesson(change, job, made) if made.revision > before else change
            self._undoing.log_last_word(by, change, job, [example.part for example in made.added], doubt)
        return self._taught(wanted.job, made)

    def _ask(self, by: Person, job: Job, wanted: Pending, frames: Frames, doubt: int | None) -> int:
        """Let a correction wait, and return its id. If the same one waits already, that one serves."""
        change = self._about("asked", by, wanted, frames)
        for earlier in self._undoing.overruled_by(change, job):
            as_earlier = replace(wanted, id=earlier.id, time=earlier.time, author=earlier.author)
            if replace(as_earlier, part=earlier.part) == earlier:
                if doubt:
                    job.dismiss(doubt)
                return earlier.id
        id = self._corrections.add(wanted, frames)
        self._undoing.log_last_word(by, replace(change, pending=id), job, [], doubt)
        return id

    def _settle(self, by: Person, wanted: Pending, change: LoggedChange) -> None:
        with self._database.writing():
            self._corrections.settle(by, wanted, change.kind, self.changes.add(change).id)

    def _logged(self, kind: Kind, by: Person, job: str) -> LoggedChange:
        return LoggedChange(kind, time.time(), by.name, job, self._page)

    def _about(self, kind: Kind, by: Person, wanted: Pending, frames: Frames) -> LoggedChange:
        return replace(
            self._logged(kind, by, wanted.job),
            part=wanted.part,
            image=hash_of(frames, wanted.view),
            place=wanted.place,
            task=wanted.task or "",
            label=wanted.label,
            pending=wanted.id or None,
            asked_by=wanted.author,
        )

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
