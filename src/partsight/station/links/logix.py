"""The handshake over EtherNet/IP, in one tag of an Allen-Bradley Logix controller."""

import struct
from typing import Any

from pylogix import PLC
from pylogix.lgx_comm import Connection

from partsight.station.links.blocks import LOGIX
from partsight.station.links.client import LinkClient
from partsight.station.links.settings import LogixSettings
from partsight.station.links.signals import Report, Status

_DINT = 0xC4  # its CIP type code
_HEADER_SIZE = 24  # of an EtherNet/IP message
_WRITE_OVERHEAD = 200  # bytes that pylogix keeps free in a request, with room for the longest tag name


class LogixLink(LinkClient[LogixSettings]):
    """The tag's members are arrays of DINT, which the PLC's routine copies to and from named structures."""

    protocol, layout = "EtherNet/IP", LOGIX

    def connect(self) -> None:
        settings = self.settings
        self._plc = PLC(self.host, settings.slot, settings.timeout_ms / 1000, port=self.port)
        self._plc.conn.__class__ = _Connection

    def disconnect(self) -> None:
        self._plc.conn.msg_socket.close()
        self._plc.Close()

    def read_commands(self, size: int) -> bytes:
        words = _value(self._plc.Read(f"{self.settings.tag}.Commands[0]", size // 4, _DINT))
        return struct.pack(f"<{size // 4}i", *words)

    def write(self, group: type[Status | Report], data: bytes) -> None:
        member = "Status" if group is Status else "Result"
        words = struct.unpack(f"<{len(data) // 4}i", data)
        # pylogix would split a long write by itself, but reports only whether the last piece arrived.
        most = (self._plc.ConnectionSize - _WRITE_OVERHEAD) // 4
        for start in range(0, len(words), most):
            _value(self._plc.Write(f"{self.settings.tag}.{member}[{start}]", words[start:][:most], _DINT))


class _Connection(Connection):
    def receive_data(self) -> bytes | None:
        """Return one whole reply, or None. pylogix's own loops for ever if the connection ends within one."""
        try:
            with self.Socket.makefile("rb") as stream:
                header = stream.read(_HEADER_SIZE)
                size = int.from_bytes(header[2:4], "little")
                reply = header + stream.read(size)
        except OSError:
            return None
        return reply if len(reply) == _HEADER_SIZE + size else None


def _value(response: Any) -> Any:
    if response.Status != "Success":
        raise ConnectionError(f"{response.TagName}: {str(response.Status).removeprefix('Unknown error ')}")
    return response.Value
