"""The picture of the Measure page, the task that it shows, and the panel beside it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import cast

from nicegui import ui

from partsight.jobs.lessons import Item
from partsight.jobs.snapshot import Snapshot
from partsight.jobs.teaching import measuring
from partsight.jobs.teaching.drawing import master_example
from partsight.result import Box
from partsight.screen.measuring.readings import Reading
from partsight.screen.parts import windows_around
from partsight.screen.pictures import LARGE, XY, Mark, Picture, Shown, shown
from partsight.screen.session import ChangeBy, PageSession
from partsight.screen.setup.draft_bar import DraftBar
from partsight.screen.setup.pending_images import Capture, PendingImages
from partsight.screen.widgets import group, text
from partsight.tasks.base import Example
from partsight.tasks.measure.editing import Editor
from partsight.tasks.measure.task import MeasureTask

Panel = Callable[["MeasureCanvas"], None]  # fills the side column


@dataclass(frozen=True)
class ShownImage:
    """A waiting capture or an example. In a tray, the part at `centre` is the one that is looked at."""

    source: Capture | Example
    data: bytes
    picture: Shown | None
    centre: tuple[int, int] | None


class MeasureCanvas:
    """Lays out the page. A panel may set the three handlers, and `marks` for what the picture shows."""

    on_box: Callable[[Box], object] | None = None
    on_line: Callable[[XY, XY], object] | None = None
    on_tap: Callable[[int, int], object] | None = None

    def __init__(
        self, session: PageSession, job: str, task: str, view: str, snapshot: Snapshot, overview: Panel
    ) -> None:
        """`task` is a name that the job need not have yet. `overview` is the panel that all lead back to."""
        self.session, self.job, self.task, self.view, self.snapshot = session, job, task, view, snapshot
        self.new_name = task  # as typed, until the task exists
        self.image: ShownImage | None = None
        self.reading: Reading | None = None  # None until the task exists
        self.marks: Callable[[Reading], list[Mark]] = Reading.all_marks
        self._overview = self._panel = overview
        self._on_master, self._is_stale, self._turn = False, True, 0
        with group("split measure") as self._page:
            with group("column-fill"):
                with group("stage"):
                    self.picture = Picture(
                        lambda box: self.on_box and self.on_box(box),
                        lambda x, y: self.on_tap and self.on_tap(x, y),
                        lambda start, end: self.on_line and self.on_line(start, end),
                    )
                    self._caption = text("", "caption")
                self.pending = PendingImages(session, job, [view], self._look_again)
                with group("spread sources"):
                    self.pending.offer_sources()
                    DraftBar(session, job, self.load)
            self._side = group("side")
        self.dialog = ui.dialog()

    async def load(self) -> None:
        """Show the draft as it is now."""
        self.snapshot = await self.session.ask(lambda _: self.session.draft(self.job)) or self.snapshot
        self.dialog.close()
        await self.close_panel()
        self.session.remember("/measure", job=self.job, task=self.reading and self.task, view=self.view)

    async def open_panel(self, panel: Panel, on_master: bool = False) -> None:
        """Show a panel. With `on_master`, a located part is shown in the image that it is located from."""
        self._panel, self._on_master = panel, on_master
        await self._look_again(is_new=True)

    async def close_panel(self) -> None:
        await self.open_panel(self._overview)

    async def apply(self, change: ChangeBy, used: Sequence[Capture] = ()) -> bool:
        """Change the draft, and return whether that worked. The captures that were `used` stop waiting."""
        if not (taught := await self.session.edit(self.job, change)):
            return False
        self.task = (taught.lesson and taught.lesson.task) or self.task
        with self._page:  # what was tapped is about to be deleted
            if used:
                await self.pending.put_away(list(used))
            await self.load()
        return True

    async def edit(self, change: Callable[[Editor], None]) -> None:
        await self.apply(lambda job, by: measuring.edit(job, self.task, change, by))

    async def draw(self, sketch: measuring.Sketch, near: Sequence[float] | None) -> None:
        """Add what was drawn `near` a point of the image that is shown."""
        if image := self.image:
            drawn = Item(image.data, "good", name=image.source.name), near or image.centre, sketch
            if self.reading:
                await self.apply(lambda job, by: measuring.draw(job, self.task, *drawn, by))
            else:
                await self.apply(
                    lambda job, by: measuring.draw_first(job, self.new_name, self.view, *drawn, by)
                )

    def show_marks(self) -> None:
        marks = self.marks(self.reading) if self.reading else []
        empty = "Put a good part under the camera and capture it"
        self.picture.show(self.image.picture if self.image else None, marks, empty)

    async def _look_again(self, is_new: bool = False) -> None:
        """Follow a change of the image or the draft. A form stays as it is, with what was typed in it."""
        self._turn = turn = self._turn + 1
        self._is_stale = is_new or self._is_stale or self._panel is self._overview
        found = await self.session.ask(lambda _: self._read())
        if turn != self._turn or not found:
            return
        self.image, self.reading = found
        self._caption.text, self._caption.visible = self._describe(), bool(self.image)
        if self._is_stale:
            self.on_box = self.on_line = self.on_tap = None
            self._is_stale, self.marks = False, Reading.all_marks
            self.picture.allow_drawing("")
            with self._side.clear():
                self._panel(self)
        self.show_marks()

    def _read(self) -> tuple[ShownImage | None, Reading | None]:
        snapshot, source, image = self.snapshot, self._source(), self.image
        if not image or image.source != source:
            image = self._open(source) if source else None
        step = snapshot.tasks.get(self.task)
        if not (step and step.settings.measures):
            return image, None
        task = cast(MeasureTask, step.task)
        if self.reading and self.reading.task is task and image is self.image:
            return image, self.reading
        if not image:
            return None, Reading.of(task, None)
        frame = measuring.located_frame(snapshot, step.settings.leaders, self.view, image.data, image.centre)
        return image, Reading.of(task, frame)

    def _source(self) -> Capture | Example | None:
        contents, capture = self.snapshot.contents, self.pending.chosen
        settings = contents.settings.tasks.get(self.task)
        master = master_example(contents, self.view) if not settings or settings.follows else None
        if capture and self.view in capture.images and not (master and self._on_master):
            return capture
        good = (
            example
            for example in (*contents.examples_of(self.task), *reversed(contents.examples))
            if contents.view_of(example.task) == self.view
            and contents.settings.tasks[example.task].passes(example.label)
        )
        return master or next(good, None)

    def _open(self, source: Capture | Example) -> ShownImage:
        if isinstance(source, Example):
            with self.session.station.jobs.reading(self.job) as job:
                data, box = job.image_of(source), source.box
            centre = source.centre or (box and (box[0] + box[2] // 2, box[1] + box[3] // 2))
        else:
            data, centre = source.images[self.view], None
        window = windows_around(self.snapshot, centre).get(self.view)
        return ShownImage(source, data, shown(data, LARGE, window), centre)

    def _describe(self) -> str:
        source = self.image and self.image.source
        if isinstance(source, Example):
            return f"Example {source.id}: {source.label}"
        is_tray = self.view in windows_around(self.snapshot, (0, 0))
        return "Capture, first part of the tray" if is_tray else "Capture"
