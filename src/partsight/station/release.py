"""An engineer's word that a job may drive the gate, and the known parts that it rests on."""

import time
from collections.abc import Iterator
from dataclasses import dataclass

from partsight.evaluation.metrics import Rate
from partsight.images import encode_png, read_image
from partsight.jobs.job import Job
from partsight.jobs.snapshot import Snapshot
from partsight.jobs.store import file_hash
from partsight.result import Verdict
from partsight.station.access import Person
from partsight.station.database import Database
from partsight.station.faults import NotFound, StationError
from partsight.station.history.audit import Audit, storable
from partsight.station.labels import lets_through
from partsight.tasks.base import Example

# Every revision waits for these, so a large job is sampled.
_MOST_GOOD_EXAMPLES, _MOST_BAD_EXAMPLES = 8, 32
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


@dataclass(frozen=True)
class KnownPart:
    hash: str
    name: str
    good: bool
    taught: bool  # it is one of the job's own examples, which says less than a part it has not seen
    image: bytes


@dataclass(frozen=True)
class Check:
    hash: str
    name: str
    good: bool
    taught: bool
    verdict: Verdict
    reason: str


@dataclass(frozen=True)
class Evidence:
    revision: int
    checks: tuple[Check, ...]
    summary: tuple[str, ...]
    objection: str  # why it cannot drive the gate; empty if it can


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
        return _judge(snapshot, self._candidates(name, job, snapshot))

    def release(self, by: Person, name: str, job: Job, revision: int) -> Evidence:
        """`revision` is the one whose evidence the engineer has seen."""
        by.must_be_engineer("release a job")
        snapshot = job.snapshot()
        if snapshot.revision != revision:
            raise StationError(f"The job is at revision {snapshot.revision}; look at its evidence first.")
        parts = self._candidates(name, job, snapshot)
        if (evidence := _judge(snapshot, parts)).objection:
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
        evidence = _judge(snapshot, self._known(name))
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
        return list({each.hash: each for each in (*_own_examples(job, snapshot), *added)}.values())


def _own_examples(job: Job, snapshot: Snapshot) -> Iterator[KnownPart]:
    tasks, examples = snapshot.contents.settings.tasks, snapshot.contents.examples
    bad = {each.image: each for each in examples if lets_through(tasks[each.task], each.label) is False}
    good = {each.image: each for each in examples if each.image not in bad}
    for group, most in ((bad, _MOST_BAD_EXAMPLES), (good, _MOST_GOOD_EXAMPLES)):
        for example in _newest_of_each_label(list(group.values()))[:most]:
            data = job.file(example.file)
            data = encode_png(read_image(data, example.page)) if example.page else data
            yield KnownPart(file_hash(data), f"{example.label}: {example}", group is good, True, data)


def _newest_of_each_label(examples: list[Example]) -> list[Example]:
    """Labels take turns, so that a sample leaves none out."""
    by_label: dict[str, list[Example]] = {}
    for example in reversed(examples):
        by_label.setdefault(example.label, []).append(example)
    turns = [(turn, each) for group in by_label.values() for turn, each in enumerate(group)]
    return [each for _, each in sorted(turns, key=lambda pair: pair[0])]


def _judge(snapshot: Snapshot, parts: list[KnownPart]) -> Evidence:
    checks = []
    for part in parts:
        result = snapshot.inspect(part.image)
        checks.append(Check(part.hash, part.name, part.good, part.taught, result.verdict, result.reason))
    good, bad = ([each for each in checks if each.good == side] for side in (True, False))
    escapes = [each.name for each in bad if each.verdict == "pass"]
    passed = sum(each.verdict == "pass" for each in good)
    summary = [f"{passed} of {len(good)} known good parts pass."]
    if bad:
        summary.append(f"{len(bad) - len(escapes)} of {len(bad)} known bad parts are stopped.")
    else:
        summary.append("It has never met a bad part, so nothing shows that it would stop one.")
    if unseen := [each for each in bad if not each.taught]:
        rate = Rate(sum(each.verdict == "pass" for each in unseen), len(unseen))
        summary.append(f"Escapes among bad parts that were added as checks: {rate}.")
    elif bad:
        summary.append("It was taught all of those bad parts; add others as known parts to prove more.")
    objection = ""
    if escapes:
        objection = f"it passes {len(escapes)} of the known bad parts, such as {escapes[0]}"
    elif not passed:
        objection = "it passes no known good part" + (f" ({good[0].reason})" if good else "")
    return Evidence(snapshot.revision, tuple(checks), tuple(summary), objection)
