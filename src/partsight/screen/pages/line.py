"""The Line page: the newest part, its verdict, and how the day has gone."""

import time
from dataclasses import dataclass
from datetime import datetime

from fastapi import Request
from nicegui import run, ui

from partsight.screen import verdicts
from partsight.screen.pictures import LARGE, SMALL, Picture, Shown, album, marks_of, thumbnail
from partsight.screen.session import PageSession
from partsight.screen.widgets import (
    address_of,
    badge,
    button,
    card,
    count,
    figure,
    group,
    link,
    no_job,
    set_class,
    text,
    when,
)
from partsight.station.history.totals import Counts
from partsight.station.runtime.recorder import Recent

STALE_SECONDS = 10
_REFRESH_SECONDS = 0.25
_LEAST_SECONDS_SHOWN = 1.0  # nobody reads faster, and a browser may share the station's cores
_STRIP = 12


@dataclass(frozen=True)
class _View:
    picture: Shown | None
    thumbnails: dict[int | None, Shown | None]
    counts: Counts


async def show(session: PageSession, request: Request) -> None:
    if active := session.station.jobs.active:
        page = _Line(session, active.name)
        await page.refresh()
        ui.timer(_REFRESH_SECONDS, page.refresh)
    else:
        no_job()
        ui.timer(1, lambda: session.go("/") if session.station.jobs.active else None)


def _picture(recent: Recent, side: int) -> Shown | None:
    return album.get(("part", recent.record.id, recent.record.time), side, lambda: recent.frame)


class _Line:
    def __init__(self, session: PageSession, job: str) -> None:
        self._session, self._station, self._job = session, session.station, job
        self._shown: object = ()
        self._next_redraw = 0.0
        self._tiles: dict[int | None, ui.element] = {}
        with group("line"):
            with group("stage") as self._stage:
                self._image = Picture()
                self._caption = text("", "caption")
                self._stale = text("", "stale-mark")
            with group("side"):
                self._verdict = group("verdict-slot")
                with group("spread even"):
                    self._correct = button("Correct this part", icon="edit", look="primary")
                    if (
                        self._station.feed
                        and self._station.settings.trigger == "http"
                        and not session.simulation
                    ):
                        button("Inspect now", self._trigger, "photo_camera")
                self._tasks = card(classes="tasks")
                with card("Today", "today"), group("figures"):
                    self._figures = [figure("", each) for each in ("parts", "yield", "stopped", "cycle")]
            self._strip = group("strip")
            if session.simulation:
                with group("simulation"):
                    session.simulation.controls(session)

    async def _trigger(self) -> None:
        await self._session.do(lambda _: self._station.loop.trigger())

    async def refresh(self) -> None:
        if time.monotonic() < self._next_redraw or not self._session.is_signed_in():
            return
        if self._station.jobs.current().name != self._job:
            self._session.go("/")
            return
        recent = [each for each in self._station.recorder.recent if each.record.job == self._job][:_STRIP]
        if (newest := recent[0].record if recent else None) is not self._shown:
            self._show(recent, await run.io_bound(self._look, recent))
            self._shown, self._next_redraw = newest, time.monotonic() + _LEAST_SECONDS_SHOWN
        self._mark_staleness(recent[0] if recent else None)

    def _look(self, recent: list[Recent]) -> _View:
        midnight = datetime.now().replace(hour=0, minute=0, second=0, microsecond=0).timestamp()
        return _View(
            _picture(recent[0], LARGE) if recent else None,
            {each.record.id: _picture(each, SMALL) for each in recent if each.record.id not in self._tiles},
            self._station.history.totals.counts(self._job, midnight),
        )

    def _show(self, recent: list[Recent], view: _View) -> None:
        counts = view.counts
        values = (
            f"{counts.parts:,}",
            "–" if counts.passed_share is None else f"{counts.passed_share:.1%}",
            f"{counts.parts - counts.verdicts['pass']:,}",
            f"{recent[0].record.cycle_ms:.0f} ms" if recent else "–",
        )
        for label, value in zip(self._figures, values, strict=True):
            label.text = value
        self._correct.enabled = bool(view.picture and recent[0].record.id)
        self._caption.visible = bool(recent)
        if not recent:
            self._image.show(None, empty="Waiting for the first part")
            with self._verdict.clear(), group("verdict waiting"):
                text("WAITING", "word")
                text("No part has come yet", "reason")
            return
        record, result = recent[0].record, recent[0].result
        self._image.show(view.picture, marks_of(result), "This part has no image")
        self._correct.props["href"] = address_of("/part", id=record.id)
        flaw = self._flaw(recent[0])
        truth = "" if flaw is None else f" · simulated flaw: {flaw or 'none'}"
        self._caption.text = f"Part {record.part_id or record.id or ''} · {when(record.time)}{truth}"
        with self._verdict.clear():
            verdicts.banner(result)
        with self._tasks.clear():
            verdicts.task_rows(result)
            if not result.tasks:
                text("Nothing could be inspected.", "quiet")
        self._fill_strip(recent, view)

    def _fill_strip(self, recent: list[Recent], view: _View) -> None:
        """Tiles stay, as a tap on one that is being replaced would be lost."""
        for gone in self._tiles.keys() - {each.record.id for each in recent}:
            self._tiles.pop(gone).delete()
        for each in reversed(recent):
            if (id := each.record.id) and id not in self._tiles:
                with self._strip, link(address_of("/part", id=id), "tile") as self._tiles[id]:
                    thumbnail(view.thumbnails[id])
                    badge(each.record.verdict)
                    if (flaw := self._flaw(each)) is not None and bool(flaw) == (
                        each.record.verdict == "pass"
                    ):
                        text("missed flaw" if flaw else "was good", "flag")
                self._tiles[id].move(target_index=0)

    def _flaw(self, recent: Recent) -> str | None:
        simulation = self._session.simulation
        truth = simulation.truth_of(recent.frame) if simulation and recent.frame is not None else None
        return truth.flaw if truth else None

    def _mark_staleness(self, newest: Recent | None) -> None:
        camera, why = self._station.camera, ""
        if camera and camera.problem:
            why = "the camera is lost"
        elif newest and (age := int(time.time() - newest.record.time)) >= STALE_SECONDS:
            why = (
                f"no part for {count(age // 60, 'minute') if age >= 60 else count(age // 10 * 10, 'second')}"
            )
        self._stale.text, self._stale.visible = f"STALE: {why}", bool(why)
        # An error for want of a frame is news, however old the last picture is.
        is_news = bool(newest and newest.frame is None and time.time() - newest.record.time < STALE_SECONDS)
        set_class(self._stage, "stale", bool(why))
        set_class(self._verdict, "stale", bool(why) and not is_news)
