"""Several cameras on one trigger: one verdict, and an error that names any view that fails."""

import shutil
import threading

import pytest
from samples import PIXELS
from station.station_kit import ENGINEER, PATIENCE, ScriptedCamera, alarms_of, bad, good, until

from partsight import Item, Job
from partsight.cli import rig
from partsight.images import encode_png
from partsight.jobs.snapshot import Snapshot
from partsight.station.cameras.feed import Feed
from partsight.station.cameras.settings import CameraSetup, JobSetup
from partsight.station.faults import Fault, StationError
from partsight.station.history.parts import Filter
from partsight.station.settings import settings_for

TWO = '[cameras.top]\nkind = "simulated"\n[cameras.side]\nkind = "simulated"\n'
JOB = 'job = "box"\n'
ONE_FOLDER = '[camera]\nkind = "folder"\npath = "in"\ntimeout_ms = 60000\n'
SHARED = "".join(ONE_FOLDER.replace("[camera]", f"[cameras.{view}]") for view in ("top", "side"))
A_FOLDER_EACH = SHARED.replace('"in"', '"in/a"', 1).replace('"in"', '"in/b"')


@pytest.fixture(scope="session")
def taught_box(tmp_path_factory):
    with Job.create(tmp_path_factory.mktemp("taught") / "box") as job:
        for view in ("top", "side"):
            job.teach_all([Item(good(seed), "good") for seed in range(12)], task=view, view=view, **PIXELS)
    return job.path


@pytest.fixture(autouse=True)
def box(taught_box, job_path, tmp_path):
    for name in ("a", "b", "top", "side"):
        (tmp_path / "in" / name).mkdir(parents=True)
    return shutil.copytree(taught_box, job_path.with_name("box"))


@pytest.fixture
def cameras():
    scripted = {"top": ScriptedCamera(), "side": ScriptedCamera()}
    yield scripted
    for camera in scripted.values():
        camera.shutter.set()


@pytest.fixture
def drop(tmp_path):
    return lambda name, pixels: (tmp_path / "in" / name).write_bytes(encode_png(pixels))


def results(station, count):
    until(lambda: station.history.last_id() >= count)
    return sorted(station.history.search(), key=lambda record: record.number)


def test_views_are_exposed_at_once_and_give_one_verdict(start, cameras):
    loop, both = start(TWO, JOB, cameras).loop, threading.Barrier(2, timeout=PATIENCE)
    for camera in cameras.values():
        camera.frames = lambda count, camera=camera: (both.wait(), [camera.frame])[1]
    assert loop.trigger().result.verdict == "pass"
    cameras["side"].frame = bad()
    result = loop.trigger(serial="SN-1").result
    assert (result.verdict, result.serial) == ("fail", "SN-1")
    assert [(task.view, task.verdict) for task in result.tasks] == [("top", "pass"), ("side", "fail")]


def test_a_frame_can_be_taken_of_one_view_or_of_all(start, cameras):
    loop, cameras["side"].frame = start(TWO, JOB, cameras).loop, bad()
    assert (loop.capture() == good()).all() and (loop.capture(view="Side") == bad()).all()
    assert list(loop.capture_all()) == ["top", "side"]
    with pytest.raises(StationError, match="no camera for the view 'back'"):
        loop.capture(view="back")


def test_each_view_has_its_own_camera_settings(start, cameras, box):
    (box / "setup.toml").write_text("exposure_us = 800\ngain = 1\n[cameras.Side]\ngain = 3\n")
    station = start(TWO, JOB, cameras)
    assert cameras["top"].setup == CameraSetup(exposure_us=800, gain=1)
    assert cameras["side"].setup == CameraSetup(exposure_us=800, gain=3)
    before = station.loop.setup.camera
    station.jobs.set_setup(ENGINEER, "box", JobSetup(exposure_us=800, gain=1, cameras={"sied": {"gain": 3}}))
    assert station.loop.setup.camera != before and "[cameras.sied]" in station.status().problem


