"""The station's jobs in a list, and all that can be done with the one that is chosen."""

from collections.abc import Callable
from functools import partial
from typing import Any
from urllib.parse import quote

from fastapi import Request
from nicegui import ui

from partsight.screen.forms import Form
from partsight.screen.job_changer import PAGE, ask_to_run, matching, search_field, state_tag
from partsight.screen.session import PageSession
from partsight.screen.transfer import Transfer
from partsight.screen.widgets import (
    address_of,
    ask_first,
    button,
    card,
    group,
    link_button,
    note,
    nothing_here,
    set_class,
    text,
    when,
)
from partsight.station.accounts.access import Person
from partsight.station.faults import StationError
from partsight.station.jobs.folders import MOST_NUMBER
from partsight.station.jobs.managing import rename_job, set_number
from partsight.station.jobs.names import free_name
from partsight.station.jobs.overview import Overview, overview
from partsight.station.jobs.transfer import copy_job


async def show(session: PageSession, request: Request) -> None:
    """Build the page, with the `job` in the address chosen, or else the one on the line."""
    session.person().must_be_engineer("manage the jobs")
    await _Jobs(session).load(request.query_params.get("job"))


class _Jobs:
    def __init__(self, session: PageSession) -> None:
        self._session, self._station, self._jobs = session, session.station, session.station.jobs
        self._numbers: dict[str, int | None] = {}
        self._rows: dict[str, ui.element] = {}
        self._chosen: str | None = None
        self._in_archive, self._most, self._loads = False, PAGE, 0
        self._transfer, self._dialog = Transfer(session), ui.dialog()
        with group("split jobs"):
            with group("column-fill"):
                with group("filters"):
                    self._search = search_field(self._load_afresh)
                    self._archive = button("", self._toggle_archive, "inventory_2")
                self._list = card(classes="list rest")
            with group("side"):
                with group("spread even"):
                    link_button("New job", "/new", "add", "primary")
                    self._transfer.offer_upload("Import", "/api/jobs", self._imported)
                self._details = group("stack")
        ui.timer(1, self._follow_line)

    async def load(self, wanted: str | None = None) -> None:
        """Show the list anew. A `wanted` job is chosen, and listed whatever is being sought."""
        self._loads = turn = self._loads + 1
        self._line = self._line_now()
        found = await self._session.ask(lambda _: self._find(wanted))
        if not found or turn != self._loads:
            return
        self._numbers, archived, self._in_archive, jobs, others = found
        self._archive.text = f"Archive ({archived})"
        set_class(self._archive, "chosen", self._in_archive)
        with self._list.clear():
            self._rows = {job.name: self._row(job) for job in jobs}
            if others:
                button(f"Show more ({others} left)", self._show_more, look="more")
            if not jobs:
                self._explain_empty_list()
        self._choose(
            next((job for job in jobs if job.name == (wanted or self._chosen)), jobs[0] if jobs else None)
        )

    def _find(self, wanted: str | None) -> tuple[dict[str, int | None], int, bool, list[Overview], int]:
        numbers = self._jobs.numbers()
        archived = self._jobs.archived() & numbers.keys()
        in_archive = wanted in archived if wanted in numbers else self._in_archive
        listed = {name: number for name, number in numbers.items() if (name in archived) == in_archive}
        names = matching(listed, self._search.value or "", self._line[0])
        shown = names[: self._most]
        if wanted in numbers and wanted not in shown:
            shown.insert(0, wanted)
        jobs = [overview(self._station, name) for name in shown]
        return numbers, len(archived), in_archive, jobs, len(set(names) - set(shown))

    def _line_now(self) -> tuple[str | None, bool]:
        """Return the job on the line, and whether it may judge parts."""
        return (active.name, active.in_use.may_judge) if (active := self._jobs.active) else (None, False)

    async def _follow_line(self) -> None:
        if self._line_now() != self._line:
            await self.load()

    async def _load_afresh(self) -> None:
        self._most = PAGE
        await self.load()

    async def _toggle_archive(self) -> None:
        self._in_archive = not self._in_archive
        await self._load_afresh()

    async def _show_more(self) -> None:
        self._most += PAGE
        await self.load()

    def _explain_empty_list(self) -> None:
        if self._search.value:
            nothing_here(
                "search_off", "No job matches", "" if self._in_archive else "It may be in the archive."
            )
        elif self._in_archive:
            nothing_here("inventory_2", "The archive is empty", "Jobs that you no longer run can wait here.")
        else:
            nothing_here("folder_open", "No jobs yet", "Press New job, or import one from another station.")

    def _row(self, job: Overview) -> ui.element:
        with ui.element("button").classes("entry pick") as row:
            text(str(job.number or "–"), "job-number")
            text(job.name, "grow one-line")
            if job.active:
                text("On the line", "tag info")
            if job.has_draft:
                text("Draft", "tag")
            if self._sharing_number(job):
                text("Same number", "tag fail")
            state_tag(job)
        return row.on("click", partial(self._choose, job), [])

    def _sharing_number(self, job: Overview) -> list[str]:
        return [
            name
            for name, number in self._numbers.items()
            if number and number == job.number and name != job.name
        ]

    def _choose(self, job: Overview | None) -> None:
        self._chosen = job.name if job else None
        for name, row in self._rows.items():
            set_class(row, "chosen", name == self._chosen)
        self._session.remember("/jobs", job=self._chosen)
        with self._details.clear():
            if job:
                with card():
                    text(job.name, "headline")
                    self._describe(job)
                with card(), group("actions"):
                    self._offer_actions(job)

    def _describe(self, job: Overview) -> None:
        if job.problem:
            note("This job cannot be read. Archive it, and import an export of it if you have one.", "fail")
            text(f"For whoever repairs it: {job.problem}", "quiet wraps")
        elif job.release_stands and (release := self._station.releases.get(job.name)):
            note(f"{release.author} released revision {release.revision} ({when(release.time)}).", "pass")
        elif job.released_revision is not None:
            note("Its release no longer stands. Open it, and release it again.", "review")
        elif job.is_empty and not job.has_draft:
            note("It has not been taught yet. Open it to set it up.", "review")
        else:
            note("It is not released. Open it to see what is proven.", "review")
        if job.has_draft:
            note("It has a draft, which reaches the line only when it is released.", "info")
        if others := self._sharing_number(job):
            note(f"{others[0]} has the same number, so the PLC can ask for neither.", "fail")
        if job.active:
            note("It is on the line. To rename or archive it, run another job first.", "info")
        elif job.archived:
            note("It is in the archive, so neither a person nor the PLC can run it.", "info")

    def _offer_actions(self, job: Overview) -> None:
        is_sound, name = not job.problem, job.name
        if job.archived:
            button("Bring back", partial(self._set_archived, name, False), "unarchive", "primary whole")
        else:
            link_button("Open", address_of("/setup", job=name), "construction", "primary").enabled = is_sound
            run = button("Run", partial(self._run, name), "play_arrow")
            run.enabled = is_sound and not job.active
        number = f"PLC number {job.number}" if job.number else "PLC number"
        button(number, partial(self._ask_number, job), "tag")
        link_button("Camera", address_of("/camera", job=name), "photo_camera").enabled = is_sound
        button("Copy", partial(self._ask_copy, name), "content_copy").enabled = is_sound
        button("Rename", partial(self._ask_name, name), "edit").enabled = not job.active
        export = partial(self._transfer.download, f"/api/jobs/{quote(name, safe='')}/export", f"{name}.zip")
        button("Export", export, "download")
        if not job.archived:
            archive = button("Move to archive", partial(self._set_archived, name, True), "archive")
            archive.enabled = not job.active
        if job.released_revision is not None:
            button("Withdraw the release", partial(self._ask_withdraw, job), "undo", "whole")

    async def _apply(self, action: Callable[[Person], object], message: str, then_show: str) -> None:
        if await self._session.do(action):
            self._dialog.close()
            self._session.say(message)
            await self.load(then_show)

    async def _run(self, name: str) -> None:
        if job := await self._session.ask(lambda _: overview(self._station, name)):
            ask_to_run(self._session, self._dialog, job)

    async def _imported(self, reply: dict[str, Any]) -> None:
        self._session.say(f"Imported as {reply['name']}, with the number {reply['number']}.")
        await self.load(reply["name"])

    async def _set_archived(self, name: str, archived: bool) -> None:
        message = f"{name} is in the archive." if archived else f"{name} is back."
        await self._apply(lambda by: self._jobs.set_archived(by, name, archived), message, name)

    def _ask_number(self, job: Overview) -> None:
        def save(by: Person) -> None:
            if (typed := number.value.strip()) and not (typed.isdecimal() and len(typed) < 10):
                raise StationError(f"A job's number is a whole number from 1 to {MOST_NUMBER}.")
            set_number(self._station, by, job.name, int(typed) if typed else None)

        details = "The PLC asks for this job by its number. Leave it empty if only people choose the job."
        submit = partial(self._apply, save, "The number is saved.", job.name)
        form = Form(self._dialog, f"The number of {job.name}", details, "Save", submit)
        number = form.field("Number", str(job.number or ""), "inputmode=numeric")

    def _ask_copy(self, name: str) -> None:
        async def copy() -> None:
            new = typed.value.strip()
            await self._apply(lambda by: copy_job(self._station, by, name, new), f"Copied as {new}.", new)

        details = (
            "The copy has the same examples, settings, draft and known parts. "
            "It gets a number of its own, and is not released."
        )
        form = Form(self._dialog, f"Copy {name}", details, "Make the copy", copy)
        typed = form.field("Name of the copy", free_name(name, self._jobs.taken_names()))

    def _ask_name(self, name: str) -> None:
        async def rename() -> None:
            new = typed.value.strip()
            await self._apply(lambda by: rename_job(self._station, by, name, new), f"Renamed to {new}.", new)

        details = "It keeps its number, its release and its history. Other systems will be sent the new name."
        typed = Form(self._dialog, f"Rename {name}", details, "Save", rename).field("New name", name)

    def _ask_withdraw(self, job: Overview) -> None:
        if not self._station.settings.needs_release:
            effect = "It will be marked as not released."
        elif self._jobs.if_active(job.name):
            effect = "It is on the line, so from now on no part passes."
        else:
            effect = "No part will pass while it runs."
        withdraw = partial(
            self._apply, lambda by: self._jobs.withdraw(by, job.name), "The release is withdrawn.", job.name
        )
        details = f"{effect} To release it again, open it."
        ask_first(self._dialog, f"Withdraw the release of {job.name}?", details, "Withdraw", withdraw)
