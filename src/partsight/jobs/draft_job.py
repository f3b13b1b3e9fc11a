"""A job as its draft would make it."""

from collections.abc import Callable
from dataclasses import replace

from partsight.jobs.job import Job
from partsight.jobs.lessons import Lesson
from partsight.jobs.storage import drafts
from partsight.jobs.storage.journal import Journal


class DraftJob(Job):
    """Takes every change that a `Job` does, and keeps it in the draft. Its revision numbers mean nothing."""

    def as_one_change(self, change: Callable[[Job], Lesson]) -> Lesson:
        """Run any number of changes, so that they are kept and undone together."""
        with self._lock:
            before = drafts.last_id(self.store)
            try:
                lesson = change(self)
            except BaseException:
                drafts.drop(self.store, before + 1)
                raise
            drafts.squash(self.store, before)
            made = [change.summary for change in drafts.changes(self.store) if change.id > before]
        return replace(lesson, summary=made[0]) if made else lesson

    def _open_journal(self, create: bool) -> Journal:
        return drafts.DraftJournal(self.path)
