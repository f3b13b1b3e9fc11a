"""A camera's newest frame, with a focus meter and an exposure meter below it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np
from nicegui import ui

from partsight.result import Box
from partsight.screen.pictures import Picture, Shown, box_mark, shown
from partsight.screen.widgets import button, card, figure, group, set_class, text
from partsight.sense.resampling import box_slices
from partsight.station.cameras.camera import TakenFrame
from partsight.station.cameras.meters import Exposure, focus_window, sharpness
from partsight.station.runtime.live_picture import LivePicture

_SIDE = 1280
_MOST_CLIPPED, _MOST_DARK = 0.02, 0.9  # shares of the pixels, above which the figure is marked

live_picture_of = cache(LivePicture)
"""All the pages of a station share one."""


@dataclass(frozen=True, eq=False)
class Reading:
    """A frame, and what the meters make of it."""

    frame: TakenFrame
    picture: Shown | None
    focus_box: Box
    focus: float
    exposure: Exposure


@lru_cache(maxsize=4)
def read_meters(
    live: LivePicture, view: str, frame: TakenFrame, region: Box | None, focus_box: Box | None
) -> Reading:
    """Measure the exposure in a region, and the focus in a box, or else in the middle of that region."""
    pixels = live.in_8_bits(view, frame.pixels)
    whole = (*frame.origin, pixels.shape[1], pixels.shape[0])
    x, y, width, height = region = _inside(region, whole) or whole
    middle = (x + width // 4, y + height // 4, max(1, width // 2), max(1, height // 2))
    focus_box = focus_window(_inside(focus_box, whole) or middle)

    def cut(box: Box) -> np.ndarray:
        return pixels[box_slices((box[0] - whole[0], box[1] - whole[1], *box[2:]))]

    encoded = shown(pixels, _SIDE)
    picture = encoded and Shown(encoded.address, *whole)
    return Reading(frame, picture, focus_box, sharpness(cut(focus_box)), Exposure.of(cut(region)))


def _inside(box: Box | None, whole: Box) -> Box | None:
    """Return the part of a box that lies in the frame, if any does."""
    if not box:
        return None
    x, y = max(box[0], whole[0]), max(box[1], whole[1])
    right, bottom = (min(box[axis] + box[axis + 2], whole[axis] + whole[axis + 2]) for axis in (0, 1))
    return (x, y, right - x, bottom - y) if right > x and bottom > y else None


class Viewfinder:
    """The picture and its meters. The best focus is kept until the box or the camera's settings change."""

    def __init__(self, on_box: Callable[[Box], object], on_focus_box: Callable[[], object]) -> None:
        self._best, self._best_of = 0.0, object()
        self._shown: object = ()
        with group("stage") as self._stage:
            self.picture = Picture(on_box)
            self._caption = text("", "caption")
            self._stale = text("STALE: the camera is lost", "stale-mark")
        self._caption.visible = self._stale.visible = False
        with group("meters"):
            with card("Focus: turn the lens until this is highest", "focus"):
                with group("figures"):
                    self._focus, self._best_focus = figure("–", "now"), figure("–", "best so far")
                self._bar = group("level")
                with group("spread even"):
                    self.box_button = button("Draw its box", on_focus_box)
                    button("Forget the best", self._forget_best)
            with card("Exposure: stay clear of both ends", "exposure"):
                with group("figures"):
                    self._dark, self._clipped = figure("–", "nearly black"), figure("–", "burnt out")
                with ui.element("svg").classes("histogram") as histogram:
                    self._curve = ui.element("path")
                histogram.props.update(viewBox="0 0 64 100", preserveAspectRatio="none")

    def show(self, reading: Reading | None, region: Box | None, caption: str, is_lost: bool) -> None:
        """Show a reading under its caption, or only the caption while there is no frame."""
        self._caption.text, self._caption.visible = caption, bool(reading)
        self._stale.visible = is_lost and bool(reading)
        set_class(self._stage, "stale", is_lost)
        if (reading or caption, region) == self._shown:
            return
        self._shown = reading or caption, region
        if not reading:
            self.picture.show(None, empty=caption)
            self._focus.text = self._best_focus.text = self._dark.text = self._clipped.text = "–"
            self._curve.props["d"] = ""
            self._bar.style(replace="--share: 0%")
            return
        marks = [box_mark(reading.focus_box, "focus", "guide")]
        self.picture.show(reading.picture, marks + ([box_mark(region, "region", "pass")] if region else []))
        self._show_focus(reading)
        self._show_exposure(reading.exposure)

    def _forget_best(self) -> None:
        self._best, self._shown = 0.0, ()

    def _show_focus(self, reading: Reading) -> None:
        if (conditions := (reading.focus_box, reading.frame.setup)) != self._best_of:
            self._best, self._best_of = 0.0, conditions
        self._best = max(self._best, reading.focus)
        self._focus.text, self._best_focus.text = f"{reading.focus:.1f}", f"{self._best:.1f}"
        self._bar.style(replace=f"--share: {reading.focus / (self._best or 1):.0%}")

    def _show_exposure(self, exposure: Exposure) -> None:
        for label, share, most in (
            (self._dark, exposure.dark, _MOST_DARK),
            (self._clipped, exposure.clipped, _MOST_CLIPPED),
        ):
            label.text = f"{share:.1%}"
            set_class(label, "too-many", share > most)
        heights = 100 * np.sqrt(np.divide(exposure.histogram, max(exposure.histogram)))  # few pixels show too
        self._curve.props["d"] = f"M0 100{''.join(f'V{100 - height:.0f}h1' for height in heights)}V100"
