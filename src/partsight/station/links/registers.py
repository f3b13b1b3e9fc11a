"""The handshake's signals as 16-bit registers. docs/plc/modbus.md has the map."""

import struct
from collections.abc import Sequence
from typing import Any

from partsight.pipeline.capture import LONGEST_SERIAL
from partsight.station.links.signals import (
    COMMAND_BITS,
    MEASUREMENT_SLOTS,
    PLACE_SLOTS,
    SERIAL_ENCODING,
    STATUS_BITS,
    Status,
    serial_bytes,
)

_SERIAL_COUNT = LONGEST_SERIAL // 2
_COMMANDS_AT = (
    *(COMMAND_BITS, ("heartbeat",), ("part_id",), ("part_id",), ("job_number",)),
    *[("serial",)] * _SERIAL_COUNT,
)
COMMAND_COUNT = len(_COMMANDS_AT)
STATUS_START = 100
STATUS_COUNT = 22 + 2 * MEASUREMENT_SLOTS  # up to the serial
VERDICTS_START, BINS_START = 200, 400  # place n is n registers further on
STATUS_END = BINS_START + PLACE_SLOTS


def commands_in(
    registers: Sequence[int], written: range, low_first: bool, low_byte_first: bool = False
) -> dict[str, Any]:
    """Return the commands that lie in the `written` ones of the command registers."""
    control, heartbeat, first, second, job_number, *text = registers
    values: dict[str, Any] = {name: bool(control >> bit & 1) for bit, name in enumerate(COMMAND_BITS)}
    serial = struct.pack(f"{_order(low_byte_first)}{len(text)}H", *text).partition(b"\0")[0]
    values |= {
        "heartbeat": heartbeat,
        "part_id": second << 16 | first if low_first else first << 16 | second,
        "job_number": job_number,
        "serial": serial.decode(SERIAL_ENCODING),
    }
    return {name: values[name] for address in written for name in _COMMANDS_AT[address]}


def status_registers(status: Status, low_first: bool, low_byte_first: bool = False) -> list[int]:
    """Return the registers from `STATUS_START` to `STATUS_END`."""

    def pairs(code: str, *values: float) -> list[int]:
        return _words(struct.pack(f"{_order(low_first)}{len(values)}{code}", *values), low_first)

    report = status.report
    bits = sum(getattr(status, name) << bit for bit, name in enumerate(STATUS_BITS))
    registers = [
        *(bits, status.heartbeat, int(status.error_code), status.active_job, status.results_waiting, 0),
        *pairs("f", status.rotate_degrees),
        *pairs("I", report.part_id),
        *(report.verdict, report.bin, report.fault, report.job_number),
        *pairs("I", report.revision),
        *pairs("f", report.x, report.y, report.angle, *report.measurements),
        *_words(serial_bytes(report.serial).ljust(LONGEST_SERIAL, b"\0"), low_byte_first),
    ]
    # One request holds at most 125 registers, so each list of places says again whose it is.
    head = [*pairs("I", report.part_id), report.parts_found, report.place_count]
    for start, places in ((VERDICTS_START, report.place_verdicts), (BINS_START, report.place_bins)):
        gap = start + 1 - len(head) - STATUS_START - len(registers)
        registers += [*[0] * gap, *head, *places[1:]]
    return registers


def _order(low_first: bool) -> str:
    return "<" if low_first else ">"


def _words(data: bytes, low_first: bool) -> list[int]:
    return list(struct.unpack(f"{_order(low_first)}{len(data) // 2}H", data))
