"""What every PLC link has to do, each against a client or a controller's stand-in from someone else.

A toy link is among them, to prove that a table in the registry is all that a new one needs.
"""

import math
from contextlib import ExitStack, closing
from dataclasses import replace
from typing import get_args

import pytest
from samples import PIXELS
from station.links.plcs import PLCS, MemoryPlc
from station.station_kit import ENGINEER, ScriptedCamera, alarms_of, bad, good, until

from partsight.jobs.job import Job
from partsight.jobs.lessons import Item
from partsight.jobs.snapshot import Snapshot
from partsight.result import PartResult, Pose
from partsight.station.faults import Fault
from partsight.station.links import client
from partsight.station.links.blocks import LOGIX
from partsight.station.links.settings import ClientSettings, LinkTables, PlcSettings
from partsight.station.links.signals import Status
from partsight.station.settings import StationSettings, read_table
from partsight.station.station import Station


class ToyPlc(MemoryPlc):
    """It takes one byte at a time, and keeps each result that a scan could have seen as valid."""

    def __init__(self):
        super().__init__()
        self.memory, self.seen, ToyLink.plc = bytearray(sum(self.sizes)), {}, self

    def table(self):
        return '[toy]\nhost = "127.0.0.1"\nport = 1\n'

    def store(self, start, data):
        commands, status, _ = self.sizes
        for address, byte in enumerate(data, start):
            self.memory[address] = byte
            if self.memory[commands + status - 4] & 0b10000:
                result = bytes(self.memory[commands + status :])
                self.seen.setdefault(result[:4], set()).add(result)


class ToyLink(client.LinkClient):
    protocol, layout = "Toy", LOGIX

    def connect(self):
        pass

    disconnect = connect

    def read_commands(self, size):
        if self.plc.cable.is_cut:
            raise ConnectionError("cut")
        return bytes(self.plc.memory[:size])

    def write(self, group, data):
        self.plc.store(sum(self.plc.sizes[: 1 if group is Status else 2]), data)


class ToySettings(ClientSettings):
    link = f"{__name__}:ToyLink"


class WithToy(StationSettings):
    toy: ToySettings | None = None


class Line:
    """A running station, and the PLC that drives it by the manual's rules."""

    def __init__(self, station, camera, plc):
        self.station, self.camera, self.plc = station, camera, plc

    def wait(self, **wanted):
        until(lambda: self.plc.shows(**wanted))

    def start_afresh(self):
        self.camera.frame = good()
        self.plc.write(trigger=False, result_ack=False, reset=True)
        self.wait(reset_ack=True)
        self.plc.write(reset=False)
        self.wait(reset_ack=False, ready=True)

    def trigger(self, part_id, serial=""):
        self.wait(ready=True, trigger_ack=False)
        self.plc.write(trigger=True, part_id=part_id, serial=serial)
        self.wait(trigger_ack=True)
        self.plc.write(trigger=False)
        self.wait(exposing=False, trigger_ack=False)

    def result(self):
        self.wait(result_valid=True)
        result = self.plc.read(whole=True)
        self.plc.write(result_ack=True)
        self.wait(result_valid=False)
        self.plc.write(result_ack=False)
        return result

    def inspect(self, part_id, serial=""):
        self.trigger(part_id, serial)
        return self.result()


@pytest.fixture(scope="module", params=[*PLCS, "toy"])
def running(request, tmp_path_factory):
    folder, camera = tmp_path_factory.mktemp("line"), ScriptedCamera()
    with Job.create(folder / "jobs" / "plate") as job:
        job.teach_all([Item(good(seed), "good") for seed in range(12)], **PIXELS)
    (job.path / "setup.toml").write_text("number = 3\n")
    with ExitStack() as stack:
        stack.enter_context(pytest.MonkeyPatch.context()).setattr(client, "RETRY_SECONDS", 0.02)
        plc = stack.enter_context(closing((PLCS | {"toy": ToyPlc})[request.param]()))
        (folder / "station.toml").write_text(
            'job = "plate"\ncamera = {kind = "simulated"}\n'
            "line = {deadline_ms = 60000, plc_timeout_ms = 600000}\n" + plc.table()
        )
        station = stack.enter_context(Station(read_table(WithToy, folder / "station.toml"), camera))
        station.jobs.release(ENGINEER, "plate", 1, without_bad_parts=True)
        plc.connect(station.links[0].port)
        yield Line(station, camera, plc)


