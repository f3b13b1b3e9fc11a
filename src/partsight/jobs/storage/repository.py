"""The one way by which a job changes, and the snapshot that goes with its newest revision."""

from collections.abc import Callable
from functools import partial

from partsight.errors import JobError
from partsight.jobs.lessons import Lesson
from partsight.jobs.snapshot import Contents, Snapshot
from partsight.jobs.storage.example_source import JobCache, Progress
from partsight.jobs.storage.journal import Journal, user_name
from partsight.jobs.teaching.staging import StagedRevision
from partsight.sense.backbones.runtime import single_threaded_blas

Edit = Callable[[StagedRevision], None]
Vet = Callable[[Snapshot], None]  # raises to stop a change that has been learned but not yet kept


class JobRepository:
    """Hands each change a staged revision, learns what it made of it, and then commits it."""

    def __init__(self, journal: Journal, progress: Progress | None) -> None:
        self._journal = journal
        self.store, self.lock = journal.store, journal.store.lock
        self.cache = JobCache(self.store.path.parent, self.store, progress)
        self._snapshot: Snapshot | None = None
        try:
            self._journal.current()
        except BaseException:
            self.store.close()
            raise

    def contents(self) -> Contents:
        """Return the settings and examples of the newest revision."""
        with self.lock:
            return self._journal.current()

    def snapshot(self) -> Snapshot:
        """Return the newest snapshot, or the one before it while another thread is teaching."""
        if not self.lock.acquire(blocking=self._snapshot is None):
            assert self._snapshot
            return self._snapshot
        try:
            return self.snapshot_of(self._journal.current())
        finally:
            self.lock.release()

    def snapshot_of(self, newest: Contents) -> Snapshot:
        """Return the snapshot of the newest revision, which is learned if it is not at hand."""
        if self._snapshot is None or self._snapshot.contents is not newest:
            self._snapshot = self.learn(newest)
        return self._snapshot

    def save_learned(self) -> None:
        """Write the learned state to the cache, from which the next start or a draft takes it."""
        with self.lock:
            for task in list(self.cache.unsaved):
                self.cache.save(task)

    def learn(self, contents: Contents) -> Snapshot:
        """Return a new snapshot that is warmed up, without making it the newest."""
        before = self._snapshot
        try:
            snapshot = Snapshot(contents, self.cache, before)
        except JobError:
            self.store.require_whole(contents.examples)
            raise
        if not (before and before.is_like(snapshot)):
            snapshot.warm_up()
        return snapshot

    def change(self, edit: Edit, by: str | None, vet: Vet | None = None) -> Lesson:
        """Make a change as one revision. Once this returns, it is on disk."""
        with self.lock:
            lesson, snapshot = self._transact(edit, by, vet, commit=True)
            self._snapshot = snapshot or self._snapshot
            return lesson

    def rehearse(self, edit: Edit, by: str | None) -> tuple[Lesson, Snapshot]:
        """Return what a change would do, and the snapshot that it would give. Nothing is kept."""
        with self.lock:
            self._journal.current()
            lesson, snapshot = self._transact(edit, by, None, commit=False)
            return lesson, snapshot or self.snapshot()

    def _transact(
        self, edit: Edit, by: str | None, vet: Vet | None, commit: bool
    ) -> tuple[Lesson, Snapshot | None]:
        with single_threaded_blas(), self._journal.writing(commit) as base:
            edit(staged := StagedRevision(self.cache, base, partial(self.snapshot_of, base)))
            contents, skipped = staged.contents(by or user_name()), tuple(staged.skipped)
            old, new = ({example.id for example in group.examples} for group in (base, contents))
            if old == new and base.revision.settings == staged.settings and not staged.goes_back:
                return Lesson(base.revision.number, "nothing new", staged.task, skipped=skipped), None
            # Learning comes before the commit, so that a job never holds what it cannot learn.
            snapshot = self.learn(contents)
            if vet:
                vet(snapshot)
            added = tuple(example for example in contents.examples if example.id not in old)
            conflicts = tuple(snapshot.conflicts(added)) if commit else ()
            self._journal.record(contents)
        removed = tuple(example for example in base.examples if example.id not in new)
        return Lesson(
            snapshot.revision, staged.summary, staged.task, added, removed, skipped, conflicts
        ), snapshot
