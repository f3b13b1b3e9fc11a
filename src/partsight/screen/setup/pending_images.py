"""The row of captured and dropped images that have yet to be taught."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import PurePath

from nicegui import events, ui

from partsight.errors import ImageError
from partsight.images import read_image
from partsight.pipeline.capture import serial_from_name
from partsight.screen.parts import by_view
from partsight.screen.pictures import SMALL, Shown, shown, thumbnail
from partsight.screen.session import PageSession
from partsight.screen.widgets import button, group, set_class, text, toggle
from partsight.station.accounts.access import Person
from partsight.station.history.text import storable
from partsight.station.jobs.captures import Capture as Capture
from partsight.station.runtime.frames import as_file


class PendingImages:
    """The captures that wait on the station. One is `chosen`, and one `view` of the `views` is looked at."""

    def __init__(
        self, session: PageSession, job: str, views: list[str], on_change: Callable[[], Awaitable[None]]
    ) -> None:
        self._session, self._job, self._on_change = session, job, on_change
        self._kept = session.station.drafts.captures(job)
        self.views, self.view = views, views[0]
        self.chosen: Capture | None = None
        self._tiles: dict[Capture, ui.element] = {}
        with group("spread") as self._strip:
            self._row = group("captures grow")
            self._bring_back = button("Bring back", self._undo_discard, "undo").props("stack")
        self._receiving, self._reading = asyncio.Lock(), asyncio.Lock()
        self._show(*self._read())
        session.draft_listeners.append(self._reload)

    @property
    def captures(self) -> list[Capture]:
        return list(self._tiles)

    def offer_sources(self) -> None:
        """Add the buttons that capture parts and take files."""
        toggle("Work on the view", self.views, self.view, self._look_at)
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
            # In the browser, as a reset that came from here could cancel the next files.
            upload.on("finish", js_handler=f"() => runMethod({upload.id}, 'reset', [])")
            upload.classes("drop").props("no-thumbnails").add_slot(
                "header",
                """<q-btn no-caps flat icon="upload_file" label="Drop files">
                   <q-uploader-add-trigger /></q-btn>""",
            )

    async def remove(self, captures: list[Capture]) -> None:
        """Discard these captures. The last few can be brought back."""
        await self._change(lambda: self._kept.discard(captures))

    async def put_away(self, captures: list[Capture]) -> None:
        """Take these captures out of the row until the draft's last change, which taught them, is undone."""
        await self._change(lambda: self._kept.use_up(captures))

    async def keep_as_known(self, captures: list[Capture], good: bool) -> bool:
        """Make known parts of these captures in the draft, and return whether that worked."""
        drafts = self._session.station.drafts
        done = await self._session.edit_with(lambda by: drafts.add_known(by, self._job, captures, good))
        await self._on_change()
        return bool(done)

    async def _undo_discard(self) -> None:
        await self._change(self._kept.bring_back)

    async def _look_at(self, view: str) -> None:
        self.view = view
        await self._on_change()

    async def _capture(self) -> None:
        station = self._session.station

        def take() -> int:
            assert station.feed
            frames = station.feed.capture_all(station.jobs.setup(self._job), True)
            named = by_view(dict(frames), self.views if len(frames) > 1 else [self.view])
            if len(self.views) == 1:  # a job of one view may call it otherwise than the station does
                named = {self.view: next(iter(named.values()))}
            return self._add({view: as_file(frame) for view, frame in named.items()})

        await self._change(take)

    async def _receive(self, event: events.UploadEventArguments) -> None:
        """A file is of the view that ends its name, or else of the one that is looked at."""
        async with self._receiving:  # one at a time; the others wait on disk
            data, name, view = await event.file.read(), storable(event.file.name), self.view
            if len(self.views) > 1:
                stem = PurePath(name).stem.strip()
                view = next(
                    (view for view in self.views if serial_from_name(name, view) not in (None, stem)), view
                )
                name = serial_from_name(name, view) or name
            same_part = (other for other in self._tiles if other.name == name and view not in other.images)
            await self._change(partial(self._add, {view: data}, name, next(same_part, None)))

    def _add(self, images: dict[str, bytes], name: str = "", joins: Capture | None = None) -> int:
        try:
            first, *_ = map(read_image, images.values())
        except ImageError as error:
            raise ImageError(f"{name or 'The capture'}: {error}") from error
        small = shown(first, SMALL)
        return self._kept.add(images, name, small.address if small else "", joins)

    async def _change(self, change: Callable[[], int | None]) -> None:
        """Change what the station keeps, and show it. `change` may return the id of a capture to choose."""

        def as_engineer(by: Person) -> int | None:
            by.must_be_engineer("set up a job")
            return change()

        await self._reload(await self._session.ask(as_engineer))
        await self._on_change()

    def _read(self) -> tuple[list[Capture], bool]:
        return self._kept.waiting(), self._kept.has_discarded()

    async def _reload(self, choose: int | None = None) -> None:
        async with self._reading:  # so that an older list never replaces a newer one
            if found := await self._session.ask(lambda _: self._read()):
                self._show(*found, choose)

    def _show(self, waiting: list[Capture], has_discarded: bool, choose: int | None = None) -> None:
        before, self._tiles = self._tiles, {}
        for capture in waiting:
            self._tiles[capture] = before.pop(capture) if capture in before else self._tile(capture)
        for tile in before.values():
            tile.delete()
        by_id = {capture.id: capture for capture in waiting}
        self._mark(
            by_id.get(choose or (self.chosen.id if self.chosen else 0)) or next(reversed(waiting), None)
        )
        self._bring_back.visible, self._strip.visible = has_discarded, bool(waiting) or has_discarded

    def _tile(self, capture: Capture) -> ui.element:
        with self._row, ui.element("button").classes("tile") as tile:
            thumbnail(Shown(capture.thumbnail, 0, 0, SMALL, SMALL))
            text(capture.name, "label")
        tile.on("click", partial(self._choose, capture.id), []).move(target_index=0)
        return tile

    async def _choose(self, id: int) -> None:
        self._mark(next((capture for capture in self._tiles if capture.id == id), None))
        await self._on_change()

    def _mark(self, chosen: Capture | None) -> None:
        self.chosen = chosen
        for capture, tile in self._tiles.items():
            set_class(tile, "chosen", capture == chosen)
