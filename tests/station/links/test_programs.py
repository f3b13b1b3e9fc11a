"""The files for the PLC: their layouts by each maker's rules, and the routine run against the handshake.

No maker's compiler is at hand, so the routine is translated to Python, one line at a time.
"""

import re
import struct
from copy import copy
from functools import cache
from types import SimpleNamespace
from xml.etree import ElementTree

import pytest
from station.links.plcs import SIGNATURE
from station.links.test_handshake import HandshakeModel, outcome
from typer.testing import CliRunner

from partsight.cli import app
from partsight.station.links.blocks import LOGIX, S7
from partsight.station.links.programs import plc_program
from partsight.station.links.signals import Commands, Report, Status, signals_of

CODES = {"SINT": "b", "INT": "h", "DINT": "i", "REAL": "f"}
GATE = 50


@cache
def logix_types():
    root = ElementTree.fromstring(plc_program("logix").encode())
    return {
        kind.get("Name"): [member.attrib for member in kind.iter("Member")] for kind in root.iter("DataType")
    }


def logix_values(name, data):
    """Read a structure as Logix lays it out: each member on a multiple of its own size."""
    values, offset = {}, 0
    for member in logix_types()[name]:
        if member["DataType"] == "BIT":
            value = bool(values[member["Target"]] >> int(member["BitNumber"]) & 1)
        elif member["DataType"] == "PartsightSerial":
            length, text = struct.unpack_from("<i64s", data, offset := offset + -offset % 4)
            value, offset = text[:length].decode(), offset + 68
        else:
            code, length = CODES[member["DataType"]], int(member["Dimension"])
            offset += -offset % (4 if length else struct.calcsize(code))
            value = struct.unpack_from(form := f"<{length or 1}{code}", data, offset)
            value, offset = value if length else value[0], offset + struct.calcsize(form)
        values[member["Name"]] = value
    assert offset + -offset % 4 == len(data)
    return values


def s7_members(text):
    return re.findall(r"(\w+) : (?:Array\[0\.\.(\d+)\] of )?([A-Za-z]+)", text)


