"""Every part that the station has seen."""

import json
import math
import threading
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from partsight.result import Verdict
from partsight.station.faults import NotFound
from partsight.station.history.database import Database
from partsight.station.history.export import as_csv
from partsight.station.history.records import Record, Spot
from partsight.station.history.totals import MINUTES_KEPT, Totals

_SCHEMA = """
CREATE TABLE IF NOT EXISTS parts (id INTEGER PRIMARY KEY AUTOINCREMENT, time REAL NOT NULL, job TEXT NOT NULL,
    part_id TEXT, source TEXT NOT NULL, verdict TEXT NOT NULL, cause TEXT NOT NULL, fault INTEGER NOT NULL,
    cycle_ms REAL NOT NULL, shadow INTEGER NOT NULL, version TEXT NOT NULL, result TEXT NOT NULL,
    number INTEGER, place INTEGER, places INTEGER NOT NULL DEFAULT 1, serial TEXT COLLATE NOCASE,
    second_serial TEXT COLLATE NOCASE);
CREATE INDEX IF NOT EXISTS parts_by_time ON parts (time);
CREATE INDEX IF NOT EXISTS parts_by_job ON parts (job);
CREATE INDEX IF NOT EXISTS parts_by_verdict ON parts (verdict);
CREATE INDEX IF NOT EXISTS parts_by_job_and_verdict ON parts (job, verdict);
CREATE INDEX IF NOT EXISTS parts_by_cause ON parts (cause, job, verdict);
CREATE INDEX IF NOT EXISTS parts_by_part_id ON parts (part_id);
CREATE INDEX IF NOT EXISTS parts_by_number ON parts (number) WHERE number IS NOT NULL;
CREATE INDEX IF NOT EXISTS parts_by_serial ON parts (serial) WHERE serial IS NOT NULL;
CREATE INDEX IF NOT EXISTS parts_by_second_serial ON parts (second_serial) WHERE second_serial IS NOT NULL;
"""
_RARE = ("part_id", "number", "cause")
# A range and not LIKE, so that % and _ stay text. No serial holds the last character of Unicode.
_SERIAL_TESTS = [f"{column} BETWEEN ? AND ? || char(1114111)" for column in ("serial", "second_serial")]
_IDS_BY_SERIAL = " UNION ALL ".join(f"SELECT id FROM parts WHERE {test}" for test in _SERIAL_TESTS)
_FEW_SERIALS = 20_000
_BATCH = 500
LAST_ID = 2**63 - 1


@dataclass(frozen=True)
class Filter:
    """Which parts to find. All that is given must hold."""

    job: str | None = None
    verdict: Verdict | None = None
    cause: str | None = None
    part_id: str | None = None
    since: float = 0
    until: float = math.inf
    number: int | None = None
    serial: str | None = None  # its beginning, in either case


EVERYTHING = Filter()


