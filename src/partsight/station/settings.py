"""station.toml, and the setup.toml that a job brings to a station."""

from ipaddress import ip_address
from pathlib import Path
from typing import Any, Literal, Self, TypeVar, cast, get_args, get_origin

from pydantic import Field, ValidationInfo, field_validator, model_validator

from partsight.errors import JobError
from partsight.jobs.settings import parse_toml, read_text, validate
from partsight.jobs.storage.store import FILE_NAME
from partsight.result import MAIN_VIEW
from partsight.station.cameras.folder.settings import FolderSettings
from partsight.station.cameras.kinds import camera_model, camera_settings
from partsight.station.cameras.settings import CameraSettings
from partsight.station.faults import StationError
from partsight.station.links.settings import LinkTables
from partsight.station.tables import Port, Table
from partsight.tasks.settings import ViewName

LOCK_FILE = "running.lock"
TEMPLATE = Path(__file__).with_name("station.toml")


T = TypeVar("T", bound=Table)


class LineSettings(Table):
    """The `[line]` table: how parts come, and how long they may take."""

    trigger: Literal["plc", "http", "timer", "motion"] | None = None
    interval_ms: float = Field(default=1000, ge=1)
    deadline_ms: float | None = Field(default=None, gt=0, le=600_000)
    skew_ms: float = Field(default=100, gt=0, le=60_000)
    backlog: int = Field(default=8, ge=1, le=1000)
    reject_run: int = Field(default=5, ge=1)
    shadow: bool = False
    plc_timeout_ms: float = Field(default=2000, gt=0)
    operators_teach_good: bool = False


class HttpSettings(Table):
    """The `[http]` table, for the screen and the API."""

    host: str = Field(default="127.0.0.1", min_length=1)
    port: Port = 8000
    upload_mb: int = Field(default=100, ge=1, le=500)
    certificate: Path | None = None
    key: Path | None = None
    encrypt: bool = True

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if (self.certificate is None) != (self.key is None):
            raise ValueError("TLS needs both a certificate and a key")
        if self.certificate and not self.encrypt:
            raise ValueError("encrypt = false takes no certificate")
        return self

    @property
    def uses_tls(self) -> bool:
        """Whether HTTPS is served: with a certificate, and by default wherever another PC could connect."""
        try:
            is_local = ip_address(self.host).is_loopback
        except ValueError:
            is_local = self.host.casefold() == "localhost"
        return bool(self.certificate) or (self.encrypt and not is_local)


class HistorySettings(Table):
    """The `[history]` table: what is kept, and for how long."""

    images_mb: float = Field(default=2000, ge=0)
    sample_every: int = Field(default=50, ge=1)
    keep_days: float = Field(default=365, gt=0)


