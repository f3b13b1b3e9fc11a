"""The Line page: the newest capture, its verdict, and how the day has gone."""

import time
from dataclasses import dataclass
from datetime import date
from itertools import takewhile

from fastapi import Request
from nicegui import run, ui

from partsight.result import MAIN_VIEW
from partsight.screen import verdicts
from partsight.screen.correcting.last_change import LastChange
from partsight.screen.parts import by_view, part_name
from partsight.screen.pictures import LARGE, SMALL, Pictures, Shown, album, thumbnail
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
    midnight,
    no_job,
    set_class,
    text,
    when,
)
from partsight.station.history.records import Record
from partsight.station.history.totals import Counts
from partsight.station.runtime.frames import Frame
from partsight.station.runtime.recorder import Recent

STALE_SECONDS = 10
_REFRESH_SECONDS = 0.25
_LEAST_SECONDS_SHOWN = 1.0  # nobody reads faster, and a browser may share the station's cores
_REACTION_SECONDS = 4  # a tap may be meant for any part that was on the screen this long ago
_UNDO_SECONDS = 600  # for which the last correction stays in sight
_STRIP = 12


@dataclass(frozen=True)
class _Update:
    pictures: dict[str, Shown | None]
    thumbnails: dict[int | None, Shown | None]
    counts: Counts


@dataclass(frozen=True)
class _Seen:
    since: float
    record: Record
    thumbnail: Shown | None


async def show(session: PageSession, request: Request) -> None:
    """Build the page for the job on the line."""
    if active := session.station.jobs.active:
        page = _Line(session, active.name)
        await page.refresh()
        ui.timer(_REFRESH_SECONDS, page.refresh)
    else:
        no_job(session.person())
        ui.timer(1, lambda: session.go("/") if session.station.jobs.active else None)


def _frames(recent: Recent) -> dict[str, Frame]:
    views = [view.name for view in recent.result.views]
    return {} if recent.frame is None else by_view(recent.frame, views)


def _picture(recent: Recent, view: str, side: int) -> Shown | None:
    return album.get(
        ("part", recent.record.id, recent.record.time, view), side, lambda: _frames(recent)[view]
    )


def _thumbnail(recent: Recent) -> Shown | None:
    """Return a small picture of the view in which the part was stopped, or else of the first."""
    frames = _frames(recent)
    stopping = [task.view or MAIN_VIEW for task in recent.result.tasks if task.verdict != "pass"]
    return next((_picture(recent, view, SMALL) for view in (*stopping, *frames) if view in frames), None)


