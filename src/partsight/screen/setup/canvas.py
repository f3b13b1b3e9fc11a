"""The picture of the Setup page, and the drawing that is under way on it."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

import numpy as np
from nicegui import background_tasks, ui

from partsight.jobs.advice.nearest_good_example import located, placement_of
from partsight.jobs.snapshot import Snapshot
from partsight.jobs.teaching.drawing import master_example
from partsight.result import Box, Result
from partsight.screen.parts import inspect_view
from partsight.screen.pictures import Mark, Picture, Shown, marks_of, outline, shown
from partsight.screen.session import ChangeBy, PageSession
from partsight.screen.setup.pending_images import Capture, PendingImages
from partsight.screen.widgets import button, group, set_class, text
from partsight.sense.resampling import corners, transform

_PAUSE = 0.2  # seconds


@dataclass(frozen=True)
class ShownImage:
    """A waiting capture or an example, with what the draft makes of it."""

    view: str
    data: bytes
    picture: Shown | None
    capture: Capture | None
    caption: str
    result: Result | None
    marks: list[Mark]


@dataclass(frozen=True)
class Drawing:
    """A tool in use. `start` fills the side column for an image, and tells the canvas who takes its boxes."""

    start: Callable[[ShownImage], None]
    view: str
    on_master: bool = False  # its boxes are coordinates in the image from which the part is located


class SetupCanvas:
    """Lays out the page. While a drawing is under way, its controls take the place of those in `steps`."""

    on_box: Callable[[Box], object] | None = None
    on_tap: Callable[[int, int], object] | None = None

    def __init__(
        self,
        session: PageSession,
        job: str,
        snapshot: Snapshot,
        views: list[str],
        on_change: Callable[[], Awaitable[None]],
        on_choice: Callable[[], None],
    ) -> None:
        """`on_change` follows a change of the draft, and `on_choice` one of the captures or the view."""
        self.session, self.job, self.snapshot = session, job, snapshot
        self._on_change, self._on_choice = on_change, on_choice
        self._drawing: Drawing | None = None
        self._has_started = False
        self._draws = 0
        with group("split setup") as self._page:
            with group("column-fill"):
                with group("stage"):
                    self.picture = Picture(
                        lambda box: self.on_box and self.on_box(box),
                        lambda x, y: self.on_tap and self.on_tap(x, y),
                    )
                    self._caption = text("", "caption")
                    self._discard = button("Discard this one", self._discard_chosen, "delete", "discard")
                self.pending = PendingImages(session, job, views, self._redraw_soon)
                self.readiness = group("card readiness")
            self.steps, self._panel = group("side steps"), group("side panel")
        self.dialog = ui.dialog().props("transition-duration=0")  # a fading one would swallow a drag

    async def begin(self, drawing: Drawing | None) -> None:
        """Start a drawing, or with None give up the present one."""
        self._hold(drawing)
        await self.redraw()

    async def cancel(self) -> None:
        await self.begin(None)

    async def apply(self, change: ChangeBy, taught: Sequence[Capture] = ()) -> bool:
        """Change the draft, and return whether that worked. The captures that were `taught` stop waiting."""
        if not await self.session.edit(self.job, change):
            return False
        await self.finish(taught)
        return True

    async def finish(self, taught: Sequence[Capture] = ()) -> None:
        """Go back to the steps, and show the draft as it now is."""
        with self._page:  # what was tapped is about to be deleted
            self._hold(None)
            if taught:
                await self.pending.put_away(list(taught))
            await self._on_change()

    async def redraw(self) -> None:
        self._draws = turn = self._draws + 1
        self._on_choice()
        if self._has_started:  # a file that arrives late must not take the boxes away
            return
        image = await self.session.ask(lambda _: self._paint())
        if turn != self._draws:
            return
        self._caption.text, self._caption.visible = image.caption if image else "", bool(image)
        self._discard.visible = bool(self.pending.chosen and not self._drawing)
        self.picture.allow_drawing("")
        self._panel.clear()
        if not image:
            has_camera = self.session.station.feed
            advice = "Put a good part under the camera and capture it"
            self.picture.show(None, empty=advice if has_camera else "Drop in the files of good parts")
            if self._drawing:
                self.session.say("Capture a part first, or drop in its file.", "warning")
                self._drawing = None
        else:
            self.picture.show(image.picture, image.marks)
            if self._drawing:
                self._has_started = True
                with self._panel:
                    self._drawing.start(image)
        set_class(self._page, "has-tool", bool(self._drawing))

    async def _redraw_soon(self) -> None:
        """Each picture costs an inspection, so of many files that are dropped only the last is drawn."""

        async def unless_overtaken(turn: int) -> None:
            await asyncio.sleep(_PAUSE)
            if turn == self._draws and not self._page.is_deleted:
                with self._page:
                    await self.redraw()

        self._on_choice()
        self._draws += 1
        background_tasks.create(unless_overtaken(self._draws))

    async def _discard_chosen(self) -> None:
        await self.pending.remove([self.pending.chosen] if self.pending.chosen else [])

    def _hold(self, drawing: Drawing | None) -> None:
        self.dialog.close()
        self._drawing, self._has_started = drawing, False
        self.on_box = self.on_tap = None

    def _paint(self) -> ShownImage | None:
        snapshot, drawing, capture = self.snapshot, self._drawing, self.pending.chosen
        contents, view = snapshot.contents, drawing.view if drawing else self.pending.view
        master = master_example(contents, view)
        in_view = (
            example for example in reversed(contents.examples) if contents.view_of(example.task) == view
        )
        if capture and view in capture.images and not (master and drawing and drawing.on_master):
            data, caption = capture.images[view], "Not taught yet"
        elif example := master or next(in_view, None):
            with self.session.station.jobs.reading(self.job) as job:
                data, capture, caption = job.image_of(example), None, f"Example {example.id}: {example.label}"
        else:
            return None
        result = inspect_view(snapshot, view, data) if view in snapshot.views else None
        marks = marks_of(result, view) + _areas(snapshot, view, data) if result else []
        return ShownImage(view, data, shown(data), capture, caption, result, marks)


def _areas(snapshot: Snapshot, view: str, data: bytes) -> list[Mark]:
    """Return the area of each task that judges a crop of the image, and those that it ignores."""
    pixels, marks = snapshot.pixels(data, view=view), []
    for name, step in snapshot.tasks.items():
        if step.settings.is_cropped and step.settings.view_name == view:
            if not (placed := placement_of(snapshot, name, pixels)).problem:
                marks.append(outline(transform(placed.to_image, corners((0, 0, *placed.size))), name, "pass"))
            if ignored := getattr(step.settings, "ignore", ()):
                leader = step.settings.follows
                to_image = located(snapshot, name, pixels).placed.get(leader) if leader else np.eye(3)
                if to_image is not None:
                    marks += [
                        outline(transform(to_image, corners(box)), "ignored", "review") for box in ignored
                    ]
    return marks
