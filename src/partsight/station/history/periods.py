"""Days and shifts in the station's own time zone. Times are in seconds since 1970."""

from collections.abc import Iterable, Sequence
from datetime import date, datetime, time, timedelta
from typing import NamedTuple

from partsight.station.accounts.access import Person
from partsight.station.faults import StationError
from partsight.station.history.audit import Audit
from partsight.station.history.database import Database

MOST_SHIFTS = 4
_MEMO, _USUAL_STARTS = "shift starts", ("06:00", "14:00", "22:00")
_YEARS = range(2000, 2200)


class Period(NamedTuple):
    """A stretch of time that includes its start and not its end."""

    since: float
    until: float


def days(first: date, last: date) -> Period:
    """Return the whole days from one date to another, in either order. A day may have 23 or 25 hours."""
    first, last = sorted((first, last))
    if first.year not in _YEARS or last.year not in _YEARS:
        raise StationError(f"Choose dates from the years {_YEARS[0]} to {_YEARS[-1]}.")
    return Period(_at(first, time()), _at(last + timedelta(1), time()))


def shift(starts: Sequence[time], now: float, shifts_ago: int = 0) -> Period:
    """Return the shift that runs at a moment, or an earlier one. Each lasts until the next starts."""
    today = date.fromtimestamp(now)
    around = [today + timedelta(ahead) for ahead in range(-shifts_ago - 1, 2)]
    changes = sorted({_at(day, start) for day in around for start in starts})
    following = sum(change <= now for change in changes) - shifts_ago
    return Period(changes[following - 1], changes[following])


class Shifts:
    """The times of day at which the station's shifts start."""

    def __init__(self, database: Database, audit: Audit) -> None:
        self._database, self._audit = database, audit

    def starts(self) -> list[time]:
        return [time.fromisoformat(start) for start in self._database.recall(_MEMO, _USUAL_STARTS)]

    def set_starts(self, by: Person, starts: Iterable[str]) -> None:
        """Keep new times, given as in `06:00`."""
        by.must_be_engineer("change the shifts")
        try:
            kept = sorted({f"{datetime.strptime(start, '%H:%M'):%H:%M}" for start in starts})
        except ValueError:
            raise StationError("Give each shift's start in hours and minutes, such as 06:00.") from None
        if not 1 <= len(kept) <= MOST_SHIFTS:
            raise StationError(f"Give the start of at least one shift, and of at most {MOST_SHIFTS}.")
        with self._database.writing():
            self._database.remember(_MEMO, kept)
            self._audit.add(by.name, "shifts", f"start at {', '.join(kept)}")


def _at(day: date, clock: time) -> float:
    return datetime.combine(day, clock).timestamp()
