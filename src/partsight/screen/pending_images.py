"""Captured and dropped images that have yet to be taught."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import PurePath

from nicegui import events, ui

from partsight.errors import ImageError
from partsight.images import read_image
from partsight.pipeline.capture import serial_from_name
from partsight.result import MAIN_VIEW
from partsight.screen.parts import by_view
from partsight.screen.pictures import SMALL, Shown, shown, thumbnail
from partsight.screen.session import PageSession
from partsight.screen.widgets import button, group, text, toggle
from partsight.station.accounts.access import Person
from partsight.station.history.text import storable
from partsight.station.runtime.frames import Frames, as_file

_MOST_BYTES = 500_000_000


@dataclass(frozen=True, eq=False)
class Capture:
    """The files of one part, by view. Of dropped files, some views may be missing."""

    images: dict[str, bytes]
    name: str
    small: Shown | None

    @property
    def frames(self) -> Frames:
        """The images as the station takes them."""
        return self.images[MAIN_VIEW] if list(self.images) == [MAIN_VIEW] else dict(self.images)


# By person and job, so that a reload or a look at another page loses no capture.
_WAITING: dict[tuple[str, str], list[Capture]] = {}


class PendingImages:
    """The row of waiting captures. One is `chosen`, and one `view` of the `views` is looked at."""

    def __init__(
        self, session: PageSession, job: str, views: list[str], on_change: Callable[[], Awaitable[None]]
    ) -> None:
        self._session, self._job, self._on_change = session, job, on_change
        self.views, self.view = views, views[0]
        self._tiles: dict[Capture, ui.element] = {}
        self._row = group("captures")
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
            upload.on("finish", upload.reset, [])
            upload.classes("drop").props("no-thumbnails").add_slot(
                "header",
                """<q-btn no-caps flat icon="upload_file" label="Drop files">
                   <q-uploader-add-trigger /></q-btn>""",
            )

    async def remove(self, captures: list[Capture]) -> None:
        """Stop keeping these captures."""
        for capture in captures:
            self._forget(capture)
        await self._choose(next(reversed(self._tiles), None))

    async def put_away(self, captures: list[Capture]) -> None:
        """Take these captures out of the row, as the draft's last change has taught them."""
        await self.remove(captures)

    def _forget(self, capture: Capture) -> None:
        if tile := self._tiles.pop(capture, None):
            tile.delete()
        with suppress(ValueError):  # on another page
            self._waiting.remove(capture)

    async def _look_at(self, view: str) -> None:
        self.view = view
        await self._on_change()

    async def _capture(self) -> None:
        station = self._session.station

        def take(by: Person) -> Capture:
            assert station.feed
            by.must_be_engineer("set up a job")
            frames = station.feed.capture_all(station.jobs.setup(self._job), True)
            named = by_view(dict(frames), self.views if len(frames) > 1 else [self.view])
            if len(self.views) == 1:  # a job of one view may call it otherwise than the station does
                named = {self.view: next(iter(named.values()))}
            return _checked({view: as_file(frame) for view, frame in named.items()}, "capture")

        await self._add(await self._session.ask(take))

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
            earlier = next(same_part, None)
            images = (earlier.images if earlier else {}) | {view: data}
            if (capture := await self._session.ask(lambda _: _checked(images, name))) and earlier:
                self._forget(earlier)
            await self._add(capture)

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


def _checked(images: dict[str, bytes], name: str) -> Capture:
    """Return the capture if there is room for it and its images can be read."""
    sizes = {
        owner: sum(len(data) for capture in waiting for data in capture.images.values())
        for owner, waiting in _WAITING.copy().items()
    }
    if sum(map(len, images.values())) + sum(sizes.values()) > _MOST_BYTES:
        person, job = max(sizes, key=sizes.__getitem__)
        raise ImageError(f"{name} was not added: {person} has to teach or discard the images of {job} first.")
    try:
        first, *_ = map(read_image, images.values())
    except ImageError as error:
        raise ImageError(f"{name}: {error}") from error
    return Capture(images, name, shown(first, SMALL))
