"""The handshake's signals as 16-bit registers. docs/plc.md has the map."""

import struct
from collections.abc import Sequence
from typing import Any

from partsight.station.links.signals import COMMAND_BITS, MEASUREMENT_SLOTS, STATUS_BITS, Status

COMMAND_COUNT = 5
STATUS_START = 100
STATUS_COUNT = 22 + 2 * MEASUREMENT_SLOTS
_COMMANDS_AT = (COMMAND_BITS, ("heartbeat",), ("part_id",), ("part_id",), ("job_number",))


def commands_in(registers: Sequence[int], written: range, low_first: bool) -> dict[str, Any]:
    """Those that lie in the `written` ones of the command registers."""
    control, heartbeat, first, second, job_number = registers
    values: dict[str, int] = {name: bool(control >> bit & 1) for bit, name in enumerate(COMMAND_BITS)}
    part_id = second << 16 | first if low_first else first << 16 | second
    values |= {"heartbeat": heartbeat, "part_id": part_id, "job_number": job_number}
    return {name: values[name] for address in written for name in _COMMANDS_AT[address]}


def status_registers(status: Status, low_first: bool) -> list[int]:
    def pairs(code: str, *values: float) -> list[int]:
        order, count = "<" if low_first else ">", len(values)
        return [*struct.unpack(f"{order}{2 * count}H", struct.pack(f"{order}{count}{code}", *values))]

    report = status.report
    bits = sum(getattr(status, name) << bit for bit, name in enumerate(STATUS_BITS))
    return [
        *(bits, status.heartbeat, int(status.error_code), status.active_job, status.results_waiting, 0),
        *pairs("f", status.rotate_degrees),
        *pairs("I", report.part_id),
        *(report.verdict, report.bin, report.fault, report.job_number),
        *pairs("I", report.revision),
        *pairs("f", report.x, report.y, report.angle, *report.measurements),
    ]
