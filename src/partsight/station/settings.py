"""station.toml, and the setup.toml that a job brings to a station."""

from ipaddress import ip_address
from pathlib import Path
from typing import Any, Literal, Self, TypeVar, get_args

from pydantic import Field, model_validator

from partsight.errors import JobError
from partsight.jobs.settings import parse_toml, read_text, validate
from partsight.jobs.storage.store import FILE_NAME
from partsight.station.cameras.settings import CameraSettings
from partsight.station.faults import StationError
from partsight.station.links.settings import LinkTables
from partsight.station.tables import Port, Table

LOCK_FILE = "running.lock"
TEMPLATE = Path(__file__).with_name("station.toml")


T = TypeVar("T", bound=Table)


class LineSettings(Table):
    trigger: Literal["plc", "http", "timer", "motion"] | None = None
    interval_ms: float = Field(default=1000, ge=1)
    deadline_ms: float | None = Field(default=None, gt=0, le=600_000)
    backlog: int = Field(default=8, ge=1, le=1000)
    reject_run: int = Field(default=5, ge=1)
    shadow: bool = False
    plc_timeout_ms: float = Field(default=2000, gt=0)
    operators_teach_good: bool = False


class HttpSettings(Table):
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
        """With a certificate, and by default wherever another PC could connect."""
        try:
            is_local = ip_address(self.host).is_loopback
        except ValueError:
            is_local = self.host.casefold() == "localhost"
        return bool(self.certificate) or (self.encrypt and not is_local)


class HistorySettings(Table):
    images_mb: float = Field(default=2000, ge=0)
    sample_every: int = Field(default=50, ge=1)
    keep_days: float = Field(default=365, gt=0)


class StationSettings(LinkTables):
    data: Path = Path("station-data")
    jobs: Path = Path("jobs")
    job: str | None = None
    line: LineSettings = LineSettings()
    camera: CameraSettings | None = None
    http: HttpSettings = HttpSettings()
    history: HistorySettings = HistorySettings()

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        if self.has_plc and self.line.deadline_ms is None:
            raise ValueError("a PLC link needs deadline_ms under [line]: how long a part may take")
        if self.line.trigger == "plc" and not self.has_plc:
            raise ValueError('trigger = "plc" needs a PLC link, such as a [modbus] table')
        if self.line.trigger and self.trigger == "folder":
            raise ValueError('a watched folder takes no trigger but "plc"; without it each file is a trigger')
        if (self.has_plc or self.line.trigger) and not self.camera:
            raise ValueError("triggers need a [camera] table")
        return self

    @property
    def needs_release(self) -> bool:
        return self.has_plc and not self.line.shadow

    @property
    def trigger(self) -> str:
        if self.camera and self.camera.kind == "folder" and self.line.trigger != "plc":
            return "folder"
        return self.line.trigger or ("plc" if self.has_plc else "http")


def settings_for(target: Path) -> StationSettings:
    """Those of a station.toml, or for a job's folder a station with only the HTTP API."""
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
    """Paths in the file count from its folder."""
    try:
        if (text := read_text(path)) is None:
            raise JobError(f"There is no {path}.")
        return _checked(model, parse_toml(text, str(path)), str(path), path.parent)
    except JobError as error:
        raise StationError(str(error)) from None


def _checked(model: type[T], table: dict[str, Any], where: str, folder: Path) -> T:
    for key, field in model.model_fields.items():
        kind = next(iter(get_args(field.annotation)), field.annotation)
        value = table.get(key, field.default)
        if kind is Path and isinstance(value, str | Path):
            # A double-quoted 'C:\new' is valid TOML, with a line break in it.
            if not str(value).isprintable():
                raise StationError(f"{where}: put the Windows path of {key} in single quotes.")
            table[key] = folder / str(value).replace("\\", "/")
        elif isinstance(value, dict) and isinstance(kind, type) and issubclass(kind, Table):
            table[key] = _checked(kind, value, f"{where}, [{key}]", folder)
    return validate(model, table, where)
