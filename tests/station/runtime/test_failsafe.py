"""Each fault, as the PLC sees it over Modbus: the part gets its own result, and does not pass."""

import sqlite3

import cv2
import pytest
from station.station_kit import ENGINEER, GOOD_FILE, bad, good, until

from partsight.jobs.job import Job
from partsight.jobs.snapshot import Snapshot
from partsight.jobs.teaching.autonomy import Observation
from partsight.learn.drift import WINDOW
from partsight.station.faults import Fault
from partsight.station.history.parts import Filter
from partsight.station.runtime.observer import Observer


def assert_error(status, part_id, fault):
    assert (status["part_id"], status["verdict"], status["fault"]) == (part_id, 4, fault)
    assert not status["passed"] and status["bin"] == 0


def test_a_sound_station_passes_good_parts_and_fails_bad_ones(start_linked, connect, camera):
    plc = connect(start_linked())
    status = plc.inspect(70_000)
    assert (status["part_id"], status["verdict"], status["passed"], status["job"]) == (70_000, 1, True, 1)
    camera.frame = bad()
    status = plc.inspect(2)
    assert (status["part_id"], status["verdict"], status["passed"]) == (2, 2, False)
    assert not any(plc.read()["words"][8:])


def test_a_late_result_is_an_error_and_the_heartbeat_stands_still(start_linked, connect, stall):
    plc = connect(station := start_linked())
    plc.write(1, 5)
    until(stall.entered.is_set)
    next(iter(station.loop._in_flight)).deadline = 0
    status = plc.wait_for("result_valid")
    plc.acknowledge()
    assert_error(status, 5, Fault.LATE)
    assert plc.read()["heartbeat"] == status["heartbeat"]
    stall.set()
    until(lambda: plc.read()["heartbeat"] != status["heartbeat"])
    assert [each.verdict for each in station.history.search()] == ["error"]
    assert not plc.read()["result_valid"]


def test_a_trigger_during_an_exposure_is_an_overrun(start_linked, connect, camera):
    plc = connect(start_linked())
    camera.shutter.clear()
    for control, part_id in ((1, 1), (0, 0), (1, 2)):
        plc.write(control, part_id)
    assert (status := plc.read())["overrun"] and not status["ready"] and not status["result_valid"]
    camera.shutter.set()
    assert plc.wait_for("result_valid")["part_id"] == 1
    plc.acknowledge()
    assert_error(plc.wait_for("result_valid"), 2, Fault.OVERRUN)


def test_a_full_backlog_is_an_overrun(start, stall):
    loop = start('[camera]\nkind = "simulated"\n[line]\nbacklog = 1\n').loop
    parts = []
    for _ in range(3):
        parts.append(loop.submit(loop.new_part("http")))
        until(lambda: stall.entered.is_set() and not loop.exposing)
    stall.set()
    assert [each.outcome.result().record.fault for each in parts] == [0, 0, Fault.OVERRUN]


def test_a_dead_camera_gives_errors_until_it_is_back(start_linked, connect, camera):
    plc = connect(station := start_linked())
    camera.plugged_in = False
    plc.write(1, 9)
    assert_error(plc.wait_for("result_valid"), 9, Fault.CAMERA)
    plc.acknowledge()
    assert plc.wait_for("alarm")["error_code"] == Fault.CAMERA and station.status().camera == "lost"
    camera.plugged_in = True
    assert plc.inspect(10)["passed"]


