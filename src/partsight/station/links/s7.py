"""The handshake over the S7 protocol, in one data block of a Siemens controller."""

import logging

from snap7.client import Client

from partsight.station.links.blocks import S7
from partsight.station.links.client import LinkClient
from partsight.station.links.settings import S7Settings
from partsight.station.links.signals import Commands, Report, Status

_STARTS = {Status: S7.size(Commands), Report: S7.size(Commands) + S7.size(Status)}


class S7Link(LinkClient[S7Settings]):
    """The data block holds the commands, the status and the result, one after another."""

    protocol, layout = "S7", S7

    def connect(self) -> None:
        logging.getLogger("snap7").setLevel(logging.CRITICAL)  # the alarm says it once, not at each retry
        self._client = Client()
        self._client.connect(self.host, self.settings.rack, self.settings.slot, self.port)
        # The library takes its RecvTimeout parameter, but never applies it.
        self._client.connection.socket.settimeout(self.settings.timeout_ms / 1000)

    def disconnect(self) -> None:
        self._client.disconnect()

    def read_commands(self, size: int) -> bytes:
        return bytes(self._client.db_read(self.settings.db, 0, size))

    def write(self, group: type[Status | Report], data: bytes) -> None:
        self._client.db_write(self.settings.db, _STARTS[group], bytearray(data))
