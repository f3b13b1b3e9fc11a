"""The signals as the bytes of three structures in a controller's memory: commands, status and result."""

import struct
from dataclasses import dataclass
from typing import Any

from partsight.pipeline.capture import LONGEST_SERIAL
from partsight.station.faults import StationError
from partsight.station.links.signals import (
    COMMAND_BITS,
    SERIAL_ENCODING,
    Commands,
    Report,
    Status,
    bits_of,
    serial_bytes,
    signals_of,
)

# The commands begin with this DINT, so that a wrong address cannot make the station overwrite other data.
SIGNATURE = 0x50530001


@dataclass(frozen=True)
class Layout:
    """How one make of controller lays out a structure."""

    order: str  # of the bytes in a number, as `struct` writes it
    alignment: int  # bits are padded to this many bytes
    string_header: str  # a `struct` format that ends with a string's length

    def size(self, group: type) -> int:
        """Return the bytes of the structure for `Commands`, `Status` or `Report`."""
        return len(self.pack(group())) + 4 * (group is Commands)

    def pack(self, values: Commands | Status | Report) -> bytes:
        """Return the bytes of a group of signals."""
        group: type = type(values)
        bits, data = bits_of(group), b""
        for signal in signals_of(group):
            if signal.name not in bits:
                data += self._packed(getattr(values, signal.name), signal.default)
            elif signal.name == bits[0]:
                word = sum(getattr(values, name) << bit for bit, name in enumerate(bits))
                data += word.to_bytes(self.alignment, "little")
        return data

    def commands_in(self, data: bytes) -> dict[str, Any]:
        """Return the commands in the bytes of their structure. Raise if it lacks the signature."""
        form = f"{self.order}I{self.alignment}s3I{self.string_header}{LONGEST_SERIAL}s"
        signature, bits, heartbeat, part_id, job_number, *_, length, text = struct.unpack(form, data)
        if signature != SIGNATURE:
            raise StationError(
                f"Commands.Signature is {signature}, not {SIGNATURE}, so nothing is written. "
                "Check the address, and that the PLC runs the routine from `partsight init --plc`"
            )
        # A length that the string cannot have stays too long, so that its part is refused.
        serial = text[:length].ljust(min(length, LONGEST_SERIAL + 1), b"?").decode(SERIAL_ENCODING)
        word = int.from_bytes(bits, "little")
        values: dict[str, Any] = {name: bool(word >> bit & 1) for bit, name in enumerate(COMMAND_BITS)}
        return values | {
            "heartbeat": heartbeat,
            "part_id": part_id,
            "job_number": job_number,
            "serial": serial,
        }

    def _packed(self, value: Any, default: Any) -> bytes:
        if isinstance(default, str):
            text = serial_bytes(value)
            header = (LONGEST_SERIAL, len(text))[-len(self.string_header) :]
            return struct.pack(f"{self.order}{self.string_header}{LONGEST_SERIAL}s", *header, text)
        numbers = value if isinstance(default, tuple) else (value,)
        code = {"DINT": "I", "INT": "H", "REAL": "f"}[type_name(default)]
        return struct.pack(f"{self.order}{len(numbers)}{code}", *numbers)


def type_name(default: Any) -> str:
    """Return the PLC's type for a signal with this default, or for its elements if it is an array."""
    if isinstance(default, tuple):
        return "REAL" if isinstance(default[0], float) else "INT"
    return {bool: "BOOL", int: "DINT", float: "REAL", str: "STRING"}[type(default)]


LOGIX = Layout("<", 4, "I")
S7 = Layout(">", 2, "BB")  # a string begins with its capacity and its length