@pytest.fixture
def line(running):
    running.start_afresh()
    yield running
    # The toy PLC has looked after every byte: a part's result never changed while it was valid.
    assert all(len(results) == 1 for results in getattr(running.plc, "seen", {}).values())


def change_results(monkeypatch, **fields):
    inspect = Snapshot.inspect
    monkeypatch.setattr(Snapshot, "inspect", lambda *args, **more: replace(inspect(*args, **more), **fields))


def test_the_suite_covers_every_link():
    tables = {name: get_args(field.annotation)[0] for name, field in LinkTables.model_fields.items()}
    assert {name for name, table in tables.items() if issubclass(table, PlcSettings)} == set(PLCS)


def test_results_come_in_order_with_their_own_id_and_serial(line):
    serial = "Ä" + "0123456789" * 6 + "xyz"
    line.trigger(4_000_000_000, serial)
    line.camera.frame = bad()
    line.trigger(2, "short")
    first, second = line.result(), line.result()
    assert [first[key] for key in ("part_id", "verdict", "job", "revision")] == [4_000_000_000, 1, 3, 1]
    assert [second[key] for key in ("part_id", "verdict", "count")] == [2, 2, 1]
    assert (first["serial"], second["serial"]) == (serial, "short")
    assert second["verdicts"] == [2] + [0] * 100 and all(map(math.isnan, second["floats"]))
    empty = until(lambda: not (now := line.plc.read(whole=True))["verdicts"][0] and now)
    assert not any((empty["part_id"], empty["verdict"], empty["serial"], *empty["floats"]))


def test_a_serial_that_cannot_be_one_is_an_error(line):
    result = line.inspect(3, "SN\x1b[2J")
    assert (result["part_id"], result["verdict"], result["verdicts"][0], result["serial"]) == (3, 4, 4, "")
    assert "serial" in line.station.recorder.recent[0].result.reason


def test_each_place_of_a_full_tray_has_its_verdict_and_bin(line, monkeypatch):
    verdicts = ["pass"] * 6 + ["fail"] + ["pass"] * 93 + ["review"]
    poses = [Pose(1, 2, 3) if verdict == "pass" else None for verdict in verdicts]
    parts = tuple(
        PartResult(index=index, pose=poses[index], verdict=verdict, reason="", bin=300 + index)
        for index, verdict in enumerate(verdicts)
    )
    change_results(monkeypatch, verdict="fail", parts=parts, serial="read €")
    result = line.inspect(4)
    assert (result["verdict"], result["count"], result["found"]) == (2, 101, 99)
    assert result["verdicts"] == [1] * 6 + [2] + [1] * 93 + [3] and result["bins"] == [*range(300, 401)]
    assert result["serial"] in ("read €", "read ?")
    monkeypatch.undo()
    after = line.inspect(5)
    assert after["verdicts"] == [1] + [0] * 100 and not any(after["bins"])


def test_a_failed_job_change_is_acknowledged_and_stops_parts_until_a_reset(line):
    line.plc.write(job_change=True, job_number=9)
    line.wait(job_ack=True, ready=False, error_code=Fault.JOB_CHANGE_FAILED, active_job=3)
    line.plc.write(job_change=False)
    line.wait(job_ack=False)


def test_a_cut_connection_gives_no_part_the_result_of_another(line):
    plc, polls = line.plc, isinstance(line.plc, MemoryPlc)
    line.trigger(6)
    line.wait(result_valid=True)
    plc.cable.is_cut = True
    if polls:
        until(lambda: "PLC link" in alarms_of(line.station))
        assert line.station.status().plc == "lost" and not line.station.status().ready
        plc.write(trigger=True, part_id=7)  # by the time that this is seen, a good part stands there
    else:
        until(lambda: plc.cable.is_idle)
    plc.cable.is_cut = False
    plc.connect(line.station.links[0].port)
    if polls:
        until(lambda: "PLC link" not in alarms_of(line.station))
    result = line.result()
    assert (result["part_id"], result["verdict"]) == ((7, 4) if polls else (6, 1))
    line.start_afresh()
    assert line.inspect(8)["verdict"] == 1


def test_the_heartbeat_runs_while_no_part_comes(line):
    before = line.plc.read()["heartbeat"]
    assert until(lambda: line.plc.read()["heartbeat"] != before)
