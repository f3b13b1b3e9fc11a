"""Basler cameras, through pypylon."""

from typing import Any

import numpy as np
from pypylon import pylon

from partsight.station.cameras.industrial.camera import IndustrialCamera
from partsight.station.faults import StationError


class BaslerCamera(IndustrialCamera):
    """`camera` is pylon's `InstantCamera` while it is open."""

    camera: Any = None

    def connect(self) -> None:
        factory = pylon.TlFactory.GetInstance()
        # The emulator has a transport of its own, which spares the plant's network a search.
        emulated = (self._settings.serial or "").startswith("0815-")
        transport = factory.CreateTl("BaslerCamEmu") if emulated else factory
        present = transport.EnumerateDevices()
        chosen = present[self.choose([device.GetSerialNumber() for device in present])]
        self.camera = pylon.InstantCamera(transport.CreateDevice(chosen))
        # The default configuration switches every trigger off at Open, a line-scan encoder's too.
        self.camera.RegisterConfiguration(None, pylon.RegistrationMode_ReplaceAll, pylon.Cleanup_None)
        self.camera.Open()

    def disconnect(self) -> None:
        if camera := self.camera:
            self.camera = None
            camera.DestroyDevice()

    def check(self) -> None:
        if self.camera.IsCameraDeviceRemoved():
            raise StationError("the camera was unplugged")

    def has(self, feature: str, choice: str | None = None) -> bool:
        node = getattr(self.camera, feature)
        return node.IsReadable() if choice is None else node.IsWritable() and node.CanSetValue(choice)

    def number(self, feature: str) -> float:
        return getattr(self.camera, feature).Value

    def bounds(self, feature: str) -> tuple[float, float, int]:
        node = getattr(self.camera, feature)
        return node.Min, node.Max, node.Inc if isinstance(node.Value, int) else 1

    def write(self, feature: str, value: str | float) -> None:
        getattr(self.camera, feature).Value = value

    def start(self) -> None:
        self.camera.StartGrabbing()

    def stop(self) -> None:
        self.camera.StopGrabbing()

    def fire(self) -> None:
        self.camera.WaitForFrameTriggerReady(
            round(1000 * self._timeout), pylon.TimeoutHandling_ThrowException
        )
        self.camera.ExecuteSoftwareTrigger()

    def receive(self, timeout: float) -> tuple[int, np.ndarray | None] | None:
        grabbed = self.camera.RetrieveResult(round(1000 * timeout), pylon.TimeoutHandling_Return)
        if not grabbed.IsValid():
            return None
        with grabbed:
            return grabbed.BlockID, _pixels(grabbed) if grabbed.GrabSucceeded() else None


def _pixels(grabbed: Any) -> np.ndarray:
    mono, deep = pylon.IsMonoImage(grabbed.PixelType), pylon.BitDepth(grabbed.PixelType) > 8
    converter = pylon.ImageFormatConverter()
    converter.OutputBitAlignment.Value = "LsbAligned"
    converter.OutputPixelFormat = (
        (pylon.PixelType_Mono16 if deep else pylon.PixelType_Mono8) if mono else pylon.PixelType_RGB8packed
    )
    return converter.Convert(grabbed).GetArray()
