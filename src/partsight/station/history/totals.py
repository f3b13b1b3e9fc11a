"""Running totals, so that charts do not depend on how many parts there are."""

import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, get_args

import numpy as np

from partsight.result import Verdict
from partsight.station.faults import StationError
from partsight.station.history.database import Database
from partsight.station.history.records import MAP_CELLS, Record, Spot

_MINUTE, _HOUR, _DAY = 60, 3600, 86400
MINUTES_KEPT = 2 * _DAY  # at least, and for as long as their parts
_SCHEMA = """
CREATE TABLE IF NOT EXISTS totals (span INTEGER, start INTEGER, job TEXT, verdict TEXT, cause TEXT,
    parts INTEGER NOT NULL, cycle_ms REAL NOT NULL,
    PRIMARY KEY (span, start, job, verdict, cause)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS spots (job TEXT, day INTEGER, label TEXT, x INTEGER, y INTEGER,
    regions INTEGER NOT NULL, PRIMARY KEY (job, day, label, x, y)) WITHOUT ROWID;
"""


@dataclass(frozen=True)
class Counts:
    """How many parts got each verdict in a period."""

    verdicts: dict[str, int]
    parts: int
    passed_share: float | None
    cycle_ms: float | None  # the mean

    @classmethod
    def of(cls, rows: Sequence[tuple[str, int, float]]) -> "Counts":
        """Sum up rows of a verdict, its number of parts and their total cycle time."""
        verdicts = dict.fromkeys(get_args(Verdict), 0) | {verdict: parts for verdict, parts, _ in rows}
        if not (parts := sum(verdicts.values())):
            return cls(verdicts, 0, None, None)
        return cls(verdicts, parts, verdicts["pass"] / parts, sum(row[2] for row in rows) / parts)


class Totals:
    """Counts by minute and hour. A period is widened to whole minutes, or to hours after two days."""

    def __init__(self, database: Database) -> None:
        self._database = database
        database.define(_SCHEMA)

    def add(self, records: Sequence[Record], spots: Sequence[Spot], sign: int = 1) -> None:
        """Count the parts of one capture, or with a `sign` of -1 take them back."""
        first = records[0]
        for (verdict, cause), parts in Counter((record.verdict, record.cause) for record in records).items():
            for span in (_MINUTE, _HOUR):
                self._database.write(
                    """INSERT INTO totals VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE
                       SET parts = parts + excluded.parts, cycle_ms = cycle_ms + excluded.cycle_ms""",
                    *(span, int(first.time // span * span), first.job, verdict, cause),
                    *(sign * parts, sign * parts * first.cycle_ms),
                )
        for spot in spots:
            self._database.write(
                "INSERT INTO spots VALUES (?, ?, ?, ?, ?, 1) ON CONFLICT DO UPDATE SET regions = regions + 1",
                *(first.job, int(first.time // _DAY), *spot),
            )

    def prune_minutes(self, before: float) -> None:
        """Keep only the hourly totals of the time before this."""
        self._database.write("DELETE FROM totals WHERE span = ? AND start < ?", _MINUTE, before - _MINUTE)

    def counts(self, job: str | None = None, since: float = 0, until: float = np.inf) -> Counts:
        """Return the counts of a period, for one job or for all."""
        return Counts.of(self._sums("verdict", job, since, until))

    def trend(
        self, job: str | None = None, since: float = 0, until: float = np.inf, step: int = _HOUR
    ) -> dict[int, Counts]:
        """Return the counts of each `step` of seconds that saw a part, by the time of its start."""
        if step <= 0 or step % _MINUTE:
            raise StationError("A trend's step is a whole number of minutes, given in seconds.")
        steps: dict[int, list[Any]] = {}
        groups = f"start / {step:d} * {step:d}, verdict"
        for start, *row in self._sums(groups, job, since, until, by_minute=step % _HOUR > 0):
            steps.setdefault(start, []).append(row)
        return {start: Counts.of(rows) for start, rows in sorted(steps.items())}

    def causes(self, job: str | None = None, since: float = 0, until: float = np.inf) -> dict[str, int]:
        """Return why parts did not pass, the commonest first."""
        rows = sorted(self._sums("cause", job, since, until), key=lambda row: -row[1])
        return {cause: parts for cause, parts, _ in rows if cause}

    def defect_map(
        self, job: str, since: float = 0, until: float = np.inf, label: str | None = None
    ) -> np.ndarray:
        """Return how many regions fell in each cell of a grid over the part, in whole days of UTC."""
        grid = np.zeros((MAP_CELLS, MAP_CELLS), np.int64)
        for x, y, regions in self._database.read(
            """SELECT x, y, sum(regions) FROM spots
               WHERE job = ?1 AND day >= ?2 AND day < ?3 AND (?4 IS NULL OR label = ?4) GROUP BY x, y""",
            *(job, since // _DAY, until / _DAY, label),
        ):
            grid[y, x] = regions
        return grid

    def _sums(
        self, groups: str, job: str | None, since: float, until: float, by_minute: bool = False
    ) -> list[Any]:
        span = _MINUTE if by_minute or since > time.time() - MINUTES_KEPT else _HOUR
        return self._database.read(
            f"""SELECT {groups}, sum(parts), sum(cycle_ms) FROM totals
                WHERE span = ?1 AND start >= ?2 AND start < ?3 AND (?4 IS NULL OR job = ?4)
                GROUP BY {groups} HAVING sum(parts)""",
            *(span, since // span * span, until, job),
        )
