"""From a new job's name to its release: capture, draw, teach, and see what is proven."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from fastapi import Request
from nicegui import run, ui

from partsight.jobs.advice.nearest_good_example import located, placement_of
from partsight.jobs.snapshot import Snapshot
from partsight.jobs.teaching.drawing import Tool, draw, master_example
from partsight.result import MAIN_VIEW, Box
from partsight.screen.batch import BatchForm
from partsight.screen.parts import inspect_view
from partsight.screen.pending_images import PendingImages
from partsight.screen.pictures import Mark, Picture, Shown, marks_of, outline, shown
from partsight.screen.release import ReleaseCard
from partsight.screen.session import ChangeBy, PageSession
from partsight.screen.task_settings import SettingsSheet
from partsight.screen.widgets import (
    address_of,
    button,
    card,
    field,
    group,
    no_job,
    nothing_here,
    set_class,
    text,
)
from partsight.sense.resampling import corners, transform

_TOOLS: dict[Tool, tuple[str, str]] = {
    "locate": ("my_location", "Drag a box around one part, or a feature that fixes its place"),
    "surface": ("texture", "Drag a box around the area to check for defects"),
    "classify": ("category", "Drag a box around what tells one type from another"),
    "measure": ("straighten", "Drag a box around the holes or the part to measure"),
    "ignore": ("block", "Drag a box around an area that may look any way"),
}


async def ask_name(session: PageSession, request: Request) -> None:
    """Build the page that makes a job."""
    session.person().must_be_engineer("make a job")

    async def create() -> None:
        job = (name.value or "").strip()
        if await session.do(lambda by: session.station.jobs.create(by, job)):
            session.go(address_of("/setup", job=job))

    advice = "Name it, capture good parts, teach them and release it. The line keeps its job until then."
    with nothing_here("add_box", "Set up a new product", advice), group("spread name"):
        name = field("Name of the product").classes("grow").props("autofocus").on("keydown.enter", create, [])
        button("Create", create, look="primary")


async def show(session: PageSession, request: Request) -> None:
    """Build the page for the `job` in the address, or else for the one on the line."""
    session.person().must_be_engineer("set up a job")
    active = session.station.jobs.active
    if job := request.query_params.get("job") or (active and active.name):
        await _Setup(session, job, await run.io_bound(session.draft, job)).load()
    else:
        no_job()


@dataclass(frozen=True)
class _Canvas:
    view: str
    data: bytes
    picture: Shown | None
    marks: list[Mark]
    caption: str


class _Setup:
    def __init__(self, session: PageSession, job: str, snapshot: Snapshot) -> None:
        self._session, self._jobs, self._job, self._snapshot = session, session.station.jobs, job, snapshot
        self._tool: Tool | None = None
        self._canvas: _Canvas | None = None
        self._draws = 0
        with group("split"):
            with group("column-fill"):
                with group("stage"):
                    self._image = Picture(self._take_box)
                    self._caption = text("", "caption")
                self._pending = PendingImages(session, job, _views(session, snapshot), self._redraw)
                self._readiness = card(classes="readiness")
            with group("side"):
                with card(f"1  Show it parts of {job}"):
                    self._pending.offer_sources()
                with card("2  Draw tasks, if it needs more than a surface check"):
                    with group("tools"):
                        self._tools = {
                            tool: button(tool.title(), partial(self._pick, tool), icon).props("stack")
                            for tool, (icon, _) in _TOOLS.items()
                        }
                    self._tasks = group("chips")
                with card("3  Teach"):
                    self._batch = BatchForm(session, job, self._pending, self.load)
                self._release = ReleaseCard(session, job, self._readiness, self._pending, self.load)
        self._dialog = ui.dialog()

    async def load(self) -> None:
        self._snapshot = snapshot = await run.io_bound(self._session.draft, self._job)
        with self._tasks.clear():
            for name in snapshot.tasks:
                button(name, partial(self._open_settings, name), "settings", "small")
        self._batch.show(snapshot)
        self._release.show(snapshot)
        await self._redraw()

    async def _pick(self, tool: Tool | None) -> None:
        self._hold(None if tool == self._tool else tool)
        await self._redraw()

    def _hold(self, tool: Tool | None) -> None:
        self._tool = tool
        for name, tool_button in self._tools.items():
            set_class(tool_button, "chosen", name == tool)

    async def _redraw(self) -> None:
        self._draws = turn = self._draws + 1
        self._batch.count_captures()
        self._image.allow_drawing("")
        canvas = await self._session.ask(lambda _: self._paint())
        if turn != self._draws:
            return
        self._canvas, self._caption.visible = canvas, bool(canvas)
        if canvas:
            self._image.show(canvas.picture, canvas.marks)
            self._image.allow_drawing(_TOOLS[self._tool][1] if self._tool else "")
            self._caption.text = canvas.caption
        else:
            self._image.show(None, empty="Put a good part under the camera and capture it")

    def _paint(self) -> _Canvas | None:
        snapshot, chosen, view = self._snapshot, self._pending.chosen, self._pending.view
        contents, master = snapshot.contents, master_example(snapshot.contents, view)
        in_view = (
            example for example in reversed(contents.examples) if contents.view_of(example.task) == view
        )
        if chosen and view in chosen.images and not (master and self._tool):
            data, caption = chosen.images[view], "Not taught yet"
        elif example := master or next(in_view, None):
            with self._jobs.reading(self._job) as job:
                data, caption = job.image_of(example), f"Example {example.id}: {example.label}"
        else:
            return None
        return _Canvas(view, data, shown(data), _task_marks(snapshot, view, data), caption)

    async def _take_box(self, box: Box) -> None:
        if (tool := self._tool) and (canvas := self._canvas):
            await self._apply(lambda job, by: draw(job, tool, canvas.data, box, by, canvas.view))

    async def _apply(self, change: ChangeBy) -> None:
        if await self._session.edit(self._job, change):
            self._dialog.close()
            self._hold(None)
            await self.load()

    async def _open_settings(self, name: str) -> None:
        step = self._snapshot.tasks[name]
        description = await run.io_bound(self._snapshot.describe, name)
        SettingsSheet(self._dialog, step, description, self._apply)


def _views(session: PageSession, snapshot: Snapshot) -> list[str]:
    """Return the views that the job has, and those that the station's cameras could add."""
    cameras = list(session.station.feed.views if session.station.feed else session.station.settings.views)
    if len(cameras) < 2 or (snapshot.tasks and MAIN_VIEW in set(snapshot.views) - set(cameras)):
        return list(snapshot.views)
    return list(dict.fromkeys([*(snapshot.views if snapshot.tasks else ()), *cameras]))


def _task_marks(snapshot: Snapshot, view: str, data: bytes) -> list[Mark]:
    """Return what the job finds in the image, and the area of each task that judges a crop of it."""
    if view not in snapshot.views:
        return []
    pixels, marks = snapshot.pixels(data, view=view), marks_of(inspect_view(snapshot, view, data), view)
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


ROUTES = {"/setup": show, "/new": ask_name}
