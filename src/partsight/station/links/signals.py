"""What a PLC and the station say to each other, whatever the protocol. Zero never means "passed"."""

import math
from dataclasses import dataclass

from partsight.station.runtime.recorder import Inspected

MEASUREMENT_SLOTS = 16
VERDICT_CODES = {"pass": 1, "fail": 2, "review": 3, "error": 4}
SHADOW_CODE = 5


@dataclass(frozen=True)
class Commands:
    trigger: bool = False
    result_ack: bool = False
    job_change: bool = False
    rotate_done: bool = False
    reset: bool = False
    heartbeat: int = 0
    part_id: int = 0
    job_number: int = 0


@dataclass(frozen=True)
class Report:
    """One part's result. The default is what the PLC reads when there is none."""

    part_id: int = 0
    verdict: int = 0
    bin: int = 0
    fault: int = 0
    job_number: int = 0
    revision: int = 0
    x: float = 0.0
    y: float = 0.0
    angle: float = 0.0
    measurements: tuple[float, ...] = (0.0,) * MEASUREMENT_SLOTS

    @classmethod
    def of(cls, inspected: Inspected, part_id: int, job_number: int) -> "Report":
        """What is unknown is NaN, so that no robot moves to a pose of zero."""
        record, result = inspected.record, inspected.result
        if record.shadow:
            return cls(part_id, SHADOW_CODE, 0, 0, job_number, result.revision, *_UNKNOWN)
        head = part_id, VERDICT_CODES[result.verdict], result.bin or 0, record.fault, job_number
        if result.verdict == "error":
            return cls(*head, result.revision, *_UNKNOWN)
        pose = next((task.pose for task in result.tasks if task.pose), None)
        x, y, angle = (pose.x, pose.y, pose.angle) if pose else _UNKNOWN[:3]
        values = {(task.name, each.name): each.value for task in result.tasks for each in task.measurements}
        slots = [
            math.nan if (value := values.get(name)) is None else value for name in inspected.measurement_names
        ]
        return cls(*head, result.revision, x, y, angle, (*slots, *_UNKNOWN[3])[:MEASUREMENT_SLOTS])


_UNKNOWN = math.nan, math.nan, math.nan, (math.nan,) * MEASUREMENT_SLOTS


@dataclass(frozen=True)
class Status:
    ready: bool
    trigger_ack: bool
    exposing: bool
    busy: bool
    result_valid: bool
    passed: bool
    overrun: bool
    job_ack: bool
    rotate_request: bool
    alarm: bool
    shadow: bool
    heartbeat: int
    error_code: int
    active_job: int
    results_waiting: int
    rotate_degrees: float
    report: Report


COMMAND_BITS = ("trigger", "result_ack", "job_change", "rotate_done", "reset")
STATUS_BITS = (
    *("ready", "trigger_ack", "exposing", "busy", "result_valid", "passed"),
    *("overrun", "job_ack", "rotate_request", "alarm", "shadow"),
)