def s7_values(name, data):
    """Read a structure as a data block that is not optimised holds it: all but bits on an even byte."""
    values, bit = {}, 0
    for member, last, kind in s7_members(re.search(rf'(?s)TYPE "{name}"(.*?)END_TYPE', plc_program("s7"))[1]):
        if kind == "BOOL":
            values[member], bit = bool(data[bit // 8] >> bit % 8 & 1), bit + 1
            continue
        form = ">BB64s" if kind == "String" else f">{int(last or 0) + 1}{CODES[kind]}"
        value = struct.unpack_from(form, data, (bit := bit + -bit % 16) // 8)
        values[member] = value[2][: value[1]].decode() if kind == "String" else value if last else value[0]
        bit += 8 * struct.calcsize(form)
    assert (bit + -bit % 16) // 8 == len(data)
    return values


@pytest.mark.parametrize(("layout", "values_of"), [(LOGIX, logix_values), (S7, s7_values)])
@pytest.mark.parametrize(("group", "name"), [(Commands, "Commands"), (Status, "Status"), (Report, "Result")])
def test_each_signal_lies_where_the_imported_type_has_it(layout, values_of, group, name):
    zeros = {signal.title: signal.default for signal in signals_of(group)}
    head = struct.pack(f"{layout.order}I", SIGNATURE) * (group is Commands)
    for signal in signals_of(group):
        is_array = isinstance(signal.default, tuple)
        value = tuple(range(1, len(signal.default) + 1)) if is_array else type(signal.default)(258)
        values = values_of(f"Partsight{name}", data := head + layout.pack(group(**{signal.name: value})))
        assert (zeros | {signal.title: value}).items() <= values.items()
        assert group is not Commands or layout.commands_in(data)[signal.name] == value


def test_the_logix_routine_uses_only_declared_members_and_copies_whole_structures():
    types, text = logix_types(), plc_program("logix", "Cam2")
    kinds = {member["Name"]: member["DataType"] for member in types["PartsightTracking"]}
    for first, second in re.findall(r"Cam2Line\.(\w+)(?:\.(\w+))?", text):
        assert first in kinds and (not second or second in [member["Name"] for member in types[kinds[first]]])
    lengths = [4 * int(member["Dimension"]) for member in types["PartsightExchange"]]
    assert lengths == [LOGIX.size(group) for group in (Commands, Status, Report)]
    assert "#" not in text and "CPS(Cam2Line.Commands, Cam2.Commands[0], 22);" in text


def as_python(source):
    words = {
        "AND": "and",
        "OR": "or",
        "NOT": "not",
        "MOD": "%",
        "ABS": "abs",
        "TRUE": "True",
        "FALSE": "False",
    }
    words |= {"IF": "if", "ELSIF": "elif", "THEN": ":"}
    source = re.sub(r"(?m)//.*|^ *END_\w+;?$", "", source)
    source = re.sub(r"FOR (\S+) := 0 TO (\d+) DO", r"for \1 in range(\2 + 1):", source)
    source = re.sub(r"\w+", lambda word: words.get(word[0], word[0]), source)
    # A structure holds only numbers, strings and tuples, so a shallow copy shares nothing that can change.
    source = re.sub(r":= (\S+\.(?:Status|Result)|#Commands);", r":= copy(\1);", source)
    for old, new in ((" = ", " == "), ("<>", "!="), (":=", "="), ("#", "own."), ('"Partsight"', "block")):
        source = source.replace(old, new)
    return compile(source, "Partsight.scl", "exec")


@cache
def routine():
    """The declarations of the S7 function block, and its body as Python."""
    declared, _, body = plc_program("s7").partition("FUNCTION_BLOCK")[2].partition("BEGIN")
    return declared, as_python(body)


class Conveyor:
    """The routine, with the real handshake behind it. The line moves by 1 in each scan."""

    def __init__(self):
        declared, self.code = routine()
        self.model = HandshakeModel()
        self.own = SimpleNamespace(
            **{name: [0] * 64 if last else 0 for name, last, _ in s7_members(declared)}
        )
        self.own.Commands, self.block = self.structure(Commands()), SimpleNamespace()
        self.block.Commands = self.structure(Commands())
        vars(self.own).update(PeriodMs=10, TriggerMs=50, SilenceMs=200, PartSerial="SN")
        vars(self.own).update(Moved=1, GateDistance=GATE, Tolerance=2)
        self.passed = []
        self.exchange()

    def structure(self, values):
        return SimpleNamespace(**{one.title: getattr(values, one.name) for one in signals_of(type(values))})

    def exchange(self):
        commands = {one.name: getattr(self.block.Commands, one.title) for one in signals_of(Commands)}
        self.model.handshake.write(**commands)
        self.model.loop.heartbeat += 1
        status = self.model.handshake.read()
        self.block.Status, self.block.Result = self.structure(status), self.structure(status.report)

    def run(self, parts, cut=(), gate=None):
        """`parts` has the verdict that each deserves, by the scan in which it reaches the camera."""
        at_gate = gate or [scan + GATE for scan in parts]
        for scan in range(200):
            self.own.AtCamera, self.own.AtGate = scan in parts, scan in at_gate
            exec(self.code, {"own": self.own, "block": self.block, "copy": copy})
            self.passed += [scan - GATE] * self.own.GatePass
            if scan not in cut:
                self.exchange()
            # The camera sees what is there now, and takes the belt for a good part.
            in_view = next((parts[start] for start in parts if 0 <= scan - start <= 5), "pass")
            for part in self.model.loop.submitted:
                if not part.outcome.done() and in_view:
                    part.outcome.set_result(outcome(in_view))
        return self.passed


PARTS = {10: "pass", 20: "fail", 30: "pass", 40: "review", 50: "error", 60: "pass", 100: "pass"}


def test_the_routine_passes_the_good_parts_and_only_them():
    assert (conveyor := Conveyor()).run(PARTS) == [10, 30, 60, 100]
    assert [(part.part_id, part.serial) for part in conveyor.model.loop.submitted[:2]] == [
        ("1", "SN"),
        ("2", "SN"),
    ]


def test_a_part_taken_off_or_put_on_shifts_no_verdict():
    assert Conveyor().run(PARTS, gate=[20 + GATE, 25 + GATE, 30 + GATE, 40 + GATE]) == [30]


def test_results_of_another_job_pass_nothing():
    (conveyor := Conveyor()).own.ExpectedJob = 2
    assert conveyor.run(PARTS) == []


@pytest.mark.parametrize("length", [1, 4, 7, 11, 30])
def test_no_cut_passes_a_bad_part_and_the_line_recovers(length):
    for start in range(8, 45):
        passed = Conveyor().run(PARTS, cut=range(start, start + length))
        assert {PARTS[scan] for scan in passed} == {"pass"} and 100 in passed


def test_init_writes_the_files_and_overwrites_none(tmp_path):
    def init(*options):
        return CliRunner().invoke(app, ["init", str(tmp_path / "line" / "station.toml"), *options])

    assert "not met a real controller" in init("--plc", "s7").output
    assert 'DATA_BLOCK "Partsight"' in (tmp_path / "line" / "Partsight.scl").read_text()
    settings = 'camera.kind = "simulated"\nline.deadline_ms = 9\nlogix = {host = "plc", tag = "Cam2"}\n'
    (tmp_path / "line" / "station.toml").write_text(settings)
    assert init("--plc", "logix").exit_code == 0
    tags = ElementTree.parse(tmp_path / "line" / "Partsight.L5X").iter("Tag")
    assert [tag.get("Name") for tag in tags] == ["Cam2", "Cam2Line"]
    assert init().exit_code and init("--plc", "s7").exit_code and init("--plc", "omron").exit_code
    assert (tmp_path / "line" / "station.toml").read_text() == settings
