"""The links' tables in station.toml."""

from pathlib import Path
from typing import Literal

from pydantic import Field, IPvAnyNetwork, SecretStr

from partsight.station.tables import Port, Table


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


class LinkTables(Table):
    modbus: ModbusSettings | None = None
    opcua: OpcUaSettings | None = None
    mqtt: MqttSettings | None = None

    @property
    def has_plc(self) -> bool:
        return bool(self.modbus or self.opcua)
