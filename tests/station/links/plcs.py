"""The PLC's side of each link, written from the manual, and a cable that can be cut. All on loopback.

Each has `table()` for station.toml, `connect(port)`, `write(**commands)`, `shows(**status)` and `close()`.
`read()` returns the status; with `whole`, it adds the result. The benchmarks use these too.
"""

import mmap
import re
import select
import socket
import struct
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from types import SimpleNamespace

COMMAND_BITS = ("trigger", "result_ack", "job_change", "rotate_done", "reset")
STATUS_BITS = (
    *("ready", "trigger_ack", "exposing", "busy", "result_valid", "passed", "overrun", "job_ack"),
    *("rotate_request", "alarm", "shadow", "reset_ack"),
)
HEAD = ("part_id", "verdict", "bin", "fault", "job", "revision")
SIGNATURE = 1347616769
TIMEOUT = 60


class Cable:
    """Passes TCP connections on to a port. While `is_cut`, it closes them all."""

    def __init__(self, target=None):
        self.target, self.is_cut, self._peers = target, False, {}
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port, self._is_open = self._listener.getsockname()[1], True
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def close(self):
        self._is_open = False
        self._thread.join()
        for end in (*self._peers, self._listener):
            end.close()

    @property
    def is_idle(self):
        return not self._peers

    def _run(self):
        while self._is_open:
            readable = select.select([self._listener, *self._peers], [], [], 0.02)[0]
            for end in readable + [*self._peers] * self.is_cut:
                if end is self._listener:
                    self._join(end.accept()[0])
                elif end in self._peers and (self.is_cut or not self._forward(end)):
                    self._peers.pop(other := self._peers.pop(end))
                    end.close()
                    other.close()

    def _join(self, near):
        try:
            far = socket.create_connection(("127.0.0.1", self.target))
        except OSError:
            near.close()
            return
        for end in (near, far):
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._peers |= {near: far, far: near}

    def _forward(self, end):
        with suppress(OSError):
            self._peers[end].sendall(data := end.recv(65536))
            return data
        return b""


class Plc:
    def __init__(self):
        self.cable = Cable()
        self.commands = dict.fromkeys(COMMAND_BITS, False) | {"heartbeat": 0, "part_id": 0, "job_number": 0}
        self.commands["serial"] = ""

    def connect(self, port):
        """`port` is the station's, if it is the server."""

    def write(self, **commands):
        self.commands |= commands | {"heartbeat": self.commands["heartbeat"] % 30000 + 1}
        self.send(SimpleNamespace(**self.commands))

    def shows(self, **wanted):
        return wanted.items() <= self.read().items()

    def close(self):
        self.cable.close()

    def word(self):
        return sum(self.commands[name] << bit for bit, name in enumerate(COMMAND_BITS))


def status_of(word, heartbeat, error_code, active_job):
    bits = {name: bool(word >> bit & 1) for bit, name in enumerate(STATUS_BITS)}
    return bits | {"heartbeat": heartbeat, "error_code": error_code, "active_job": active_job}


def result_of(numbers, serial, found, count, verdicts, bins):
    head = dict(zip(HEAD, map(int, numbers[:6]), strict=True))
    places = {"found": found, "count": count, "verdicts": list(verdicts), "bins": list(bins)}
    return head | places | {"floats": list(numbers[6:]), "serial": serial}


class ModbusPlc(Plc):
    client = None

    def table(self):
        return '[modbus]\nhost = "127.0.0.1"\nport = 0\npeers = ["127.0.0.1"]\n'

    def connect(self, port):
        from pymodbus.client import ModbusTcpClient

        self.cable.target = port
        if self.client:
            self.client.close()
        self.client = ModbusTcpClient("127.0.0.1", port=self.cable.port, timeout=TIMEOUT, retries=0)
        assert self.client.connect()

    def send(self, now):
        values = self.word(), now.heartbeat, now.part_id, now.job_number, now.serial.encode("latin-1")
        self.write_registers(struct.pack(">HHIH64s", *values))

    def read(self, whole=False):
        data = self.read_registers(100, 86 if whole else 4)
        status = status_of(*struct.unpack_from(">4H", data))
        if not whole:
            return status
        *numbers, serial = struct.unpack_from(">I4HI19f64s", data, 16)
        verdicts, bins = (struct.unpack(">I103H", self.read_registers(start, 105)) for start in (197, 397))
        assert verdicts[:3] == bins[:3] and verdicts[0] == numbers[0]
        serial = serial.rstrip(b"\0").decode("latin-1")
        return status | result_of(numbers, serial, *verdicts[1:3], verdicts[3:], bins[3:])

    def close(self):
        if self.client:
            self.client.close()
        super().close()

    def write_registers(self, data):
        assert not self.client.write_registers(0, list(struct.unpack(">37H", data))).isError()

    def read_registers(self, start, count):
        return struct.pack(f">{count}H", *self.client.read_holding_registers(start, count=count).registers)


