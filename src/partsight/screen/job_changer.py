"""Finding a job among many, and putting it on the line."""

from collections.abc import Awaitable, Callable, Mapping
from functools import partial

from nicegui import ui

from partsight.screen.session import PageSession
from partsight.screen.widgets import ask_first, button, field, group, link_button, text
from partsight.station.jobs.overview import Overview, overview

PAGE = 25  # rows at a time; only their jobs' files are read
_FEW = 8  # which need no search


def matching(numbers: Mapping[str, int | None], sought: str, first: str | None) -> list[str]:
    """Return the jobs that have the text in their name or as their number, by name after the `first`."""
    sought = sought.strip().casefold()
    found = [
        name for name, number in numbers.items() if sought in name.casefold() or sought == str(number or "")
    ]
    return sorted(
        found, key=lambda name: (sought != str(numbers[name] or "-"), name != first, name.casefold())
    )


def search_field(on_change: Callable[[], Awaitable[None]]) -> ui.input:
    return field("Find a name or number").props("debounce=200 clearable").on_value_change(lambda: on_change())


def state_tag(job: Overview) -> None:
    """Add the one thing that matters most about running a job."""
    if job.problem:
        text("Damaged", "tag fail")
    elif job.release_stands:
        text("Released", "tag pass")
    elif job.released_revision is not None:
        text("Release lapsed", "tag review")
    else:
        text("Empty" if job.is_empty and not job.has_draft else "Not released", "tag")


def ask_to_run(session: PageSession, dialog: ui.dialog, job: Overview) -> None:
    """Ask before a job goes on the line, with a warning if it is not fit for that."""
    has_gate = session.station.settings.needs_release
    risk = "No part passes until it is released." if has_gate else "Nothing shows that it stops bad parts."
    if job.is_empty:
        why = (
            "Its setup is a draft, which has never been released." if job.has_draft else "It was not taught."
        )
        question, details = f"{job.name} is empty", f"{why} No part will pass."
    elif job.released_revision is None:
        question, details = f"{job.name} is not released", risk
    elif not job.release_stands:
        question, details = f"The release of {job.name} no longer stands", risk
    else:
        question, details = f"Run {job.name}?", "From now on, parts are judged with this job."
    yes = "Run it" if job.release_stands else "Run it anyway"
    ask_first(dialog, question, details, yes, partial(_switch, session, job.name))


async def _switch(session: PageSession, name: str) -> None:
    if await session.do(lambda by: session.station.jobs.switch(by, name)):
        session.go("/")


class JobChanger:
    """The dialog behind the job's name in the header."""

    def __init__(self, session: PageSession) -> None:
        self._session, self._jobs, self._dialog = session, session.station.jobs, ui.dialog()

    async def open(self) -> None:
        numbers, archived = (
            await self._session.ask(lambda _: self._jobs.numbers()) or {},
            self._jobs.archived(),
        )
        self._numbers = {name: number for name, number in numbers.items() if name not in archived}
        with self._dialog.clear(), group("card sheet changer"):
            text("Change the job on the line", "headline")
            self._search = search_field(partial(self._fill, PAGE))
            self._search.visible = len(self._numbers) > _FEW
            self._rows = group("stack long" if self._search.visible else "stack")
            with group("spread even"):
                button("Close", self._dialog.close)
                if self._session.person().is_engineer:
                    link_button("New job", "/new", "add")
        await self._fill(PAGE)
        self._dialog.open()

    async def _fill(self, most: int) -> None:
        sought, station, active = self._search.value, self._session.station, self._jobs.active
        names = matching(self._numbers, sought or "", active.name if active else None)
        jobs = await self._session.ask(lambda _: [overview(station, name) for name in names[:most]])
        if sought != self._search.value:
            return
        with self._rows.clear():
            for job in jobs or ():
                with group("spread"):
                    text(str(job.number or ""), "job-number")
                    text(job.name, "grow one-line")
                    state_tag(job)
                    run = button("Running" if job.active else "Run", partial(self._run, job), look="short")
                    run.enabled = not (job.active or job.problem)
            if len(names) > most:
                button(f"Show more ({len(names) - most} left)", partial(self._fill, most + PAGE))
            elif not names:
                text("No job matches." if self._numbers else "This station has no jobs yet.", "quiet")

    async def _run(self, listed: Overview) -> None:
        if job := await self._session.ask(lambda _: overview(self._session.station, listed.name)):
            if job.release_stands:
                await _switch(self._session, job.name)
            else:
                ask_to_run(self._session, self._dialog, job)
