"""The Modbus link against real clients on loopback, and the handshake through it."""

import asyncio
import re
import shutil
import socket
import subprocess
import sys

import pytest
from station.station_kit import ENGINEER, PATIENCE, until
from station.tray_kit import teach_trays, tray

from partsight.errors import PartsightError
from partsight.images import read_image
from partsight.jobs.job import Job
from partsight.simulator.line import ARC_OPTICS, SimulatedLine, rings
from partsight.station.cameras.settings import JobSetup
from partsight.station.cameras.simulated import SimulatedCamera
from partsight.station.faults import Fault


def test_mbpoll_runs_a_whole_cycle(start_linked, program):
    command = [program("mbpoll"), "-p", str(start_linked().links[0].port), "-0", "-1", "-o", "10"]

    def mbpoll(options, *values):
        arguments = [*command, *options.split(), "127.0.0.1", *map(str, values)]
        output = subprocess.run(arguments, capture_output=True, text=True, check=True).stdout
        return [int(value) for value in re.findall(r"^\[\d+\]:\s+(\d+)", output, re.MULTILINE)]

    mbpoll("-r 0", 0, 1)
    assert mbpoll("-r 100")[0] & 1
    mbpoll("-r 2 -t 4:int -B", 123456)
    mbpoll("-r 5", 0x534E, 0x3700)
    mbpoll("-r 0", 1)
    assert until(lambda: mbpoll("-r 110 -t 3")[0]) == 1
    assert mbpoll("-r 108 -t 4:int -B") == [123456]
    assert mbpoll("-r 154 -c 3") == [0x534E, 0x3700, 0]
    assert mbpoll("-r 199 -c 4") == [0, 1, 1, 0] and mbpoll("-r 397 -t 4:int -B") == [123456]
    mbpoll("-r 0", 2)
    assert mbpoll("-r 108 -c 46") == [0] * 46


def test_modbus_takes_only_commands_and_only_from_its_peers(start_linked, connect):
    client = connect(station := start_linked()).client
    assert client.write_register(110, 1).isError() and client.write_coil(0, True).isError()
    assert client.write_registers(36, [1, 1]).isError() and client.read_holding_registers(50).isError()
    station.stop()
    port = start_linked(links='[modbus]\nhost = "127.0.0.1"\nport = 0\npeers = ["192.0.2.1"]\n').links[0].port
    with socket.create_connection(("127.0.0.1", port), PATIENCE) as stranger:
        assert stranger.recv(10) == b""


def test_the_plc_reads_each_place_of_an_inspected_tray(start_linked, connect, camera, taught_once, job_path):
    shutil.copytree(taught_once(teach_trays), job_path.with_name("trays"))
    camera.frame = read_image(tray(1, empty=[1]))
    plc = connect(station := start_linked(top='job = "trays"\n', released=False))
    station.jobs.release(ENGINEER, "trays", station.jobs.active.newest.revision, without_bad_parts=True)
    plc.write(1, 7)
    assert plc.wait_for("result_valid")["verdict"] == 2
    assert plc.client.read_holding_registers(197, count=8).registers == [0, 7, 2, 3, 1, 2, 1, 0]


def test_a_trigger_left_high_over_a_restart_does_not_pass(start_linked):
    handshake = start_linked().handshake
    handshake.write(trigger=True, heartbeat=1, part_id=8)
    assert (handshake.read().report.verdict, handshake.read().report.fault) == (4, Fault.PLC_SILENT)


def test_the_plc_changes_jobs_and_parts_in_flight_finish_on_the_old(
    start_linked, connect, job_path, camera, stall
):
    (shutil.copytree(job_path, job_path.with_name("ring")) / "setup.toml").write_text("number = 2\ngain = 3")
    plc = connect(station := start_linked())
    station.jobs.release(ENGINEER, "ring", 1, without_bad_parts=True)
    plc.write(1, 11)
    until(stall.entered.is_set)
    with station.jobs._switching:
        plc.write(0b100, job=2)
        assert not (status := plc.read())["ready"] and status["error_code"] == Fault.CHANGING_JOB
    assert plc.wait_for("job_ack")["active_job"] == 2 and camera.applied[-1].gain == 3
    stall.set()
    assert plc.wait_for("result_valid")["job"] == 1
    plc.acknowledge()
    assert plc.inspect(12)["job"] == 2
    plc.write(0b100, job=9)
    assert not (status := plc.wait_for("job_ack"))["ready"] and status["active_job"] == 2
    plc.write(1, 13)
    assert plc.wait_for("result_valid")["fault"] == Fault.JOB_CHANGE_FAILED
    station.stop()
    assert start_linked().status().job == "ring"


def test_the_plc_turns_a_part_until_its_landmark_is_centred(start_linked, connect, job_path):
    line = SimulatedLine(rings(), optics=ARC_OPTICS, scatter=0)
    line.put(next(rings()), 0, 0)
    with Job.create(job_path.with_name("ring")) as job:
        job.teach(line.capture(), "key", kind="locate", box=(30, 85, 100, 70))
    plc = connect(station := start_linked(device=SimulatedCamera(line)))
    station.jobs.set_setup(ENGINEER, "ring", JobSetup(search_arc=20))
    station.jobs.release(ENGINEER, "ring", 1, without_bad_parts=True)
    station.jobs.switch(ENGINEER, "ring")
    plc.write(1, 1)
    while (status := until(lambda: ((now := plc.read())["rotate_request"] or now["result_valid"]) and now))[
        "rotate_request"
    ]:
        line.turn(status["degrees"])
        plc.write(0b1000)
        until(lambda: not plc.read()["rotate_request"])
        plc.write()
    assert status["passed"] and abs(status["floats"][2]) <= 0.5 and abs((line.angle + 180) % 360 - 180) < 1


def test_the_listener_takes_neither_of_the_defaults_that_fail_on_windows(start_linked, connect, monkeypatch):
    options, create_server = [], asyncio.SelectorEventLoop.create_server
    monkeypatch.setattr(
        asyncio.SelectorEventLoop,
        "create_server",
        lambda *args, **more: options.append(more) or create_server(*args, **more),
    )
    with monkeypatch.context() as patch:
        patch.setattr(asyncio, "new_event_loop", None)  # on Windows, this gives the Proactor loop
        station = start_linked()
    assert len(options) == 1 and not options[0].get("reuse_address")
    failures, accept = (
        [OSError(64, "The specified network name is no longer available")],
        socket.socket.accept,
    )

    def failing_once(listener):
        if failures:
            raise failures.pop()
        return accept(listener)

    monkeypatch.setattr(socket.socket, "accept", failing_once)
    assert connect(station).inspect(1)["passed"] and not failures


def test_a_missing_extra_names_its_command(start_linked, monkeypatch):
    monkeypatch.delitem(sys.modules, "partsight.station.links.modbus", raising=False)
    monkeypatch.setitem(sys.modules, "pymodbus.constants", None)
    with pytest.raises(PartsightError, match=re.escape('pip install ".[modbus]"')):
        start_linked()