class OpcUaPlc(Plc):
    client = None

    def table(self):
        return (
            '[opcua]\nhost = "127.0.0.1"\nport = 0\nuser = "plc"\npassword = "long enough"\nencrypt = false\n'
        )

    def connect(self, port):
        from asyncua.sync import Client

        self._disconnect()
        self.cable.target, self._sent = port, {}
        self.client = Client(f"opc.tcp://127.0.0.1:{self.cable.port}", timeout=TIMEOUT)
        self.client.set_user("plc")
        self.client.set_password("long enough")
        self.client.connect()

    def send(self, now):
        from asyncua import ua

        types = {"heartbeat": "UInt16", "job_number": "UInt16", "part_id": "UInt32", "serial": "String"}
        changed = {name: value for name, value in vars(now).items() if self._sent.get(name) != value}
        variants = [ua.Variant(changed[name], ua.VariantType[types.get(name, "Boolean")]) for name in changed]
        self.client.write_values(self._nodes("Commands", changed), variants)
        self._sent = vars(now)

    def read(self, whole=False):
        names = [name for name in STATUS_BITS if name != "passed"] + ["heartbeat", "error_code", "active_job"]
        names += ["result", "serial", "place_verdicts", "place_bins"] * whole
        status = dict(zip(names, self.client.read_values(self._nodes("Status", names)), strict=True))
        if not whole:
            return status
        numbers, verdicts, bins = (status.pop(name) for name in ("result", "place_verdicts", "place_bins"))
        assert verdicts[:3] == bins[:3] and verdicts[0] == numbers[0]
        return status | result_of(numbers, status["serial"], *verdicts[1:3], verdicts[3:], bins[3:])

    def shows(self, **wanted):
        return self.client.read_values(self._nodes("Status", wanted)) == [*wanted.values()]

    def close(self):
        self._disconnect()
        super().close()

    def _disconnect(self):
        if self.client:
            with suppress(Exception):  # the cable may have been cut
                self.client.disconnect()

    def _nodes(self, group, names):
        return [self.client.get_node(f"ns=2;s={group}.{name.title().replace('_', '')}") for name in names]


class MemoryPlc(Plc):
    """A controller whose `memory` holds the commands, the status and the result, one after another."""

    commands_format, status_format, result_format = "<II3II64s", "<4IfI", "<6I19fI64s2I102H102H"

    @property
    def sizes(self):
        return [*map(struct.calcsize, (self.commands_format, self.status_format, self.result_format))]

    def send(self, now):
        text = now.serial.encode("latin-1")
        values = SIGNATURE, self.swap(self.word()), now.heartbeat, now.part_id, now.job_number
        data = struct.pack(self.commands_format, *values, *self.string_header(len(text)), text)
        self.memory[8 : len(data)] = data[8:]  # the part ID and the serial go before the trigger
        self.memory[:8] = data[:8]

    def read(self, whole=False):
        start, size, _ = self.sizes
        *numbers, _, _, word = struct.unpack_from(self.status_format, self.memory, start)
        status = status_of(self.swap(word), *numbers)
        if not whole:
            return status
        values = struct.unpack_from(self.result_format, self.memory, start + size)
        length, text, count, found = values[-208:-204]
        serial = text[:length].decode("latin-1")
        return status | result_of(values[:25], serial, found, count, values[-203:-102], values[-101:])

    def swap(self, word):
        return word

    def string_header(self, length):
        return (length,)


class S7Plc(MemoryPlc):
    """python-snap7's server."""

    commands_format, status_format, result_format = ">IH3IBB64s", ">4IfH", ">6I19fBB64s2I102H102H"

    def __init__(self):
        from snap7.server import Server
        from snap7.type import SrvArea

        super().__init__()
        self.memory, self._server = bytearray(sum(self.sizes)), Server(log=False)
        self._server.register_area(SrvArea.DB, 7, self.memory)
        self._server.start_to("127.0.0.1", 0)
        self.cable.target = self._server.server_socket.getsockname()[1]

    def table(self, db=7):
        return f'[s7]\nhost = "127.0.0.1"\nport = {self.cable.port}\ndb = {db}\ntimeout_ms = 60000\n'

    def swap(self, word):
        return int.from_bytes(word.to_bytes(2, "big"), "little")  # bit 0 is in the first byte

    def string_header(self, length):
        return 64, length

    def close(self):
        super().close()
        self._server.stop()


class LogixPlc(MemoryPlc):
    """cpppo's simulator, in a process of its own, with its tags in a file that both map."""

    def __init__(self):
        super().__init__()
        self._file = tempfile.NamedTemporaryFile()  # noqa: SIM115
        self._file.truncate(sum(self.sizes))
        self.memory = mmap.mmap(self._file.fileno(), 0)
        self._process = subprocess.Popen(
            [sys.executable, __file__, self._file.name, *(str(size // 4) for size in self.sizes)],
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
        )
        self.cable.target = int(re.search(r"(\d+)\)", self._process.stdout.readline())[1])

    def table(self):
        return f'[logix]\nhost = "127.0.0.1"\nport = {self.cable.port}\ntimeout_ms = 60000\n'

    def close(self):
        super().close()
        self._process.kill()
        self._process.communicate()
        self._file.close()


def run_cpppo(path, *lengths):
    from array import array

    from cpppo.server.enip.device import Attribute
    from cpppo.server.enip.main import main

    with open(path, "r+b") as file:  # noqa: PTH123
        words, tags = memoryview(mmap.mmap(file.fileno(), 0)).cast("i"), {}
    for member, length in zip(("Commands", "Status", "Result"), map(int, lengths), strict=True):
        tags[f"Partsight.{member}"], words = words[:length], words[length:]

    class Mapped(Attribute):
        def __getitem__(self, key):
            return tags[self.name].tolist()[key]

        def __setitem__(self, key, values):
            tags[self.name][key] = array("i", values)

    declared = [f"{name}=DINT[{len(view)}]" for name, view in tags.items()]
    main(["--no-config", "--no-udp", "-A", "-a", "127.0.0.1:0", *declared], attribute_class=Mapped)


PLCS = {"modbus": ModbusPlc, "opcua": OpcUaPlc, "logix": LogixPlc, "s7": S7Plc}

if __name__ == "__main__":
    run_cpppo(*sys.argv[1:])