class StationSettings(LinkTables):
    """A whole station.toml."""

    data: Path = Path("station-data")
    jobs: Path = Path("jobs")
    job: str | None = None
    line: LineSettings = LineSettings()
    camera: CameraSettings | None = None
    cameras: dict[ViewName, CameraSettings] = Field(default_factory=dict)
    http: HttpSettings = HttpSettings()
    history: HistorySettings = HistorySettings()

    @field_validator("camera", "cameras", mode="before")
    @classmethod
    def _of_their_kinds(cls, value: Any, info: ValidationInfo) -> Any:
        def checked(table: Any) -> Any:
            return camera_settings(table) if isinstance(table, dict) else table

        if info.field_name == "camera" or not isinstance(value, dict):
            return checked(value)
        if len({str(view).casefold() for view in value}) < len(value):
            raise ValueError("two views have the same name")
        return {view: checked(table) for view, table in value.items()}

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        trigger, own = self.line.trigger, {camera.own_trigger for camera in self.views.values()}
        if self.has_plc and self.line.deadline_ms is None:
            raise ValueError("a PLC link needs deadline_ms under [line]: how long a part may take")
        if trigger == "plc" and not self.has_plc:
            raise ValueError('trigger = "plc" needs a PLC link, such as a [modbus] table')
        if (self.has_plc or trigger) and not own:
            raise ValueError("triggers need a [camera] table")
        if self.camera and MAIN_VIEW in self.cameras:
            raise ValueError(
                f"[camera] is the view {MAIN_VIEW}, so it cannot stand beside [cameras.{MAIN_VIEW}]"
            )
        if len(own) > 1:
            raise ValueError(
                "the cameras share a trigger, so all or none must be folders, or have a trigger_input"
            )
        if trigger and trigger != self.trigger:
            source = "a watched folder" if self.watched_folders else "a camera with a trigger_input"
            raise ValueError(f'{source} takes no trigger but "plc"; without it each image is a trigger')
        return self

    @property
    def views(self) -> dict[str, CameraSettings]:
        """The table of each camera, by its view. That of `[camera]` is the unnamed view."""
        return ({MAIN_VIEW: self.camera} if self.camera else {}) | self.cameras

    @property
    def watched_folders(self) -> dict[str, FolderSettings]:
        """The tables of the cameras that write files, by view."""
        return {view: table for view, table in self.views.items() if isinstance(table, FolderSettings)}

    @property
    def needs_release(self) -> bool:
        """Whether its verdicts drive a gate."""
        return self.has_plc and not self.line.shadow

    @property
    def trigger(self) -> str:
        """What starts a part: one of the choices under `[line]`, or `folder` or `camera`."""
        own = next((camera.own_trigger for camera in self.views.values()), None)
        if own and self.line.trigger != "plc":
            return own
        return self.line.trigger or ("plc" if self.has_plc else "http")


def settings_for(target: Path) -> StationSettings:
    """Return those of a station.toml, or for a job's folder those of a station with only the HTTP API."""
    target = target.resolve()
    if target.is_dir():
        if not (target / FILE_NAME).is_file():
            raise StationError(f"{target} is not a job. `partsight teach` makes one.")
        return StationSettings(
            data=target.with_name(f"{target.name}.station"), jobs=target.parent, job=target.name
        )
    if not target.exists():
        raise StationError(
            f"There is no {target}. `partsight teach` makes a job, and `partsight init` a station.toml."
        )
    return read_table(StationSettings, target)


def read_table(model: type[T], path: Path) -> T:
    """Return the checked contents of a TOML file. Paths in it count from its folder."""
    try:
        if (text := read_text(path)) is None:
            raise JobError(f"There is no {path}.")
        return _checked(model, parse_toml(text, str(path)), str(path), path.parent)
    except JobError as error:
        raise StationError(str(error)) from None


def _checked(model: type[T], table: dict[str, Any], file: str, folder: Path, name: str = "") -> T:
    """Check the inner tables first, so that a message names the table that the mistake is in."""
    where = f"{file}, [{name}]" if name else file
    if model is CameraSettings:
        model = cast(type[T], camera_model(table))
    for key, field in model.model_fields.items():
        kind, value = _without_none(field.annotation), table.get(key, field.default)
        inner = f"{name}.{key}" if name else key
        if kind is Path and isinstance(value, str | Path):
            # A double-quoted 'C:\new' is valid TOML, with a line break in it.
            if not str(value).isprintable():
                raise StationError(f"{where}: put the Windows path of {key} in single quotes.")
            table[key] = folder / str(value).replace("\\", "/")
        elif isinstance(value, dict) and _is_table(kind):
            table[key] = _checked(kind, value, file, folder, inner)
        elif isinstance(value, dict) and get_origin(kind) is dict and _is_table(item := get_args(kind)[1]):
            for view, own in value.items():
                if not isinstance(own, dict):
                    raise StationError(f"{where}: {view} needs a table with a name, such as [{inner}.top].")
                value[view] = _checked(item, own, file, folder, f"{inner}.{view}")
    return validate(model, table, where)


def _without_none(annotation: Any) -> Any:
    return get_args(annotation)[0] if type(None) in get_args(annotation) else annotation


def _is_table(kind: Any) -> bool:
    return isinstance(kind, type) and issubclass(kind, Table)
