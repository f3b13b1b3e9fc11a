"""An engineer's word that a job may drive the gate, and the known parts that it rests on."""

import json
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

from partsight.jobs.job import Job
from partsight.jobs.snapshot import Snapshot
from partsight.jobs.storage.store import Revision
from partsight.station.accounts.access import Person
from partsight.station.faults import NotFound, StationError
from partsight.station.history.audit import Audit
from partsight.station.history.database import Database
from partsight.station.release.evidence import Evidence, weigh
from partsight.station.release.known_parts import KnownPart, candidates
from partsight.station.runtime.frames import pack, unpack

NOT_RELEASED = "the job is not released"
_SCHEMA = """
CREATE TABLE IF NOT EXISTS releases (job TEXT PRIMARY KEY, author TEXT NOT NULL, time REAL NOT NULL,
    revision INTEGER NOT NULL, revision_time TEXT NOT NULL, algorithm INTEGER NOT NULL,
    approved INTEGER NOT NULL, without_bad_parts INTEGER NOT NULL DEFAULT 0, camera TEXT);
CREATE TABLE IF NOT EXISTS known_parts (job TEXT, hash TEXT, name TEXT NOT NULL, good INTEGER NOT NULL,
    taught INTEGER NOT NULL, bytes BLOB NOT NULL, views TEXT, view TEXT, centre TEXT,
    PRIMARY KEY (job, hash));
"""


@dataclass(frozen=True)
class Release:
    """Who released which revision of a job, and on what terms."""

    author: str
    time: float
    revision: int
    revision_time: str  # tells this job from another that has taken its name
    algorithm: int
    approved: int  # the newest revision that has passed its check
    without_bad_parts: bool  # its author has confirmed that the job need not have met one
    camera: str | None  # the job's camera settings; None until a release of format 1 has been given them

    def lapse(self, since: Sequence[Revision], camera: str) -> str:
        """Return why it no longer stands, or "". `since` are the job's revisions from it on, newest first."""
        if not (since and since[-1].time == self.revision_time):
            return NOT_RELEASED
        if any(made.algorithm != self.algorithm for made in since):
            return "an upgrade has rebuilt the job, so it needs releasing again"
        if self.camera not in (None, camera):
            return "the release is for other camera settings; choose the job again"
        return ""


@dataclass(frozen=True)
class AddedPart:
    """A known part that a person added, without its images."""

    hash: str
    name: str
    good: bool


