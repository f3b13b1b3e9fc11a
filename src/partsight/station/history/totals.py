"""Running totals, so that charts do not depend on how many parts there are."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, get_args

import numpy as np

from partsight.result import Verdict
from partsight.station.faults import StationError
from partsight.station.history.database import Database
from partsight.station.history.records import MAP_CELLS, Record, Spot

_MINUTE, _HOUR, _DAY = 60, 3600, 86400
_NEVER = 2**40  # seconds since 1970
MINUTES_KEPT = 2 * _DAY  # at least, and for as long as their parts
_SCHEMA = """
CREATE TABLE IF NOT EXISTS totals (span INTEGER, start INTEGER, job TEXT, verdict TEXT, cause TEXT,
    parts INTEGER NOT NULL, cycle_ms REAL NOT NULL,
    PRIMARY KEY (span, start, job, verdict, cause)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS spots (span INTEGER, start INTEGER, job TEXT, label TEXT, x INTEGER, y INTEGER,
    task TEXT, regions INTEGER NOT NULL, PRIMARY KEY (span, start, job, label, x, y, task)) WITHOUT ROWID;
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
    """Counts by minute and hour, and regions by minute and day.

    A period is widened to whole minutes, or to the longer spans where its minutes have been pruned.
    """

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
        for spot, span in product(spots, (_MINUTE, _DAY)):
            self._database.write(
                """INSERT INTO spots VALUES (?, ?, ?, ?, ?, ?, ?, 1)
                   ON CONFLICT DO UPDATE SET regions = regions + 1""",
                *(span, int(first.time // span * span), first.job, *Spot(*spot)),
            )

    def prune_minutes(self, before: float) -> None:
        """Keep only the longer spans of the time before this."""
        for table in ("totals", "spots"):
            self._database.write(
                f"DELETE FROM {table} WHERE span = ? AND start < ?", _MINUTE, before - _MINUTE
            )

    def counts(self, job: str | None = None, since: float = 0, until: float = np.inf) -> Counts:
        """Return the counts of a period, for one job or for all."""
        return Counts.of(self._sums("verdict", job, since, until))

    def trend(
        self,
        job: str | None = None,
        since: float = 0,
        until: float = np.inf,
        step: int = _HOUR,
        origin: int = 0,
    ) -> dict[int, Counts]:
        """Return the counts of each `step` of seconds that saw a part, by the time of its start.

        Steps are counted from `origin`, which is a whole hour of UTC at or before `since`.
        """
        if step <= 0 or step % _MINUTE:
            raise StationError("A trend's step is a whole number of minutes, given in seconds.")
        steps: dict[int, list[Any]] = {}
        groups = f"start - (start - {origin:d}) % {step:d}, verdict"
        for start, *row in self._sums(groups, job, since, until, _MINUTE if step % _HOUR else _HOUR):
            steps.setdefault(start, []).append(row)
        return {start: Counts.of(rows) for start, rows in sorted(steps.items())}

    def causes(self, job: str | None = None, since: float = 0, until: float = np.inf) -> dict[str, int]:
        """Return why parts did not pass, the commonest first."""
        rows = sorted(self._sums("cause", job, since, until), key=lambda row: -row[1])
        return {cause: parts for cause, parts, _ in rows if cause}

    def defect_maps(
        self, job: str, since: float = 0, until: float = np.inf, label: str | None = None
    ) -> dict[str, np.ndarray]:
        """Return, for each task that found any, how many regions fell in each cell of its grid."""
        grids: dict[str, np.ndarray] = defaultdict(lambda: np.zeros((MAP_CELLS, MAP_CELLS), np.int64))
        for task, x, y, regions in self._database.read(
            f"""SELECT task, x, y, sum(sign * regions) AS found FROM {_within("spots", _DAY, since, until)}
                WHERE job = ?1 AND (?2 IS NULL OR label = ?2) GROUP BY task, x, y HAVING found""",
            *(job, label),
        ):
            grids[task][y, x] = regions
        return dict(grids)

    def defect_map(self, job: str) -> np.ndarray:
        """Return the sum of a job's `defect_maps`, over all time."""
        return sum(self.defect_maps(job).values(), np.zeros((MAP_CELLS, MAP_CELLS), np.int64))

    def _sums(self, groups: str, job: str | None, since: float, until: float, span: int = _HOUR) -> list[Any]:
        return self._database.read(
            f"""SELECT {groups}, sum(sign * parts) AS counted, sum(sign * cycle_ms)
                FROM {_within("totals", span, since, until)}
                WHERE ?1 IS NULL OR job = ?1 GROUP BY {groups} HAVING counted""",
            job,
        )


def _within(table: str, span: int, since: float, until: float) -> str:
    """Return a query for the whole spans that cover a period, less their minutes that lie outside it."""
    first, end = int(since // _MINUTE) * _MINUTE, math.ceil(min(until, _NEVER) / _MINUTE) * _MINUTE
    wide_first, wide_end = first // span * span, math.ceil(end / span) * span
    pieces = (1, span, wide_first, wide_end), (-1, _MINUTE, wide_first, first), (-1, _MINUTE, end, wide_end)
    queries = (
        f"SELECT {sign} AS sign, * FROM {table} WHERE span = {length} AND start >= {low} AND start < {high}"
        for sign, length, low, high in pieces
    )
    return f"({' UNION ALL '.join(queries)})"
