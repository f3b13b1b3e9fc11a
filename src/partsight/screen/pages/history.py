"""The History page: how many parts were stopped, why, where on the part, and which."""

import math
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass

import cv2
import numpy as np
from fastapi import Request
from nicegui import run, ui

from partsight.jobs.advice.nearest_good_example import pixels_of, placement_of
from partsight.jobs.teaching.drawing import first_task
from partsight.screen import charts
from partsight.screen.parts import part_name
from partsight.screen.pictures import Picture, Shown, shown
from partsight.screen.session import PageSession
from partsight.screen.verdicts import plain
from partsight.screen.widgets import (
    WORDS,
    address_of,
    badge,
    button,
    card,
    choice,
    count,
    field,
    group,
    link,
    link_button,
    midnight,
    nothing_here,
    text,
    when,
)
from partsight.sense.resampling import resize
from partsight.station.faults import NotFound
from partsight.station.history.parts import Filter
from partsight.station.history.records import Record, iso_time
from partsight.station.history.totals import Counts
from partsight.tasks.labels import is_good

_HOUR, _DAY = 3600, 86400
# The length of each period that ends now, and the step of its trend.
_PERIODS = {
    "Last hour": (_HOUR, 60),
    "Last 8 hours": (8 * _HOUR, 300),
    "Last 24 hours": (_DAY, 900),
    "Last 7 days": (7 * _DAY, _HOUR),
    "Last 30 days": (30 * _DAY, 6 * _HOUR),
    "Last year": (365 * _DAY, _DAY),
}
_DAYS_AGO, _STEP_IN_A_DAY = {"Today": 0, "Yesterday": 1}, 900
_PER_PAGE, _MOST_ALARMS, _MAP_SIDE = 25, 12, 480


@dataclass(frozen=True)
class _Figures:
    counts: Counts
    trend: dict[int, Counts]
    causes: dict[str, int]
    drift_alarms: list[float]
    map: Shown | None


async def show(session: PageSession, request: Request) -> None:
    """Build the page with the filters that are in the address."""
    await _History(session, request.query_params).load()


def _span_of(period: str) -> tuple[float, float, int]:
    """Return a period's start, its end and the step of its trend, in seconds."""
    if (days := _DAYS_AGO.get(period)) is not None:
        return midnight(days), midnight(days - 1), _STEP_IN_A_DAY
    length, step = _PERIODS[period]
    return time.time() - length, math.inf, step


