"""Images on a page. Each travels in one message with its verdict, so the two never disagree."""

import asyncio
import base64
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import cv2
import numpy as np
from nicegui import events, run, ui

from partsight.errors import PartsightError
from partsight.images import read_image
from partsight.render.overlay import marks_in
from partsight.result import MAIN_VIEW, Box, Result
from partsight.screen.widgets import group, text
from partsight.screen.wording import plain
from partsight.sense.resampling import corners, resize
from partsight.station.runtime.frames import Frame

LARGE, SMALL = 1600, 192
_MOST_KEPT_BYTES = 20_000_000
Mark = dict[str, Any]
Shape = Literal["box", "line", "circle"]
XY = tuple[float, float]


@dataclass(frozen=True)
class Shown:
    """An image as a data URL, with the part of the original that it covers. Marks are in those pixels."""

    address: str
    left: int
    top: int
    width: int
    height: int
    is_reduced: bool = False
    original: Callable[[], Frame | None] | None = field(default=None, compare=False)  # for zooming in


def shown(frame: Frame | None, side: int = LARGE, window: Box | None = None) -> Shown | None:
    """Return a frame, or a window of it, at most `side` pixels long. Return None if it cannot be read."""
    if frame is None:
        return None
    try:
        pixels = read_image(frame)
    except PartsightError:
        return None
    left = top = 0
    # The whole image sets the brightness, so that a window of it looks the same.
    gain = None if pixels.dtype == np.uint8 else 255 / max(1, int(pixels.max()))
    if window:
        x, y, across, down = window
        if (inside := pixels[max(y, 0) : max(y + down, 0), max(x, 0) : max(x + across, 0)]).size:
            pixels, left, top = inside, max(x, 0), max(y, 0)
    height, width = pixels.shape[:2]
    if (zoom := side / max(height, width)) < 1:
        pixels = resize(pixels, (max(1, round(width * zoom)), max(1, round(height * zoom))))
    if gain:
        pixels = cv2.convertScaleAbs(pixels, alpha=gain)
    stored = cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR) if pixels.ndim == 3 else pixels
    data = cv2.imencode(".jpg", stored, [cv2.IMWRITE_JPEG_QUALITY, 88])[1]
    address = f"data:image/jpeg;base64,{base64.b64encode(data.tobytes()).decode()}"
    return _with_original(Shown(address, left, top, width, height, zoom < 1), side, lambda: frame)


def _with_original(picture: Shown, side: int, load: Callable[[], Frame | None]) -> Shown:
    """Thumbnails are kept by the hundred, so they must not hold on to their frames."""
    return replace(picture, original=load) if picture.is_reduced and side > SMALL else picture


class _Album:
    """A cache, so that each picture is made once however many browsers show it."""

    def __init__(self) -> None:
        self._kept: OrderedDict[Hashable, Shown] = OrderedDict()
        self._bytes, self._lock = 0, threading.Lock()

    def get(
        self, name: Hashable, side: int, load: Callable[[], Frame | None], window: Box | None = None
    ) -> Shown | None:
        """Return `shown(load(), side, window)`, or the picture that was kept under this name."""
        key = name, window
        if picture := self._kept.get((key, side)):
            return _with_original(picture, side, load)
        try:
            picture = shown(load(), side, window)
        except PartsightError:
            return None
        with self._lock:
            if picture and (key, side) not in self._kept:
                self._kept[key, side] = replace(picture, original=None)
                self._bytes += len(picture.address)
            while self._bytes > _MOST_KEPT_BYTES:
                self._bytes -= len(self._kept.popitem(last=False)[1].address)
        return picture


album = _Album()


def outline(points: np.ndarray, text: str, tone: str) -> Mark:
    """Return a closed line through the points. `tone` is a verdict or `guide`."""
    return mark([points[[*range(len(points)), 0]]], text, tone)


def box_mark(box: Box, text: str, tone: str) -> Mark:
    return outline(corners(box), text, tone)


def marks_of(result: Result, view: str) -> list[Mark]:
    """Return what an overlay would draw on one view."""
    if view not in ([judged.name for judged in result.views] or [MAIN_VIEW]):
        return []
    return [mark(strokes, plain(text), tone) for strokes, text, tone in marks_in(result, view)]


def mark(strokes: Any, text: str, tone: str) -> Mark:
    """Return a mark of these lines, whose text goes by the last."""
    lines = [(stroke + 0.5).round(1) for stroke in strokes]
    last = lines[-1]
    at = last[last[:, 1].argmin()] if len(last) > 3 else last.mean(axis=0)
    # Numbered things lie side by side, where a number above an outline could be its neighbour's.
    if inside := text.isdecimal() and len(last) > 3:
        at = last[last.sum(axis=1).argmin()]
    points = [line.ravel().tolist() for line in lines]
    return {"lines": points, "text": text, "at": at.tolist(), "inside": inside, "tone": tone}


