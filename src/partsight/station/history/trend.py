"""The reject rate over a period, in steps that suit its length, with the drift alarms that rang in it."""

import math
import time
from dataclasses import dataclass

from partsight.station.history.database import Database
from partsight.station.history.periods import Period
from partsight.station.history.totals import Counts, Totals

_HOUR, _DAY = 3600, 86400
_STEPS = (60, 300, 900, _HOUR, 6 * _HOUR, _DAY)  # up to 900 s, they fit the hours of every time zone
_MOST_STEPS, _MOST_ALARMS = 170, 12


@dataclass(frozen=True)
class Trend:
    """The counts of each step by the time of its start. A step that saw no part has None."""

    step: int
    counts: dict[int, Counts | None]
    drift_alarms: list[float]


def trend_of(database: Database, totals: Totals, job: str | None, period: Period) -> Trend:
    """Return the trend of one job or of all, up to the period's end or the present."""
    since, end = int(period.since), max(min(period.until, time.time()), period.since + 1)
    least, origin = (end - since) / _MOST_STEPS, since // _HOUR * _HOUR
    step = next((step for step in _STEPS if step >= least), math.ceil(least / _DAY) * _DAY)
    counts = totals.trend(job, *period, step, origin)
    if step < _HOUR and not counts:  # the minutes of old days have been pruned
        counts = totals.trend(job, *period, step := _HOUR, origin)
    starts = range(since - (since - origin) % step, math.ceil(end), step)
    return Trend(step, {start: counts.get(start) for start in starts}, _drift_alarms(database, job, period))


def _drift_alarms(database: Database, job: str | None, period: Period) -> list[float]:
    """An alarm names no job, so it belongs to that of the last changeover before it."""
    rows = database.read(
        """SELECT time FROM audit AS alarm
           WHERE action = 'alarm' AND detail LIKE 'drift:%' AND time >= ?1 AND time < ?2
           AND (?3 IS NULL OR ?3 = (SELECT job FROM audit WHERE action = 'changeover' AND id < alarm.id
                                    ORDER BY id DESC LIMIT 1))
           ORDER BY id DESC LIMIT ?4""",
        *(*period, job, _MOST_ALARMS),
    )
    return [at for (at,) in rows]
