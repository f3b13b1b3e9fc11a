"""The links' tables in station.toml. A new PLC link needs only its table here, as a field of `LinkTables`."""

from pathlib import Path
from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, IPvAnyNetwork, SecretStr, model_validator

from partsight.station.tables import Port, Table

RemotePort = Annotated[int, Field(ge=1, le=65535)]
Order = Literal["high-first", "low-first"]
DEFAULT_TAG = "Partsight"


class PlcSettings(Table):
    """The table of a link that carries the handshake. Its name is also that of the extra that it needs."""

    link: ClassVar[str]  # "module:class" of its `Link`, which is imported only when the table is used

    host: str = Field(min_length=1)


class ModbusSettings(PlcSettings):
    """[modbus]: the station is a Modbus TCP server."""

    link = "partsight.station.links.modbus:ModbusLink"

    port: Port = 502
    peers: tuple[IPvAnyNetwork, ...] = Field(min_length=1)
    word_order: Order = "high-first"
    serial_order: Order = "high-first"


class OpcUaSettings(PlcSettings):
    """[opcua]: the station is an OPC UA server."""

    link = "partsight.station.links.opcua:OpcUaLink"

    port: Port = 4840
    user: str = Field(min_length=1)
    password: SecretStr = Field(min_length=8)
    encrypt: bool = True


class ClientSettings(PlcSettings):
    """What the links have in common in which the station connects to the controller."""

    port: RemotePort
    poll_ms: float = Field(default=5, ge=1, le=1000)
    timeout_ms: float = Field(default=1000, ge=10, le=60_000)


class LogixSettings(ClientSettings):
    """[logix]: the station polls a tag in an Allen-Bradley controller."""

    link = "partsight.station.links.logix:LogixLink"

    port: RemotePort = 44818
    slot: int = Field(default=0, ge=0, le=255)
    # Logix allows 40 characters, and the routine's own tag adds "Line".
    tag: str = Field(default=DEFAULT_TAG, pattern=r"^[A-Za-z](_?[A-Za-z0-9])*$", max_length=36)


class S7Settings(ClientSettings):
    """[s7]: the station polls a data block in a Siemens controller."""

    link = "partsight.station.links.s7:S7Link"

    port: RemotePort = 102
    rack: int = Field(default=0, ge=0, le=7)
    slot: int = Field(default=1, ge=0, le=31)
    db: int = Field(ge=1, le=65535)


class MqttSettings(Table):
    """[mqtt]: the station publishes its results to a broker."""

    host: str = Field(min_length=1)
    port: RemotePort | None = None
    topic: str = Field(default="partsight", pattern=r"^[^#+\x00]+$")
    client_id: str | None = Field(default=None, min_length=1, max_length=256)
    user: str | None = None
    password: SecretStr | None = None
    tls: bool = False
    authority: Path | None = None
    certificate: Path | None = None
    key: Path | None = None

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if self.key and not self.certificate:
            raise ValueError("a key needs its certificate")
        return self

    @property
    def uses_tls(self) -> bool:
        """Return whether `tls` is set, or a file is named that only TLS can use."""
        return self.tls or bool(self.authority or self.certificate)

    @property
    def broker_port(self) -> int:
        """Return `port`, or else the one that is registered for MQTT with or without TLS."""
        return self.port or (8883 if self.uses_tls else 1883)


class LinkTables(Table):
    """The registry of links: each field is a table of station.toml."""

    modbus: ModbusSettings | None = None
    opcua: OpcUaSettings | None = None
    logix: LogixSettings | None = None
    s7: S7Settings | None = None
    mqtt: MqttSettings | None = None

    @property
    def plc_tables(self) -> dict[str, PlcSettings]:
        """Return the tables of the PLC links that are in use, by their names."""
        return {name: table for name, table in self if isinstance(table, PlcSettings)}

    @property
    def has_plc(self) -> bool:
        """Return whether any link carries the handshake."""
        return bool(self.plc_tables)