def test_a_lost_view_is_named(start, cameras):
    station, cameras["side"].plugged_in = start(TWO, JOB, cameras), False
    inspected = station.loop.trigger()
    assert inspected.record.fault == Fault.CAMERA and inspected.result.reason.startswith("side: ")
    until(lambda: "camera side" in alarms_of(station))


def test_a_late_view_is_named(start, cameras):
    loop = start(TWO, JOB, cameras).loop
    cameras["top"].shutter.clear()
    part = loop.submit(loop.new_part("http"))
    until(lambda: part.frame)
    part.deadline = 0
    inspected = part.outcome.result(PATIENCE)
    cameras["top"].shutter.set()
    assert (inspected.record.fault, inspected.result.reason) == (
        Fault.LATE,
        "the view top did not come in time",
    )


def test_a_frozen_or_dark_view_is_named(start, cameras):
    station = start(TWO, JOB, cameras)
    station.feed.cameras["side"].is_live = True
    station.loop.trigger()
    inspected = station.loop.trigger()
    assert inspected.record.fault == Fault.FROZEN and inspected.result.reason.startswith("side: ")
    cameras["side"].frame = good() // 4
    inspected = station.loop.trigger()
    assert inspected.record.fault == Fault.BAD_FRAME and inspected.result.reason.startswith("side: ")


def test_a_job_whose_views_the_station_lacks_is_not_ready(start, cameras):
    station = start(TWO.replace("side", "back"), JOB, {"top": cameras["top"], "back": cameras["side"]})
    assert not station.status().ready and "no [cameras.side]" in station.status().problem
    assert station.loop.trigger().record.fault == Fault.CAMERA
    station.jobs.switch(ENGINEER, "plate")
    assert "without a view; give it one of top, back" in station.status().problem


def test_a_camera_that_the_job_does_not_use_may_be_lost(start, cameras):
    tables = TWO.replace("[cameras.top]", "[camera]")
    station = start(tables, device={"main": cameras["top"], "side": cameras["side"]})
    cameras["side"].plugged_in = False
    until(lambda: station.feed.problem)
    assert station.status().ready and station.loop.trigger().result.verdict == "pass"


def test_two_simulated_cameras_look_at_the_same_part(tmp_path):
    (tmp_path / "s.toml").write_text(TWO)
    feed = Feed.of(settings_for(tmp_path / "s.toml").views)
    assert feed.cameras["side"].device.line is feed.device.line
    feed.maintain(JobSetup())
    assert feed.capture_all(JobSetup(), new_part=True)["side"].shape[:2] == (144, 416)


@pytest.mark.parametrize(
    ("tables", "top", "side"),
    [
        (ONE_FOLDER, "top/{}.png", "side/{}.png"),
        (SHARED, "{}_top.png", "{}_side.png"),
        (A_FOLDER_EACH, "a/{}.png", "b/{}.png"),
    ],
    ids=["one folder", "a shared folder", "a folder each"],
)
def test_files_pair_by_name_in_whatever_order_they_come(start, drop, tables, top, side):
    station = start(tables, JOB)
    for name, pixels in [
        (top.format("SN1"), good(1)),
        (top.format("SN2"), good(2)),
        (side.format("SN3"), good(3)),
        (side.format("SN2"), bad(102)),
        (top.format("SN3"), good(3)),
        (side.format("SN1"), good(1)),
    ]:
        drop(name, pixels)
    found = {record.serial: record.verdict for record in results(station, 3)}
    assert found == {"SN1": "pass", "SN2": "fail", "SN3": "pass"}
    station.stop()
    station = start(tables, JOB)
    drop(top.format("SN4"), good(4))
    drop(side.format("SN4"), good(3))
    frozen = until(lambda: station.history.search(Filter(part_id="SN4")))[0]
    assert (frozen.id, frozen.fault, frozen.result["reason"][:6]) == (4, Fault.FROZEN, "side: ")


