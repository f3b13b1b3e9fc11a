"""The Examples page: what the job on the line was taught, with its revisions, or else what a draft holds."""

from collections import Counter
from functools import partial

from fastapi import Request
from nicegui import run, ui

from partsight.jobs.advice.label_issues import find_label_issues
from partsight.jobs.advice.nearest_good_example import pixels_of
from partsight.jobs.storage.store import Revision
from partsight.screen.correcting.example_sheet import ExampleSheet
from partsight.screen.correcting.last_change import LastChange
from partsight.screen.parts import windows_around
from partsight.screen.pictures import LARGE, SMALL, Shown, album, thumbnail
from partsight.screen.session import ChangeBy, PageSession
from partsight.screen.setup.draft_bar import DraftBar
from partsight.screen.widgets import (
    address_of,
    ask_first,
    button,
    card,
    choice,
    count,
    group,
    link_button,
    no_job,
    nothing_here,
    text,
    when,
)
from partsight.station.accounts.access import Person
from partsight.station.jobs.lessons import Taught
from partsight.tasks.base import Example

_PER_PAGE, _MOST_REVISIONS = 30, 30
_ALL, _SUSPECT = -1, -2


async def show(session: PageSession, request: Request) -> None:
    """Build the page for the draft of the `job` in the address, or else for the job on the line."""
    if job := request.query_params.get("job"):
        session.person().must_be_engineer("see a job's draft")
        await run.io_bound(session.draft, job)  # an unknown job is refused before anything is drawn
        await _Examples(session, job, is_draft=True).load()
    elif active := session.station.jobs.active:
        session.stay_with(active.name)
        await _Examples(session, active.name, is_draft=False).load()
    else:
        no_job(session.person())


class _Examples:
    def __init__(self, session: PageSession, job: str, is_draft: bool) -> None:
        self._session, self._job, self._is_draft = session, job, is_draft
        self._filter, self._page, self._most_revisions = _ALL, 0, _MOST_REVISIONS
        self._suspects: dict[int, str] = {}
        with group("fill" if is_draft else "split"):
            with group("column-fill fill"):
                if is_draft:
                    with group("spread"):
                        link_button("Back to Setup", address_of("/setup", job=job), "arrow_back", "legend")
                        text(f"Examples in the draft of {job}", "headline grow")
                self._bar = group("filters")
                self._gallery = group("gallery")
                if is_draft:
                    DraftBar(session, job, self.load)
            if not is_draft:
                with group("side"):
                    self._last_change = LastChange(session, "examples", job, self.load)
                    self._revisions = card(classes="list")
        self._dialog = ui.dialog()

    async def load(self) -> None:
        session = self._session
        self._snapshot = await run.io_bound(session.draft if self._is_draft else session.snapshot, self._job)
        self._suspects = await session.ask(lambda _: find_label_issues(self._snapshot)) or {}
        await self._show_page()
        if not self._is_draft:
            self._last_change.refresh()
            await self._show_revisions()

    async def _show_page(self) -> None:
        examples = self._snapshot.contents.examples
        counts = Counter((example.task, example.label) for example in examples)
        groups = dict(enumerate(counts))
        options = {
            _ALL: f"All {count(len(examples), 'example')}",
            _SUSPECT: f"Likely wrong ({len(self._suspects)})",
        }
        options |= {key: f"{task}: {label} ({counts[task, label]})" for key, (task, label) in groups.items()}
        self._filter = self._filter if self._filter in options else _ALL
        wanted = [
            example
            for example in sorted(
                examples, key=lambda example: (example.id not in self._suspects, -example.id)
            )
            if self._filter == _ALL
            or (
                example.id in self._suspects
                if self._filter == _SUSPECT
                else groups[self._filter] == (example.task, example.label)
            )
        ]
        pages = max(1, -(-len(wanted) // _PER_PAGE))
        self._page = min(self._page, pages - 1)
        listed = wanted[self._page * _PER_PAGE :][:_PER_PAGE]
        pictures = await run.io_bound(self._pictures, listed, SMALL)
        with self._bar.clear():
            which = choice("Show", options, self._filter, lambda: self._turn(which.value, 0))
            button("Newer", lambda: self._turn(self._filter, self._page - 1)).enabled = self._page > 0
            text(f"{self._page + 1} of {pages}", "quiet")
            button("Older", lambda: self._turn(self._filter, self._page + 1)).enabled = self._page < pages - 1
        with self._gallery.clear():
            for example, picture in zip(listed, pictures, strict=True):
                with ui.element("button").classes("tile").on("click", partial(self._open, example), []):
                    thumbnail(picture)
                    text(f"{example.label} · {example.task}", "label")
                    if example.part is not None:
                        text(f"place {example.part + 1}", "label quiet")
                    if example.id in self._suspects:
                        text("check this label", "flag")
            if not listed:
                advice = "No label looks wrong." if examples else "Teach some under Setup."
                nothing_here("grid_view", "No examples to show", advice).classes("whole")

    async def _turn(self, filter: int, page: int) -> None:
        self._filter, self._page = filter, max(0, page)
        await self._show_page()

    def _pictures(self, examples: list[Example], side: int) -> list[Shown | None]:
        with self._session.station.jobs.reading(self._job) as job:
            return [
                album.get(
                    ("example", example.file, example.page),
                    side,
                    partial(pixels_of, job, self._snapshot, example),
                    next(iter(windows_around(self._snapshot, example.centre).values()), None),
                )
                for example in examples
            ]

    async def _open(self, example: Example) -> None:
        async def change(edit: ChangeBy, stays_open: bool) -> None:
            if await self._change(edit, stays_open) and stays_open:
                examples = self._snapshot.contents.examples_of(example.task)
                if changed := next((new for new in examples if new.image == example.image), None):
                    await self._open(changed)

        (picture,) = await run.io_bound(self._pictures, [example], LARGE)
        with self._dialog.clear():
            why = self._suspects.get(example.id, "")
            ExampleSheet(
                self._session, self._snapshot.contents, example, picture, why, change, self._dialog.close
            )
        self._dialog.open()

    async def _change(self, change: ChangeBy, stays_open: bool = False) -> bool:
        def on_the_line(by: Person) -> Taught:
            session.require_on_line(self._job)
            teaching = session.station.teaching.from_page("examples")
            return teaching.change(by, lambda job: change(job, by.name), self._job)

        session = self._session
        if not await (session.edit(self._job, change) if self._is_draft else session.teach(on_the_line)):
            return False
        if not stays_open:
            self._dialog.close()
        await self.load()
        return True

    async def _show_revisions(self) -> None:
        def read() -> list[Revision]:
            with self._session.station.jobs.reading(self._job) as job:
                return job.revisions(self._most_revisions)

        revisions = await run.io_bound(read)
        with self._revisions.clear():
            text("Revisions", "title")
            for revision in revisions:
                with group("entry revision"):
                    text(str(revision.number), "number")
                    with group("grow"):
                        text(revision.summary)
                        text(f"{revision.author} · {when(revision.time)}", "quiet")
                    if revision is not revisions[0]:
                        button("Go back", partial(self._confirm, revision))
            if revisions[-1].number:
                button("Earlier revisions", self._show_more)

    async def _show_more(self) -> None:
        self._most_revisions *= 2
        await self._show_revisions()

    def _confirm(self, revision: Revision) -> None:
        ask_first(
            self._dialog,
            f"Go back to revision {revision.number}?",
            "The next part is judged as it would have been then. Later revisions stay in the list.",
            "Yes, go back",
            partial(self._change, lambda job, by: job.undo(revision.number, by=by)),
        )