class History:
    """The table of parts, with the totals that are kept beside it."""

    def __init__(self, database: Database) -> None:
        self._database = database
        database.define(_SCHEMA)
        self.totals = Totals(database)
        self.settling = threading.RLock()
        """Held from adding a record until it can no longer be amended."""

    def add(self, record: Record, spots: Sequence[Spot] = (), counts: bool = True) -> Record:
        """Store a capture of one part, and return its record with its id."""
        return self.add_capture([record], spots, counts)[0]

    def add_capture(
        self, records: Sequence[Record], spots: Sequence[Spot] = (), counts: bool = True
    ) -> tuple[Record, ...]:
        """Store a capture's parts in one transaction, and return them with their ids.

        Only a capture that `counts` goes into the totals.
        """
        with self._database.writing():
            if counts:
                self.totals.add(records, spots)
            return tuple(replace(record, id=self._put(record)) for record in records)

    def amend(self, records: Sequence[Record], amended: Sequence[Record], counts: bool) -> None:
        """Put the `amended` records, which have the same ids, in the place of a capture's `records`."""
        with self._database.writing():
            if counts:
                self.totals.add(records, (), -1)
            self.add_capture(amended, (), counts)

    def first_id(self) -> int:
        """Return the id of the oldest part, or of the next if there is none."""
        return self._database.read("SELECT min(id) FROM parts")[0][0] or self.last_id() + 1

    def first_time(self) -> float:
        """Return the earliest time of any part, or 0."""
        return self._database.read("SELECT min(time) FROM parts")[0][0] or 0

    def first_capture(self) -> int:
        """Return the oldest capture of which any part is left, or the next if there is none."""
        following = self.last_id() + 1
        return next((record.capture or 0 for record in self._select("ORDER BY id LIMIT 1")), following)

    def last_id(self) -> int:
        """Return the last id that was given, or 0."""
        rows = self._database.read("SELECT seq FROM sqlite_sequence WHERE name = 'parts'")
        return rows[0][0] if rows else 0

    def get(self, id: int) -> Record:
        """Return one part, or raise `NotFound`."""
        if not (0 < id <= LAST_ID and (found := self._select("WHERE id = ?", id))):
            raise NotFound(f"There is no part {id} in the history.")
        return found[0]

    def capture(self, id: int) -> list[Record]:
        """Return all the parts that were captured together with this one, in the order of their places."""
        record = self.get(id)
        return self._select("WHERE id >= ?1 AND id < ?1 + ?2 ORDER BY id", record.capture, record.places)

    def after(self, id: int, most: int) -> list[Record]:
        """Return the parts that follow an id, the oldest first. None of them can still be amended."""
        with self.settling:
            return self._select("WHERE id > ? ORDER BY id LIMIT ?", id, most)

    def search(self, filter: Filter = EVERYTHING, most: int = 100, before: int | None = None) -> list[Record]:
        """Return parts, the newest first. For the next page, give the last record's id as `before`."""
        return next(self.pages(filter, most, before), [])

    def pages(
        self, filter: Filter, size: int, before: int | None = None, skip: int = 0
    ) -> Iterator[list[Record]]:
        """Yield pages of parts, the newest first, passing over `skip` ids after each page."""
        # Each indexed test first narrows the range of ids, which is then walked from its end.
        first, last = 0, LAST_ID if before is None else before - 1
        given = {
            name: value for name in (*_RARE, "job", "verdict") if (value := getattr(filter, name)) is not None
        }
        tests, values = [f"{name} = ?" for name in given], list(given.values())
        # Left alone, SQLite would walk a job's million parts in search of one rare value.
        index = next((f"INDEXED BY parts_by_{name}" for name in _RARE if name in given), "")
        if filter.since or filter.until < math.inf:
            ids = "SELECT id FROM parts INDEXED BY parts_by_time WHERE time >= ? AND time < ?"
            _, first, last = self._narrow(first, last, ids, filter.since, filter.until)
            tests.append("+time >= ? AND +time < ?")
            values += [filter.since, filter.until]
        if filter.serial:
            count, first, last = self._narrow(first, last, _IDS_BY_SERIAL, *[filter.serial] * 4)
            by_row = " OR ".join(f"+{test}" for test in _SERIAL_TESTS)
            tests.append(f"id IN ({_IDS_BY_SERIAL})" if count <= _FEW_SERIALS else f"({by_row})")
            values += [filter.serial] * 4
        clauses = f"""WHERE id IN (SELECT id FROM parts {index}
            WHERE {" AND ".join([*tests, "id BETWEEN ? AND ?"])} ORDER BY id DESC LIMIT ?) ORDER BY id DESC"""
        while records := self._select(clauses, *values, first, last, size):
            yield records
            last = (records[-1].id or 0) - 1 - skip

    def csv(self, filter: Filter = EVERYTHING) -> Iterator[bytes]:
        """Yield a CSV file of the parts, the newest first, in pieces so that it may be of any size."""
        return as_csv(self.pages(filter, _BATCH))

    def prune(self, up_to: int) -> None:
        """Delete a few of the parts up to this id, so that no part waits for it. Hourly totals stay."""
        self._database.write(
            "DELETE FROM parts WHERE id IN (SELECT id FROM parts WHERE id <= ? ORDER BY id LIMIT 200)", up_to
        )
        if oldest := self._database.write("SELECT min(time) FROM parts")[0][0]:
            self.totals.prune_minutes(min(oldest, time.time() - MINUTES_KEPT))

    def _put(self, record: Record) -> int:
        result = record.result
        if parts := result.get("parts"):  # its one part's tasks are the result's own, and most of the row
            result = result | {"parts": [parts[0] | {"tasks": None}]}
        text = json.dumps(result, separators=(",", ":"), allow_nan=False)
        values = (vars(record) | {"result": text}).values()
        statement = f"INSERT OR REPLACE INTO parts VALUES ({', '.join('?' * len(values))}) RETURNING id"
        return self._database.write(statement, *values)[0][0]

    def _narrow(self, first: int, last: int, ids: str, *values: object) -> tuple[int, int, int]:
        """Return how many ids a query gives, and the part of a range that they span."""
        ((count, low, high),) = self._database.read(
            f"SELECT count(*), min(id), max(id) FROM ({ids})", *values
        )
        return count, max(first, low or 1), min(last, high or 0)

    def _select(self, clauses: str, *values: object) -> list[Record]:
        records = []
        for row in self._database.read(f"SELECT * FROM parts {clauses}", *values):
            result = json.loads(row[11])
            for part in result.get("parts", ()):
                part["tasks"] = result["tasks"]
            records.append(Record(*(*row[:11], result, *row[12:])))
        return records
