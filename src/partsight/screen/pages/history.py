"""The History page: how many parts were stopped, why, where on the part, and which."""

import time
from dataclasses import dataclass

import cv2
import numpy as np
from fastapi import Request
from nicegui import run, ui

from partsight.jobs.advice.nearest_good_example import pixels_of, placement_of
from partsight.jobs.teaching.drawing import first_task
from partsight.screen import charts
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
    nothing_here,
    text,
    when,
)
from partsight.sense.resampling import resize
from partsight.station.history.parts import Filter
from partsight.station.history.records import Record, iso_time
from partsight.station.history.totals import Counts
from partsight.tasks.labels import is_good

_HOUR, _DAY = 3600, 86400
# Each period's length, and the step of its trend.
_PERIODS = {
    "Last hour": (_HOUR, 60),
    "Last 8 hours": (8 * _HOUR, 300),
    "Last 24 hours": (_DAY, 900),
    "Last 7 days": (7 * _DAY, _HOUR),
    "Last 30 days": (30 * _DAY, 6 * _HOUR),
    "Last year": (365 * _DAY, _DAY),
}
_PER_PAGE, _MOST_ALARMS, _MAP_SIDE = 25, 12, 480


@dataclass(frozen=True)
class _Figures:
    counts: Counts
    trend: dict[int, Counts]
    causes: dict[str, int]
    drift_alarms: list[float]
    map: Shown | None


async def show(session: PageSession, request: Request) -> None:
    await _History(session).load()


class _History:
    def __init__(self, session: PageSession) -> None:
        self._session, self._station = session, session.station
        self._backdrops: dict[str, np.ndarray | None] = {}
        self._loads = 0
        jobs = {"": "All jobs"} | {name: name for name in self._station.jobs.names()}
        active = self._station.jobs.active
        with group("column-fill fill"):
            with group("filters"):
                self._job = choice("Job", jobs, active.name if active else "", self.load)
                self._period = choice("Period", list(_PERIODS), "Last hour", self.load)
                self._verdict = choice("Verdict", {"": "Any"} | WORDS, "", self._list)
                self._cause = choice("Cause", {"": "Any"}, "", self.load)
                self._part = field("Part ID").props("debounce=400").on_value_change(lambda: self._list())
                self._export = link_button("CSV", "", "download")
            self._charts = group("charts")
            self._parts = card(classes="rest list")

    def _filter(self) -> Filter:
        given = (each.value or None for each in (self._job, self._verdict, self._cause, self._part))
        return Filter(*given, since=time.time() - _PERIODS[self._period.value][0])  # type: ignore[misc, arg-type]

    async def load(self) -> None:
        self._loads = turn = self._loads + 1
        step = _PERIODS[self._period.value][1]
        figures = await self._session.ask(lambda _: self._figures(self._filter(), step))
        if not figures or turn != self._loads:
            return
        causes = {each: plain(each) for each in (*figures.causes, self._cause.value) if each}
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
        totals, job, since = self._station.history.totals, filter.job, filter.since
        alarms = [
            each.time
            for each in self._station.audit.entries(1000, action="alarm")
            if each.detail.startswith("drift:") and each.time >= since
        ]
        return _Figures(
            totals.counts(job, since),
            totals.trend(job, since, step=step),
            totals.causes(job, since),
            alarms[:_MOST_ALARMS],
            self._map(job, totals.defect_map(job, since, label=filter.cause)) if job else None,
        )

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
        """A good example as the surface check sees it, which is what the map's grid lies over."""
        snapshot = self._session.snapshot(name)
        task = first_task(snapshot.contents, "defects") or ""
        if not (
            good := next((each for each in snapshot.contents.examples_of(task) if is_good(each.label)), None)
        ):
            return None
        with self._station.jobs.reading(name) as job:
            pixels = pixels_of(job, snapshot, good)
        view = placement_of(snapshot, task, pixels).crop(pixels)
        height, width = (max(1, round(_MAP_SIDE * each / max(view.shape[:2]))) for each in view.shape[:2])
        return resize(view, (width, height))

    async def _list(self) -> None:
        filter = self._filter()
        self._export.props["href"] = address_of(
            "/api/parts.csv", **vars(filter) | {"since": iso_time(filter.since), "until": None}
        )
        await self._show_parts(filter, None)

    async def _show_parts(self, filter: Filter, before: int | None) -> None:
        self._listed = filter
        records = await run.io_bound(self._station.history.search, filter, _PER_PAGE + 1, before)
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
        text(when(record.time), "cell")
        text(f"{'Upload' if record.source == 'upload' else 'Part'} {record.part_id or record.id}", "cell")
        text(plain(record.result["reason"]), "grow")
        text(f"{record.job} · revision {record.result['revision']} · {record.cycle_ms:.0f} ms", "quiet")
        ui.icon("chevron_right")
