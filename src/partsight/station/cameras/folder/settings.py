"""The table of a camera that writes files."""

from pathlib import Path
from typing import Literal, Self

from pydantic import Field, model_validator

from partsight.station.cameras.settings import CameraSettings


class FolderSettings(CameraSettings):
    """A watched folder. It has no `Device`, as it cannot be asked for a frame."""

    kind: Literal["folder"] = "folder"
    path: Path
    settle_ms: float = Field(default=200, ge=0, le=600_000)

    @model_validator(mode="after")
    def _has_no_strips(self) -> Self:
        if self.strips > 1:
            raise ValueError("a folder's files are whole frames, so it takes no strips")
        return self

    @property
    def own_trigger(self) -> str | None:
        return "folder"
