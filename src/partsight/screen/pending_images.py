"""Captured and dropped images that have yet to be taught."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from nicegui import events, ui

from partsight.errors import ImageError
from partsight.images import encode_png, read_image
from partsight.screen.pictures import SMALL, Shown, shown, thumbnail
from partsight.screen.session import PageSession
from partsight.screen.widgets import button, group, text
from partsight.station.accounts.access import Person
from partsight.station.history.text import storable

_MOST_BYTES = 500_000_000


@dataclass(frozen=True, eq=False)
class Capture:
    data: bytes
    name: str
    small: Shown | None


# By person and job, so that a reload or a look at another page loses no capture.
_WAITING: dict[tuple[str, str], list[Capture]] = {}


class PendingImages:
    def __init__(self, session: PageSession, job: str, on_change: Callable[[], Awaitable[None]]) -> None:
        self._session, self._job, self._on_change = session, job, on_change
        self._tiles: dict[Capture, ui.element] = {}
        self._row = group("tray")
        self._receiving = asyncio.Lock()
        self._waiting = _WAITING.setdefault((session.person().name, job), [])
        for capture in self._waiting:
            self._show(capture)
        self.chosen: Capture | None = None
        self._mark(next(reversed(self._tiles), None))

    @property
    def captures(self) -> list[Capture]:
        return list(self._tiles)

    def offer_sources(self) -> None:
        with group("spread even"):
            if self._session.station.feed:
                button("Capture", self._capture, "photo_camera", "primary")
            most = self._session.station.settings.http.upload_mb
            upload = ui.upload(
                multiple=True,
                auto_upload=True,
                max_file_size=most * 10**6,
                on_upload=self._receive,
                on_rejected=lambda: self._session.say(f"A file has at most {most} MB.", "negative"),
            )
            upload.on("finish", upload.reset, [])
            upload.classes("drop").props("no-thumbnails").add_slot(
                "header",
                """<q-btn no-caps flat icon="upload_file" label="Drop files">
                   <q-uploader-add-trigger /></q-btn>""",
            )

    async def remove(self, captures: list[Capture]) -> None:
        for each in captures:
            if tile := self._tiles.pop(each, None):
                tile.delete()
            with suppress(ValueError):  # on another page
                self._waiting.remove(each)
        await self._choose(next(reversed(self._tiles), None))

    async def _capture(self) -> None:
        station = self._session.station

        def take(by: Person) -> Capture:
            assert station.feed
            by.must_be_engineer("set up a job")
            return self._checked(
                encode_png(station.feed.capture(station.jobs.setup(self._job), True)), "capture"
            )

        await self._add(await self._session.ask(take))

    async def _receive(self, event: events.UploadEventArguments) -> None:
        async with self._receiving:  # one at a time; the others wait on disk
            data = await event.file.read()
            await self._add(await self._session.ask(lambda _: self._checked(data, storable(event.file.name))))

    def _checked(self, data: bytes, name: str) -> Capture:
        trays = {key: sum(len(each.data) for each in waiting) for key, waiting in _WAITING.copy().items()}
        if len(data) + sum(trays.values()) > _MOST_BYTES:
            person, job = max(trays, key=trays.__getitem__)
            raise ImageError(
                f"{name} was not added: {person} has to teach or discard the images of {job} first."
            )
        try:
            return Capture(data, name, shown(read_image(data), SMALL))
        except ImageError as error:
            raise ImageError(f"{name}: {error}") from error

    async def _add(self, capture: Capture | None) -> None:
        if capture:
            self._waiting.append(capture)
            self._show(capture)
            await self._choose(capture)

    def _show(self, capture: Capture) -> None:
        with self._row, ui.element("button").classes("tile") as tile:
            thumbnail(capture.small)
            text(capture.name, "label")
        tile.on("click", partial(self._choose, capture), []).move(target_index=0)
        self._tiles[capture] = tile

    async def _choose(self, capture: Capture | None) -> None:
        self._mark(capture)
        await self._on_change()

    def _mark(self, capture: Capture | None) -> None:
        if before := self.chosen and self._tiles.get(self.chosen):
            before.classes(remove="chosen")
        if capture:
            self._tiles[capture].classes("chosen")
        self.chosen = capture
