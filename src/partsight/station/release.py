"""An engineer's word that a job may drive the gate, and the known parts that it rests on."""

import time
from dataclasses import dataclass

from partsight.images import read_image
from partsight.jobs.job import Job
from partsight.jobs.snapshot import Snapshot
from partsight.jobs.store import file_hash
from partsight.station.access import Person
from partsight.station.database import Database
from partsight.station.evidence import Evidence, KnownPart, own_examples, weigh
from partsight.station.faults import NotFound, StationError
from partsight.station.history.audit import Audit
from partsight.station.text import storable

_SCHEMA = """
CREATE TABLE IF NOT EXISTS releases (job TEXT PRIMARY KEY, author TEXT NOT NULL, time REAL NOT NULL,
    revision INTEGER NOT NULL, revision_time TEXT NOT NULL, algorithm INTEGER NOT NULL,
    approved INTEGER NOT NULL);
CREATE TABLE IF NOT EXISTS known_parts (job TEXT, hash TEXT, name TEXT NOT NULL, good INTEGER NOT NULL,
    taught INTEGER NOT NULL, bytes BLOB NOT NULL, PRIMARY KEY (job, hash));
"""


@dataclass(frozen=True)
class Release:
    author: str
    time: float
    revision: int
    revision_time: str  # tells this job from another that has taken its name
    algorithm: int
    approved: int  # the newest revision that has passed its check


class Releases:
    def __init__(self, database: Database, audit: Audit) -> None:
        self._database, self._audit = database, audit
        database.define(_SCHEMA)

    def get(self, name: str) -> Release | None:
        rows = self._database.read("SELECT * FROM releases WHERE job = ?", name)
        return Release(*rows[0][1:]) if rows else None

    def add_known(self, by: Person, name: str, image: bytes, good: bool, title: str = "") -> str:
        """A part that the job is checked on but not taught. Returns its hash."""
        by.must_be_engineer("add a known part")
        read_image(image)
        hash = file_hash(image)
        part = KnownPart(hash, storable(title) or f"part {hash[:8]}", good, False, image)
        with self._database.writing():
            self._keep(name, part)
            self._audit.add(by.name, "known part", f"added {part.name} as {'good' if good else 'bad'}", name)
        return hash

    def remove_known(self, by: Person, name: str, hash: str) -> None:
        by.must_be_engineer("remove a known part")
        with self._database.writing():
            rows = self._database.write(
                "DELETE FROM known_parts WHERE job = ? AND hash = ? AND NOT taught RETURNING name", name, hash
            )
            if not rows:
                raise NotFound("There is no such known part. A job's own examples change with a new release.")
            self._audit.add(by.name, "known part", f"removed {rows[0][0]}", name)

    def known_hashes(self, name: str) -> list[tuple[str, bool]]:
        return self._database.read("SELECT hash, good FROM known_parts WHERE job = ? ORDER BY hash", name)

    def evidence(self, name: str, job: Job) -> Evidence:
        """What a release of the newest revision would rest on."""
        snapshot = job.snapshot()
        return weigh(snapshot, self._candidates(name, job, snapshot))

    def release(self, by: Person, name: str, job: Job, revision: int) -> Evidence:
        """`revision` is the one whose evidence the engineer has seen."""
        by.must_be_engineer("release a job")
        snapshot = job.snapshot()
        if snapshot.revision != revision:
            raise StationError(f"The job is at revision {snapshot.revision}; look at its evidence first.")
        parts = self._candidates(name, job, snapshot)
        if (evidence := weigh(snapshot, parts)).objection:
            raise StationError(f"Revision {revision} cannot be released: {evidence.objection}.")
        made = snapshot.contents.revision
        with self._database.writing():
            self._database.write("DELETE FROM known_parts WHERE job = ? AND taught", name)
            for part in parts:  # copies, so that forgetting an example does not drop its check
                self._keep(name, part)
            self._database.write(
                "INSERT OR REPLACE INTO releases VALUES (?, ?, ?, ?, ?, ?, ?)",
                *(name, by.name, time.time(), revision, made.time, made.algorithm, revision),
            )
            self._audit.add(by.name, "release", f"revision {revision}. {' '.join(evidence.summary)}", name)
        return evidence

    def withdraw(self, by: Person, name: str) -> None:
        by.must_be_engineer("withdraw a release")
        with self._database.writing():
            if not self._database.write("DELETE FROM releases WHERE job = ? RETURNING job", name):
                raise StationError(f"{name} is not released.")
            self._audit.add(by.name, "release", "withdrawn", name)

    def recheck(self, name: str, snapshot: Snapshot) -> Evidence:
        """On the parts of the standing release. A revision that passes is noted, to fall back on."""
        evidence = weigh(snapshot, self._known(name))
        if not evidence.objection:
            self._database.write("UPDATE releases SET approved = ? WHERE job = ?", snapshot.revision, name)
        return evidence

    def _keep(self, name: str, part: KnownPart) -> None:
        self._database.write(
            "INSERT OR REPLACE INTO known_parts VALUES (?, ?, ?, ?, ?, ?)", name, *vars(part).values()
        )

    def _known(self, name: str) -> list[KnownPart]:
        rows = self._database.read("SELECT * FROM known_parts WHERE job = ? ORDER BY rowid", name)
        return [
            KnownPart(hash, title, bool(good), bool(own), data) for _, hash, title, good, own, data in rows
        ]

    def _candidates(self, name: str, job: Job, snapshot: Snapshot) -> list[KnownPart]:
        added = [each for each in self._known(name) if not each.taught]
        return list({each.hash: each for each in (*own_examples(job, snapshot), *added)}.values())
