"""The last change of a job's draft, and the ways to take changes back."""

from collections.abc import Awaitable, Callable
from functools import partial

from nicegui import ui

from partsight.jobs.storage.drafts import DraftChange
from partsight.screen.session import PageSession, sentence
from partsight.screen.widgets import ask_first, button, count, group, text, when


class DraftBar:
    """Follows every edit on its page. `on_change` is called once a change has been taken back."""

    def __init__(self, session: PageSession, job: str, on_change: Callable[[], Awaitable[None]]) -> None:
        self._session, self._drafts, self._job, self._on_change = (
            session,
            session.station.drafts,
            job,
            on_change,
        )
        self._bar, self._dialog = group("spread draft"), ui.dialog()
        self._show(self._drafts.changes(job))
        session.draft_listeners.append(self._refresh)

    async def _refresh(self) -> None:
        self._show(await self._session.ask(lambda _: self._drafts.changes(self._job)) or [])

    def _show(self, changes: list[DraftChange]) -> None:
        self._changes, self._bar.visible = changes, bool(changes)
        with self._bar.clear():
            if changes:
                with ui.element("button").classes("grow plain").on("click", self._list, []):
                    text(f"Draft, not on the line: {count(len(changes), 'change')}", "state")
                    text(sentence(changes[-1].summary), "one-line")
                button("Undo", partial(self._take_back, self._drafts.undo), "undo")

    def _list(self) -> None:
        with self._dialog.clear(), group("card sheet"):
            text(f"The draft of {self._job}", "headline")
            text("These changes judge no part until they are released under Setup.", "quiet")
            with group("list scrolling"):
                for change in reversed(self._changes):
                    with group("entry revision"), group("grow"):
                        text(sentence(change.summary))
                        text(f"{change.author} · {when(change.time)}", "quiet")
            with group("spread even"):
                button("Discard the draft", self._ask_to_discard, look="bad")
                button("Close", self._dialog.close)
        self._dialog.open()

    def _ask_to_discard(self) -> None:
        ask_first(
            self._dialog,
            f"Discard {count(len(self._changes), 'change')}?",
            "The job stays as it is. Images that the draft was taught wait under Setup again.",
            "Yes, discard",
            partial(self._take_back, self._drafts.discard),
        )

    async def _take_back(self, how: Callable[..., None]) -> None:
        last = self._changes[-1].id if self._changes else 0
        if not await self._session.edit_with(lambda by: how(by, self._job, last)):
            await self._refresh()
        self._dialog.close()
        await self._on_change()
