"""`partsight doctor`, with stand-ins for the PLCs and the broker on loopback."""

import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import closing, contextmanager
from types import SimpleNamespace

import pytest
from station.links.plcs import LogixPlc, S7Plc
from station.station_kit import ENGINEER, GOOD_FILE, TOKEN, ModbusPlc, free_port, good, until
from typer.testing import CliRunner

from partsight.cli import app
from partsight.simulator.line import SimulatedLine
from partsight.station.accounts.certificate import own_certificate
from partsight.station.doctor.checkup import diagnose
from partsight.station.doctor.cycle import check_cycle
from partsight.station.settings import StationSettings, settings_for

TOP = 'job = "plate"\nhttp = { port = 0 }\n'
CAMERA = '[camera]\nkind = "simulated"\n'
LINE = "[line]\ndeadline_ms = 60000\nplc_timeout_ms = 600000\n"
MODBUS = '[modbus]\nhost = "127.0.0.1"\nport = {}\npeers = ["127.0.0.1"]\n'


@pytest.fixture
def doctor(job_path, tmp_path, monkeypatch):
    """Check a station.toml with these tables. Return each topic's lines as `LEVEL TEXT REMEDY`."""
    monkeypatch.setattr("partsight.station.doctor.checkup.check_weights", list)

    def doctor(tables=None, top=TOP, token=""):
        if tables is not None:
            (tmp_path / "station.toml").write_text(top + tables)
        said = {}
        for found in diagnose(settings_for(tmp_path / "station.toml"), token):
            assert found.level == "ok" or found.remedy
            said[found.topic] = said.get(found.topic, "") + f"{found.level} {found.text} {found.remedy}"
        return said

    return doctor


def test_a_sound_station_passes_and_is_left_as_it_was(job_path, tmp_path, monkeypatch):
    monkeypatch.setattr(SimulatedLine, "advance", pytest.fail)
    (settings := tmp_path / "station.toml").write_text(TOP + CAMERA + LINE)
    done = CliRunner().invoke(app, ["doctor", str(settings)], catch_exceptions=False)
    assert done.exit_code == 0 and "Problems: 0." in done.output, done.output
    for topic in ("disk", "clock", "HTTP", "job", "camera main", "cycle time", "weights"):
        assert f" {topic} " in done.output
    assert sorted(path.name for path in tmp_path.iterdir()) == ["jobs", "station.toml"]


def test_missing_weights_and_a_missed_deadline_are_problems(job_path, tmp_path):
    (settings := tmp_path / "station.toml").write_text(TOP + "[line]\ndeadline_ms = 0.01\n")
    (tmp_path / "dinov2-small.safetensors").write_bytes(b"half")
    done = CliRunner().invoke(app, ["doctor", str(settings)], env={"PARTSIGHT_WEIGHTS": str(tmp_path)})
    assert done.exit_code == 1 and "Problems: 3." in done.output, done.output
    assert all(words in done.output for words in ("hash is wrong", "are missing", "Raise `deadline_ms`"))


@pytest.mark.parametrize(("ms", "level"), [(80, "ok"), (81, "warning"), (100, "problem")])
@pytest.mark.parametrize("line", [{"deadline_ms": 100}, {"trigger": "timer", "interval_ms": 100}])
def test_the_slowest_cycle_counts_against_the_deadline_or_the_timer(ms, level, line):
    settings = StationSettings(line=line, camera={"kind": "simulated"})
    assert check_cycle(settings, [1, 1, ms], "here").level == level


def test_the_release_is_checked_without_a_changeover(doctor, start_linked):
    tables = CAMERA + LINE + MODBUS.format(0)
    assert doctor(tables)["job"].startswith("problem plate, revision 1: the job is not released")
    station = start_linked()
    station.stop()
    assert "passes its check on this PC" in doctor(tables)["job"]
    assert len(start_linked(released=False).audit.entries(action="changeover")) == 2  # one for each start


def test_each_camera_and_a_missing_job_or_view_is_named(doctor, tmp_path):
    said = doctor('[cameras.top]\nkind = "simulated"\n[cameras.side]\nkind = "video"\npath = "gone.mp4"\n')
    assert said["camera top"].startswith("ok") and said["camera side"].startswith("problem")
    assert "without a view" in said["job"]
    said = doctor('[camera]\nkind = "folder"\npath = "gone"\n', TOP.replace("plate", "ring"))
    assert "mount its share" in said["camera main"] and "There is no job 'ring'" in said["job"]