def test_a_backlog_that_is_sorted_by_view_is_paired(start, drop):
    for view in ("top", "side"):
        for number in range(40):
            drop(f"{view}/{number}.png", good(number))
    records = results(start(ONE_FOLDER, JOB), 40)
    assert len(records) == 40 and not any(record.fault for record in records)


def test_a_missing_file_is_named_and_makes_no_part_if_it_comes_after_all(start, drop):
    station = start(ONE_FOLDER, JOB)
    drop("1_top.png", good(1))
    until(lambda: [part for part in station.loop._in_flight.copy() if part.frame])
    station.camera.timeout = 0
    (record,) = results(station, 1)
    assert (record.fault, record.result["reason"]) == (Fault.LOST, "the view side is missing: no file came")
    station.camera.timeout = 60
    for name, pixels in (("1_side.png", good(1)), ("2_side.png", good(2)), ("2_top.png", good(2))):
        drop(name, pixels)
    _, second = results(station, 2)
    assert (second.number, second.serial, second.verdict) == (2, "2", "pass"), second.result["reason"]


def test_files_that_only_their_order_could_pair_are_errors(start, drop):
    station = start(ONE_FOLDER, JOB)
    drop("latest_side.png", good(1))  # its top view never comes
    until(lambda: [part for part in station.loop._in_flight.copy() if part.frame])
    drop("latest_side.png", bad(102))
    results(station, 2)
    drop("latest_top.png", good(2))
    drop("neither.png", good(3))
    reasons = [record.result["reason"] for record in results(station, 3)]
    assert (
        "top is missing" in reasons[0]
        and "same file names" in reasons[1]
        and "none of the views" in reasons[2]
    )


def test_the_plcs_trigger_gets_both_files_and_its_serial_outranks_their_name(start_linked, connect, drop):
    station = start_linked('trigger = "plc"\nshadow = true', tables=SHARED, released=False, top=JOB)
    connect(station)
    for number, serial in ((1, "from the PLC"), (2, None)):
        part = station.loop.submit(station.loop.new_part("plc", str(number), serial))
        drop(f"A{number}_side.png", good(number))
        drop(f"A{number}_top.png", good(number))
        result = part.outcome.result(PATIENCE).result
        assert (result.verdict, result.serial) == ("pass", serial or "A2")


def test_a_code_on_the_part_outranks_the_files_name(start, drop, monkeypatch):
    inspect = Snapshot.inspect
    monkeypatch.setattr(
        Snapshot, "inspect", lambda job, image, serial: inspect(job, image, serial or "a code")
    )
    drop("A1.png", good())
    assert results(start(ONE_FOLDER), 1)[0].serial == "a code"


def test_the_command_line_takes_one_view_of_a_station(tmp_path):
    (path := tmp_path / "s.toml").write_text(TWO.replace('"simulated"', '"usb"') + "index = 3\n")
    view, settings = rig._camera_table(f"{path}:Side")
    assert (view, settings.index) == ("side", 3) and rig._camera_table("genicam:07")[1].serial == "07"
    with pytest.raises(StationError, match="VIEW is one of top, side"):
        rig._camera_table(str(path))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[cameras]\nkind = "usb"', r"\[cameras\.top\]"),
        ('[cameras.top]\nkind = "usb"\nindx = 1', r"\[cameras\.top\].*Did you mean 'index'"),
        ('[cameras.top]\nkind = "gige"', "genicam"),
        ('[cameras."a b"]\nkind = "usb"', "one word"),
        (TWO.replace("side", "Top"), "same name"),
        (ONE_FOLDER + TWO, "all or none"),
        (SHARED.replace('"in"', '"in/side"', 1), "inside"),
        ('[camera]\nkind = "usb"\ntrigger_input = "Line1"', "no key 'trigger_input'"),
        (
            '[camera]\nkind = "basler"\ntrigger_input = "Line1"\n[line]\ntrigger = "timer"',
            'no trigger but "plc"',
        ),
    ],
)
def test_a_mistake_in_the_cameras_tables_is_named(start, text, message):
    with pytest.raises(StationError, match=message):
        start(text, device=None)
