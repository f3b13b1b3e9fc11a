"""The handshake against a model, under any order of the PLC's signals and the loop's results."""

from collections import deque
from dataclasses import replace
from types import SimpleNamespace

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from partsight.result import Measurement, PartResult, Pose, Result, TaskResult
from partsight.station.faults import Fault
from partsight.station.links.handshake import BUFFERED_RESULTS, Handshake
from partsight.station.links.registers import commands_in, status_registers
from partsight.station.links.signals import VERDICT_CODES, Report, Status
from partsight.station.runtime.recorder import Inspected, Part
from partsight.station.settings import LineSettings


def outcome(verdict, fault=0, tasks=(), names=()):
    result = Result(verdict=verdict, reason="", revision=1, state="", ms=0, tasks=tasks)
    return Inspected(SimpleNamespace(shadow=False, fault=fault), result, names)


class ManualLoop:
    has_room, exposing, busy, heartbeat = True, False, False, 0

    def __init__(self):
        self.submitted = []

    def hindrance(self):
        return None

    def new_part(self, source, part_id, serial):
        return Part(source, part_id, None, 1.0, serial=serial)

    def submit(self, part, refusal):
        self.submitted.append(part)
        if refusal:
            part.outcome.set_result(outcome("error", refusal.fault))


class HandshakeModel(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.loop, self.now = ManualLoop(), 0.0
        config = SimpleNamespace(trigger="plc", line=LineSettings())
        jobs, alarms = SimpleNamespace(active=None), SimpleNamespace(standing=list)
        self.handshake = Handshake(config, self.loop, jobs, alarms, lambda: self.now)
        self.trigger = self.ack = self.armed = self.overrun = False
        self.heard, self.triggers, self.beats, self.expected = None, 0, 0, deque()

    @property
    def live(self):
        return self.armed and self.heard is not None and self.now - self.heard <= 2

    def visible(self):
        return bool(self.expected) and self.expected[0][1].outcome.done() and not self.ack

    @initialize(connected=st.booleans())
    def begin(self, connected):
        if connected:
            self.beat()
            self.write(False, False, 0)

    @rule()
    def beat(self):
        self.beats, self.heard = self.beats + 1, self.now
        self.handshake.write(heartbeat=self.beats)

    @rule(seconds=st.sampled_from([0.5, 3]))
    def wait(self, seconds):
        self.now += seconds

    @rule(trigger=st.booleans(), ack=st.booleans(), part_id=st.integers(0, 2**32 - 1))
    def write(self, trigger, ack, part_id):
        if ack and self.visible():
            self.expected.popleft()
        self.handshake.write(trigger=trigger, result_ack=ack, part_id=part_id)
        if trigger and not self.trigger:
            self.triggers += 1
            part, fits = self.loop.submitted[-1], len(self.expected) < BUFFERED_RESULTS
            assert part.part_id == str(part_id) and part.outcome.done() != (self.live and fits)
            self.expected += [(part_id, part)] * fits
            self.overrun |= not fits
        self.trigger, self.ack, self.armed = trigger, ack, self.armed or not trigger

    @rule(count=st.integers(1, 12))
    def burst(self, count):
        for number in range(count):
            self.write(False, False, 0)
            self.write(True, False, self.triggers + number)

    @precondition(lambda self: any(not part.outcome.done() for part in self.loop.submitted))
    @rule(which=st.integers(0, 3), verdict=st.sampled_from(list(VERDICT_CODES)))
    def finish(self, which, verdict):
        waiting = [part for part in self.loop.submitted if not part.outcome.done()]
        waiting[which % len(waiting)].outcome.set_result(outcome(verdict))

    @rule()
    def reset(self):
        self.handshake.write(reset=True)
        self.handshake.write(reset=False)
        self.expected.clear()
        self.overrun = False

    @invariant()
    def the_plc_sees_the_oldest_part_or_zeros(self):
        status = self.handshake.read()
        assert len(self.loop.submitted) == self.triggers
        assert status.ready == (self.live and len(self.expected) < BUFFERED_RESULTS)
        assert (status.overrun, status.results_waiting) == (self.overrun, len(self.expected))
        assert status.result_valid == self.visible()
        if self.visible():
            part_id, part = self.expected[0]
            verdict = part.outcome.result().result.verdict
            assert (status.report.part_id, status.report.verdict) == (part_id, VERDICT_CODES[verdict])
            assert status.passed == (verdict == "pass")
        else:
            assert not status.passed and not any(status_registers(status, False)[8:])


TestHandshake = HandshakeModel.TestCase
TestHandshake.settings = settings(max_examples=60, stateful_step_count=40)


def test_a_skipped_task_leaves_its_measurement_slots_unknown():
    width = Measurement("width", 20.5, "mm", None, None, None, True)
    tasks = (TaskResult("size", "measure", "pass", pose=Pose(1, 2, 3), measurements=(width,)),)
    report = Report.of(outcome("pass", 0, tasks, (("skipped", "hole"), ("size", "width"))), 1, 1)
    assert (report.x, report.y, report.angle) == (1, 2, 3)
    assert repr(report.measurements[:3]) == "(nan, 20.5, nan)"


def test_only_the_written_registers_are_commands_in_either_word_order():
    assert commands_in([1, 7, 1, 2, 0], range(1, 2), False) == {"heartbeat": 7}
    assert commands_in([1, 7, 1, 2, 0], range(2, 4), False) == {"part_id": 65538}
    assert commands_in([1, 7, 1, 2, 0], range(2, 4), True) == {"part_id": 131073}


def test_a_serial_ends_at_its_first_zero_byte_in_either_byte_order():
    registers = [0] * 5 + [0x4142, 0x4300, 0x5858] + [0] * 29
    assert commands_in(registers, range(5, 37), False) == {"serial": "ABC"}
    assert commands_in(registers, range(5, 37), False, True) == {"serial": "BA"}
    assert status_registers(Status(report=Report(serial="ABC")), False, True)[54:57] == [0x4241, 0x43, 0]


def test_no_place_passes_in_a_result_that_is_an_error_or_withheld():
    parts = tuple(PartResult(index=index, verdict="pass", reason="", bin=1) for index in range(2))
    late = outcome("error", Fault.LATE)
    late = replace(late, result=replace(late.result, parts=parts))
    withheld = Inspected(SimpleNamespace(shadow=True), replace(late.result, verdict="pass"), ())
    for inspected, code in ((late, 4), (withheld, 5)):
        report = Report.of(inspected, 1, 1)
        assert report.place_verdicts[:4] == (0, code, code, 0) and not any(report.place_bins)


def test_a_trigger_that_ends_a_silence_is_refused():
    model = HandshakeModel()
    model.begin(connected=True)
    model.now += 3
    model.handshake.write(heartbeat=99, trigger=True, part_id=1)
    assert model.handshake.read().report.fault == Fault.PLC_SILENT


def test_each_subscriber_hears_of_changes_until_it_leaves():
    handshake, heard = HandshakeModel().handshake, []
    leave = handshake.subscribe(lambda: heard.append("first"))
    handshake.subscribe(lambda: heard.append("second"))
    handshake.write(heartbeat=1)
    leave()
    handshake.write(heartbeat=2)
    assert heard == ["first", "second", "second"]