class Releases:
    """The releases and known parts of all the station's jobs, by the job's name."""

    def __init__(self, database: Database, audit: Audit) -> None:
        self._database, self._audit = database, audit
        self._last_weighed: tuple[object, Evidence] | None = None
        database.define(_SCHEMA)

    def get(self, name: str) -> Release | None:
        """Return a job's standing release."""
        rows = self._database.read("SELECT * FROM releases WHERE job = ?", name)
        return Release(*rows[0][1:]) if rows else None

    def add_known(self, by: Person, name: str, job: Job, part: KnownPart) -> None:
        """Add a part that the job is checked on, but not taught."""
        part.require_views(job.contents)
        with self._database.writing():
            self._add(by, name, part)

    def added(self, name: str) -> list[AddedPart]:
        """Return the known parts that are not copies of the job's examples."""
        rows = self._database.read(
            "SELECT hash, name, good FROM known_parts WHERE job = ? AND NOT taught ORDER BY rowid", name
        )
        return [AddedPart(hash, title, bool(good)) for hash, title, good in rows]

    def remove_known(self, by: Person, name: str, hash: str) -> None:
        """Remove a known part that a person added."""
        by.must_be_engineer("remove a known part")
        with self._database.writing():
            rows = self._database.write(
                "DELETE FROM known_parts WHERE job = ? AND hash = ? AND NOT taught RETURNING name", name, hash
            )
            if not rows:
                raise NotFound("There is no such known part. A job's own examples change with a new release.")
            self._audit.add(by.name, "known part", f"removed {rows[0][0]}", name)

    def known_hashes(self, name: str) -> list[tuple[str, bool]]:
        """Return each known part's hash and whether it is good, to notice a change by."""
        return self._database.read("SELECT hash, good FROM known_parts WHERE job = ? ORDER BY hash", name)

    def evidence(self, name: str, job: Job, more: Sequence[KnownPart] = ()) -> Evidence:
        """Return what a release of the newest revision would rest on, if `more` parts were added."""
        snapshot = job.snapshot()
        return self.weigh(snapshot, candidates(job, snapshot, self._added_parts(name, job, more)))

    def release(
        self,
        by: Person,
        name: str,
        job: Job,
        revision: int,
        camera: str,
        more: Sequence[KnownPart],
        without_bad_parts: bool,
        added: Sequence[KnownPart] | None = None,
    ) -> Evidence:
        """Release the `revision` whose `evidence` the engineer has seen. A refusal changes no known part.

        `more` joins the parts that people have added so far, while `added` takes their place.
        """
        by.must_be_engineer("release a job")
        snapshot = job.snapshot()
        if snapshot.revision != revision:
            raise StationError(f"The job is at revision {snapshot.revision}; look at its evidence first.")
        wanted = self._added_parts(name, job, more) if added is None else added
        before = {part.hash: part.good for part in self.added(name)}
        evidence = self.weigh(snapshot, parts := candidates(job, snapshot, wanted))
        evidence.require_releasable(f"Revision {revision}", without_bad_parts)
        is_unproven = not evidence.has_met_bad_part
        made = snapshot.contents.revision
        with self._database.writing():
            self._database.write("DELETE FROM known_parts WHERE job = ? AND taught", name)
            for hash in before.keys() - {part.hash for part in wanted}:
                self.remove_known(by, name, hash)
            for part in wanted:
                if before.get(part.hash) != part.good:
                    self._add(by, name, part)
            for part in parts:  # copies, so that forgetting an example does not drop its check
                self._keep(name, part)
            self._database.write(
                "INSERT OR REPLACE INTO releases VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
                *(name, by.name, time.time(), revision, made.time, made.algorithm, revision),
                *(is_unproven, camera),
            )
            confirmed = ["Confirmed without any bad part."] * is_unproven
            detail = " ".join([f"revision {revision}.", *evidence.summary, *confirmed])
            self._audit.add(by.name, "release", detail, name)
        return evidence

    def require_camera(self, author: str, name: str, camera: str) -> None:
        """Drop a release that was given under other camera settings."""
        if (release := self.get(name)) and release.camera != camera:
            with self._database.writing():
                self._database.write(
                    "UPDATE releases SET camera = ? WHERE job = ? AND camera IS NULL", camera, name
                )
                if self._database.write(
                    "DELETE FROM releases WHERE job = ? AND camera != ? RETURNING job", name, camera
                ):
                    self._audit.add(author, "release", "dropped, as the camera's settings have changed", name)

    def withdraw(self, by: Person, name: str) -> None:
        """Take a job's release back."""
        by.must_be_engineer("withdraw a release")
        with self._database.writing():
            if not self._database.write("DELETE FROM releases WHERE job = ? RETURNING job", name):
                raise StationError(f"{name} is not released.")
            self._audit.add(by.name, "release", "withdrawn", name)

    def recheck(self, name: str, snapshot: Snapshot) -> Evidence:
        """Check a revision on the standing release's parts. One that passes is noted, to fall back on."""
        evidence = self.weigh(snapshot, self.known_parts(name))
        is_confirmed = (release := self.get(name)) and release.without_bad_parts
        if not (evidence.objection or evidence.has_met_bad_part or is_confirmed):
            return replace(evidence, objection="no known bad part is left, so it needs releasing again")
        if not evidence.objection:
            self._database.write("UPDATE releases SET approved = ? WHERE job = ?", snapshot.revision, name)
        return evidence

    def weigh(self, snapshot: Snapshot, parts: Sequence[KnownPart]) -> Evidence:
        """Return the evidence of these parts. The last is kept, as a release needs it three times."""
        names = frozenset((part.hash, part.name, part.good, part.taught) for part in parts)
        key = snapshot.state, snapshot.contents.revision.settings, snapshot.contents.examples, names
        if (last := self._last_weighed) and last[0] == key:
            return replace(last[1], revision=snapshot.revision)
        evidence = weigh(snapshot, parts)
        if all(check.verdict != "error" for check in evidence.checks):  # an error may not come again
            self._last_weighed = key, evidence
        return evidence

    def _add(self, by: Person, name: str, part: KnownPart) -> None:
        self._keep(name, part)
        self._audit.add(by.name, "known part", f"added {part.name} as {'good' if part.good else 'bad'}", name)

    def _keep(self, name: str, part: KnownPart) -> None:
        self._database.write(
            "INSERT OR REPLACE INTO known_parts VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
            *(name, part.hash, part.name, part.good, part.taught, *pack(part.image)),
            *(part.view, part.centre and json.dumps(part.centre)),
        )

    def known_parts(self, name: str) -> list[KnownPart]:
        """Return all that a job is checked on: the added parts, and its release's copies of examples."""
        rows = self._database.read("SELECT * FROM known_parts WHERE job = ? ORDER BY rowid", name)
        return [
            KnownPart(
                hash, title, bool(good), bool(own), unpack(data, views), view, centre and json.loads(centre)
            )
            for _, hash, title, good, own, data, views, view, centre in rows
        ]

    def _added_parts(self, name: str, job: Job, more: Sequence[KnownPart]) -> list[KnownPart]:
        for part in more:
            part.require_views(job.contents)
        return [*(part for part in self.known_parts(name) if not part.taught), *more]