@pytest.mark.parametrize("frame", [good() // 4, good() * 0, cv2.GaussianBlur(good(), (0, 0), 3)])
def test_a_dark_or_blurred_frame_is_an_error(start_linked, connect, camera, frame):
    camera.frame = frame
    assert_error(connect(start_linked()).inspect(3), 3, Fault.BAD_FRAME)


def test_a_damaged_file_is_an_error(start_linked, connect, tmp_path):
    (folder := tmp_path / "in").mkdir()
    plc = connect(start_linked(tables='[camera]\nkind = "folder"\npath = "in"\ntimeout_ms = 300\n'))
    (folder / "cut.png").write_bytes(GOOD_FILE[:2000])
    assert_error(plc.wait_for("result_valid"), 1, Fault.INSPECTION)


def test_a_full_disk_is_an_error_and_the_part_is_recorded_later(start_linked, connect):
    plc = connect(station := start_linked())
    # SQLite's own limit gives the very error of a full disk.
    station.database.define("CREATE TABLE ballast (bytes); PRAGMA max_page_count = 1")
    with pytest.raises(Exception, match="full") as raised:
        while True:
            station.database.write("INSERT INTO ballast VALUES (zeroblob(3000))")
    assert raised.value.__cause__.sqlite_errorcode == sqlite3.SQLITE_FULL
    part_id, status = next((n, each) for n in range(1, 200) if not (each := plc.inspect(n))["passed"])
    assert_error(status, part_id, Fault.DISK)
    assert station.database.read("SELECT count(*) FROM parts WHERE verdict = 'pass'") == [(part_id - 1,)]
    station.database.define("PRAGMA max_page_count = 1000000")
    assert plc.inspect(500)["passed"]
    assert [each.verdict for each in station.history.search(Filter(part_id=str(part_id)))] == ["error"]


def test_an_exception_is_an_error_and_the_loop_goes_on(start_linked, connect, monkeypatch):
    plc = connect(start_linked())
    with monkeypatch.context() as patch:
        patch.setattr(Snapshot, "inspect", lambda *_: 1 / 0)
        assert_error(plc.inspect(1), 1, Fault.INSPECTION)
    assert plc.inspect(2)["passed"]


def test_a_run_of_rejects_raises_an_alarm(station, camera):
    camera.frame = bad()
    for _ in range(5):
        assert "rejects" not in [each.name for each in station.alarms.standing()]
        station.loop.trigger()
    assert "rejects" in [each.name for each in station.alarms.standing()]
    station.alarms.acknowledge(ENGINEER)
    assert "rejects" not in [each.name for each in station.alarms.standing()]


def test_parts_that_keep_looking_unlike_the_examples_raise_the_drift_alarm(station, camera):
    camera.frame = bad()

    def drifts():
        station.loop.trigger()
        return "drift" in [each.name for each in station.alarms.standing()]

    assert until(drifts)


def test_shadow_mode_records_verdicts_but_keeps_them_from_the_plc(start_linked, connect):
    status = connect(station := start_linked("shadow = true", released=False)).inspect(4)
    assert (status["shadow"], status["verdict"], status["passed"]) == (True, 5, False)
    assert [(each.verdict, each.shadow) for each in station.history.search()] == [("pass", True)]


def test_a_stop_gives_the_parts_in_flight_a_result(start_linked, stall):
    loop = (station := start_linked(deadline_ms=300)).loop
    part = loop.submit(loop.new_part("plc", "1"))
    part.outcome.add_done_callback(lambda _: stall.set())
    station.stop()
    assert part.outcome.result(0).record.verdict == "error" and part.outcome.result(0).record.id


def test_the_drift_alarm_rings_once_and_clears_after_a_run_of_familiar_parts(station, monkeypatch):
    def is_ringing_after(drift):
        monkeypatch.setattr(Job, "observe", lambda *_: Observation(drift))
        observer.offer(station.jobs.active, good(), result)
        observer.step()
        return "drift" in [each.name for each in station.alarms.standing()]

    observer, result = Observer(station.alarms), station.jobs.active.job.inspect(good())
    assert all(is_ringing_after(drift) for drift in [True, False] * 5)
    assert len(station.audit.entries(action="alarm")) == 1
    assert [is_ringing_after(False) for _ in range(WINDOW - 1)] == [True] * (WINDOW - 2) + [False]
    assert is_ringing_after(True)
    station.jobs.create(ENGINEER, "other")
    station.jobs.switch(ENGINEER, "other")
    assert not is_ringing_after(False)
