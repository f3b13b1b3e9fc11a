"""Images on a page. Each travels in one message with its verdict, so the two never disagree."""

import base64
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from nicegui import ui

from partsight.errors import PartsightError
from partsight.images import read_image
from partsight.render.overlay import marks_in
from partsight.result import Box, Result
from partsight.screen.verdicts import plain
from partsight.sense.resampling import corners, resize
from partsight.station.runtime.frames import Frame

LARGE, SMALL = 1600, 192
_MOST_KEPT_BYTES = 20_000_000
Mark = dict[str, Any]


@dataclass(frozen=True)
class Shown:
    address: str
    width: int  # of the original, in whose pixels marks and boxes are
    height: int


def shown(frame: Frame | None, side: int = LARGE) -> Shown | None:
    """None if there is no image, or it cannot be read."""
    if frame is None:
        return None
    try:
        pixels = read_image(frame)
    except PartsightError:
        return None
    height, width = pixels.shape[:2]
    if (zoom := side / max(height, width)) < 1:
        pixels = resize(pixels, (max(1, round(width * zoom)), max(1, round(height * zoom))))
    if pixels.dtype != np.uint8:
        pixels = cv2.convertScaleAbs(pixels, alpha=255 / max(1, int(pixels.max())))
    stored = cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR) if pixels.ndim == 3 else pixels
    data = cv2.imencode(".jpg", stored, [cv2.IMWRITE_JPEG_QUALITY, 88])[1]
    return Shown(f"data:image/jpeg;base64,{base64.b64encode(data.tobytes()).decode()}", width, height)


class _Album:
    """So that each picture is made once, however many browsers show it."""

    def __init__(self) -> None:
        self._kept: OrderedDict[Hashable, Shown] = OrderedDict()
        self._bytes, self._lock = 0, threading.Lock()

    def get(self, key: Hashable, side: int, load: Callable[[], Frame | None]) -> Shown | None:
        if picture := self._kept.get((key, side)):
            return picture
        try:
            picture = shown(load(), side)
        except PartsightError:
            return None
        with self._lock:
            if picture and (key, side) not in self._kept:
                self._kept[key, side] = picture
                self._bytes += len(picture.address)
            while self._bytes > _MOST_KEPT_BYTES:
                self._bytes -= len(self._kept.popitem(last=False)[1].address)
        return picture


album = _Album()


def outline(points: np.ndarray, text: str, tone: str) -> Mark:
    return _mark([points[[*range(len(points)), 0]]], text, tone)


def box_mark(box: Box, text: str, tone: str) -> Mark:
    return outline(corners(box), text, tone)


def marks_of(result: Result) -> list[Mark]:
    return [_mark(strokes, plain(text), tone) for strokes, text, tone in marks_in(result)]


def _mark(strokes: Any, text: str, tone: str) -> Mark:
    lines = [(each + 0.5).round(1) for each in strokes]
    last = lines[-1]
    at = last[last[:, 1].argmin()] if len(last) > 3 else last.mean(axis=0)
    return {"lines": [each.ravel().tolist() for each in lines], "text": text, "at": at.tolist(), "tone": tone}


class Picture(ui.element, component="static/picture.js"):
    """An image with marks, on which a finger or a mouse can drag a box."""

    def __init__(self, on_box: Callable[[Box], object] | None = None) -> None:
        super().__init__()
        if on_box:
            self.on("box", lambda event: on_box(tuple(map(int, event.args[:4]))))  # type: ignore[arg-type]

    def show(self, picture: Shown | None, marks: list[Mark] | None = None, empty: str = "No image") -> None:
        self.props.update(picture=vars(picture) if picture else None, marks=marks or [], empty=empty)

    def allow_drawing(self, hint: str) -> None:
        """No hint, no drawing."""
        self.props["hint"] = hint


def thumbnail(picture: Shown | None) -> None:
    if picture:
        ui.element("img").classes("thumbnail").props.update(src=picture.address, alt="")
    else:
        with ui.element().classes("thumbnail missing"):
            ui.icon("hide_image")
