"""Two light PLCs for the links' benchmark, where the tests' own would take longer than the station."""

import socket
import struct
import threading
from contextlib import suppress

from tests.station.links.plcs import LogixPlc, MemoryPlc, ModbusPlc

_REGISTER_SESSION, _CONNECTED = 0x65, 0x70  # EtherNet/IP commands
_READ_TAG = 0x4C


class BareModbusPlc(ModbusPlc):
    """Sends bare frames. pymodbus's client waits for its whole timeout when a connection is cut."""

    def connect(self, port: int) -> None:
        self.cable.target = port
        if self.client:
            self.client.close()
        self.client = socket.create_connection(("127.0.0.1", self.cable.port), 60)

    def write_registers(self, data: bytes) -> None:
        self._ask(struct.pack(">BHHB", 16, 0, len(data) // 2, len(data)) + data)

    def read_registers(self, start: int, count: int) -> bytes:
        return self._ask(struct.pack(">BHH", 3, start, count))[2:]

    def _ask(self, request: bytes) -> bytes:
        self.client.sendall(struct.pack(">HHHB", 0, 0, len(request) + 1, 1) + request)
        if not (reply := self.client.recv(300)):
            raise ConnectionError("the station has gone")
        return reply[7:]


class BareLogixPlc(MemoryPlc):
    """Answers only what the link asks. cpppo takes 10 ms for a read, and 35 ms for a result."""

    table = LogixPlc.table

    def __init__(self) -> None:
        super().__init__()
        self.memory = bytearray(sum(self.sizes))
        listener = socket.create_server(("127.0.0.1", 0))
        self.cable.target = listener.getsockname()[1]
        threading.Thread(target=self._serve, args=(listener,), daemon=True).start()

    def _serve(self, listener: socket.socket) -> None:
        while True:
            with listener.accept()[0] as connection, suppress(OSError):
                while request := connection.recv(4096):
                    body = self._answer(request)
                    connection.sendall(request[:2] + struct.pack("<H", len(body)) + request[4:24] + body)

    def _answer(self, request: bytes) -> bytes:
        if request[0] != _CONNECTED:
            return request[24:] if request[0] == _REGISTER_SESSION else bytes(46)  # zeros mean success
        service, end = request[46], 48 + 2 * request[47]
        path, head = request[48:end], request[24:46] + bytes([service | 0x80, 0, 0, 0])
        member = next(index for index, name in enumerate((b"Commands", b"Status", b"Result")) if name in path)
        start = sum(self.sizes[:member]) + 4 * path[-1]
        if service == _READ_TAG:
            return head + b"\xc4\0" + self.memory[start : start + 4 * request[end]]
        self.memory[start : start + len(request) - end - 4] = request[end + 4 :]
        return head
