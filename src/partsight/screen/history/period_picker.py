"""Choosing a period in the station's time zone, and setting the times of its shifts."""

import math
import time
from collections.abc import Awaitable, Callable, Mapping
from datetime import date, timedelta
from itertools import zip_longest

from nicegui import ui

from partsight.screen.session import PageSession
from partsight.screen.widgets import button, choice, field, group, text
from partsight.station.faults import StationError
from partsight.station.history.periods import MOST_SHIFTS, Period, Shifts, days, shift

_DAYS_AGO = {"Today": 0, "Yesterday": 1}
_SHIFTS_AGO = {"This shift": 0, "Last shift": 1}
_DATES = "Dates"
_HOURS = {
    "Last hour": 1,
    "Last 8 hours": 8,
    "Last 24 hours": 24,
    "Last 7 days": 7 * 24,
    "Last 30 days": 30 * 24,
    "Last year": 365 * 24,
}


class PeriodPicker:
    """A list of periods, beside the dates or times that the chosen one stands for."""

    def __init__(
        self, session: PageSession, asked: Mapping[str, str], on_change: Callable[[], Awaitable[None]]
    ) -> None:
        self._session, self._on_change = session, on_change
        self._shifts = Shifts(session.station.database, session.station.audit)
        names = [*_SHIFTS_AGO, *_DAYS_AGO, _DATES, *_HOURS]
        name = asked["period"] if asked.get("period") in names else "Last hour"
        self._name = choice("Period", names, name, on_change)
        self._dates = {
            key: field(key.title(), asked.get(key, str(date.today())))
            .props("type=date stack-label debounce=400")
            .on_value_change(on_change)
            for key in ("from", "to")
        }
        self._span = text("", "span quiet")
        self._edit = button("Shifts…", self._edit_shifts)
        self._dialog = ui.dialog()

    @property
    def query(self) -> dict[str, str]:
        """What the page's address needs to show the same period again."""
        dates = {key: typed.value for key, typed in self._dates.items() if self._name.value == _DATES}
        return {"period": self._name.value, **dates}

    def settle(self) -> Period:
        """Return the chosen period as of now, and show its times. Raise if a date is not valid."""
        name = self._name.value
        for typed in self._dates.values():
            typed.visible = name == _DATES
        self._span.visible, self._edit.visible = name != _DATES, name in _SHIFTS_AGO
        period = self._period(name)
        end = "now" if period.until == math.inf else _minute(period.until)
        self._span.text = f"{_minute(period.since)}\nto {end}"
        return period

    def _period(self, name: str) -> Period:
        if name in _HOURS:  # from a whole minute, as the charts count by minutes
            return Period(time.time() // 60 * 60 - 3600 * _HOURS[name], math.inf)
        if name in _SHIFTS_AGO:
            return shift(self._shifts.starts(), time.time(), _SHIFTS_AGO[name])
        if name in _DAYS_AGO:
            return days(day := date.today() - timedelta(_DAYS_AGO[name]), day)
        try:
            return days(*(date.fromisoformat(typed.value or "") for typed in self._dates.values()))
        except ValueError:
            raise StationError("Choose the first and the last day.") from None

    def _edit_shifts(self) -> None:
        async def save() -> None:
            starts = [typed.value for typed in fields if typed.value]
            if await self._session.do(lambda by: self._shifts.set_starts(by, starts)):
                self._dialog.close()
                self._session.say("The shifts are saved.")
                await self._on_change()

        starts = [f"{start:%H:%M}" for start in self._shifts.starts()]
        with self._dialog.clear(), group("card sheet"):
            text("When do the shifts start?", "headline")
            text("Each lasts until the next one starts, on every day. Clear those that you do not have.")
            fields = [
                field(f"Shift {index + 1}", start or "").props("type=time stack-label clearable")
                for index, start in zip_longest(range(MOST_SHIFTS), starts)
            ]
            with group("spread even"):
                button("Cancel", self._dialog.close)
                button("Save", save, look="primary")
        self._dialog.open()


def _minute(seconds: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(seconds))
