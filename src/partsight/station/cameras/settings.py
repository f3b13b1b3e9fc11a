"""The cameras' tables in station.toml, and the setup.toml that a job brings to them."""

from pathlib import Path
from typing import Literal, Self

from pydantic import Field, SecretStr, model_validator

from partsight.station.tables import Table
from partsight.tasks.settings import BoxSetting


class JobSetup(Table):
    number: int | None = Field(default=None, ge=1, le=65535)
    exposure_us: float | None = Field(default=None, gt=0)
    gain: float | None = None
    region: BoxSetting | None = None
    search_arc: float | None = Field(default=None, gt=0, le=360)

    @property
    def camera(self) -> str:
        """Return the settings that shape the image, in words."""
        values = self.model_dump(include={"exposure_us", "gain", "region"}, exclude_none=True, mode="json")
        return ", ".join(f"{key} {value}" for key, value in values.items()) or "the camera's own settings"


class CameraSettings(Table):
    kind: Literal["folder", "usb", "rtsp", "video", "basler", "simulated"]
    path: Path | None = None
    url: SecretStr | None = None
    index: int = Field(default=0, ge=0)
    serial: str | None = None
    strips: int = Field(default=1, ge=1, le=10_000)
    latency_ms: float = Field(default=500, ge=0, le=10_000)
    timeout_ms: float = Field(default=5000, gt=0, le=600_000)
    settle_ms: float = Field(default=200, ge=0, le=600_000)
    fault_rate: float = Field(default=0.1, ge=0, le=1)

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        needed = {"folder": "path", "video": "path", "rtsp": "url"}.get(self.kind)
        if needed and getattr(self, needed) is None:
            raise ValueError(f"a camera of kind {self.kind} needs a {needed}")
        if self.kind == "folder" and self.strips > 1:
            raise ValueError("a folder's files are whole frames, so it takes no strips")
        return self
