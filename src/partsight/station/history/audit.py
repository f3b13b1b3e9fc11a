"""Who taught or changed what. Entries are only ever added."""

import time
from dataclasses import dataclass

from partsight.station.history.database import Database
from partsight.station.history.text import storable

STATION = "(station)"  # no account can have such a name
_SCHEMA = """
CREATE TABLE IF NOT EXISTS audit (id INTEGER PRIMARY KEY, time REAL NOT NULL, author TEXT NOT NULL,
    action TEXT NOT NULL, detail TEXT NOT NULL, job TEXT);
"""


@dataclass(frozen=True)
class Entry:
    """One line of the audit trail."""

    id: int
    time: float
    author: str
    action: str
    detail: str
    job: str | None


class Audit:
    """The audit trail."""

    def __init__(self, database: Database) -> None:
        self._database = database
        database.define(_SCHEMA)

    def add(
        self, author: str, action: str, detail: str, job: str | None = None, at: float | None = None
    ) -> None:
        """Add an entry, dated now unless `at` gives the time."""
        self._database.write(
            "INSERT INTO audit VALUES (NULL, ?, ?, ?, ?, ?)",
            at or time.time(),
            author,
            action,
            storable(detail),
            job,
        )

    def entries(self, most: int = 100, before: int | None = None, action: str | None = None) -> list[Entry]:
        """Return entries, the newest first. For the next page, give the last one's id as `before`."""
        rows = self._database.read(
            """SELECT * FROM audit WHERE (?1 IS NULL OR id < ?1) AND (?2 IS NULL OR action = ?2)
               ORDER BY id DESC LIMIT ?3""",
            before,
            action,
            most,
        )
        return [Entry(*row) for row in rows]
