"""station.toml, and the setup.toml that a job brings to a station."""

from ipaddress import ip_address
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar, get_args

from pydantic import ConfigDict, Field, IPvAnyNetwork, SecretStr, model_validator

from partsight.errors import JobError
from partsight.jobs.settings import parse_toml, read_text, validate
from partsight.jobs.storage.store import FILE_NAME
from partsight.station.faults import StationError
from partsight.tasks.settings import AnyCase, BoxSetting

Port = Annotated[int, Field(ge=0, le=65535)]
LOCK_FILE = "running.lock"
TEMPLATE = Path(__file__).with_name("station.toml")


class Table(AnyCase):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


T = TypeVar("T", bound=Table)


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


class ModbusSettings(Table):
    host: str = Field(min_length=1)
    port: Port = 502
    peers: tuple[IPvAnyNetwork, ...] = Field(min_length=1)
    word_order: Literal["high-first", "low-first"] = "high-first"


class OpcUaSettings(Table):
    host: str = Field(min_length=1)
    port: Port = 4840
    user: str = Field(min_length=1)
    password: SecretStr = Field(min_length=8)
    encrypt: bool = True


class MqttSettings(Table):
    host: str = Field(min_length=1)
    port: int = Field(default=1883, ge=1, le=65535)
    topic: str = Field(default="partsight", pattern=r"^[^#+\x00]+$")
    user: str | None = None
    password: SecretStr | None = None
    tls: bool = False
    authority: Path | None = None


class StationSettings(Table):
    data: Path = Path("station-data")
    jobs: Path = Path("jobs")
    job: str | None = None
    line: LineSettings = LineSettings()
    camera: CameraSettings | None = None
    http: HttpSettings = HttpSettings()
    history: HistorySettings = HistorySettings()
    modbus: ModbusSettings | None = None
    opcua: OpcUaSettings | None = None
    mqtt: MqttSettings | None = None

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        if self.has_plc and self.line.deadline_ms is None:
            raise ValueError("a PLC link needs deadline_ms under [line]: how long a part may take")
        if self.line.trigger == "plc" and not self.has_plc:
            raise ValueError('trigger = "plc" needs a [modbus] or [opcua] table')
        if self.line.trigger and self.trigger == "folder":
            raise ValueError('a watched folder takes no trigger but "plc"; without it each file is a trigger')
        if (self.has_plc or self.line.trigger) and not self.camera:
            raise ValueError("triggers need a [camera] table")
        return self

    @property
    def has_plc(self) -> bool:
        return bool(self.modbus or self.opcua)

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
