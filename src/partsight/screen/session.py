"""One open page, and the only way by which it acts on the station."""

import logging
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Protocol, TypeVar

from nicegui import run, ui

from partsight.errors import PartsightError
from partsight.jobs.job import Job
from partsight.jobs.lessons import Lesson
from partsight.jobs.snapshot import Snapshot
from partsight.result import Box
from partsight.screen.widgets import address_of
from partsight.screen.wording import without_commands
from partsight.station.accounts.access import Person
from partsight.station.api.guard import SIGN_IN
from partsight.station.faults import Forbidden, StationError
from partsight.station.history.text import storable
from partsight.station.jobs.lessons import Taught
from partsight.station.runtime.frames import Frame
from partsight.station.station import Station

T = TypeVar("T")
ChangeBy = Callable[[Job, str], Lesson]  # given the job, and the name of who changes it


@dataclass(frozen=True)
class Truth:
    """What the simulator put into a frame."""

    flaw: str  # empty for a good part
    box: Box | None


class Simulation(Protocol):
    """What a simulated line adds to the pages."""

    def controls(self, session: "PageSession") -> None:
        """Add the buttons that work the simulation."""

    def truth_of(self, frame: Frame, place: int | None = None) -> Truth | None:
        """Return the truth about a frame, or about one place of its tray, if it is known."""


class PageSession:
    """Runs a page's requests as the person who is signed in, and tells them what came of each."""

    def __init__(self, station: Station, session: str, simulation: Simulation | None) -> None:
        self.station, self.simulation, self._session = station, simulation, session
        self.client = ui.context.client
        self.draft_listeners: list[Callable[[], Awaitable[None]]] = []
        self._acting = False
        self._progress = ui.element().classes("progress").props("role=progressbar")
        self._progress.visible = False

    def person(self) -> Person:
        """Return who is signed in now. A page's socket outlives a sign-out or a change of role."""
        if not (person := self.station.accounts.identify(self._session)):
            raise Forbidden("You have been signed out.")
        return person

    def is_signed_in(self) -> bool:
        """Return whether somebody is still signed in, and go to the sign-in page if not."""
        if self.station.accounts.identify(self._session):
            return True
        self.go(SIGN_IN)
        return False

    async def ask(self, question: Callable[[Person], T]) -> T | None:
        """Run a function in a thread, so that no other page waits. If it fails, say why and return None."""
        try:
            return await run.io_bound(lambda: question(self.person()))
        except PartsightError as error:
            self.say(str(error), "negative")
        except Exception as error:
            logging.getLogger(__name__).exception("A page's request failed")
            self.say(f"Internal error: {error!r}", "negative")
        return None

    async def do(self, action: Callable[[Person], T]) -> T | bool:
        """Run an action, and return False if it failed.

        A tap during another action is dropped, as it might land on the next part.
        """
        if self._acting:
            return False
        self._acting = self._progress.visible = True
        try:
            done = await self.ask(lambda person: [action(person)])
        finally:
            self._acting = self._progress.visible = False
        return False if done is None else True if done[0] is None else done[0]

    async def teach(self, action: Callable[[Person], Taught]) -> Taught | None:
        """Run a lesson like `do`, and say what came of it."""
        if not isinstance(taught := await self.do(action), Taught):
            return None
        if lesson := taught.lesson:
            self._tell(lesson, f"Revision {lesson.revision}")
        if taught.notice:
            self.say(sentence(taught.notice), "warning")
        return taught

    def _tell(self, lesson: Lesson, where: str) -> None:
        self.say(f"{where}: {lesson.summary}", "warning" if lesson.own_conflicts else "positive")
        for warning in (*lesson.conflicts, *lesson.skipped)[:3]:
            self.say(warning, "warning")

    async def change(self, job: str, change: ChangeBy) -> Taught | None:
        """Run a change that only an engineer may make, like `teach`."""
        teaching = self.station.teaching
        return await self.teach(lambda by: teaching.change(by, lambda opened: change(opened, by.name), job))

    async def edit(self, job: str, change: ChangeBy) -> Taught | None:
        """Make a change to a job's draft, like `teach`. It is made whole or not at all."""
        drafts = self.station.drafts
        return await self.edit_with(lambda by: drafts.edit(by, job, lambda draft: change(draft, by.name)))

    async def edit_with(self, action: Callable[[Person], Lesson | None]) -> Taught | None:
        """Run any action on a draft, and let the page's pieces follow it."""
        if (done := await self.do(action)) is False:
            return None
        if lesson := done if isinstance(done, Lesson) else None:
            self._tell(lesson, "Draft")
        for listener in () if self.client.is_deleted else self.draft_listeners:
            await listener()
        return Taught(lesson)

    def draft(self, job: str) -> Snapshot:
        """Return a job as its draft would make it. This may have to learn, so call it in a thread."""
        return self.station.drafts.snapshot(job)

    def stay_with(self, job: str) -> None:
        """Load the page again when the line changes to another job."""
        ui.timer(1, lambda: None if self.station.jobs.if_active(job) else ui.navigate.reload())

    def require_on_line(self, job: str) -> None:
        """Refuse a tap that was made on the page of a job which has just left the line."""
        if not self.station.jobs.if_active(job):
            raise StationError("The line has changed to another job, so nothing was changed.")

    def say(self, text: str, kind: str = "positive") -> None:
        """Show a message for a few seconds. `kind` is `positive`, `warning` or `negative`."""
        if not self.client.is_deleted:
            with self.client:
                seconds = 3 if kind == "positive" else 10
                words = storable(without_commands(text))
                ui.notify(words, type=kind, position="bottom-left", timeout=1000 * seconds)  # type: ignore[arg-type]

    def go(self, address: str) -> None:
        with self.client:
            ui.navigate.to(address)

    def remember(self, path: str, **query: object) -> None:
        """Put the page's state into its address, where a reload or the Back button finds it."""
        if self.client.has_socket_connection:
            with self.client:
                ui.navigate.history.replace(address_of(path, **query))

    def snapshot(self, job: str) -> Snapshot:
        """Return the newest revision of any job."""
        if active := self.station.jobs.if_active(job):
            return active.newest
        with self.station.jobs.opened(job) as opened:
            return opened.snapshot()


def sentence(text: str) -> str:
    """Return the text with a capital letter and a full stop."""
    return text[:1].upper() + text[1:] + ("" if text.endswith(".") else ".")
