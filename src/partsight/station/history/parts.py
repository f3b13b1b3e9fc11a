"""Every part that the station has seen."""

import csv
import io
import json
import math
import threading
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from partsight.render.spreadsheet import ENCODING, as_text
from partsight.result import Verdict
from partsight.station.faults import NotFound
from partsight.station.history.database import Database
from partsight.station.history.records import Record
from partsight.station.history.totals import MINUTES_KEPT, Totals

_SCHEMA = """
CREATE TABLE IF NOT EXISTS parts (id INTEGER PRIMARY KEY AUTOINCREMENT, time REAL NOT NULL, job TEXT NOT NULL,
    part_id TEXT, source TEXT NOT NULL, verdict TEXT NOT NULL, cause TEXT NOT NULL, fault INTEGER NOT NULL,
    cycle_ms REAL NOT NULL, shadow INTEGER NOT NULL, version TEXT NOT NULL, result TEXT NOT NULL,
    number INTEGER);
CREATE INDEX IF NOT EXISTS parts_by_time ON parts (time);
CREATE INDEX IF NOT EXISTS parts_by_job ON parts (job);
CREATE INDEX IF NOT EXISTS parts_by_verdict ON parts (verdict);
CREATE INDEX IF NOT EXISTS parts_by_job_and_verdict ON parts (job, verdict);
CREATE INDEX IF NOT EXISTS parts_by_cause ON parts (cause, job, verdict);
CREATE INDEX IF NOT EXISTS parts_by_part_id ON parts (part_id);
CREATE INDEX IF NOT EXISTS parts_by_number ON parts (number) WHERE number IS NOT NULL;
"""
_COLUMNS = (
    *("id", "time", "job", "part_id", "source", "verdict", "reason", "bin"),
    *("revision", "state", "version", "ms", "cycle_ms", "shadow"),
)
_RARE = ("part_id", "number", "cause")
_BATCH = 500
LAST_ID = 2**63 - 1


@dataclass(frozen=True)
class Filter:
    job: str | None = None
    verdict: Verdict | None = None
    cause: str | None = None
    part_id: str | None = None
    since: float = 0
    until: float = math.inf
    number: int | None = None


EVERYTHING = Filter()


class History:
    def __init__(self, database: Database) -> None:
        self._database = database
        database.define(_SCHEMA)
        self.totals = Totals(database)
        self.settling = threading.RLock()
        """Held from adding a record until it can no longer be amended."""

    def add(self, record: Record, spots: Sequence[tuple[str, int, int]] = (), counts: bool = True) -> Record:
        """Return the record with its id. Only one that `counts` goes into the totals."""
        with self._database.writing():
            id = self._put(record)
            if counts:
                self.totals.add(record, spots)
        return replace(record, id=id)

    def amend(self, record: Record, amended: Record, counts: bool) -> None:
        """Put `amended`, which has the same id, in the place of `record`."""
        with self._database.writing():
            self._put(amended)
            if counts:
                self.totals.add(record, (), -1)
                self.totals.add(amended, ())

    def first_id(self) -> int:
        """Return the id of the oldest part, or of the next if there is none."""
        return self._database.read("SELECT min(id) FROM parts")[0][0] or self.last_id() + 1

    def last_id(self) -> int:
        rows = self._database.read("SELECT seq FROM sqlite_sequence WHERE name = 'parts'")
        return rows[0][0] if rows else 0

    def get(self, id: int) -> Record:
        if not (0 < id <= LAST_ID and (found := self._select("WHERE id = ?", id))):
            raise NotFound(f"There is no part {id} in the history.")
        return found[0]

    def after(self, id: int, most: int) -> list[Record]:
        """Oldest first, and only what is final."""
        with self.settling:
            return self._select("WHERE id > ? ORDER BY id LIMIT ?", id, most)

    def search(self, filter: Filter = EVERYTHING, most: int = 100, before: int | None = None) -> list[Record]:
        """Newest first. For the next page, give the last record's id as `before`."""
        return self._page(filter, most, *self._ids_within(filter, before))

    def csv(self, filter: Filter = EVERYTHING) -> Iterator[bytes]:
        """Newest first, in pieces, so that its size is no matter."""
        yield _csv_lines([[*_COLUMNS, "tasks", "measurements", "number"]]).encode(ENCODING)
        first, last = self._ids_within(filter, None)
        while records := self._page(filter, _BATCH, first, last):
            yield _csv_lines([_csv_row(each.to_dict()) for each in records]).encode(errors="replace")
            last = (records[-1].id or 0) - 1

    def prune(self, up_to: int) -> None:
        """Delete a few of the parts up to this id, so that no part waits for it. Hourly totals stay."""
        self._database.write(
            "DELETE FROM parts WHERE id IN (SELECT id FROM parts WHERE id <= ? ORDER BY id LIMIT 200)", up_to
        )
        if oldest := self._database.write("SELECT min(time) FROM parts")[0][0]:
            self.totals.prune_minutes(min(oldest, time.time() - MINUTES_KEPT))

    def _put(self, record: Record) -> int:
        result = json.dumps(record.result, separators=(",", ":"), allow_nan=False)
        values = (vars(record) | {"result": result}).values()
        statement = f"INSERT OR REPLACE INTO parts VALUES ({', '.join('?' * len(values))}) RETURNING id"
        return self._database.write(statement, *values)[0][0]

    def _ids_within(self, filter: Filter, before: int | None) -> tuple[int, int]:
        first, last = 0, LAST_ID
        if filter.since or filter.until < math.inf:
            ((first, last),) = self._database.read(
                """SELECT coalesce(min(id), 1), coalesce(max(id), 0) FROM parts INDEXED BY parts_by_time
                   WHERE time >= ? AND time < ?""",
                filter.since,
                filter.until,
            )
        return first, last if before is None else min(last, before - 1)

    def _page(self, filter: Filter, most: int, first: int, last: int) -> list[Record]:
        given = {
            name: value for name in (*_RARE, "job", "verdict") if (value := getattr(filter, name)) is not None
        }
        # Left alone, SQLite would walk a job's million parts in search of one rare value.
        index = next((f"INDEXED BY parts_by_{name}" for name in _RARE if name in given), "")
        in_time = "AND +time >= ? AND +time < ?" if first else ""
        tests = "".join(f"{name} = ? AND " for name in given)
        return self._select(
            f"""WHERE id IN (SELECT id FROM parts {index} WHERE {tests} id BETWEEN ? AND ?
                {in_time} ORDER BY id DESC LIMIT ?) ORDER BY id DESC""",
            *given.values(),
            first,
            last,
            *((filter.since, filter.until) if first else ()),
            most,
        )

    def _select(self, clauses: str, *values: object) -> list[Record]:
        rows = self._database.read(f"SELECT * FROM parts {clauses}", *values)
        return [Record(*(*row[:-2], json.loads(row[-2]), row[-1])) for row in rows]


def _csv_row(part: dict[str, Any]) -> list[object]:
    tasks = [
        " ".join(str(task[key]) for key in ("name", "verdict", "label", "score") if task[key] is not None)
        for task in part["tasks"]
    ]
    measurements = [
        f"{each['name']} {each['value']} {each['unit']}"
        for task in part["tasks"]
        for each in task["measurements"]
    ]
    return [
        *(part[column] for column in _COLUMNS),
        " | ".join(tasks),
        " | ".join(measurements),
        part["number"],
    ]


def _csv_lines(rows: Sequence[Sequence[object]]) -> str:
    csv.writer(text := io.StringIO()).writerows(map(as_text, rows))
    return text.getvalue()
