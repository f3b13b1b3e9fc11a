"""The Examples page: what the job was taught, and its revisions."""

from collections import Counter
from functools import partial

from fastapi import Request
from nicegui import run, ui

from partsight.jobs.advice.label_issues import find_label_issues
from partsight.jobs.advice.nearest_good_example import pixels_of
from partsight.jobs.job import Job
from partsight.jobs.lessons import Item, Lesson
from partsight.jobs.storage.store import Revision
from partsight.screen.parts import windows_around
from partsight.screen.pictures import LARGE, SMALL, Picture, Shown, album, box_mark, thumbnail
from partsight.screen.session import ChangeBy, PageSession
from partsight.screen.widgets import (
    ask_first,
    button,
    card,
    choice,
    count,
    field,
    group,
    no_job,
    note,
    nothing_here,
    text,
    when,
)
from partsight.station.jobs.active import ActiveJob
from partsight.tasks.base import Example
from partsight.tasks.labels import clean_name

_PER_PAGE, _MOST_REVISIONS = 30, 30
_ALL, _SUSPECT = -1, -2


async def show(session: PageSession, request: Request) -> None:
    """Build the page for the job on the line."""
    if active := session.station.jobs.active:
        session.stay_with(active.name)
        await _Examples(session, active).load()
    else:
        no_job()


class _Examples:
    def __init__(self, session: PageSession, active: ActiveJob) -> None:
        self._session, self._active, self._job = session, active, active.job
        self._filter, self._page, self._most_revisions = _ALL, 0, _MOST_REVISIONS
        self._suspects: dict[int, str] = {}
        with group("split"):
            with group("column-fill"):
                self._bar = group("filters")
                self._gallery = group("gallery")
            with group("side"):
                self._revisions = card(classes="list")
        self._dialog = ui.dialog()

    async def load(self) -> None:
        self._snapshot = self._active.newest
        self._suspects = await self._session.ask(lambda _: find_label_issues(self._snapshot)) or {}
        await self._show_page()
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
        pictures = await run.io_bound(lambda: [self._picture(example, SMALL) for example in listed])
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

    def _picture(self, example: Example, side: int) -> Shown | None:
        key = "example", example.file, example.page
        window = next(iter(windows_around(self._snapshot, example.centre).values()), None)
        return album.get(key, side, lambda: pixels_of(self._job, self._snapshot, example), window)

    async def _open(self, example: Example) -> None:
        async def relabel() -> None:
            await self._change(partial(_relabel, example, label.value))

        picture = await run.io_bound(self._picture, example, LARGE)
        with self._dialog.clear(), group("card sheet wide"):
            text(f"{example.label} · {example.task}", "headline")
            text(
                f"{example}, taught {when(example.time)}{' by the job itself' * example.self_taught}", "quiet"
            )
            with group("stage preview"):
                marks = [
                    box_mark(region.box, region.label, "guide") for region in example.regions if region.box
                ]
                Picture().show(picture, marks)
            if why := self._suspects.get(example.id):
                note(why, "review")
            with group("spread"):
                label = field("Label", example.label).classes("grow").on("keydown.enter", relabel, [])
                button("Relabel", relabel, look="primary")
                button("Remove", lambda: self._change(lambda job, by: job.forget(example, by=by)), look="bad")
                button("Close", self._dialog.close)
        self._dialog.open()

    async def _change(self, change: ChangeBy) -> None:
        def on_the_line(job: Job, by: str) -> Lesson:
            self._session.require_on_line(self._active.name)
            return change(job, by)

        if await self._session.change(self._active.name, on_the_line):
            self._dialog.close()
            await self.load()

    async def _show_revisions(self) -> None:
        revisions = await run.io_bound(self._job.revisions, self._most_revisions)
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


def _relabel(example: Example, label: str, job: Job, by: str) -> Lesson:
    item = Item(job.image_of(example), clean_name(label), name=example.name, part=example.part)
    return job.teach_all([item], task=example.task, by=by, strict=True)


ROUTES = {"/examples": show}
