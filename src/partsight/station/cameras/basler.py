"""Basler and other GenICam cameras, through pypylon."""

from typing import Any

import numpy as np
from pypylon import pylon

from partsight.station.cameras.device import Device
from partsight.station.cameras.settings import CameraSettings, JobSetup
from partsight.station.faults import StationError


class BaslerCamera(Device):
    def __init__(self, settings: CameraSettings) -> None:
        self._serial, self._timeout = settings.serial, round(settings.timeout_ms)
        self._free_running = settings.strips > 1
        self._originals: dict[str, float] = {}
        self.camera: Any = None

    def open(self) -> None:
        factory = pylon.TlFactory.GetInstance()
        # The emulator has a transport of its own, which spares the plant's network a search.
        emulated = (self._serial or "").startswith("0815-")
        transport = factory.CreateTl("BaslerCamEmu") if emulated else factory
        present = transport.EnumerateDevices()
        found = [each for each in present if self._serial in (None, each.GetSerialNumber())]
        if len(found) != 1:
            serials = ", ".join(each.GetSerialNumber() for each in present) or "none"
            raise StationError(f"set serial to that of one camera; found {serials}")
        self.camera = pylon.InstantCamera(transport.CreateDevice(found[0]))
        self.camera.Open()
        if not self._free_running:
            self.camera.TriggerSelector.Value = "FrameStart"
            self.camera.TriggerMode.Value = "On"
            self.camera.TriggerSource.Value = "Software"

    def close(self) -> None:
        if self.camera:
            self.camera.DestroyDevice()
            self.camera = None

    def check(self) -> None:
        if self.camera.IsCameraDeviceRemoved():
            raise StationError("the camera was unplugged")

    def apply(self, setup: JobSetup) -> None:
        self.camera.StopGrabbing()
        x, y, width, height = setup.region or (None,) * 4
        # Older GigE models have other names for these two.
        exposure = "ExposureTime" if self.camera.ExposureTime.IsValid() else "ExposureTimeAbs"
        gain = "Gain" if self.camera.Gain.IsValid() else "GainRaw"
        wanted = {exposure: setup.exposure_us, gain: setup.gain, "Width": width, "Height": height}
        wanted |= {"OffsetX": x, "OffsetY": y}
        for name, value in wanted.items():
            if value is not None:
                self._originals.setdefault(name, getattr(self.camera, name).Value)
        if "Width" in self._originals:  # a wider region only fits once the old offset is gone
            self.camera.OffsetX.Value = self.camera.OffsetY.Value = 0
        for name, value in wanted.items():
            if name in self._originals:  # what this job leaves open must not stay as the last job had it
                original = self._originals[name]
                getattr(self.camera, name).Value = original if value is None else type(original)(value)
        if not self._free_running:
            self.camera.StartGrabbing()

    def crop(self, frame: np.ndarray) -> np.ndarray:
        return frame  # the sensor has done it

    def frames(self, count: int) -> list[np.ndarray]:
        if self._free_running:
            self.camera.StartGrabbingMax(count)
        else:
            self.camera.WaitForFrameTriggerReady(self._timeout, pylon.TimeoutHandling_ThrowException)
            self.camera.ExecuteSoftwareTrigger()
        frames, blocks = [], []
        for _ in range(count):
            with self.camera.RetrieveResult(self._timeout, pylon.TimeoutHandling_ThrowException) as grabbed:
                if not grabbed.GrabSucceeded():
                    raise StationError(grabbed.ErrorDescription)
                frames.append(_pixels(grabbed))
                blocks.append(grabbed.BlockID)
        if any(step > 1 for step in np.diff(np.array(blocks, object))):
            raise StationError("a strip was lost")
        return frames


def _pixels(grabbed: Any) -> np.ndarray:
    mono, deep = pylon.IsMonoImage(grabbed.PixelType), pylon.BitDepth(grabbed.PixelType) > 8
    converter = pylon.ImageFormatConverter()
    converter.OutputBitAlignment.Value = "LsbAligned"
    converter.OutputPixelFormat = (
        (pylon.PixelType_Mono16 if deep else pylon.PixelType_Mono8) if mono else pylon.PixelType_RGB8packed
    )
    return converter.Convert(grabbed).GetArray()
