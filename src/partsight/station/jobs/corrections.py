"""Corrections by operators that wait for an engineer."""

import json
from dataclasses import dataclass, replace

from partsight.result import Box
from partsight.station.accounts.access import Person
from partsight.station.faults import NotFound, StationError
from partsight.station.history.audit import Audit
from partsight.station.history.database import Database
from partsight.station.history.parts import LAST_ID

_MOST_PENDING = 200
_SCHEMA = """
CREATE TABLE IF NOT EXISTS pending (id INTEGER PRIMARY KEY AUTOINCREMENT, time REAL NOT NULL,
    author TEXT NOT NULL, job TEXT NOT NULL, task TEXT, label TEXT NOT NULL, part INTEGER, box TEXT NOT NULL,
    image BLOB NOT NULL);
"""


@dataclass(frozen=True)
class Pending:
    id: int
    time: float
    author: str
    job: str
    task: str | None
    label: str
    part: int | None
    box: Box | None


class Corrections:
    def __init__(self, database: Database, audit: Audit) -> None:
        self._database, self._audit = database, audit
        database.define(_SCHEMA)

    def waiting(self) -> list[Pending]:
        rows = self._database.read("SELECT id, time, author, job, task, label, part, box FROM pending")
        return [replace(Pending(*row), box=tuple(json.loads(row[-1])) or None) for row in rows]

    def get(self, id: int) -> Pending:
        if not (wanted := next((each for each in self.waiting() if each.id == id), None)):
            raise NotFound(f"No correction {id} is waiting.")
        return wanted

    def image(self, id: int) -> bytes:
        rows = self._database.read("SELECT image FROM pending WHERE id = ?", min(max(id, 0), LAST_ID))
        if not rows:
            raise NotFound(f"No correction {id} is waiting.")
        return rows[0][0]

    def add(self, wanted: Pending, image: bytes) -> int:
        """Returns the id that it is given."""
        if len(self.waiting()) >= _MOST_PENDING:
            raise StationError(f"{_MOST_PENDING} corrections are waiting for an engineer already.")
        with self._database.writing():
            ((id,),) = self._database.write(
                "INSERT INTO pending VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?) RETURNING id",
                *(wanted.time, wanted.author, wanted.job, wanted.task, wanted.label, wanted.part),
                *(json.dumps(wanted.box or []), image),
            )
            self._audit.add(wanted.author, "correction", f"asked for {id}: {wanted.label}", wanted.job)
        return id

    def settle(self, by: Person, wanted: Pending, how: str) -> None:
        with self._database.writing():
            self._database.write("DELETE FROM pending WHERE id = ?", wanted.id)
            self._audit.add(by.name, "correction", f"{how} {wanted.id}: {wanted.label}", wanted.job)
