"""The signal table: what a PLC and the station say to each other, whatever the protocol.

A field's default gives its type and length, and its annotation is its comment in the PLC. The order of the
fields is their order in the PLC's memory, so add new ones only where they move no other. Zero never means
"passed".
"""

import math
from dataclasses import dataclass, fields, replace
from functools import cache
from typing import Annotated, Any, NamedTuple, get_args

from partsight.pipeline.capture import LONGEST_SERIAL
from partsight.result import PartResult
from partsight.station.runtime.recorder import Inspected
from partsight.tasks.kinds import values_of

MEASUREMENT_SLOTS = 16
PLACE_SLOTS = 102  # element n is place n: none at 0, then 100 places and a further part
VERDICT_CODES = {"pass": 1, "fail": 2, "review": 3, "error": 4}
SHADOW_CODE = 5
SERIAL_ENCODING = "latin-1"  # one byte for each character, as in a PLC's strings


@dataclass(frozen=True, kw_only=True)
class Commands:
    """What the PLC writes. The bits come first, so that a trigger is never read later than its part ID."""

    trigger: Annotated[bool, "Raise to inspect a part; lower at TriggerAck"] = False
    result_ack: Annotated[bool, "Raise when the result is filed; lower when ResultValid falls"] = False
    job_change: Annotated[bool, "Raise to load JobNumber; lower at JobAck"] = False
    rotate_done: Annotated[bool, "Raise when the part is turned; lower when RotateRequest falls"] = False
    reset: Annotated[bool, "Raise to clear faults and waiting results; lower at ResetAck"] = False
    heartbeat: Annotated[int, "Change it all the time"] = 0
    part_id: Annotated[int, "Comes back with the result"] = 0
    job_number: Annotated[int, "The job to load at JobChange"] = 0
    serial: Annotated[str, "Recorded with the part; may be empty"] = ""


@dataclass(frozen=True, kw_only=True)
class Report:
    """The result of one trigger. The default is what the PLC reads when there is none."""

    part_id: Annotated[int, "The PartId of the trigger"] = 0
    verdict: Annotated[int, "1 pass, 2 fail, 3 review, 4 error, 5 withheld in shadow mode"] = 0
    bin: Annotated[int, "The bin, or 0"] = 0
    fault: Annotated[int, "The error code of this part"] = 0
    job_number: Annotated[int, "The job that judged it"] = 0
    revision: Annotated[int, "The revision of that job"] = 0
    x: Annotated[float, "Pixels; NaN if unknown"] = 0.0
    y: Annotated[float, "Pixels; NaN if unknown"] = 0.0
    angle: Annotated[float, "Degrees; NaN if unknown"] = 0.0
    measurements: Annotated[tuple[float, ...], "In the order of job.toml"] = (0.0,) * MEASUREMENT_SLOTS
    serial: Annotated[str, "As sent with the trigger, or else as read from a code"] = ""
    place_count: Annotated[int, "The places that have a verdict"] = 0
    parts_found: Annotated[int, "The places in which a locate task found a part"] = 0
    place_verdicts: Annotated[tuple[int, ...], "Element n is place n"] = (0,) * PLACE_SLOTS
    place_bins: Annotated[tuple[int, ...], "Element n is place n"] = (0,) * PLACE_SLOTS

    @classmethod
    def of(cls, inspected: Inspected, part_id: int, job_number: int, serial: str | None = None) -> "Report":
        """Return the report of a result. What is unknown is NaN, so that no robot moves to a pose of zero."""
        record, result = inspected.record, inspected.result
        parts = result.parts[: PLACE_SLOTS - 1]
        withheld = SHADOW_CODE if record.shadow else VERDICT_CODES["error"]
        report = cls(
            part_id=part_id,
            verdict=withheld,
            fault=0 if record.shadow else record.fault,
            job_number=job_number,
            revision=result.revision,
            x=math.nan,
            y=math.nan,
            angle=math.nan,
            measurements=(math.nan,) * MEASUREMENT_SLOTS,
            serial=serial or result.serial or "",
            place_count=len(parts),
            place_verdicts=_by_place([withheld] * len(parts)),
        )
        if record.shadow or result.verdict == "error":
            return report
        worst = PartResult.of(result.tasks)
        if pose := next((task.pose for task in worst.tasks if task.pose), None):
            report = replace(report, x=pose.x, y=pose.y, angle=pose.angle)
        known = {name: value for name, value in values_of(worst).items() if value is not None}
        values = [float(known.get(name, math.nan)) for name in inspected.measurement_names]
        return replace(
            report,
            verdict=VERDICT_CODES[result.verdict],
            bin=result.bin or 0,
            measurements=(*values, *report.measurements)[:MEASUREMENT_SLOTS],
            parts_found=sum(part.pose is not None for part in parts),
            place_verdicts=_by_place([VERDICT_CODES[part.verdict] for part in parts]),
            place_bins=_by_place([part.bin or 0 for part in parts]),
        )


NO_REPORT = Report()


@dataclass(frozen=True, kw_only=True)
class Status:
    """What the station writes. The bits come last, so that none is seen before its number."""

    heartbeat: Annotated[int, "Changes while the station inspects or waits"] = 0
    error_code: Annotated[int, "Why no part could be judged now"] = 0
    active_job: Annotated[int, "The number of the active job, or 0"] = 0
    results_waiting: Annotated[int, "Results that wait or are under way"] = 0
    rotate_degrees: Annotated[float, "Anticlockwise, as the camera sees it"] = 0.0
    ready: Annotated[bool, "A trigger would be taken"] = False
    trigger_ack: Annotated[bool, "The station has seen Trigger"] = False
    exposing: Annotated[bool, "The part must stay in view"] = False
    busy: Annotated[bool, "A part is being inspected"] = False
    result_valid: Annotated[bool, "The result is whole, and stays until ResultAck"] = False
    passed: Annotated[bool, "The result is valid, and its verdict is pass"] = False
    overrun: Annotated[bool, "Parts came too fast; cleared by Reset"] = False
    job_ack: Annotated[bool, "The job change is over; compare ActiveJob"] = False
    rotate_request: Annotated[bool, "Turn the part by RotateDegrees"] = False
    alarm: Annotated[bool, "The station shows an alarm"] = False
    shadow: Annotated[bool, "Verdicts are withheld"] = False
    reset_ack: Annotated[bool, "The station has seen Reset"] = False
    report: Report = NO_REPORT


class Signal(NamedTuple):
    """One row of the signal table."""

    name: str
    default: Any
    comment: str

    @property
    def title(self) -> str:
        """Return the name that a PLC knows it by, such as `PartId`."""
        return self.name.title().replace("_", "")


@cache
def signals_of(group: type) -> tuple[Signal, ...]:
    """Return the signals of `Commands`, `Status` or `Report`, in their order."""
    annotated = [(field, get_args(field.type)) for field in fields(group)]
    return tuple(Signal(field.name, field.default, notes[1]) for field, notes in annotated if notes)


def bits_of(group: type) -> tuple[str, ...]:
    """Return the names of a group's Boolean signals, from bit 0 up."""
    return tuple(signal.name for signal in signals_of(group) if isinstance(signal.default, bool))


def serial_bytes(serial: str) -> bytes:
    """Return a serial as a PLC holds it. A character that has no byte becomes a question mark."""
    return serial.encode(SERIAL_ENCODING, "replace")[:LONGEST_SERIAL]


def _by_place(values: list[int]) -> tuple[int, ...]:
    return (0, *values, *NO_REPORT.place_bins)[:PLACE_SLOTS]


COMMAND_BITS, STATUS_BITS = bits_of(Commands), bits_of(Status)
