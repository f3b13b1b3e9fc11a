"""The kinds of camera. A new one needs a `Device`, a `CameraSettings` that makes it, and a line here."""

from collections.abc import Mapping
from typing import Any, Literal

from pydantic import create_model

from partsight.station.cameras.folder.settings import FolderSettings
from partsight.station.cameras.industrial.settings import BaslerSettings, GenicamSettings
from partsight.station.cameras.opencv import RtspSettings, VideoSettings
from partsight.station.cameras.settings import CameraSettings
from partsight.station.cameras.simulated import SimulatedSettings
from partsight.station.cameras.usb import UsbSettings

CAMERA_KINDS: dict[str, type[CameraSettings]] = {
    "folder": FolderSettings,
    "usb": UsbSettings,
    "rtsp": RtspSettings,
    "video": VideoSettings,
    "basler": BaslerSettings,
    "genicam": GenicamSettings,
    "simulated": SimulatedSettings,
}


def camera_model(table: Mapping[str, Any]) -> type[CameraSettings]:
    """Return the model that checks a camera's table. That of an unknown kind only names the known ones."""
    if model := CAMERA_KINDS.get(str(table.get("kind")).strip().casefold()):
        return model
    known: Any = Literal[tuple(CAMERA_KINDS)]
    return create_model("UnknownCamera", __base__=CameraSettings, kind=(known, ...))


def camera_settings(table: Mapping[str, Any]) -> CameraSettings:
    """Return the settings of a camera of any kind."""
    return camera_model(table).model_validate(table)
