import os
import shutil
import threading
from contextlib import ExitStack
from functools import cache

import pytest
from samples import PIXELS
from station.station_kit import ENGINEER, PATIENCE, TOKEN, ModbusPlc, ScriptedCamera, client_of, good, until
from station.tray_kit import teach_trays, teach_views

from partsight.jobs.job import Job
from partsight.jobs.lessons import Item
from partsight.jobs.snapshot import Snapshot
from partsight.station.settings import settings_for
from partsight.station.station import Station

CAMERA = '[camera]\nkind = "simulated"\n'
MODBUS = '[modbus]\nhost = "127.0.0.1"\nport = 0\npeers = ["127.0.0.1"]\n'


@pytest.fixture(scope="session")
def taught_job(tmp_path_factory):
    path = tmp_path_factory.mktemp("taught") / "plate"
    with Job.create(path) as job:
        job.teach_all([Item(good(seed), "good") for seed in range(12)], **PIXELS)
    (path / "setup.toml").write_text("number = 1\n")
    return path


@pytest.fixture
def job_path(taught_job, tmp_path):
    return shutil.copytree(taught_job, tmp_path / "jobs" / "plate")


@pytest.fixture
def camera():
    scripted = ScriptedCamera()
    yield scripted
    scripted.shutter.set()


@pytest.fixture
def start(job_path, tmp_path, camera):
    """Starts a station from the tables of a station.toml. A simulated camera is the scripted one."""
    with ExitStack() as stack:

        def start(tables=CAMERA, top='job = "plate"\n', device=camera):
            (path := tmp_path / "station.toml").write_text(top + tables, "utf-8")
            scripted = device if "simulated" in tables else None
            station = stack.enter_context(Station(settings_for(path), scripted, TOKEN))
            if scripted:
                until(lambda: not station.feed.problem)
            return station

        yield start


@pytest.fixture
def station(start):
    return start()


@pytest.fixture
def client(station):
    return client_of(station)


@pytest.fixture(scope="session")
def taught_once(tmp_path_factory):
    @cache
    def taught_once(teach):
        teach(path := tmp_path_factory.mktemp("taught") / "job")
        return path

    return taught_once


@pytest.fixture
def start_trays(taught_once, start, tmp_path):
    """Starts a station whose job `trays` judges the trays of tray_kit. By default it has no camera."""
    shutil.copytree(taught_once(teach_trays), tmp_path / "jobs" / "trays")
    return lambda tables="": start(tables, 'job = "trays"\n')


@pytest.fixture
def start_views(taught_once, start, tmp_path):
    """Starts a station whose job `sides` has the views top and side."""
    shutil.copytree(taught_once(teach_views), tmp_path / "jobs" / "sides")
    return lambda tables="": start(tables, 'job = "sides"\n')


@pytest.fixture
def start_linked(start):
    def start_linked(line="", links=MODBUS, deadline_ms=60_000, released=True, tables=CAMERA, **more):
        line += "" if "plc_timeout_ms" in line else "\nplc_timeout_ms = 600000"
        station = start(f"{tables}[line]\ndeadline_ms = {deadline_ms}\n{line}\n{links}", **more)
        if released:
            station.jobs.release(
                ENGINEER, "plate", station.jobs.active.newest.revision, without_bad_parts=True
            )
        return station

    return start_linked


@pytest.fixture
def connect():
    with ExitStack() as stack:

        def connect(station):
            plc = ModbusPlc(station.links[0].port)
            stack.callback(plc.client.close)
            plc.write()
            return plc

        yield connect


@pytest.fixture
def stall(monkeypatch):
    """While `go` is cleared, the station's loop hangs inside an inspection."""
    go, inspect = threading.Event(), Snapshot.inspect
    go.entered = threading.Event()

    def stalled(snapshot, *capture):
        if threading.current_thread().name == "inspection":
            go.entered.set()
            go.wait(PATIENCE)
        return inspect(snapshot, *capture)

    monkeypatch.setattr(Snapshot, "inspect", stalled)
    yield go
    go.set()


@pytest.fixture
def program():
    def find(name):
        path = shutil.which(name) or shutil.which(name, path="/usr/sbin")
        if not path:
            assert not os.environ.get("CI"), f"{name} must be installed in CI"
            pytest.skip(f"{name} is not installed")
        return path

    return find