class _Line:
    def __init__(self, session: PageSession, job: str) -> None:
        self._session, self._station, self._job = session, session.station, job
        self._shown: object = ()
        self._day = date.today()
        self._next_redraw = 0.0
        self._tiles: dict[int | None, ui.element] = {}
        self._seen: list[_Seen] = []
        with group("line"):
            with group("stage") as self._stage:
                self._images = Pictures()
                self._caption = text("", "caption")
                self._stale = text("", "stale-mark")
            with group("side"):
                self._verdict = group("verdict-slot")
                with group("spread even"):
                    self._correct = button("Correct this part", self._open_seen, "edit", "primary")
                    if (
                        self._station.feed
                        and self._station.settings.trigger == "http"
                        and not session.simulation
                    ):
                        button("Inspect now", self._trigger, "photo_camera")
                self._tasks = card(classes="tasks")
                LastChange(session, "correct", job, seconds=_UNDO_SECONDS)
                with card("Today", "today"), group("figures"):
                    self._figures = [figure("", name) for name in ("parts", "yield", "stopped", "cycle")]
            self._strip = group("strip")
            if session.simulation:
                with group("simulation"):
                    session.simulation.controls(session)
        self._dialog = ui.dialog()

    async def _trigger(self) -> None:
        await self._session.do(lambda _: self._station.loop.trigger())

    async def refresh(self) -> None:
        """Show the newest capture, if there is a new one."""
        if time.perf_counter() < self._next_redraw or not self._session.is_signed_in():
            return
        if self._station.jobs.current().name != self._job:
            self._session.go("/")
            return
        recents = [recent for recent in self._station.recorder.recent if recent.record.job == self._job][
            :_STRIP
        ]
        newest = recents[0].record if recents else None
        if (newest is not self._shown and not self._can_wait(recents)) or self._day != date.today():
            self._day = date.today()
            self._show(recents, await run.io_bound(self._prepare, recents))
            self._shown, self._next_redraw = newest, time.perf_counter() + _LEAST_SECONDS_SHOWN
        self._mark_staleness(recents[0] if recents else None)

    def _can_wait(self, recents: list[Recent]) -> bool:
        """Return whether the redraw is put off a little, as parts come too quickly to follow and all pass."""
        unseen = [*takewhile(lambda recent: recent.record is not self._shown, recents)]
        is_routine = all(recent.record.verdict == "pass" for recent in recents[: len(unseen) + 1])
        return (
            len(unseen) > 1 and is_routine and time.perf_counter() < self._next_redraw + _LEAST_SECONDS_SHOWN
        )

    def _prepare(self, recents: list[Recent]) -> _Update:
        return _Update(
            {view: _picture(recents[0], view, LARGE) for view in _frames(recents[0])} if recents else {},
            {
                recent.record.id: _thumbnail(recent)
                for recent in recents
                if recent.record.id not in self._tiles
            },
            self._station.history.totals.counts(self._job, midnight()),
        )

    def _show(self, recents: list[Recent], update: _Update) -> None:
        counts = update.counts
        values = (
            f"{counts.parts:,}",
            "–" if counts.passed_share is None else f"{counts.passed_share:.1%}",
            f"{counts.parts - counts.verdicts['pass']:,}",
            f"{recents[0].record.cycle_ms:.0f} ms" if recents else "–",
        )
        for label, value in zip(self._figures, values, strict=True):
            label.text = value
        self._caption.visible = bool(recents)
        if recents:
            self._show_capture(recents[0], update)
            self._fill_strip(recents, update)
        else:
            self._images.show({}, None, "Waiting for a part")
            with self._verdict.clear(), group("verdict waiting"):
                text("WAITING", "word")
                text("for the next part" if counts.parts else "No part has come today", "reason")
        self._correct.enabled = bool(self._just_seen())

    def _show_capture(self, recent: Recent, update: _Update) -> None:
        record, result = recent.record, recent.result
        self._images.show(update.pictures, result, "This part has no image")
        if record.id in update.thumbnails:
            self._seen = [
                *self._seen[-_STRIP:],
                _Seen(time.perf_counter(), record, update.thumbnails[record.id]),
            ]
        flaw = self._flaw(recent)
        details = (
            part_name(record, with_place=False),
            result.serial if result.serial != record.part_id else None,
            when(record.time),
            None if flaw is None else f"simulated flaw: {flaw or 'none'}",
        )
        self._caption.text = " · ".join(filter(None, details))
        with self._verdict.clear():
            verdicts.banner(result)
        with self._tasks.clear():
            if record.place:
                verdicts.places(recent.records)
                text(f"Place {record.place}", "title")
            verdicts.task_rows(result)
            if not result.tasks:
                text("Nothing could be inspected.", "quiet")

    def _just_seen(self) -> list[_Seen]:
        """Return the parts with an image that were shown in the last few seconds, the newest first."""
        newer = sum(seen.since > time.perf_counter() - _REACTION_SECONDS for seen in self._seen)
        return [seen for seen in self._seen[::-1][: newer + 1] if seen.thumbnail and seen.record.id]

    def _open_seen(self) -> None:
        if len(candidates := self._just_seen()) == 1:
            self._session.go(address_of("/part", id=candidates[0].record.id))
        elif candidates:
            with self._dialog.clear(), group("card sheet wide"):
                text("The line has moved on. Which part do you mean?", "headline")
                with group("gallery"):
                    for seen in candidates:
                        with _tile(seen.record, seen.thumbnail):
                            text(part_name(seen.record), "label")
                button("Cancel", self._dialog.close)
            self._dialog.open()

    def _fill_strip(self, recents: list[Recent], update: _Update) -> None:
        """Tiles stay, as a tap on one that is being replaced would be lost."""
        for gone in self._tiles.keys() - {recent.record.id for recent in recents}:
            self._tiles.pop(gone).delete()
        for recent in reversed(recents):
            if (id := recent.record.id) and id not in self._tiles:
                with self._strip, _tile(recent.record, update.thumbnails[id]) as self._tiles[id]:
                    flaw = self._flaw(recent)
                    if flaw is not None and bool(flaw) == (recent.record.verdict == "pass"):
                        text("missed flaw" if flaw else "was good", "flag")
                self._tiles[id].move(target_index=0)

    def _flaw(self, recent: Recent) -> str | None:
        """Return the simulated flaw, which is empty for a good part, or None if the truth is not known."""
        if not (simulation := self._session.simulation):
            return None
        truths = filter(None, map(simulation.truth_of, _frames(recent).values()))
        return max((truth.flaw for truth in truths), default=None)

    def _what_is_lost(self) -> str:
        """Return why no part can come. A camera that the job does not use is no reason."""
        station, feed = self._station, self._station.feed
        views = station.loop.cameras_in_use
        if lost := [view for view in views if feed and feed.cameras[view].problem]:
            return f"the camera {lost[0]} is lost" if len(views) > 1 else "the camera is lost"
        if not feed and station.camera and station.camera.problem:
            return "the folder is lost"
        if station.handshake and not station.handshake.connected:
            return "the PLC is lost"
        return "the camera is being set up" if station.loop.hold.holder else ""

    def _mark_staleness(self, newest: Recent | None) -> None:
        why = self._what_is_lost()
        if not why and newest and (age := int(time.time() - newest.record.time)) >= STALE_SECONDS:
            why = (
                f"no part for {count(age // 60, 'minute') if age >= 60 else count(age // 10 * 10, 'second')}"
            )
        self._stale.text, self._stale.visible = f"STALE: {why}", bool(why)
        # An error for want of a frame is news, however old the last picture is.
        is_news = bool(newest and newest.frame is None and time.time() - newest.record.time < STALE_SECONDS)
        set_class(self._stage, "stale", bool(why))
        set_class(self._verdict, "stale", bool(why) and not is_news)


def _tile(record: Record, picture: Shown | None) -> ui.element:
    with link(address_of("/part", id=record.id), "tile") as tile:
        thumbnail(picture)
        badge(record.verdict)
    return tile
