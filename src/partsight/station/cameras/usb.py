"""USB webcams (UVC), through OpenCV."""

import math
import sys
import time
from collections.abc import Sequence
from typing import ClassVar, Literal, Self

import cv2
from pydantic import Field, model_validator

from partsight.station.cameras.device import Device
from partsight.station.cameras.opencv import LiveStream, open_capture
from partsight.station.cameras.settings import CameraSettings, CameraSetup
from partsight.station.faults import StationError

_ON_WINDOWS = sys.platform == "win32"
_V4L2_MANUAL = 1
_SETTLING = 0.2  # seconds; a new exposure takes a few frames to show


class UsbSettings(CameraSettings):
    """A webcam. Its focus and white balance are held at the values given, or else where they are."""

    kind: Literal["usb"] = "usb"
    index: int = Field(default=0, ge=0)
    width: int | None = Field(default=None, gt=0)
    height: int | None = Field(default=None, gt=0)
    focus: float | None = Field(default=None, ge=0)
    white_balance_k: float | None = Field(default=None, gt=0)

    @model_validator(mode="after")
    def _has_whole_size(self) -> Self:
        if (self.width is None) != (self.height is None):
            raise ValueError("give both width and height, or neither")
        return self

    def device(self, others: Sequence[Device] = ()) -> Device:
        return UsbCamera(self)


class UsbCamera(LiveStream):
    """What a job leaves open goes back to how the camera was found, automatic exposure included."""

    sets_exposure = True
    most_buffered: ClassVar[float] = 5  # OpenCV asks V4L2 for four, and one more may be in mid-exposure

    def __init__(self, settings: UsbSettings) -> None:
        super().__init__(lambda: _connect(settings), settings.timeout_ms / 1000)
        self._originals: dict[int, float] = {}  # of the controls that a job has changed

    def apply(self, setup: CameraSetup) -> None:
        super().apply(setup)
        if not (controls := _controls(setup)) and not self._originals:
            return
        if not (self.pause() and (capture := self.capture)):
            raise StationError("the stream has stopped")
        self._restore(capture)
        if controls:
            saved = (cv2.CAP_PROP_GAIN, cv2.CAP_PROP_EXPOSURE, cv2.CAP_PROP_AUTO_EXPOSURE)
            self._originals = {control: capture.get(control) for control in saved}
        for control, value in controls.items():
            if not capture.set(control, value):
                raise StationError("the camera's driver refuses the job's exposure or gain")
        self.resume()
        time.sleep(_SETTLING)

    def close(self) -> None:
        if self.pause() and self.capture:  # the camera keeps its controls for whoever opens it next
            self._restore(self.capture)
        super().close()

    def _restore(self, capture: cv2.VideoCapture) -> None:
        """Put the controls back. The mode comes last, as a UVC camera refuses an exposure in auto mode."""
        originals, self._originals = self._originals, {}
        for control, value in originals.items():
            # On Windows, writing an exposure ends auto mode, and writing "manual" overwrites the exposure.
            if not (_ON_WINDOWS and control == cv2.CAP_PROP_AUTO_EXPOSURE and not value):
                capture.set(control, value)


def _connect(settings: UsbSettings) -> cv2.VideoCapture:
    capture = open_capture(settings.kind, settings.index)
    if settings.width and settings.height:
        capture.set(cv2.CAP_PROP_FRAME_WIDTH, settings.width)
        capture.set(cv2.CAP_PROP_FRAME_HEIGHT, settings.height)
        width, height = capture.get(cv2.CAP_PROP_FRAME_WIDTH), capture.get(cv2.CAP_PROP_FRAME_HEIGHT)
        if (width, height) != (settings.width, settings.height):  # drivers take the nearest, and say nothing
            raise StationError(
                f"it has no size {settings.width}×{settings.height}; the nearest is {width:g}×{height:g}"
            )
    for automatic, control, key in (
        (cv2.CAP_PROP_AUTOFOCUS, cv2.CAP_PROP_FOCUS, "focus"),
        (cv2.CAP_PROP_AUTO_WB, cv2.CAP_PROP_WB_TEMPERATURE, "white_balance_k"),
    ):
        wanted, found = getattr(settings, key), capture.get(control)
        capture.set(automatic, 0)  # a camera that lacks it has nothing to switch off
        if wanted is not None and not capture.set(control, wanted):
            raise StationError(f"the camera's driver refuses {key}")
        if wanted is None and found > 0:  # Windows moves the focus to 0 as it switches autofocus off
            capture.set(control, found)
    return capture


def _controls(setup: CameraSetup) -> dict[int, float]:
    controls: dict[int, float] = {}
    if setup.exposure_us is not None:
        if _ON_WINDOWS:  # it counts in powers of two of a second
            controls = {cv2.CAP_PROP_EXPOSURE: round(math.log2(setup.exposure_us / 10**6))}
        else:  # V4L2 counts in 100 µs
            controls = {
                cv2.CAP_PROP_AUTO_EXPOSURE: _V4L2_MANUAL,
                cv2.CAP_PROP_EXPOSURE: setup.exposure_us / 100,
            }
    if setup.gain is not None:
        controls[cv2.CAP_PROP_GAIN] = setup.gain
    return controls
