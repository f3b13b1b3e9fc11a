"""History's view of the parts: how many were stopped, why, where on the part, and which."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from nicegui import ui

from partsight.screen import charts
from partsight.screen.history import part_list
from partsight.screen.history.defect_map import DefectMaps
from partsight.screen.pictures import Picture, Shown
from partsight.screen.session import PageSession
from partsight.screen.widgets import (
    WORDS,
    address_of,
    button,
    card,
    choice,
    count,
    field,
    group,
    link_button,
    nothing_here,
    text,
)
from partsight.screen.wording import plain
from partsight.station.history.parts import Filter
from partsight.station.history.periods import Period
from partsight.station.history.records import iso_time
from partsight.station.history.totals import Counts
from partsight.station.history.trend import Trend, trend_of

CSV = "/history.csv"
_PER_PAGE = 25


@dataclass(frozen=True)
class _Figures:
    counts: Counts
    trend: Trend
    causes: dict[str, int]
    maps: dict[str, Shown | None]


class PastParts:
    """Three charts above a list with its own filters. `on_change` is called when `query` has changed."""

    def __init__(self, session: PageSession, asked: Mapping[str, str], on_change: Callable[[], None]) -> None:
        def search(label: str, key: str) -> ui.input:
            typed = field(label, asked.get(key, "")).props("debounce=400 maxlength=64")
            return typed.on_value_change(self._list)

        self._session, self._history, self._on_change = session, session.station.history, on_change
        self._maps, self._scope = DefectMaps(session), Filter()
        self._turns = {"charts": 0, "list": 0}  # an answer is dropped if a later question has been asked
        before, verdict, cause = (asked.get(key, "") for key in ("before", "verdict", "cause"))
        self._before = int(before) if before.isdecimal() and len(before) < 19 else None
        self._charts = group("charts")
        with group("filters"):
            self._verdict = choice(
                "Verdict", {"": "Any"} | WORDS, verdict if verdict in WORDS else "", self._list
            )
            self._cause = choice("Cause", {cause: plain(cause), "": "Any"}, cause, self._draw_and_list)
            self._part, self._serial = search("Part ID", "part"), search("Serial begins", "serial")
            self._export = link_button("CSV", "", "download")
        self._parts = card(classes="rest list")

    @property
    def query(self) -> dict[str, object]:
        inputs = {"verdict": self._verdict, "cause": self._cause, "part": self._part, "serial": self._serial}
        return {key: typed.value for key, typed in inputs.items()} | {"before": self._before}

    async def load(self, job: str | None, period: Period) -> None:
        """Show the parts of one job, or of all."""
        is_first, self._scope = not self._turns["charts"], Filter(job, since=period.since, until=period.until)
        await self._draw_and_list(self._before if is_first else None)

    def _filter(self) -> Filter:
        verdict, cause, part_id = (typed.value or None for typed in (self._verdict, self._cause, self._part))
        serial = (self._serial.value or "").strip() or None
        return replace(self._scope, verdict=verdict, cause=cause, part_id=part_id, serial=serial)

    async def _draw_and_list(self, before: int | None = None) -> None:
        self._turns["charts"] = turn = self._turns["charts"] + 1
        figures = await self._session.ask(lambda _: self._figures(self._filter()))
        if figures and turn == self._turns["charts"]:
            self._draw(figures)
            await self._list(before)

    def _figures(self, filter: Filter) -> _Figures:
        totals, job, period = self._history.totals, filter.job, Period(filter.since, filter.until)
        counts = totals.counts(job, *period)
        maps = self._maps.of(job, filter) if job and counts.parts else {}
        trend = trend_of(self._session.station.database, totals, job, period)
        return _Figures(counts, trend, totals.causes(job, *period), maps)

    def _draw(self, figures: _Figures) -> None:
        causes = {cause: plain(cause) for cause in (*figures.causes, self._cause.value) if cause}
        self._cause.set_options({"": "Any"} | causes)
        self._charts.clear().visible = bool(figures.counts.parts)
        if not figures.counts.parts:
            return
        stopped = 1 - (figures.counts.passed_share or 0)
        with self._charts:
            with card(f"Reject rate: {stopped:.1%} of {count(figures.counts.parts, 'part')}"):
                charts.chart(charts.trend(figures.trend))
            with card("Why parts were stopped"):
                if figures.causes:
                    charts.chart(
                        charts.pareto({plain(name): parts for name, parts in figures.causes.items()})
                    )
                else:
                    text("None was.", "quiet")
            with card("Where defects fall"):
                self._draw_map(figures.maps)

    def _draw_map(self, maps: Mapping[str, Shown | None]) -> None:
        if len(maps) > 1:
            picker = choice("Task", list(maps), next(iter(maps)), lambda: picture.show(maps[picker.value]))
        with group("stage map"):
            picture = Picture()
        picture.show(
            next(iter(maps.values()), None), empty="No surface check" if self._scope.job else "Choose a job"
        )

    async def _list(self, before: int | None = None) -> None:
        self._turns["list"] = turn = self._turns["list"] + 1
        self._before, filter = before, self._filter()
        self._on_change()
        # Parts that come later are neither on the page nor in its file.
        end = self._history.last_id() + 1
        times = {"since": iso_time(filter.since), "until": filter.until < math.inf and iso_time(filter.until)}
        self._export.props["href"] = address_of(CSV, **vars(filter) | times, before=end)
        pages = part_list.pages_of(self._history, filter, _PER_PAGE + 1, before or end)
        records = await self._session.ask(lambda _: next(pages, []))
        if records is None or turn != self._turns["list"]:
            return
        with self._parts.clear():
            for record in records[:_PER_PAGE]:
                part_list.entry(record)
            if not records:
                nothing_here("search_off", "No parts match", "Try a longer period, or fewer filters.")
            with group("spread"):
                if before:
                    button("Newest", self._list)
                if len(records) > _PER_PAGE:
                    button("Older", lambda: self._list(records[_PER_PAGE - 1].id))
