"""Running a camera by the feature names of GenICam's SFNC, whichever library carries them."""

from abc import abstractmethod
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from partsight.station.cameras.device import Device, Grab, Range
from partsight.station.cameras.industrial.settings import IndustrialSettings
from partsight.station.cameras.settings import CameraSetup
from partsight.station.faults import StationError

_SWITCHED_OFF = ("ExposureAuto", "GainAuto", "BalanceWhiteAuto", "ImageCompressionMode", "GenDCStreamingMode")
_BLOCKING_TRIGGERS = ("AcquisitionStart", "FrameBurstStart")  # LineStart stays, for a line-scan encoder
_REGION = ("OffsetX", "OffsetY", "Width", "Height")
_GIGE_LAST_ID = 65535  # after which GigE Vision goes on with 1
_MOST_DROPPED = 1000  # a longer leap is a counter that has been reset


class IndustrialCamera(Device):
    """A subclass gives access to the camera's features and to its stream."""

    sets_exposure = True

    def __init__(self, settings: IndustrialSettings) -> None:
        self._settings, self._timeout = settings, settings.timeout_ms / 1000
        self._is_free_running = settings.strips > 1
        self._originals: dict[str, float] = {}
        self._last_id: int | None = None
        self._damaged = 0  # frames since the one with that ID
        self._is_open = False

    @abstractmethod
    def connect(self) -> None:
        """Open the camera, and leave its features as they are."""

    @abstractmethod
    def disconnect(self) -> None:
        """Free the camera, however far `connect` has got."""

    @abstractmethod
    def has(self, feature: str, choice: str | None = None) -> bool:
        """Return whether a feature is available, and has this choice if one is given."""

    @abstractmethod
    def number(self, feature: str) -> float:
        """Return a feature's value, as an int if the feature is an integer."""

    @abstractmethod
    def bounds(self, feature: str) -> tuple[float, float, int]:
        """Return a feature's least and greatest value, and its step if it is an integer, or else 1."""

    @abstractmethod
    def write(self, feature: str, value: str | float) -> None:
        """Set a feature, or raise if the value is out of its range."""

    @abstractmethod
    def start(self) -> None:
        """Start the stream, with empty buffers."""

    @abstractmethod
    def stop(self) -> None:
        """Stop the stream if it runs."""

    @abstractmethod
    def fire(self) -> None:
        """Send a software trigger."""

    @abstractmethod
    def receive(self, timeout: float) -> tuple[int, np.ndarray | None] | None:
        """Return the next frame's block ID and its pixels, which are None if it is damaged."""

    def choose(self, serials: Sequence[str]) -> int:
        """Return the index of the one camera that the settings mean, of those that were found."""
        fitting = [index for index, serial in enumerate(serials) if self._settings.serial in (None, serial)]
        if not serials:
            raise StationError("it is not connected; check its cable and its power")
        if len(fitting) != 1:
            raise StationError(f"set serial to that of one camera; found {', '.join(serials)}")
        return fitting[0]

    def open(self) -> None:
        self.connect()
        self._is_open = True
        for feature in _SWITCHED_OFF:
            self._write_if_present(feature, "Off")
        self._write_if_present("AcquisitionMode", "Continuous")
        for trigger in _BLOCKING_TRIGGERS:
            if self._write_if_present("TriggerSelector", trigger):
                self.write("TriggerMode", "Off")
        self._write_if_present("TriggerSelector", "FrameStart")
        self.write("TriggerMode", "Off" if self._is_free_running else "On")
        source = self._settings.trigger_input or "Software"
        if not (self._is_free_running or self._write_if_present("TriggerSource", source)):
            raise StationError(f"it has no trigger input called {source}")
        ranges, keys = {}, ("exposure_us", "gain", "x", "y", "width", "height")
        for key, feature in zip(keys, (*self._light_features(), *_REGION), strict=True):
            with suppress(Exception):  # the line can do without them
                ranges[key] = Range(self.number(feature), *self.bounds(feature))
        self.ranges = ranges

    def close(self) -> None:
        if self._is_open:
            self._is_open = False
            with suppress(Exception):  # the camera may be gone
                self._set_up(CameraSetup())  # it keeps its values for whoever opens it next
        self.disconnect()

    def apply(self, setup: CameraSetup) -> None:
        self._set_up(setup)
        if not self._is_free_running:
            self._restart()

    def crop(self, frame: np.ndarray) -> np.ndarray:
        return frame  # the sensor has done it

    def frames(self, count: int) -> list[np.ndarray]:
        if self._is_free_running:
            self._restart()
        else:
            while self.receive(0):  # a trigger that was sent twice would leave every later frame one behind
                pass
            self.fire()
        frames: list[np.ndarray] = []
        for _ in range(count):
            if not (grab := self.grab(self._timeout)):
                raise StationError("no frame came in time")
            if grab.pixels is None or grab.dropped:
                raise StationError("a strip was lost" if count > 1 else "the frame came damaged")
            frames.append(grab.pixels)
        if self._is_free_running:
            self.stop()
        self._last_id = None  # the counter only has to tell of gaps between strips
        return frames

    def grab(self, timeout: float) -> Grab | None:
        if not (received := self.receive(timeout)):
            return None
        block_id, pixels = received
        if pixels is None:  # the packet with its ID may be the one that was lost
            self._damaged += 1
            return Grab(None)
        dropped = 0 if self._last_id is None else dropped_between(self._last_id, block_id) - self._damaged
        self._last_id, self._damaged = block_id, 0
        return Grab(pixels, max(0, dropped))

    def _restart(self) -> None:
        self.stop()
        self._last_id = None
        self.start()

    def _light_features(self) -> tuple[str, str]:
        """Return the names of exposure and gain, for which older GigE models have their own."""
        exposure = "ExposureTime" if self.has("ExposureTime") else "ExposureTimeAbs"
        return exposure, "Gain" if self.has("Gain") else "GainRaw"

    def _set_up(self, setup: CameraSetup) -> None:
        self.stop()
        exposure, gain = self._light_features()
        region = dict(zip(_REGION, setup.region or (None,) * 4, strict=True))
        wanted = {exposure: setup.exposure_us, gain: setup.gain} | dict(reversed(region.items()))
        for feature, value in wanted.items():
            if value is not None and feature not in self._originals:
                self._originals[feature] = self.number(feature)
        if "Width" in self._originals:  # a wider region only fits once the old offset is gone
            self.write("OffsetX", 0)
            self.write("OffsetY", 0)
        for feature, value in wanted.items():
            if feature in self._originals:  # what this job leaves open must not stay as the last job had it
                original = self._originals[feature]
                self.write(feature, original if value is None else type(original)(value))
        if setup.region and (taken := [self.number(feature) for feature in _REGION]) != list(setup.region):
            raise StationError(f"it has no region {list(setup.region)}; the nearest is {taken}")

    def _write_if_present(self, feature: str, choice: str) -> bool:
        if is_present := self.has(feature, choice):
            self.write(feature, choice)
        return is_present


def dropped_between(last: int, new: int) -> int:
    """Return how many frames are missing between two block IDs. Raise if the counter cannot be trusted."""
    step = new - last + (_GIGE_LAST_ID if 0 < new < last <= _GIGE_LAST_ID else 0)
    if not 0 < step <= _MOST_DROPPED:
        raise StationError(f"its frame counter went from {last} to {new}")
    return step - 1
