"""What a person's last word on a part sets aside, and bringing all that back when it is undone."""

from collections.abc import Sequence
from dataclasses import replace

from partsight.jobs.job import Job
from partsight.jobs.lessons import Lesson
from partsight.jobs.storage import queue
from partsight.station.accounts.access import Person
from partsight.station.faults import Forbidden, StationError
from partsight.station.history.database import Database
from partsight.station.jobs.changes import ChangeLog, LoggedChange
from partsight.station.jobs.corrections import Corrections, Pending
from partsight.station.release.known_parts import is_reject


def with_lesson(change: LoggedChange, job: Job, lesson: Lesson) -> LoggedChange:
    """Return a change with the revision that it has made."""
    added = lesson.added if change.image else ()
    return replace(
        change,
        summary=lesson.summary,
        revision=lesson.revision,
        revision_time=_time_of(job, lesson.revision),
        examples=tuple(example.id for example in added),
        names=tuple(dict.fromkeys(name for example in added for name in example.names)),
        conflict=next(iter(lesson.own_conflicts if added else ()), ""),
    )


class Undoing:
    """Keeps the log of changes, the corrections that wait and a job's queue of doubts in step."""

    def __init__(self, changes: ChangeLog, corrections: Corrections, database: Database) -> None:
        self._changes, self._corrections, self._database = changes, corrections, database

    def overruled_by(self, change: LoggedChange, job: Job) -> list[Pending]:
        """Return the waiting corrections of the same part and task. A reject also overrules any `good`."""
        settings, waiting = job.contents.settings.tasks.get(change.task), self._corrections.ids()
        rejects = settings and is_reject(settings, job.contents.spelling(change.task)(change.label))
        return [
            self._corrections.get(earlier.pending or 0)
            for earlier in self._changes.about(change.job, [change.image], change.place)
            if earlier.kind == "asked" and earlier.pending in waiting
            if earlier.task == change.task or (rejects and _passes(job, earlier))
        ]

    def log_last_word(
        self, by: Person, change: LoggedChange, job: Job, indices: Sequence[int | None], doubt: int | None
    ) -> None:
        """Log a lesson or a request, and take its part out of Review. `indices` are its parts in a tray."""
        overruled = self.overruled_by(change, job)
        keys = [queue.key_of(change.image, index) for index in indices or [(change.place or 1) - 1]]
        with queue.opened(job.path) as store:
            doubts = queue.rows_of(store, keys, doubt)
            if not (change.revision or change.pending or overruled or doubts):
                return
            with self._database.writing():
                id = self._changes.add(change, doubts).id
                for earlier in overruled:
                    self._corrections.settle(by, earlier, "overruled", id)
            queue.discard(store, [row[0] for row in doubts])

    def newest_of(self, name: str, job: Job) -> LoggedChange | None:
        """Return the change that made a job's newest revision, if it was made at the station."""
        made = (
            change for change in self._changes.recent(job=name) if change.revision and not change.undone_by
        )
        last = next(made, None)
        return last if last and last.revision == job.revision and _is_of(job, last) else None

    def undo(self, by: Person, change: LoggedChange, job: Job | None) -> Lesson | None:
        """Take back a change, and return the lesson if that makes a revision. The job may be gone."""
        self._require_standing(change)
        if change.author != by.name or change.kind not in ("taught", "asked", "declined"):
            by.must_be_engineer("undo what someone else did")
        made = None
        if job and change.revision:
            if not _is_of(job, change):
                raise StationError(f"That change was made to an earlier job called {change.job}.")
            if not (by.is_engineer or change.revision == job.revision or _passes(job, change)):
                raise Forbidden("The job has changed since, so only an engineer can undo this.")
            made = job.revert(change.revision, by=by.name)
        self.bring_back(by, change, job)
        return made

    def bring_back(self, by: Person, change: LoggedChange, job: Job | None) -> None:
        """Mark a change as undone, and return to Review what it took from there."""
        doubts = self._changes.doubts_of(change.id) if job else []
        if job and doubts:
            with queue.opened(job.path) as store:
                for row in doubts:
                    queue.put_back(store, row)
        with self._database.writing():
            restored = self._corrections.restore(by, change)
            if change.kind in ("declined", "dropped") and not (restored or doubts):
                raise StationError("That part's image is no longer kept, so it cannot come back.")
            if change.kind == "asked":
                self._corrections.settle(by, self._corrections.get(change.pending or 0), "withdrew")
            self._changes.mark_undone(change.id, by.name)

    def _require_standing(self, change: LoggedChange) -> None:
        if change.undone_by:
            raise StationError(f"{change.undone_by} has undone this already.")
        if change.kind == "asked":
            stands = change.pending in self._corrections.ids()
        else:
            last_words = (
                self._changes.of_part(change.job, [change.image], change.place) if change.image else [change]
            )
            stands = change in last_words
        if not stands:
            raise StationError("This part has been corrected or reviewed since. Undo that first.")


def _passes(job: Job, change: LoggedChange) -> bool:
    """Whether the change called its part good, so that undoing it lets nothing through."""
    settings = job.contents.settings.tasks.get(task := change.task)
    return bool(settings and settings.passes(job.contents.spelling(task)(change.label)))


def _is_of(job: Job, change: LoggedChange) -> bool:
    return _time_of(job, change.revision or 0) == change.revision_time


def _time_of(job: Job, revision: int) -> str:
    since = job.revisions(max(1, job.revision - revision + 2))  # one more, as the job may be teaching itself
    return next((made.time for made in since if made.number == revision), "")
