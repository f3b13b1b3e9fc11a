"""The parts that a release is checked on, each with what the draft makes of it."""

from collections.abc import Awaitable, Callable
from functools import partial

from nicegui import ui

from partsight.screen.parts import by_view
from partsight.screen.pictures import SMALL, Shown, album, thumbnail
from partsight.screen.session import PageSession
from partsight.screen.widgets import address_of, badge, button, group, link_button, text
from partsight.screen.wording import plain
from partsight.station.jobs.drafts import Assessment
from partsight.station.release.evidence import Check
from partsight.station.runtime.frames import frame_of


class KnownPartsSheet:
    """Lists the known parts in a dialog, those that are judged wrongly first."""

    def __init__(
        self,
        session: PageSession,
        job: str,
        dialog: ui.dialog,
        seen: Assessment,
        on_change: Callable[[], Awaitable[None]],
    ) -> None:
        self._session, self._job, self._dialog = session, job, dialog
        self._seen, self._on_change = seen, on_change

    async def open(self) -> None:
        seen = self._seen
        checks = sorted(
            seen.evidence.checks,
            key=lambda check: (not _is_wrong(check), check.good, check.hash not in seen.removable),
        )
        pictures = await self._session.ask(lambda _: self._pictures()) or {}
        with self._dialog.clear(), group("card sheet wide"):
            text("Known parts", "headline")
            text("A release has to stop every bad one, and so has each later change on the line.", "quiet")
            with group("list scrolling"):
                for check in checks:
                    self._add_row(check, pictures.get(check.hash))
            with group("spread even"):
                link_button("Change the examples", address_of("/examples", job=self._job))
                button("Close", self._dialog.close)
        self._dialog.open()

    def _pictures(self) -> dict[str, Shown | None]:
        views, pictures = self._session.draft(self._job).views, {}
        for part in self._session.station.drafts.known_parts(self._job):
            frames = by_view(part.image, views)
            view = part.view or next(iter(frames))
            pictures[part.hash] = album.get((part.hash, view), SMALL, partial(frame_of, frames, view))
        return pictures

    def _add_row(self, check: Check, picture: Shown | None) -> None:
        is_added = check.hash in self._seen.removable
        with group("entry known"):
            thumbnail(picture)
            with group("grow"):
                text(check.name)
                role = "Must pass" if check.good else "Must be stopped"
                text(role + ("" if is_added else " · one of the examples"), "quiet")
                if _is_wrong(check):
                    text(plain(check.reason) if check.good else "It would be let through.", "wrong")
            badge(check.verdict)
            if is_added:
                button("Remove", partial(self._remove, check.hash))

    async def _remove(self, hash: str) -> None:
        drafts = self._session.station.drafts
        if await self._session.edit_with(lambda by: drafts.remove_known(by, self._job, hash)):
            self._dialog.close()
            await self._on_change()


def _is_wrong(check: Check) -> bool:
    return check.good != (check.verdict == "pass")
