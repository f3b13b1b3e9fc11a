"""The newest frame of each view, for people to look at, without harm to the line."""

import threading
from collections import defaultdict
from contextlib import suppress

import numpy as np

from partsight.errors import PartsightError
from partsight.images import read_image
from partsight.sense.brightness import Scale, depth_of
from partsight.station.cameras.camera import Camera, TakenFrame
from partsight.station.cameras.settings import CameraSetup
from partsight.station.faults import PartFault
from partsight.station.runtime.frames import frame_of
from partsight.station.station import Station

_SECONDS_A_FRAME = 0.3
_QUIET_SECONDS = 5  # without a part, after which the line counts as standing


class LivePicture:
    """It takes a frame only when it is asked, and all who ask share that frame."""

    def __init__(self, station: Station) -> None:
        self._station, self._lock = station, threading.Lock()
        self._files: dict[str, tuple[object, TakenFrame]] = {}
        self._bits: dict[str, int] = defaultdict(int)
        self.views = list(station.camera.views) if station.camera else []

    def newest(self, view: str) -> TakenFrame | None:
        """Return a fresh frame if the line can spare the camera, or else the line's own newest."""
        with self._lock:
            if not (feed := self._station.feed):
                return self._newest_file(view)
            camera = feed.cameras[view]
            if self._is_due(camera) and not camera.peek() and self._may_hold_up_a_trigger(camera):
                with suppress(PartFault):  # the camera's own alarm tells of it
                    camera.preview()
            return camera.newest

    def in_8_bits(self, view: str, pixels: np.ndarray) -> np.ndarray:
        """Return a frame as uint8. A camera counts as having the most bits that it has been seen to use."""
        if pixels.dtype == np.uint8:
            return pixels
        self._bits[view] = max(self._bits[view], depth_of(int(pixels.max())))
        return Scale(0, 2 ** self._bits[view] - 1).apply(pixels, strict=False)

    def _is_due(self, camera: Camera) -> bool:
        station, newest = self._station, camera.newest
        if (
            camera.problem
            or camera.device.is_recording
            or (station.feed and station.feed.has_hardware_trigger)
        ):
            return False
        if station.loop.hold.has_cameras:
            return not newest or newest.age > _SECONDS_A_FRAME
        pause = _SECONDS_A_FRAME if newest and newest.is_preview else _QUIET_SECONDS
        return not station.loop.busy and (not newest or newest.age > pause)

    def _may_hold_up_a_trigger(self, camera: Camera) -> bool:
        """A trigger can come at any time, and would wait for the frame that is under way."""
        settings, loop = self._station.settings, self._station.loop
        is_unhurried = settings.trigger == "http" and not settings.line.deadline_ms and camera.strips == 1
        return loop.hold.has_cameras or not loop.has_job or (is_unhurried and not loop.busy)

    def _newest_file(self, view: str) -> TakenFrame | None:
        for recent in self._station.recorder.recent:
            if view in self._files and self._files[view][0] is recent.record:
                break
            names = [judged.name for judged in recent.result.views]
            if recent.frame is not None and (len(self.views) == 1 or view in names):
                with suppress(PartsightError):  # a damaged file
                    pixels = read_image(frame_of(recent.frame, view if len(self.views) > 1 else None))
                    self._files[view] = (
                        recent.record,
                        TakenFrame(pixels, CameraSetup(), time=recent.record.time),
                    )
                    break
        return self._files[view][1] if view in self._files else None
