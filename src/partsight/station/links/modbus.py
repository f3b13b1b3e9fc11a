"""The handshake over Modbus TCP."""

import asyncio
import logging
from functools import partial
from ipaddress import ip_address
from pathlib import Path
from typing import Any

from pymodbus.constants import ExcCodes
from pymodbus.server import ModbusTcpServer
from pymodbus.server.requesthandler import ServerRequestHandler
from pymodbus.simulator import DataType, SimData, SimDevice

from partsight.station.links.handshake import Handshake
from partsight.station.links.registers import (
    COMMAND_COUNT,
    STATUS_END,
    STATUS_START,
    commands_in,
    status_registers,
)
from partsight.station.links.server import LinkServer
from partsight.station.links.settings import ModbusSettings

_REGISTER_FUNCTIONS = (3, 4, 6, 16, 22, 23)
_IDLE_SECONDS = 60  # a PLC that loses power never closes its connection


class ModbusLink(LinkServer):
    """A Modbus TCP server that admits only its peers."""

    def __init__(self, settings: ModbusSettings, handshake: Handshake, folder: Path) -> None:
        super().__init__("Modbus TCP", settings.host, settings.port)
        self._settings, self._handshake = settings, handshake

    async def listen(self) -> int:
        blocks = [
            SimData(0, count=COMMAND_COUNT, datatype=DataType.REGISTERS),
            SimData(
                STATUS_START, count=STATUS_END - STATUS_START, datatype=DataType.REGISTERS, readonly=True
            ),
        ]
        device = SimDevice(0, blocks, action=self._exchange)
        self._server = _Server(device, address=(self.host, self.port), max_silence=_IDLE_SECONDS)
        self._server.settings = self._settings
        await self._server.serve_forever(background=True)
        listener: Any = self._server.transport
        return listener.sockets[0].getsockname()[1]

    async def close(self) -> None:
        await self._server.shutdown()

    async def _exchange(
        self, function: int, _: int, address: int, count: int, registers: list[int], written: Any
    ) -> ExcCodes | None:
        """Answer one request. This never awaits, so the request sees or makes one consistent state."""
        orders = self._settings.word_order == "low-first", self._settings.serial_order == "low-first"
        if function not in _REGISTER_FUNCTIONS:
            return ExcCodes.ILLEGAL_FUNCTION
        if written:
            registers[address : address + count] = written
            addresses = range(address, address + count)
            self._handshake.write(**commands_in(registers[:COMMAND_COUNT], addresses, *orders))
        elif address >= STATUS_START:
            registers[STATUS_START:STATUS_END] = status_registers(self._handshake.read(), *orders)
        return None


class _Server(ModbusTcpServer):
    settings: ModbusSettings

    def init_setup_connect_listen(self, host: str, port: int) -> None:
        # pymodbus sets reuse_address, with which Windows lets a second station bind the same port.
        self.call_create = partial(self.loop.create_server, self.handle_new_connection, host, port)

    def callback_new_connection(self) -> ServerRequestHandler:
        return _Connection(self, None, None, None)


class _Connection(ServerRequestHandler):
    server: _Server

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        peer = (transport.get_extra_info("peername") or ["0.0.0.0"])[0]
        if not any(ip_address(peer) in network for network in self.server.settings.peers):
            logging.getLogger(__name__).warning("Refused Modbus from %s, which is not among the peers", peer)
            transport.close()  # before the loop has begun to read from it