def test_frames_that_are_unlike_the_examples_are_named(doctor, monkeypatch):
    assert doctor(CAMERA)["frames"].startswith("warning The job cannot judge them")
    monkeypatch.setattr(SimulatedLine, "capture", lambda _: good())
    assert doctor(CAMERA)["frames"].startswith("ok")
    monkeypatch.setattr(SimulatedLine, "capture", lambda _: good() // 64)
    assert "black" in (said := doctor(CAMERA))["camera main"] and said["frames"].startswith("warning")


def test_a_full_or_unusable_disk_and_a_clock_that_is_behind(doctor, start, tmp_path, monkeypatch):
    station = start()
    station.audit.add(ENGINEER.name, "setup", "tomorrow", at=time.time() + 86400)
    station.stop()
    for free, level in ((10**8, "problem"), (10**9, "warning"), (10**10, "ok")):
        monkeypatch.setattr(shutil, "disk_usage", lambda _, free=free: SimpleNamespace(free=free))
        assert (said := doctor("", "http = { port = 0 }\n"))["disk"].startswith(level)
    assert "has a record from" in said["clock"]
    said = doctor("", 'data = "station.toml/data"\n')
    assert said["disk"].startswith("problem") and said["station"].startswith("problem")


def test_a_port_that_is_taken(doctor):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        tables = CAMERA + LINE + MODBUS.format(taken.getsockname()[1])
        assert "Stop the program that has this port" in doctor(tables)["Modbus TCP"]
    assert doctor(tables)["Modbus TCP"].startswith("ok")


@pytest.mark.parametrize(("make", "name"), [(S7Plc, "S7"), (LogixPlc, "EtherNet/IP")])
def test_a_controller_is_read_but_never_written(doctor, make, name):
    with closing(make()) as plc:
        tables, top = CAMERA + LINE + plc.table(), "http = { port = 0 }\n"
        assert "Signature is 0" in doctor(tables, top)[name]
        plc.write(trigger=True)
        before = bytes(plc.memory)
        assert doctor(tables, top)[name].startswith("ok") and bytes(plc.memory) == before
        plc.cable.is_cut = True
        assert doctor(tables, top)[name].startswith("problem")


def test_the_broker_is_signed_in_to_and_hears_no_message(doctor, program, tmp_path):
    (passwords := tmp_path / "passwords").touch(0o600)
    subprocess.run([program("mosquitto_passwd"), "-b", passwords, "line", "right"], check=True)
    (config := tmp_path / "broker.conf").write_text(
        f"listener {(port := free_port())} 127.0.0.1\nuser root\npassword_file {passwords}\n"
    )

    def mqtt(password):
        table = f'[mqtt]\nhost = "127.0.0.1"\nport = {port}\nuser = "line"\npassword = "{password}"\n'
        return doctor(table, "http = { port = 0 }\n")["MQTT"]

    with process(program("mosquitto"), "-v", "-c", config) as broker:
        until(lambda: "running" in broker.stdout.readline())
        assert mqtt("right").startswith("ok") and "Not authorized" in mqtt("wrong")
        broker.terminate()
        log = broker.stdout.read()
    assert "No will message" in log and "PUBLISH" not in log


@contextmanager
def process(*command, **environment):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(command, **pipes, env=os.environ | environment) as started:
        try:
            yield started
        finally:
            started.kill()


def test_a_running_station_is_only_asked(doctor, start_linked, tmp_path, monkeypatch):
    start_linked().stop()
    own_certificate(tmp_path, "127.0.0.1")
    tls = '[http]\ncertificate = "https-certificate.pem"\nkey = "https-key.pem"\n'
    (settings := tmp_path / "station.toml").write_text(
        'job = "plate"\n' + tls + CAMERA + LINE + MODBUS.format(0)
    )
    monkeypatch.setattr("partsight.station.doctor.checkup.check_stopped", pytest.fail)
    command = sys.executable, "-m", "partsight", "run", settings, "--port", "0"
    with process(*command, PARTSIGHT_TOKEN=TOKEN) as station:
        port = next(line for line in station.stdout if line.startswith("Modbus")).rpartition(":")[2]
        assert "It is not ready" in doctor()["station"] and "valid token" in doctor(token="wrong")["station"]
        said = doctor(token=TOKEN)
        assert said["PLC"].startswith("problem") and said["cycle time"].startswith("warning")

        with closing((plc := ModbusPlc(int(port))).client):
            plc.inspect(7)
            said = doctor(token=TOKEN)
            assert all(said[topic].startswith("ok") for topic in ("station", "camera", "PLC")), said
            assert doctor()["station"].startswith("ok") and plc.inspect(8)["part_id"] == 8


def test_recent_cycle_times_come_from_the_history(doctor, start):
    station = start(CAMERA + LINE, TOP)
    for _ in range(3):
        station.loop.trigger()
    station.loop.inspect(GOOD_FILE)  # an upload is not a part of the line
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        station.database.remember("address", f"http://127.0.0.1:{deaf.getsockname()[1]}")
        said = doctor()
    assert "does not answer" in said["station"]
    assert said["cycle time"].startswith("ok") and "the last 3 parts" in said["cycle time"]
