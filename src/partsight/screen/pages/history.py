"""The History page: the parts of a job and a period, or their measurements."""

from collections.abc import Mapping
from functools import partial

from fastapi import Request
from fastapi.responses import StreamingResponse

from partsight.screen.history import part_list
from partsight.screen.history.control_chart import ControlChart
from partsight.screen.history.past_parts import PastParts
from partsight.screen.history.period_picker import PeriodPicker
from partsight.screen.session import PageSession
from partsight.screen.widgets import address_of, button, choice, group, nothing_here
from partsight.station.api.guard import TheStation
from partsight.station.api.history import Search, csv_response
from partsight.station.api.inputs import Number
from partsight.station.faults import StationError

_TABS = {"": "Parts", "measurements": "Measurements"}


async def show(session: PageSession, request: Request) -> None:
    """Build the page with the filters that are in the address."""
    await _History(session, request.query_params).load()


def download(station: TheStation, filter: Search, before: Number | None = None) -> StreamingResponse:
    """Return the page's list as a CSV file."""
    return csv_response(part_list.as_csv(station.history, filter, before), "history.csv")


class _History:
    def __init__(self, session: PageSession, asked: Mapping[str, str]) -> None:
        self._session, active = session, session.station.jobs.active
        self._tab = asked["show"] if asked.get("show") in _TABS else ""
        # An address with any filter in it holds them all, but leaves out the empty ones.
        job = asked.get("job", "") if asked or not active else active.name
        jobs = {"": "All jobs"} | {name: name for name in (*session.station.jobs.names(), job) if name}
        with group("history column-fill fill"):
            with group("filters"):
                self._job = choice("Job", jobs, job, self.load)
                self._period = PeriodPicker(session, asked, self.load)
                with group("tabs"):
                    for tab, name in _TABS.items():
                        button(name, partial(self._open, tab), look="chosen" * (tab == self._tab))
            self._refusal = group("rest")
            with group("column-fill rest") as self._body:
                self._view = (ControlChart if self._tab else PastParts)(session, asked, self._remember)

    async def load(self) -> None:
        """Show the chosen job and period, or why that is no period."""
        try:
            period = self._period.settle()
        except StationError as error:
            self._body.visible, self._refusal.visible = False, True
            with self._refusal.clear():
                nothing_here("event_busy", str(error), "")
        else:
            self._body.visible, self._refusal.visible = True, False
            await self._view.load(self._job.value or None, period)

    def _open(self, tab: str) -> None:
        self._session.go(address_of("/history", show=tab, job=self._job.value, **self._period.query))

    def _remember(self) -> None:
        query = {"show": self._tab, "job": self._job.value, **self._period.query, **self._view.query}
        self._session.remember("/history", **query)
