"""What came of a change that was made at the station, with the button that undoes it."""

import math
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass

from nicegui import ui

from partsight.jobs.snapshot import Snapshot
from partsight.screen.parts import part_name
from partsight.screen.session import PageSession, sentence
from partsight.screen.widgets import button, group, note, text, when
from partsight.station.faults import Forbidden, NotFound
from partsight.station.jobs.changes import LoggedChange
from partsight.station.station import Station

OnUndo = Callable[[], Awaitable[object]]


@dataclass(frozen=True)
class Outcome:
    """Where a change stands now."""

    change: LoggedChange
    words: str
    tone: str  # `pass` only for a lesson that was learned and is in use
    can_undo: bool = True


def outcome_of(station: Station, change: LoggedChange, snapshot: Snapshot | None = None) -> Outcome:
    """Return where a change stands. `snapshot` is the job's newest, if the job may be off the line."""
    active = station.jobs.if_active(change.job)
    snapshot = snapshot or (active.newest if active else None)
    names = ", ".join(f"“{name}”" for name in change.names or [change.label])
    words = {
        "taught": f"Taught as {names}",
        "asked": f"Asked to teach it as {names}",
        "approved": f"Approved: taught as {names}, as {change.asked_by} asked",
        "declined": f"Declined: {change.asked_by} had asked for {names}",
        "dropped": "Dropped a doubtful part",
        "changed": sentence(change.summary).removesuffix("."),
    }[change.kind]
    if change.undone_by:
        return Outcome(change, f"{words}. Undone by {change.undone_by}.", "info", False)
    if change.kind == "asked":
        if change.pending in station.corrections.ids():
            return Outcome(change, f"{names} waits for an engineer.", "review")
        return Outcome(change, f"{words}. It no longer waits.", "info", False)
    if snapshot and change.revision and snapshot.revision >= change.revision:
        if set(change.examples) - {example.id for example in snapshot.contents.examples}:
            return Outcome(change, f"{words}. That has been changed or removed since.", "info", False)
        if active and active.in_use.notice and active.in_use.snapshot.revision < change.revision:
            return Outcome(change, f"{words}, but {active.in_use.notice}.", "review")
    if change.conflict:
        return Outcome(change, f"Kept as {names}, but not learned: {change.conflict}", "review")
    if active and change.revision and not active.in_use.may_judge:
        return Outcome(change, f"{words}, but {active.in_use.notice}.", "review")
    return Outcome(change, f"{words}.", "pass" if change.kind in ("taught", "approved") else "info")


def outcome_row(session: PageSession, outcome: Outcome, on_undo: OnUndo, about: str = "") -> ui.element:
    """Add an outcome with its author and its Undo. `about` names the part, where the page does not."""

    async def undo() -> None:
        if await session.teach(lambda by: session.station.teaching.take_back(by, outcome.change.id)):
            await on_undo()

    person = session.person()
    with group("spread outcome") as row:
        with group("grow"):
            note(outcome.words, outcome.tone)
            text(" · ".join(filter(None, (about, outcome.change.author, when(outcome.change.time)))), "quiet")
        if outcome.can_undo and (person.is_engineer or person.name == outcome.change.author):
            button("Undo", undo, "undo")
    return row


class LastChange:
    """The last change that was made on a page, with Undo and the way to earlier ones. It follows the log.

    An operator sees only their own changes. With none to show, or none in `seconds`, it takes no room.
    """

    def __init__(
        self,
        session: PageSession,
        page: str,
        job: str | None = None,
        on_undo: OnUndo | None = None,
        seconds: float = math.inf,
    ) -> None:
        self._session, self._page, self._job, self._on_undo = session, page, job, on_undo
        self._seconds, self._shown = seconds, list[Outcome]()
        self._card, self._dialog = group("card last-change"), ui.dialog()
        self._card.visible = False
        self.refresh()
        ui.timer(2, self.refresh, immediate=False)

    def refresh(self) -> None:
        """Look at the log now, as after a change from this page."""
        outcomes = self._outcomes(2)
        if outcomes and time.time() - outcomes[0].change.time > self._seconds:
            outcomes = []
        if outcomes == self._shown:
            return
        self._shown, self._card.visible = outcomes, bool(outcomes)
        with self._card.clear():
            if outcomes:
                with self._row(outcomes[0]):
                    if len(outcomes) > 1:
                        button("", self._list, "history").props('aria-label="Earlier changes"')

    def _outcomes(self, most: int) -> list[Outcome]:
        station = self._session.station
        try:
            person = self._session.person()
        except Forbidden:  # the page is on its way to the sign-in
            return []
        own = None if person.is_engineer else person.name
        changes = station.teaching.changes.recent(self._page, self._job, own, most)
        return [outcome_of(station, change) for change in changes]

    def _row(self, outcome: Outcome) -> ui.element:
        about, station = "", self._session.station
        with suppress(NotFound):  # it is not about a part of the history, or that part has been deleted
            about = part_name(station.history.get(outcome.change.part or 0))
        if not station.jobs.if_active(outcome.change.job):
            about = f"{about} of {outcome.change.job}" if about else outcome.change.job
        return outcome_row(self._session, outcome, self._undone, about)

    def _list(self) -> None:
        with self._dialog.clear(), group("card sheet"):
            with group("spread"):
                text("Earlier changes", "headline grow")
                button("Close", self._dialog.close)
            for outcome in self._outcomes(20):
                self._row(outcome)
        self._dialog.open()

    async def _undone(self) -> None:
        self._dialog.close()
        self.refresh()
        if self._on_undo:
            await self._on_undo()
