"""The one way by which a job changes, and the snapshot that goes with its newest revision."""

import threading
from collections.abc import Callable
from pathlib import Path

from partsight.errors import JobError
from partsight.jobs.lessons import Draft, Lesson
from partsight.jobs.snapshot import Contents, Snapshot
from partsight.jobs.storage.example_source import JobCache, Progress
from partsight.jobs.storage.journal import Journal, user_name
from partsight.sense.backbones.runtime import single_threaded_blas

Vet = Callable[[Snapshot], None]  # raises to stop a change that has been learned but not yet kept


class JobRepository:
    def __init__(self, folder: Path, create: bool, progress: Progress | None) -> None:
        self.lock = threading.RLock()
        self._journal = Journal(folder, create)
        self.store = self._journal.store
        self.cache = JobCache(folder, self.store, progress)
        self.vet: Vet | None = None  # for every change, while the lock is held
        self._snapshot: Snapshot | None = None
        try:
            self._journal.current()
        except BaseException:
            self.store.close()
            raise

    def contents(self) -> Contents:
        with self.lock:
            return self._journal.current()

    def snapshot(self) -> Snapshot:
        if not self.lock.acquire(blocking=self._snapshot is None):
            assert self._snapshot
            return self._snapshot
        try:
            return self.snapshot_of(self._journal.current())
        finally:
            self.lock.release()

    def snapshot_of(self, newest: Contents) -> Snapshot:
        if self._snapshot is None or self._snapshot.contents is not newest:
            self._snapshot = self.learn(newest)
        return self._snapshot

    def learn(self, contents: Contents) -> Snapshot:
        before = self._snapshot
        try:
            snapshot = Snapshot(contents, self.cache, before)
        except JobError:
            self.store.require_whole(contents.examples)
            raise
        if not (before and before.is_like(snapshot)):
            snapshot.warm_up()
        return snapshot

    def change(self, edit: Callable[[Draft], None], by: str | None, vet: Vet | None = None) -> Lesson:
        with self.lock, single_threaded_blas():
            with self._journal.writing() as base:
                edit(draft := Draft(self.cache, base))
                contents, skipped = draft.contents(by or user_name()), tuple(draft.skipped)
                old, new = ({each.id for each in group.examples} for group in (base, contents))
                if old == new and base.revision.settings == draft.settings and not draft.goes_back:
                    return Lesson(base.revision.number, "nothing new", draft.task, skipped=skipped)
                # Learning comes before the commit, so that a job never holds what it cannot learn.
                snapshot = self.learn(contents)
                for check in filter(None, (vet, self.vet)):
                    check(snapshot)
                added = tuple(each for each in contents.examples if each.id not in old)
                conflicts = tuple(snapshot.conflicts(added))
                self._journal.record(contents)
            self._snapshot = snapshot
        removed = tuple(each for each in base.examples if each.id not in new)
        return Lesson(snapshot.revision, draft.summary, draft.task, added, removed, skipped, conflicts)
