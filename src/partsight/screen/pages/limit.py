"""The Limit page: how strict the surface check is, and what a change would have done."""

from functools import partial

from fastapi import Request
from nicegui import run, ui

from partsight.jobs.snapshot import Snapshot
from partsight.screen import charts
from partsight.screen.pictures import SMALL, Shown, album, thumbnail
from partsight.screen.session import PageSession
from partsight.screen.widgets import (
    WORDS,
    address_of,
    badge,
    button,
    card,
    count,
    group,
    link,
    link_button,
    no_job,
    note,
    nothing_here,
    text,
)
from partsight.station.accounts.access import Person
from partsight.station.faults import StationError
from partsight.station.history.parts import Filter
from partsight.station.jobs.active import ActiveJob
from partsight.station.jobs.lessons import Taught, settings_change
from partsight.station.jobs.preview import Preview
from partsight.tasks.defects.task import DefectsTask
from partsight.tasks.labels import is_good

_RATES = (0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.35, 0.5)
_MOST_REJUDGED, _MOST_DEFECTS, _MOST_PAST = 60, 24, 200


async def show(session: PageSession, request: Request) -> None:
    if not (active := session.station.jobs.active):
        no_job()
        return
    names = [name for name, step in active.newest.tasks.items() if step.settings.kind == "defects"]
    ready = await run.io_bound(lambda: [name for name in names if active.newest.tasks[name].task.ready])
    if not ready:
        nothing_here(
            "tune", "No limit to set yet", "It needs a surface check that has been taught good parts."
        )
        return
    name = asked if (asked := request.query_params.get("task", "")) in ready else ready[0]
    await _Limit(session, active, name, ready).load()


def _surface(snapshot: Snapshot, name: str) -> DefectsTask:
    task = snapshot.tasks[name].task
    assert isinstance(task, DefectsTask)
    return task


class _Limit:
    def __init__(self, session: PageSession, active: ActiveJob, name: str, names: list[str]) -> None:
        self._session, self._active, self._name = session, active, name
        self._snapshot = active.newest
        self._task = _surface(self._snapshot, name)
        self._rates = sorted({*_RATES, self._task.settings.false_rejects})
        self._defects: list[float] = []
        self._proposed: float | None = None
        self._previewed: float | None = None
        self._is_previewing = False
        with group("split"):
            with group("column-fill"):
                with group("chips"):
                    for each in names if len(names) > 1 else ():
                        link_button(each, address_of("/limit", task=each), look="chosen" * (each == name))
                self._plot = card(classes="rest")
                with card("Sensitivity"):
                    at = self._rates.index(self._task.settings.false_rejects)
                    self._slider = ui.slider(min=0, max=len(self._rates) - 1, value=at, on_change=self._move)
                    self._slider.props("markers snap track-size=10px thumb-size=38px aria-label=Sensitivity")
                    with group("figures"):
                        text("Lenient: misses more", "quiet")
                        text("Strict: rejects more", "quiet")
                    self._meaning = text("", "headline")
            with group("column-fill"):
                self._changes = card(classes="rest")
                self._apply = button("Apply", self._keep, "done", "primary tall")

    @property
    def _rate(self) -> float:
        return self._rates[max(0, min(int(self._slider.value or 0), len(self._rates) - 1))]

    async def load(self) -> None:
        past = await run.io_bound(self._session.station.history.search, Filter(self._active.name), _MOST_PAST)
        tasks = [task for each in past for task in each.result["tasks"] if task["name"] == self._name]
        self._past = [task["score"] for task in tasks if task["score"] is not None]
        await self._move()
        ui.timer(0, self._score_defects, once=True)

    async def _score_defects(self) -> None:
        bad = [each for each in self._task.examples if not is_good(each.label)][-_MOST_DEFECTS:]
        job, snapshot = self._active.job, self._snapshot
        if results := await self._session.ask(
            lambda _: [snapshot.inspect(job.image_of(each)) for each in bad]
        ):
            self._defects = [
                task.score or 0 for each in results for task in each.tasks if task.name == self._name
            ]
            self._draw()

    def _draw(self) -> None:
        rows = {
            "Good examples": (self._task.held_out_scores.round(3).tolist(), charts.GREEN),
            "Taught defects": (self._defects, charts.RED),
            "Recent parts": (self._past, charts.BLUE),
        }
        with self._plot.clear():
            text(f"Scores of {self._name}: a part to the right of the limit is rejected", "title")
            charts.chart(charts.scores(rows, self._task.detector.limit, self._proposed))

    async def _move(self) -> None:
        self._meaning.text = f"Set to reject about 1 good part in {1 / self._rate:,.0f}"
        self._apply.enabled, self._previewed = False, None
        with self._changes.clear():
            text("Judging recent parts again…", "quiet")
        if self._is_previewing:  # that call goes on to the newest position when it is done
            return
        self._is_previewing = True
        try:
            rate, outcome = None, None
            while rate != self._rate:
                rate = self._rate
                unchanged = rate == self._task.settings.false_rejects
                outcome = None if unchanged else await self._session.ask(self._rehearse)
        finally:
            self._is_previewing = False
        self._proposed = outcome[0] if outcome else None
        self._apply.enabled, self._previewed = bool(outcome), rate if outcome else None
        self._draw()
        with self._changes.clear():
            text("What would change", "title")
            if outcome:
                self._list_changes(*outcome[1:])
            else:
                text("Move the slider to see which recent parts would get another verdict.", "quiet")

    def _rehearse(self, by: Person) -> tuple[float, Preview, list[Shown | None]]:
        station, job = self._session.station, self._active.name
        change = settings_change(self._name, {"false_rejects": self._rate}, by.name)
        limit = _surface(self._active.job.rehearse(change), self._name).detector.limit
        preview = station.teaching.preview(change, _MOST_REJUDGED, job)
        pictures = [
            album.get(each.id, SMALL, partial(station.recorder.image, each.id)) for each in preview.changed
        ]
        return limit, preview, pictures

    def _list_changes(self, preview: Preview, pictures: list[Shown | None]) -> None:
        passing = sum(each.becomes == "pass" for each in preview.changed)
        text(f"{len(preview.changed)} of the last {count(preview.checked, 'part')} with an image", "headline")
        if passing:
            note(f"{count(passing, 'stopped part')} would pass. Look at each before you apply it.", "review")
        if not self._defects:
            note("It has been taught no defect, so nothing shows what this would let through.", "info")
        with group("gallery"):
            for each, picture in zip(preview.changed, pictures, strict=True):
                with link(address_of("/part", id=each.id), "tile"):
                    thumbnail(picture)
                    text(f"was {WORDS[each.was]}", "label")
                    badge(each.becomes)

    async def _keep(self) -> None:
        station, rate = self._session.station, self._previewed

        def keep(by: Person) -> Taught:
            if rate is None:
                raise StationError("Wait until the page shows what would change.")
            return station.teaching.configure(by, self._name, {"false_rejects": rate}, self._active.name)

        if await self._session.teach(keep):
            self._snapshot = self._active.newest
            self._task = await run.io_bound(_surface, self._snapshot, self._name)
            await self._move()