class _History:
    def __init__(self, session: PageSession, asked: Mapping[str, str]) -> None:
        def picker(
            label: str, options: dict[str, str], usual: str, on_change: Callable[[], object]
        ) -> ui.select:
            # An address with any filter in it holds them all, but leaves out the empty ones.
            value = asked.get(label.lower(), "") if asked else usual
            return choice(label, options, value if value in options else usual, on_change)

        def search(label: str, key: str) -> ui.input:
            return (
                field(label, asked.get(key, "")).props("debounce=400").on_value_change(lambda: self._list())
            )

        self._session, self._station = session, session.station
        self._backdrops: dict[str, np.ndarray | None] = {}
        self._loads = 0
        jobs = {"": "All jobs"} | {name: name for name in self._station.jobs.names()}
        periods = {name: name for name in (*_DAYS_AGO, *_PERIODS)}
        active, cause = self._station.jobs.active, asked.get("cause", "")
        with group("column-fill fill"):
            with group("filters"):
                self._job = picker("Job", jobs, active.name if active else "", self.load)
                self._period = picker("Period", periods, "Last hour", self.load)
                self._verdict = picker("Verdict", {"": "Any"} | WORDS, "", self._list)
                self._cause = picker("Cause", {cause: plain(cause), "": "Any"}, "", self.load)
                self._part = search("Part ID", "part")
                self._serial = search("Serial begins", "serial")
                self._export = link_button("CSV", "", "download")
            self._charts = group("charts")
            self._parts = card(classes="rest list")

    def _filter(self) -> Filter:
        since, until, _ = _span_of(self._period.value)
        job, verdict, cause = (picked.value or None for picked in (self._job, self._verdict, self._cause))
        part_id, serial = self._part.value or None, (self._serial.value or "").strip() or None
        return Filter(job, verdict, cause, part_id, since, until, serial=serial)

    async def load(self) -> None:
        """Draw the charts and list the parts."""
        self._loads = turn = self._loads + 1
        step = _span_of(self._period.value)[2]
        figures = await self._session.ask(lambda _: self._figures(self._filter(), step))
        if not figures or turn != self._loads:
            return
        causes = {cause: plain(cause) for cause in (*figures.causes, self._cause.value) if cause}
        self._cause.set_options({"": "Any"} | causes)
        self._charts.visible = bool(figures.trend)
        with self._charts.clear():
            if figures.trend:
                stopped = 1 - (figures.counts.passed_share or 0)
                with card(f"Reject rate: {stopped:.1%} of {count(figures.counts.parts, 'part')}"):
                    charts.chart(charts.trend(figures.trend, step, figures.drift_alarms))
                with card("Why parts were stopped"):
                    if figures.causes:
                        charts.chart(charts.pareto({plain(name): n for name, n in figures.causes.items()}))
                    else:
                        text("None was.", "quiet")
                with card("Where defects fall, by whole days"), group("stage map"):
                    Picture().show(
                        figures.map, empty="No surface check" if self._job.value else "Choose a job"
                    )
        await self._list()

    def _figures(self, filter: Filter, step: int) -> _Figures:
        totals, job, span = self._station.history.totals, filter.job, (filter.since, filter.until)
        return _Figures(
            totals.counts(job, *span),
            totals.trend(job, *span, step),
            totals.causes(job, *span),
            self._drift_alarms(filter)[:_MOST_ALARMS],
            self._map(job, totals.defect_map(job, *span, filter.cause)) if job else None,
        )

    def _drift_alarms(self, filter: Filter) -> list[float]:
        """Return the times of the alarms that rang while the filter's job was on the line."""
        alarms, changeovers = (
            self._station.audit.entries(1000, action=name) for name in ("alarm", "changeover")
        )
        return [
            alarm.time
            for alarm in alarms
            if alarm.detail.startswith("drift:") and filter.since <= alarm.time < filter.until
            if filter.job
            in (None, next((change.job for change in changeovers if change.id < alarm.id), None))
        ]

    def _map(self, job: str, grid: np.ndarray) -> Shown | None:
        if job not in self._backdrops:
            self._backdrops[job] = self._backdrop(job)
        if (part := self._backdrops[job]) is None:
            return None
        heat = cv2.resize(cv2.GaussianBlur(grid.astype(np.float32), (0, 0), 0.8), part.shape[1::-1])
        share = np.sqrt(heat / max(float(heat.max()), 1e-9))[..., None]
        glow = np.array([255, 200, 40]) - share * np.array([0, 160, 10])
        cover = 0.65 * share  # the part shows through, also where defects fall all over it
        return shown((0.6 * np.atleast_3d(part) * (1 - cover) + glow * cover).astype(np.uint8))

    def _backdrop(self, name: str) -> np.ndarray | None:
        """Return a good example as the surface check sees it, which is what the map's grid lies over."""
        snapshot = self._session.snapshot(name)
        task = first_task(snapshot.contents, "has_limit") or ""
        goods = (example for example in snapshot.contents.examples_of(task) if is_good(example.label))
        if not (good := next(goods, None)):
            return None
        with self._station.jobs.reading(name) as job:
            pixels = pixels_of(job, snapshot, good)
        view = placement_of(snapshot, task, pixels, good.centre).crop(pixels)
        height, width = (max(1, round(_MAP_SIDE * side / max(view.shape[:2]))) for side in view.shape[:2])
        return resize(view, (width, height))

    async def _list(self) -> None:
        filter = self._filter()
        until = iso_time(filter.until) if filter.until < math.inf else None
        self._export.props["href"] = address_of(
            "/api/parts.csv", **vars(filter) | {"since": iso_time(filter.since), "until": until}
        )
        # The browser's Back button then returns to the same list.
        names = ("job", "period", "verdict", "cause", "part", "serial")
        inputs = (self._job, self._period, self._verdict, self._cause, self._part, self._serial)
        self._session.remember(
            "/history", **{name: one.value for name, one in zip(names, inputs, strict=True)}
        )
        await self._show_parts(filter, None)

    def _search(self, filter: Filter, before: int | None) -> list[Record]:
        """A part that came without an ID is listed under its number in the history, so that finds it too."""
        records = self._station.history.search(filter, _PER_PAGE + 1, before)
        if not (records or before) and (typed := filter.part_id or "").isdecimal() and len(typed) < 19:
            with suppress(NotFound):
                return [record for record in self._station.history.capture(int(typed)) if not record.part_id]
        return records

    async def _show_parts(self, filter: Filter, before: int | None) -> None:
        self._listed = filter
        records = await run.io_bound(self._search, filter, before)
        if filter is not self._listed:
            return
        with self._parts.clear():
            for record in records[:_PER_PAGE]:
                _entry(record)
            if not records:
                nothing_here("search_off", "No parts match", "Try a longer period, or fewer filters.")
            with group("spread"):
                if before:
                    button("Newest", self._list)
                if len(records) > _PER_PAGE:
                    button("Older", lambda: self._show_parts(filter, records[-2].id))


def _entry(record: Record) -> None:
    with link(address_of("/part", id=record.id), "entry"):
        badge(record.verdict)
        text(when(record.time), "time")
        with group("cell"):
            text(part_name(record))
            for serial in filter(None, (record.serial, record.second_serial)):
                text(serial, "quiet")
        text(plain(record.result["reason"]), "grow")
        text(f"{record.job} · revision {record.result['revision']} · {record.cycle_ms:.0f} ms", "quiet")
        ui.icon("chevron_right")


ROUTES = {"/history": show}
