"""What the cameras' tables in station.toml share, and the setup.toml that a job brings to the cameras."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar

from pydantic import Field, model_validator

from partsight.station.tables import Table
from partsight.tasks.settings import BoxSetting, ViewName

if TYPE_CHECKING:
    from partsight.station.cameras.device import Device

# Files exist in which these stand under a kind that has no use for them.
_IGNORED_IF_FOREIGN = {"path", "url", "index", "serial", "latency_ms", "settle_ms", "fault_rate"}


class CameraSetup(Table):
    """What a job sets on one camera. None leaves the camera's own value."""

    exposure_us: float | None = Field(default=None, gt=0)
    gain: float | None = None
    region: BoxSetting | None = None

    def given(self, mode: str = "python") -> dict[str, Any]:
        """Return the camera's values that are set, by key."""
        return self.model_dump(include=set(CameraSetup.model_fields), exclude_none=True, mode=mode)


class JobSetup(CameraSetup):
    """A job's setup.toml. Its camera keys hold for each view that does not set them under `cameras`."""

    number: int | None = Field(default=None, ge=1, le=65535)
    search_arc: float | None = Field(default=None, gt=0, le=360)
    cameras: dict[ViewName, CameraSetup] | None = None

    def of_view(self, view: str) -> CameraSetup:
        """Return what the job sets on one view's camera."""
        return CameraSetup(**self.given() | (self.cameras or {}).get(view, CameraSetup()).given())

    @property
    def camera(self) -> str:
        """The settings that shape the images, in words. A release holds only while they stay the same."""
        tables = [("", self), *((f"{view} ", own) for view, own in sorted((self.cameras or {}).items()))]
        words = [f"{view}{key} {value}" for view, own in tables for key, value in own.given("json").items()]
        return ", ".join(words) or "the camera's own settings"


class CameraSettings(Table):
    """The keys that every kind of camera has. A kind adds its own in a subclass, and makes its `Device`."""

    is_live: ClassVar[bool] = True
    """Whether the same frame twice means that the camera is frozen, unlike in a recording."""

    kind: str
    strips: int = Field(default=1, ge=1, le=10_000)
    timeout_ms: float = Field(default=5000, gt=0, le=600_000)

    @model_validator(mode="before")
    @classmethod
    def _without_foreign_keys(cls, values: Any) -> Any:
        if not isinstance(values, dict):
            return values
        foreign = _IGNORED_IF_FOREIGN - cls.model_fields.keys()
        return {key: value for key, value in values.items() if key not in foreign}

    @property
    def own_trigger(self) -> str | None:
        """The name of the trigger if frames come by themselves, or None if the station asks for each."""
        return None

    def device(self, others: Sequence["Device"] = ()) -> "Device":
        """Return the camera's driver, not yet opened. `others` are those of the views before it."""
        raise NotImplementedError(f"A camera of kind {self.kind} has no driver.")
