"""The files that a controls engineer imports: data types from the signal table, and a tracking routine."""

from dataclasses import dataclass
from typing import Annotated, NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined

from partsight.pipeline.capture import LONGEST_SERIAL
from partsight.station.links.blocks import LOGIX, SIGNATURE, type_name
from partsight.station.links.settings import DEFAULT_TAG
from partsight.station.links.signals import Commands, Report, Status, signals_of

FILE_NAMES = {"logix": "Partsight.L5X", "s7": "Partsight.scl"}
TRACKED_PARTS = 64  # between the camera and the gate
_GROUPS = Commands, Status, Report


@dataclass(frozen=True)
class Inputs:
    """What the PLC's program sets before each call of the routine."""

    at_camera: Annotated[bool, "Rises when a part is in front of the camera"] = False
    at_gate: Annotated[bool, "High while a part is at the gate"] = False
    change_job: Annotated[bool, "Hold high until Status.JobAck to load ExpectedJob"] = False
    part_serial: Annotated[str, "The serial of the part at the camera; may be empty"] = ""
    expected_job: Annotated[int, "Only results of this job count; 0 takes any"] = 0
    period_ms: Annotated[int, "The time between two calls"] = 0
    trigger_ms: Annotated[int, "How long a part stays in view of the camera"] = 0
    silence_ms: Annotated[int, "The station's deadline_ms plus 1000"] = 0
    moved: Annotated[int, "How far the line has moved since the last call, in any unit"] = 0
    gate_distance: Annotated[int, "From the camera to the gate, in the unit of Moved"] = 0
    tolerance: Annotated[int, "Of GateDistance; less than half of the least gap between parts"] = 0


@dataclass(frozen=True)
class Outputs:
    """What the routine gives to the PLC's program."""

    online: Annotated[bool, "The station answers; if not, stop the line or reject all"] = False
    gate_pass: Annotated[bool, "Let the part at the gate through; reject it otherwise"] = False
    gate_part_id: Annotated[int, "The ID of the part at the gate, or 0 if it is unknown"] = 0
    gate_bin: Annotated[int, "Its bin, or 0"] = 0


@dataclass(frozen=True)
class State:
    """What the routine keeps between calls."""

    was_at_camera: Annotated[bool, "AtCamera at the last call"] = False
    was_at_gate: Annotated[bool, "AtGate at the last call"] = False
    last_heartbeat: Annotated[int, "The station's heartbeat at the last call"] = 0
    silent_ms: Annotated[int, "Since that heartbeat changed"] = 0
    waited_ms: Annotated[int, "Since the trigger rose"] = 0
    newest_id: Annotated[int, "The ID of the last part at the camera"] = 0
    slot: Annotated[int, "An index into the arrays"] = 0
    matches: Annotated[int, "The parts that are due at the gate"] = 0


_TRACKED = {
    "ids": "The parts on their way; 0 is a free slot",
    "travel": "How far each has moved",
    "verdicts": "0 until its result comes; -1 if it was not triggered in time",
    "bins": "The bin of each",
}


class Member(NamedTuple):
    """A member of a structure in the PLC."""

    name: str
    type: str
    comment: str
    length: int = 0  # of an array


def plc_program(make: str, tag: str = DEFAULT_TAG) -> str:
    """Return the text of the file to import for `logix` or `s7`. `tag` names the Logix tag."""
    structures = {
        "Commands": [Member("Signature", "DINT", f"Always {SIGNATURE}"), *_members(Commands)],
        "Status": _members(Status),
        "Result": _members(Report),
    }
    tracked = [Member(name.title(), "DINT", comment, TRACKED_PARTS) for name, comment in _TRACKED.items()]
    templates = Environment(
        loader=PackageLoader(__name__, "."), undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    return templates.get_template(f"{FILE_NAMES[make]}.jinja").render(
        tag=tag,
        structures=structures,
        inputs=_members(Inputs),
        outputs=_members(Outputs),
        state=_members(State) + tracked,
        words={name: LOGIX.size(group) // 4 for name, group in zip(structures, _GROUPS, strict=True)},
        signature=SIGNATURE,
        serial_length=LONGEST_SERIAL,
        slots=TRACKED_PARTS,
    )


def _members(group: type) -> list[Member]:
    return [
        Member(
            signal.title,
            type_name(signal.default),
            signal.comment,
            len(signal.default) if isinstance(signal.default, tuple) else 0,
        )
        for signal in signals_of(group)
    ]