class Picture(ui.element, component="static/picture.js"):
    """An image with marks, which a finger or a mouse can zoom, move and draw on."""

    def __init__(
        self,
        on_box: Callable[[Box], object] | None = None,
        on_tap: Callable[[int, int], object] | None = None,
        on_line: Callable[[XY, XY], object] | None = None,
    ) -> None:
        """`on_line` gets the start and the end of a line, or of a circle's diameter."""
        super().__init__()
        self._picture: Shown | None = None
        self._number = 0  # of the picture, so that no detail is laid over a later one
        self._window: Box | None = None
        self._decoded: dict[int, np.ndarray] = {}  # by that number, while the picture is zoomed
        self._cutting = asyncio.Lock()
        self.on("window", self._send_detail)
        if on_tap:
            self.on("tap", lambda event: on_tap(*map(int, event.args[:2])))
        if on_box:
            self.on("box", lambda event: on_box(_box(event.args)))
        if on_line:
            self.on("line", lambda event: on_line(_point(*event.args[:2]), _point(*event.args[2:4])))

    def show(self, picture: Shown | None, marks: list[Mark] | None = None, empty: str = "No image") -> None:
        """Show a picture. The zoom stays as long as the pictures cover the same pixels."""
        if picture != self._picture:
            self._number, self._decoded = self._number + 1, {}
        self._picture = picture
        self.props.update(picture=_as_props(picture, self._number), marks=marks or [], empty=empty)

    def allow_drawing(self, hint: str, shape: Shape = "box") -> None:
        """Let the user draw, under this hint. An empty hint ends the drawing."""
        self.props.update(hint=hint, shape=shape)

    async def _send_detail(self, event: events.GenericEventArguments) -> None:
        """Send the original's own pixels for the window in view. No window means that the zoom has ended."""
        self._window = window = _box(event.args) if event.args else None
        async with self._cutting:
            number, original = self._number, self._picture and self._picture.original
            if not (window and original):
                self._decoded = {}
            elif window == self._window:  # or else the view has moved on
                detail = await run.io_bound(self._cut, original, number, window)
                self.run_method("showDetail", _as_props(detail, number))

    def _cut(self, original: Callable[[], Frame | None], number: int, window: Box) -> Shown | None:
        decoded = self._decoded
        with suppress(PartsightError):  # the image is no longer kept
            if number not in decoded and (frame := original()) is not None:
                decoded[number] = read_image(frame)
        return shown(decoded.get(number), LARGE, window)


def _as_props(picture: Shown | None, number: int) -> dict[str, Any] | None:
    return vars(picture) | {"original": None, "number": number} if picture else None


def _box(numbers: list[float]) -> Box:
    x, y, width, height = map(int, numbers[:4])
    return x, y, width, height


def _point(x: float, y: float) -> XY:
    """The browser counts from a pixel's corner, and tasks from its centre."""
    return round(float(x) - 0.5, 1), round(float(y) - 0.5, 1)


class Pictures:
    """The pictures of all the views of a capture, in one stage."""

    def __init__(self) -> None:
        self._grid = group("views")
        self._pictures: dict[str, Picture] = {}

    def show(self, pictures: Mapping[str, Shown | None], result: Result | None, empty: str) -> None:
        """Show each view under its marks, or the words `empty` where there is no picture."""
        pictures = pictures or {MAIN_VIEW: None}
        if list(pictures) != list(self._pictures):
            self._pictures = {}
            with self._grid.clear():
                for view in pictures:
                    with group("view"):
                        self._pictures[view] = Picture()
                        if len(pictures) > 1:
                            text(view, "view-name")
        # Two views stand one above the other, at the same width; more share two columns.
        shares = [picture.height / picture.width if picture else 0.5 for picture in pictures.values()]
        rows = " ".join(f"{100 * min(max(share, 0.25), 1):.0f}fr" for share in shares)
        self._grid.style(replace=f"grid-template-rows: {rows}" if len(pictures) < 3 else "--columns: 2")
        for view, picture in pictures.items():
            self._pictures[view].show(picture, marks_of(result, view) if result else [], empty)


def thumbnail(picture: Shown | None) -> None:
    """Add a small image, or a sign that there is none."""
    if picture:
        ui.element("img").classes("thumbnail").props.update(src=picture.address, alt="")
    else:
        with ui.element().classes("thumbnail missing"):
            ui.icon("hide_image")
