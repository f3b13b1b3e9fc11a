"""Frames that a pulse on the camera's input has taken: a lost one is an error, and shifts no result."""

import queue
import random
from contextlib import suppress

import pytest
from station.station_kit import ScriptedCamera, bad, good, until

from partsight.station.cameras.device import Grab
from partsight.station.cameras.industrial.camera import dropped_between
from partsight.station.cameras.pulses import Pulses
from partsight.station.faults import Fault, StationError
from partsight.station.history.parts import Filter

TABLE = '[camera]\nkind = "basler"\nserial = "0815-0000"\ntrigger_input = "Line1"\ntimeout_ms = 60000\n'
BY_PLC = 'trigger = "plc"'


class PulsedCamera(ScriptedCamera):
    def __init__(self):
        super().__init__()
        self.sent = queue.SimpleQueue()

    def send(self, pixels, dropped=0):
        self.sent.put(Grab(pixels, dropped))

    def grab(self, timeout):
        with suppress(queue.Empty):
            return self.sent.get(timeout=timeout)
        return None


@pytest.fixture
def camera():
    return PulsedCamera()


@pytest.fixture
def line(start_linked, connect):
    def line(keys=""):
        station = start_linked(keys, tables=TABLE + "# as the simulated camera, this one is scripted\n")
        return station, connect(station)

    return line


def answer(plc):
    status = plc.wait_for("result_valid")
    plc.acknowledge()
    return status["part_id"], status["verdict"], status["fault"]


def trigger(plc, part_id):
    plc.write(1, part_id)
    plc.write()


def test_each_pulse_is_a_part_whether_its_frame_comes_whole_damaged_or_never(line, camera):
    station, plc = line()
    for grab in ((good(1), 0), (bad(), 2), (None, 0), (good(2), 0)):
        camera.send(*grab)
    lost = 4, Fault.LOST
    assert [answer(plc) for _ in range(6)] == [
        (1, 1, 0),
        (2, *lost),
        (3, *lost),
        (4, 2, 0),
        (5, *lost),
        (6, 1, 0),
    ]
    assert (station.loop.capture() == good(2)).all()
    with pytest.raises(StationError, match="hardware trigger"):
        station.loop.trigger()


def test_the_frame_of_a_refused_trigger_does_not_go_to_the_next(line, camera):
    station, plc = line(BY_PLC)
    station.jobs.changing = True
    trigger(plc, 1)
    station.jobs.changing = False
    assert answer(plc) == (1, 4, Fault.CHANGING_JOB) and not plc.read()["ready"]
    camera.send(good(1))
    plc.wait_for("ready")
    trigger(plc, 2)
    camera.send(bad())
    assert answer(plc) == (2, 2, 0)


@pytest.mark.parametrize(("was_counted", "second"), [(True, (2, 1, 0)), (False, (2, 4, Fault.LOST))])
def test_after_a_trigger_without_a_frame_the_counter_decides(line, camera, was_counted, second):
    """If the camera counted no frame between, the one that comes may be the late one."""
    station, plc = line(BY_PLC)
    trigger(plc, 1)
    station.loop.pairing._triggers[0].triggered -= 100
    assert answer(plc) == (1, 4, Fault.LOST)
    plc.wait_for("ready")
    trigger(plc, 2)
    camera.send(good(2), dropped=was_counted)
    assert answer(plc) == second
    trigger(plc, 3)
    camera.send(bad())
    assert answer(plc) == (3, 2, 0)


def test_a_frame_without_a_trigger_is_recorded_and_kept_from_the_plc(line, camera):
    station, plc = line(BY_PLC)
    camera.send(good(1))
    assert until(station.history.search)[0].fault == Fault.LOST
    assert not plc.read()["waiting"] and not plc.read()["ready"]


def test_a_basler_camera_takes_its_frames_at_its_input(start, monkeypatch):
    monkeypatch.setenv("PYLON_CAMEMU", "1")
    station = start(TABLE)
    until(lambda: station.status().ready)
    emulator = station.feed.device.camera
    assert (emulator.TriggerMode.Value, emulator.TriggerSource.Value) == ("On", "Line1")
    emulator.TriggerSource.Value = "Software"  # the emulator has no input lines
    for number in (1, 2, 3):
        with station.feed.cameras["main"]._using():
            station.feed.device.fire()
            if number == 2:
                station.feed.device.receive(60)  # it never reaches the station
        until(lambda number=number: station.history.last_id() >= number - (number == 2))
    assert [
        record.number
        for record in station.history.search(Filter(verdict="error"))
        if record.fault == Fault.LOST
    ] == [2]


@pytest.mark.parametrize(
    ("last", "new", "dropped"), [(1, 2, 0), (7, 10, 2), (65535, 1, 0), (65534, 2, 2), (65535, 65536, 0)]
)
def test_the_counter_wraps_as_gige_vision_has_it_and_runs_on_as_usb3_vision_has_it(last, new, dropped):
    assert dropped_between(last, new) == dropped


@pytest.mark.parametrize(("last", "new"), [(0, 0), (500, 1), (9, 0), (9, 2**64 - 1)])
def test_a_counter_that_stands_or_is_reset_is_a_fault(last, new):
    with pytest.raises(StationError, match="counter"):
        dropped_between(last, new)


def test_a_frame_that_is_a_whole_part_late_is_not_judged_with_the_next():
    pulses = Pulses(["top", "side"], skew=0.1)
    arrivals = [("side", 1, 0.0), ("top", 1, 0.99), ("side", 2, 1.0), ("top", 2, 1.01)]
    ended = [pulse for view, part, noticed in arrivals for pulse in pulses.add(view, Grab(part), noticed)]
    assert [bool(pulse.problem) for pulse in ended + pulses.expire(2)] == [True] * 3


@pytest.mark.parametrize("seed", range(20))
def test_views_of_different_pulses_are_never_judged_together(seed):
    """Two cameras lose one frame in ten. Either parts come too close, or some pulses are ignored."""
    chance, arrivals, dropped, now = random.Random(seed), [], {"top": 0, "side": 0}, 0.0
    for number in range(200):
        now += chance.uniform(0.11, 0.6) if seed % 2 else 0.5
        for view in dropped:
            if number and (luck := chance.random()) < 0.1:
                dropped[view] += luck < 0.05 or view == "top" or seed % 2  # else it is not even counted
            else:
                arrivals.append((now + chance.uniform(0, 0.09), view, Grab(number, dropped[view])))
                dropped[view] = 0
    pulses = Pulses(["top", "side"], skew=0.1)
    ended = [pulse for noticed, view, grab in sorted(arrivals) for pulse in pulses.add(view, grab, noticed)]
    judged, counted = [], 0
    for pulse in ended:
        counted += 1 + pulse.lost_before
        judged += [] if pulse.problem else [(counted - 1, *pulse.frames.values())]
    assert len(judged) > 100 and all(top == side for _, top, side in judged)
    assert seed % 2 or all(place == top for place, top, _ in judged)
