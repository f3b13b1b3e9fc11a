"""An engineer's word that a job may drive the gate, and the known parts that it rests on."""

import json
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

from partsight.errors import ImageError
from partsight.jobs.job import Job
from partsight.jobs.snapshot import Snapshot
from partsight.pipeline.capture import images_by_view
from partsight.station.accounts.access import Person
from partsight.station.faults import NotFound, StationError
from partsight.station.history.audit import Audit
from partsight.station.history.database import Database
from partsight.station.release.evidence import Evidence, weigh
from partsight.station.release.known_parts import KnownPart, own_examples
from partsight.station.runtime.frames import pack, unpack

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
        database.define(_SCHEMA)

    def get(self, name: str) -> Release | None:
        """Return a job's standing release."""
        rows = self._database.read("SELECT * FROM releases WHERE job = ?", name)
        return Release(*rows[0][1:]) if rows else None

    def add_known(self, by: Person, name: str, job: Job, part: KnownPart) -> None:
        """Add a part that the job is checked on, but not taught."""
        _require_views(job, [part])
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
        return weigh(snapshot, self._candidates(name, job, snapshot, more))

    def release(
        self,
        by: Person,
        name: str,
        job: Job,
        revision: int,
        camera: str,
        more: Sequence[KnownPart],
        without_bad_parts: bool,
    ) -> Evidence:
        """Release the `revision` whose evidence the engineer has seen. A refusal keeps none of `more`."""
        by.must_be_engineer("release a job")
        snapshot = job.snapshot()
        if snapshot.revision != revision:
            raise StationError(f"The job is at revision {snapshot.revision}; look at its evidence first.")
        parts = self._candidates(name, job, snapshot, more)
        if (evidence := weigh(snapshot, parts)).objection:
            raise StationError(f"Revision {revision} cannot be released: {evidence.objection}.")
        if (is_unproven := not evidence.has_met_bad_part) and not without_bad_parts:
            raise StationError(
                f"Revision {revision} cannot be released: it has never met a bad part. Add one, or confirm "
                "that you release it without: --without-bad-parts, or without_bad_parts=true over HTTP."
            )
        made = snapshot.contents.revision
        with self._database.writing():
            self._database.write("DELETE FROM known_parts WHERE job = ? AND taught", name)
            for part in more:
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
        evidence = weigh(snapshot, self._known(name))
        is_confirmed = (release := self.get(name)) and release.without_bad_parts
        if not (evidence.objection or evidence.has_met_bad_part or is_confirmed):
            return replace(evidence, objection="no known bad part is left, so it needs releasing again")
        if not evidence.objection:
            self._database.write("UPDATE releases SET approved = ? WHERE job = ?", snapshot.revision, name)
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

    def _known(self, name: str) -> list[KnownPart]:
        rows = self._database.read("SELECT * FROM known_parts WHERE job = ? ORDER BY rowid", name)
        return [
            KnownPart(
                hash, title, bool(good), bool(own), unpack(data, views), view, centre and json.loads(centre)
            )
            for _, hash, title, good, own, data, views, view, centre in rows
        ]

    def _candidates(
        self, name: str, job: Job, snapshot: Snapshot, more: Sequence[KnownPart]
    ) -> list[KnownPart]:
        _require_views(job, more)
        added = [part for part in self._known(name) if not part.taught]
        parts = (*own_examples(job, snapshot.contents), *added, *more)
        return list({part.hash: part for part in parts}.values())


def _require_views(job: Job, parts: Sequence[KnownPart]) -> None:
    """A bad part that lacks a view would be stopped for that alone."""
    for part in parts:
        try:
            images_by_view(part.image, job.contents.settings.views)
        except ImageError as error:
            raise ImageError(f"{part.name} cannot be a known part: {error}.") from None
