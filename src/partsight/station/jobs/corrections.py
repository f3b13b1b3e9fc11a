"""Corrections by operators that wait for an engineer."""

import json
from dataclasses import dataclass

from pydantic import TypeAdapter

from partsight.result import Box
from partsight.station.accounts.access import Person
from partsight.station.faults import NotFound, StationError
from partsight.station.history.audit import Audit
from partsight.station.history.database import Database
from partsight.station.history.parts import LAST_ID
from partsight.station.jobs.changes import MOST_SET_ASIDE, LoggedChange
from partsight.station.runtime.frames import Frames, as_file, frame_of, pack, unpack

_MOST_PENDING = 200
_SCHEMA = """
CREATE TABLE IF NOT EXISTS pending (id INTEGER PRIMARY KEY AUTOINCREMENT, time REAL NOT NULL,
    author TEXT NOT NULL, job TEXT NOT NULL, task TEXT, label TEXT NOT NULL, part INTEGER, box TEXT NOT NULL,
    image BLOB NOT NULL, views TEXT, details TEXT NOT NULL DEFAULT '{}');
CREATE TABLE IF NOT EXISTS settled (change INTEGER NOT NULL, id, time, author, job, task, label, part, box,
    image, views, details);
"""
_COLUMNS = ("id", "time", "author", "job", "task", "label", "part", "box")
_DETAILS = {"view", "place", "centre", "regions", "replaces"}


@dataclass(frozen=True)
class Outline:
    """A region that an operator has marked with a box or a polygon."""

    label: str | None
    box: Box | None
    polygon: list[tuple[float, float]] | None


@dataclass(frozen=True)
class Pending:
    """A lesson that has been asked for."""

    id: int
    time: float
    author: str
    job: str
    task: str | None
    label: str
    part: int | None  # its id in the history
    box: Box | None
    view: str | None = None  # that of its task
    place: int | None = None  # from 1, if it is about one part of a tray
    centre: tuple[int, int] | None = None  # where that part lies, if it came from the history
    regions: tuple[Outline, ...] = ()
    replaces: tuple[str, ...] = ()  # the defects that the part had been taught as when this was asked


_ADAPTER = TypeAdapter(Pending)


class Corrections:
    """The table of pending corrections. Each has its own copy of the images."""

    def __init__(self, database: Database, audit: Audit) -> None:
        self._database, self._audit = database, audit
        database.define(_SCHEMA)

    def waiting(self) -> list[Pending]:
        """Return the corrections that wait, the oldest first."""
        return self._select("ORDER BY id")

    def ids(self) -> list[int]:
        """Return the ids of those that wait, the oldest first, without touching their images."""
        return [id for (id,) in self._database.read("SELECT id FROM pending ORDER BY id")]

    def get(self, id: int) -> Pending:
        """Return one correction, or raise `NotFound`."""
        if not (0 < id <= LAST_ID and (found := self._select("WHERE id = ?", id))):
            raise NotFound(f"No correction {id} is waiting.")
        return found[0]

    def frames(self, id: int) -> Frames:
        """Return all the images that were kept with a correction."""
        if not (
            rows := self._database.read("SELECT image, views FROM pending WHERE id = ?", self.get(id).id)
        ):
            raise NotFound(f"No correction {id} is waiting.")
        return unpack(*rows[0])

    def image(self, id: int) -> bytes:
        """Return the file that a correction would teach."""
        return as_file(frame_of(self.frames(id), self.get(id).view))

    def add(self, wanted: Pending, frames: Frames) -> int:
        """Store a correction, and return the id that it is given."""
        if len(self.ids()) >= _MOST_PENDING:
            raise StationError(f"{_MOST_PENDING} corrections are waiting for an engineer already.")
        images, details = pack(frames), _ADAPTER.dump_json(wanted, include=_DETAILS).decode()
        with self._database.writing():
            ((id,),) = self._database.write(
                "INSERT INTO pending VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) RETURNING id",
                *(wanted.time, wanted.author, wanted.job, wanted.task, wanted.label, wanted.part),
                *(json.dumps(wanted.box or []), *images, details),
            )
            self._audit.add(wanted.author, "correction", f"asked for {id}: {wanted.label}", wanted.job)
        return id

    def settle(self, by: Person, wanted: Pending, how: str, change: int | None = None) -> None:
        """Remove a correction, and write into the audit trail `how` it was settled.

        It is kept for a while under the id of the `change` that settled it, for `restore`.
        """
        with self._database.writing():
            if change:
                copy = "INSERT INTO settled SELECT ?, * FROM pending WHERE id = ? RETURNING rowid"
                for (newest,) in self._database.write(copy, change, wanted.id):
                    self._database.write("DELETE FROM settled WHERE rowid <= ?", newest - MOST_SET_ASIDE)
            self._database.write("DELETE FROM pending WHERE id = ?", wanted.id)
            self._audit.add(by.name, "correction", f"{how} {wanted.id}: {wanted.label}", wanted.job)

    def restore(self, by: Person, change: LoggedChange) -> int:
        """Let the corrections that a change settled wait again, and return how many were still kept."""
        with self._database.writing():
            restored = self._database.write(
                """INSERT INTO pending
                   SELECT id, time, author, ?, task, label, part, box, image, views, details
                   FROM settled WHERE change = ? RETURNING id, label""",
                *(change.job, change.id),
            )
            self._database.write("DELETE FROM settled WHERE change = ?", change.id)
            for id, label in restored:
                self._audit.add(by.name, "correction", f"brought back {id}: {label}", change.job)
        return len(restored)

    def _select(self, clauses: str, *values: object) -> list[Pending]:
        found = []
        query = f"SELECT {', '.join(_COLUMNS)}, details FROM pending {clauses}"
        for *row, box, details in self._database.read(query, *values):
            fields = dict(zip(_COLUMNS, (*row, json.loads(box) or None), strict=True))
            found.append(_ADAPTER.validate_python(fields | json.loads(details)))
        return found
