"""The tables of the industrial cameras. Their drivers are imported only when they are used."""

from collections.abc import Sequence
from typing import Literal, Self

from pydantic import Field, model_validator

from partsight.extras import import_extra
from partsight.station.cameras.device import Device
from partsight.station.cameras.settings import CameraSettings


class IndustrialSettings(CameraSettings):
    """With a `trigger_input`, such as `"Line1"`, a pulse on that input of the camera takes each frame."""

    serial: str | None = None
    trigger_input: str | None = Field(default=None, pattern=r"^\w+$")

    @model_validator(mode="after")
    def _has_usable_trigger(self) -> Self:
        if self.trigger_input and self.strips > 1:
            raise ValueError("a pulse on trigger_input takes one whole frame, so it takes no strips")
        if (self.trigger_input or "").casefold() == "software":
            raise ValueError("leave out trigger_input for a software trigger")
        return self

    @property
    def own_trigger(self) -> str | None:
        return "camera" if self.trigger_input else None


class BaslerSettings(IndustrialSettings):
    """A Basler camera, through pylon."""

    kind: Literal["basler"] = "basler"

    def device(self, others: Sequence[Device] = ()) -> Device:
        return import_extra(f"{__package__}.basler", "basler").BaslerCamera(self)


class GenicamSettings(IndustrialSettings):
    """A GigE Vision or USB3 Vision camera of any make, through Aravis."""

    kind: Literal["genicam"] = "genicam"
    address: str | None = Field(default=None, min_length=1)

    def device(self, others: Sequence[Device] = ()) -> Device:
        from partsight.station.cameras.industrial.genicam import GenicamCamera

        return GenicamCamera(self)
