"""`quick_station` with a calendar and a Basler camera that a test works through files in the folder `RIG`.

pylon's emulator has no cable to pull and no scene, so both are added where pylon hands over its answers.
"""

import os
import runpy
from datetime import date, timedelta
from pathlib import Path

import numpy as np
from pypylon import pylon
from station.station_kit import good

from partsight.screen import widgets
from partsight.screen.pages import line
from partsight.station.cameras.industrial.basler import BaslerCamera

RIG = Path(os.environ["RIG"])
_enumerate, _connect, _receive = (
    pylon.TransportLayer.EnumerateDevices,
    BaslerCamera.connect,
    BaslerCamera.receive,
)


class Calendar(date):
    @classmethod
    def today(cls):
        return date.today() + timedelta((RIG / "tomorrow").exists())


def is_unplugged(*_):
    return (RIG / "unplugged").exists()


def connect(device):
    _connect(device)
    device.write("Width", 192)
    device.write("Height", 144)


def receive(device, timeout):
    if not (received := _receive(device, timeout)):
        return None
    height, width = received[1].shape
    light = np.tile(good(), (2, 2))[:height, :width] * device.number("ExposureTime") / 10_000
    return received[0], (light + np.random.default_rng().integers(0, 2, light.shape)).clip(0, 255).astype(
        "uint8"
    )


if __name__ == "__main__":
    widgets.date = line.date = Calendar
    pylon.InstantCamera.IsCameraDeviceRemoved = is_unplugged
    pylon.TransportLayer.EnumerateDevices = lambda transport: () if is_unplugged() else _enumerate(transport)
    BaslerCamera.connect, BaslerCamera.receive = connect, receive
    runpy.run_module("screen.quick_station", run_name="__main__")
