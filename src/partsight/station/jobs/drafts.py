"""The jobs' drafts: what Setup has changed, which reaches the line only when it is released."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass

from partsight.jobs.draft_job import DraftJob
from partsight.jobs.job import Job
from partsight.jobs.lessons import Lesson
from partsight.jobs.snapshot import Snapshot
from partsight.jobs.storage import drafts
from partsight.jobs.storage.drafts import DraftChange
from partsight.jobs.storage.store import Store
from partsight.station.accounts.access import Person
from partsight.station.faults import NotFound, StationError
from partsight.station.history.audit import Audit
from partsight.station.jobs.captures import Capture, Captures
from partsight.station.jobs.catalog import Catalog
from partsight.station.release.evidence import Evidence
from partsight.station.release.known_parts import KnownPart, candidates
from partsight.station.release.releases import Releases

_REMOVALS = "CREATE TABLE IF NOT EXISTS known_removals (change INTEGER PRIMARY KEY, hash TEXT NOT NULL)"
_MOVED_ON = "The draft has been changed on another screen. Look at it again first."


@dataclass(frozen=True)
class Assessment:
    """What a release of the draft would rest on."""

    evidence: Evidence
    change: int  # the id of the draft's last change, or 0 if there is no draft
    removable: frozenset[str]  # the hashes of the known parts that people have added


class Drafts:
    """Edits, undoes and releases drafts. Only the one that was used last stays open, and so in memory."""

    def __init__(self, jobs: Catalog, releases: Releases, audit: Audit) -> None:
        self._jobs, self._releases, self._audit = jobs, releases, audit
        self._lock = threading.RLock()
        self._open: tuple[str, DraftJob] | None = None

    def captures(self, name: str) -> Captures:
        return Captures(self._jobs.folder(name))

    def changes(self, name: str) -> list[DraftChange]:
        """Return the changes in a job's draft, the oldest first."""
        with self._store(name) as store:
            return drafts.changes(store)

    def has_changes(self, name: str) -> bool:
        return bool(self.changes(name))

    def snapshot(self, name: str) -> Snapshot:
        """Return the job as its draft would make it."""
        with self._reading(name) as job:
            return job.snapshot()

    def edit(self, by: Person, name: str, change: Callable[[Job], Lesson]) -> Lesson:
        """Make any changes that `Job` offers to the draft, whole or not at all."""
        by.must_be_engineer("change a job")
        with self._lock:
            return self._job(name).as_one_change(change)

    def undo(self, by: Person, name: str, change: int) -> None:
        """Take back the draft's last change, whose id is given."""
        self._drop(by, name, change, change)

    def discard(self, by: Person, name: str, last_change: int) -> None:
        """Take back the whole draft. Its captures wait again."""
        summaries = [change.summary for change in self.changes(name)]
        self._drop(by, name, 0, last_change)
        self._audit.add(by.name, "draft", f"discarded: {'; '.join(summaries)}", name)

    def add_known(self, by: Person, name: str, captures: Sequence[Capture], good: bool) -> Lesson:
        """Keep captures as parts that the job is checked on, but not taught."""

        def add(job: Job) -> Lesson:
            for capture in captures:
                KnownPart.added(capture.frames, good, capture.name).require_views(job.contents)
            parts = captures[0].name if len(captures) == 1 else f"{len(captures)} parts"
            return job.note(f"{parts} must {'pass' if good else 'be stopped'}", by=by.name)

        with self._lock:
            lesson = self.edit(by, name, add)
            self.captures(name).use_up(captures, good)
        return lesson

    def remove_known(self, by: Person, name: str, hash: str) -> Lesson:
        """Stop checking the job on a known part that a person added."""
        with self._lock:
            if not (part := self._added_parts(name).get(hash)):
                raise NotFound("That known part has been removed already.")
            summary = f"removed the known part {part.name}"
            lesson = self.edit(by, name, lambda job: job.note(summary, by=by.name))
            with self._store(name) as store, store.writing():
                store.run(_REMOVALS)
                store.run("INSERT INTO known_removals VALUES (?, ?)", drafts.last_id(store), hash)
        return lesson

    def known_parts(self, name: str) -> list[KnownPart]:
        """Return all the parts that a release of the draft would be checked on."""
        with self._reading(name) as job:
            return candidates(job, job.snapshot(), list(self._added_parts(name).values()))

    def assess(self, name: str) -> Assessment:
        """Return how the draft does on the known parts."""
        with self._lock, self._reading(name) as job:
            added = self._added_parts(name)
            snapshot, change = job.snapshot(), self._last_change(name)
            parts = candidates(job, snapshot, list(added.values()))
        return Assessment(self._releases.weigh(snapshot, parts), change, frozenset(added))

    def release(self, by: Person, name: str, seen: Assessment, without_bad_parts: bool = False) -> Evidence:
        """Make the draft the job's next revision, and release that. If it is refused, nothing changes."""
        by.must_be_engineer("release a job")
        with self._lock, self._jobs.opened(name) as job:
            if self._last_change(name) != seen.change:
                raise StationError(_MOVED_ON)
            changes, added = [change.id for change in self.changes(name)], self._added_parts(name)
            revision = seen.evidence.revision
            if changes:
                self.assess(name).evidence.require_releasable("The draft", without_bad_parts)
                self.close(name)  # which saves what it has learned, so that the job need not learn it again
                revision = job.apply_draft(by=by.name).revision
            camera, parts = self._jobs.setup(name).camera, list(added.values())
            evidence = self._releases.release(by, name, job, revision, camera, (), without_bad_parts, parts)
            self.captures(name).forget_used(changes)
            self.close(name)
        return evidence

    def close(self, name: str | None = None) -> None:
        """Let go of a job's files, or of any job's. Its draft stays in them."""
        with self._lock:
            if self._open and name in (None, self._open[0]):
                self._open[1].close()
                self._open = None

    def _job(self, name: str) -> DraftJob:
        folder = self._jobs.folder(name)
        if not (self._open and self._open[0] == name):
            self.close()
            if active := self._jobs.if_active(name):
                active.job.save_learned()
            self._open = name, DraftJob(folder)
        return self._open[1]

    @contextmanager
    def _reading(self, name: str) -> Iterator[Job]:
        """Without a draft, the job on the line serves, and no second copy has to be in memory."""
        if (active := self._jobs.if_active(name)) and not self.has_changes(name):
            yield active.job
        else:
            with self._lock:
                yield self._job(name)

    def _store(self, name: str) -> closing[Store]:
        return closing(Store(self._jobs.folder(name)))

    def _last_change(self, name: str) -> int:
        with self._store(name) as store:
            return drafts.last_id(store)

    def _drop(self, by: Person, name: str, first: int, last: int) -> None:
        by.must_be_engineer("change a job")
        with self._lock, self._store(name) as store, store.writing():
            if drafts.last_id(store) != last:
                raise StationError(_MOVED_ON)
            drafts.drop(store, first)

    def _added_parts(self, name: str) -> dict[str, KnownPart]:
        """Return the known parts that people have added, by hash, as the draft would leave them."""
        with self._store(name) as store:
            query = "SELECT change, hash FROM known_removals WHERE change IN (SELECT id FROM draft)"
            edits = store.run(query) if store.has_table("known_removals") else []
        edits += [
            (capture.change, KnownPart.added(capture.frames, bool(capture.good), capture.name))
            for capture in self.captures(name).known()
        ]
        parts = {part.hash: part for part in self._releases.known_parts(name) if not part.taught}
        for _, edit in sorted(edits, key=lambda pair: pair[0]):
            if isinstance(edit, KnownPart):
                parts[edit.hash] = edit
            else:
                parts.pop(edit, None)
        return parts
