"""The job on the line, and which of its revisions judges the parts."""

import threading
from dataclasses import dataclass
from datetime import datetime

from partsight.jobs.job import Job
from partsight.jobs.snapshot import Snapshot
from partsight.station.cameras.settings import JobSetup
from partsight.station.history.audit import Audit
from partsight.station.history.database import Database
from partsight.station.release.evidence import Evidence
from partsight.station.release.releases import NOT_RELEASED, Release, Releases
from partsight.station.runtime.heap import return_free_memory


@dataclass(frozen=True)
class InUse:
    """The revision that judges parts."""

    snapshot: Snapshot
    may_judge: bool  # false while a job that drives the gate has no standing release
    notice: str = ""  # why it may not, or why a newer revision is held back
    evidence: Evidence | None = None  # of the last check on the known parts


class ActiveJob:
    """The open job. The loop only reads `in_use`, which another thread replaces in one step."""

    def __init__(
        self, name: str, job: Job, setup: JobSetup, database: Database, audit: Audit, gate: Releases | None
    ) -> None:
        self.name, self.job, self.setup = name, job, setup
        self.lock = threading.RLock()
        self._database, self._audit, self._gate = database, audit, gate
        self._basis: object = None
        self._approved: Snapshot | None = None
        self.in_use: InUse
        self.newest: Snapshot
        self.refresh()

    def refresh(self) -> None:
        """Take up the newest revision, whoever made it. This may have to learn it and check it."""
        with self.lock:
            try:
                newest = self.job.snapshot()
            except Exception:
                # A revision that cannot be learned must not keep a withdrawn release standing.
                if self._basis:
                    self._adopt(self.newest)
                raise
            self._adopt(newest)

    def _adopt(self, newest: Snapshot) -> None:
        release = self._gate.get(self.name) if self._gate else None
        known = self._gate.known_hashes(self.name) if self._gate and release else None
        basis = newest.revision, newest.state, release and release.time, known
        if basis == self._basis:
            return
        self.in_use, self.newest = InUse(*self._choose(newest, release)), newest
        self._audit_revisions(newest.revision)
        self._basis = basis
        return_free_memory()

    def _choose(
        self, newest: Snapshot, release: Release | None
    ) -> tuple[Snapshot, bool, str, Evidence | None]:
        if not self._gate:
            return newest, True, "", None
        if not release:
            return newest, False, NOT_RELEASED, None
        since = [made for made in self.job.revisions() if made.number >= release.revision]
        if lapse := release.lapse(since, self.setup.camera):
            return newest, False, lapse, None
        evidence = self._gate.recheck(self.name, newest)
        if not evidence.objection:
            self._approved = newest
            return newest, True, "", evidence
        notice = f"revision {newest.revision} is not used: {evidence.objection}"
        if release.approved < newest.revision:
            if not self._approved or self._approved.revision != release.approved:
                self._approved = self.job.snapshot_at(release.approved)
            if not self._gate.recheck(self.name, self._approved).objection:
                return self._approved, True, f"{notice}; revision {release.approved} goes on", evidence
        return newest, False, notice, evidence

    def _audit_revisions(self, newest: int) -> None:
        """The revisions are read from the job itself, so that lessons from the command line are there too."""
        memo = f"audited revision of {self.name}"
        if (audited := self._database.recall(memo, -1)) == newest:
            return
        revisions = self.job.revisions()
        with self._database.writing():
            for revision in reversed(revisions):
                if (audited if audited < newest else -1) < revision.number <= newest:
                    made = datetime.fromisoformat(revision.time).timestamp()
                    detail = f"{revision.number}: {revision.summary}"
                    self._audit.add(revision.author, "lesson", detail, self.name, made)
            self._database.remember(memo, newest)
