"""The Limit page: how strict the surface check is, and what a change would have done."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from fastapi import Request
from nicegui import run, ui

from partsight.jobs.snapshot import Snapshot
from partsight.result import TaskResult
from partsight.screen import charts
from partsight.screen.parts import inspect_view, windows_around
from partsight.screen.pictures import SMALL, Shown, album, thumbnail
from partsight.screen.session import PageSession, sentence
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
from partsight.station.faults import NotFound, StationError
from partsight.station.history.parts import Filter
from partsight.station.jobs.active import ActiveJob
from partsight.station.jobs.lessons import Taught, settings_change
from partsight.station.jobs.preview import Changed, Preview, judge_again
from partsight.station.jobs.trays import centre_of, part_at
from partsight.tasks.base import Example
from partsight.tasks.labels import is_good

_RATES = (0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.35, 0.5)
_MOST_REJUDGED, _MOST_DEFECTS, _MOST_PAST = 60, 24, 200


@dataclass(frozen=True)
class _Proposal:
    """What another false reject rate would do, compared with the revision that judges parts now."""

    limit: float | None
    checked: int
    changed: list[Changed]
    pictures: list[Shown | None]


async def show(session: PageSession, request: Request) -> None:
    """Build the page for the `task` in the address, or else for the first that has a limit."""
    if not (active := session.station.jobs.active):
        no_job()
        return
    session.stay_with(active.name)
    steps = [step for step in active.newest.tasks.values() if step.settings.has_limit]
    ready = await run.io_bound(lambda: [step.name for step in steps if step.task.ready])
    if not ready:
        nothing_here(
            "tune", "No limit to set yet", "It needs a surface check that has been taught good parts."
        )
        return
    name = asked if (asked := request.query_params.get("task", "")) in ready else ready[0]
    await _Limit(session, active, name, ready, request.query_params.get("rate")).load()


class _Limit:
    def __init__(
        self, session: PageSession, active: ActiveJob, name: str, names: list[str], asked_rate: str | None
    ) -> None:
        self._session, self._active, self._name = session, active, name
        self._snapshot = active.newest
        self._task = self._snapshot.tasks[name].task
        self._rates = sorted({*_RATES, self._task.settings.false_rejects})
        self._limit: float | None = None
        self._defects: list[float] = []
        self._proposed: float | None = None
        self._previewed: float | None = None
        self._is_previewing = False
        with group("split"):
            with group("column-fill"):
                with group("chips"):
                    for task in names if len(names) > 1 else ():
                        link_button(task, address_of("/limit", task=task), look="chosen" * (task == name))
                self._held_back = group("stack")
                self._plot = card(classes="rest")
                with card("Sensitivity"):
                    asked = (rate for rate in self._rates if str(rate) == asked_rate)
                    at = self._rates.index(next(asked, self._task.settings.false_rejects))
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

    @property
    def _saved_rate(self) -> float | None:
        """The task's false reject rate, or None if another of its keys sets the limit."""
        settings = self._task.settings
        others = settings.model_fields_set & set(settings.alternatives) - {"false_rejects"}
        return None if others else settings.false_rejects

    async def load(self) -> None:
        """Draw the scores, and what the slider's position would change."""
        past = await run.io_bound(self._session.station.history.search, Filter(self._active.name), _MOST_PAST)
        tasks = [task for record in past for task in record.result["tasks"] if task["name"] == self._name]
        self._past = [task["score"] for task in tasks if task["score"] is not None]
        await self._take_up_newest()
        ui.timer(0, self._score_defects, once=True)

    async def _take_up_newest(self) -> None:
        self._snapshot, in_use = self._active.newest, self._active.in_use
        self._task = self._snapshot.tasks[self._name].task
        self._limit = await run.io_bound(self._limit_of, self._snapshot)
        with self._held_back.clear():
            if in_use.snapshot.revision != self._snapshot.revision:
                note(f"This limit is not in force. {sentence(in_use.notice)}", "review")
        self._draw()

    def _result_on(self, snapshot: Snapshot, example: Example) -> TaskResult | None:
        view = snapshot.contents.view_of(self._name)
        result = inspect_view(snapshot, view, self._active.job.image_of(example))
        part = part_at(result, example.centre) if example.centre else result.parts[0]
        return next((task for task in part.tasks if task.name == self._name), None) if part else None

    def _limit_of(self, snapshot: Snapshot) -> float | None:
        results = (self._result_on(snapshot, example) for example in self._task.examples[:_MOST_DEFECTS])
        return next((result.limit for result in results if result and result.limit), None)

    async def _score_defects(self) -> None:
        bad = [example for example in self._task.examples if not is_good(example.label)][-_MOST_DEFECTS:]
        results = await self._session.ask(
            lambda _: [self._result_on(self._snapshot, example) for example in bad]
        )
        self._defects = [result.score or 0 for result in results or () if result]
        await self._move()

    def _draw(self) -> None:
        rows = {
            "Good examples": (self._task.held_out_scores.round(3).tolist(), charts.GREEN),
            "Taught defects": (self._defects, charts.RED),
            "Recent parts": (self._past, charts.BLUE),
        }
        with self._plot.clear():
            text(f"Scores of {self._name}: a part to the right of the limit is rejected", "title")
            if self._limit:
                charts.chart(charts.scores(rows, self._limit, self._proposed))

    async def _move(self) -> None:
        verb = "Set" if self._rate == self._saved_rate else "Would be set"
        self._meaning.text = f"{verb} to reject about 1 good part in {1 / self._rate:,.0f}"
        self._session.remember("/limit", task=self._name, rate=self._rate != self._saved_rate and self._rate)
        self._apply.enabled, self._previewed = False, None
        with self._changes.clear():
            text("Judging recent parts again…", "quiet")
        if self._is_previewing:  # that call goes on to the newest position when it is done
            return
        self._is_previewing = True
        try:
            rate, proposal = None, None
            while rate != self._rate:
                rate = self._rate
                proposal = None if rate == self._saved_rate else await self._session.ask(self._rehearse)
        finally:
            self._is_previewing = False
        self._proposed = proposal.limit if proposal else None
        self._apply.enabled, self._previewed = bool(proposal), rate if proposal else None
        self._draw()
        with self._changes.clear():
            text("What would change", "title")
            if proposal:
                self._list_changes(proposal)
            else:
                text("Move the slider to see which recent parts would get another verdict.", "quiet")

    def _rehearse(self, by: Person) -> _Proposal:
        station, job = self._session.station, self._active.name
        snapshot = self._active.job.rehearse(
            settings_change(self._name, {"false_rejects": self._rate}, by.name)
        )
        preview = judge_again(snapshot, job, _MOST_REJUDGED, station.history, station.recorder)
        changed = _changes(self._judged_in_force(), preview)
        pictures = [self._picture(change.id) for change in changed]
        return _Proposal(self._limit_of(snapshot), preview.checked, changed, pictures)

    def _judged_in_force(self) -> Preview:
        """Recorded verdicts may be those of an older limit. If none is, nothing needs judging again."""
        station, snapshot = self._session.station, self._active.in_use.snapshot
        captures = station.recorder.ids_with_images(self._active.name, _MOST_REJUDGED)
        with suppress(NotFound):
            if all(station.history.get(id).result["state"] == snapshot.state for id in captures):
                return Preview(0, ())
        return judge_again(snapshot, self._active.name, _MOST_REJUDGED, station.history, station.recorder)

    def _picture(self, id: int) -> Shown | None:
        station, view = self._session.station, self._snapshot.contents.view_of(self._name)
        record = station.history.get(id)
        window = windows_around(self._snapshot, centre_of(record.to_result().parts[0])).get(view)
        return album.get((id, view), SMALL, partial(station.recorder.image, id, view), window)

    def _list_changes(self, proposal: _Proposal) -> None:
        passing = sum(change.becomes == "pass" for change in proposal.changed)
        escapes = sum(score <= (proposal.limit or 0) for score in self._defects)
        text(
            f"{len(proposal.changed)} of the last {count(proposal.checked, 'part')} with an image", "headline"
        )
        if escapes:
            note(
                f"{escapes} of {count(len(self._defects), 'taught defect')} would be within this limit.",
                "fail",
            )
        if passing:
            note(f"{count(passing, 'stopped part')} would pass. Look at each before you apply it.", "review")
        if not self._defects:
            note("It has been taught no defect, so nothing shows what this would let through.", "info")
        with group("gallery"):
            for change, picture in zip(proposal.changed, proposal.pictures, strict=True):
                with link(address_of("/part", id=change.id), "tile"):
                    thumbnail(picture)
                    text(f"now {WORDS[change.was]}" + f", place {change.place}" * bool(change.place), "label")
                    badge(change.becomes)

    async def _keep(self) -> None:
        station, rate = self._session.station, self._previewed

        def keep(by: Person) -> Taught:
            self._session.require_on_line(self._active.name)
            if rate is None:
                raise StationError("Wait until the page shows what would change.")
            return station.teaching.configure(by, self._name, {"false_rejects": rate}, self._active.name)

        if await self._session.teach(keep):
            await self._take_up_newest()
            await self._move()


def _changes(now: Preview, proposed: Preview) -> list[Changed]:
    """Return the parts on which two revisions differ, given how each differs from the recorded verdicts."""
    before, after = ({change.id: change for change in preview.changed} for preview in (now, proposed))
    changes = [
        replace(
            change,
            was=before[id].becomes if id in before else change.was,
            becomes=after[id].becomes if id in after else change.was,
        )
        for id, change in sorted((before | after).items(), reverse=True)
    ]
    return [change for change in changes if change.was != change.becomes]


ROUTES = {"/limit": show}
