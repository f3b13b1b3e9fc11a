"""A watched folder: each file is one part, in its order, whatever happens to it."""

import os
import shutil
import time

import cv2
import pytest
from station.station_kit import BAD_FILE, GOOD_FILE, alarms_of, bad, good, until

from partsight.images import encode_png
from partsight.station.cameras.folder import events, watched
from partsight.station.faults import Fault
from partsight.station.history.parts import Filter

FOLDER = '[camera]\nkind = "folder"\npath = "in"\ntimeout_ms = 60000\n'
HASTY = FOLDER.replace("60000", "300")
BY_PLC = 'trigger = "plc"'


def file_of(pixels, suffix=".png"):
    return cv2.imencode(suffix, pixels, [cv2.IMWRITE_JPEG_QUALITY, 100] * (suffix == ".jpg"))[1].tobytes()


def parts(station, count):
    """Returns the first `count` parts by their number, and fails if a later file finds more before it."""
    until(lambda: station.history.last_id() >= count)
    (station.settings.camera.path / "last.png").write_bytes(encode_png(good(99)))
    until(lambda: station.history.search(Filter(part_id="last.png")))
    *records, last = sorted(station.history.search(), key=lambda record: record.number)
    assert [record.number for record in (*records, last)] == list(range(1, count + 2))
    return [(record.part_id, record.verdict) for record in records]


def has_read(station, name, size):
    arrival = station.camera._unfinished.get(name)
    return arrival and arrival.contents and arrival.contents.stamp[0] == size and arrival.is_stalled


@pytest.fixture
def folder(tmp_path):
    (path := tmp_path / "in").mkdir()
    return path


@pytest.fixture(params=["events", "events without close", "scans"])
def any_system(request, monkeypatch):
    """Windows does not tell when a file is closed, and a network share may tell nothing."""
    if request.param == "scans":
        monkeypatch.setattr(events.FolderEvents, "on_any_event", lambda *_: None)
    elif request.param == "events without close":
        monkeypatch.delitem(events._KINDS, events.events.FileClosedEvent)
        monkeypatch.setattr(watched, "_TELLS_OF_CLOSING", False)


def test_each_file_is_inspected_once_also_across_a_restart(start, folder):
    (day := folder / "day 1").mkdir()
    (day / "é.png").write_bytes(GOOD_FILE)
    (day / "Thumbs.db").write_bytes(b"x")
    until((station := start(FOLDER)).history.search)
    station.stop()
    (day / "b.PNG").write_bytes(BAD_FILE)
    (day / "é.png").rename(folder / "é.png")
    history = start(FOLDER).history
    until(lambda: history.last_id() == 2)
    (folder / "é.png").write_bytes(encode_png(bad(101)))
    until(lambda: history.last_id() == 3)
    found = [(record.part_id, record.verdict) for record in history.after(0, 10)]
    assert found == [("day 1/é.png", "pass"), ("day 1/b.PNG", "fail"), ("é.png", "fail")]


def test_a_stalled_file_keeps_its_place_with_the_plc(start_linked, connect, folder, any_system):
    plc = connect(station := start_linked(tables=FOLDER))
    with (folder / "bad.png").open("wb", buffering=0) as file:
        file.write(BAD_FILE[:2000])
        until(lambda: plc.read()["waiting"])
        (folder / "good.png").write_bytes(GOOD_FILE)
        assert until(station.history.search)[0].number == 2 and not plc.read()["result_valid"]
        file.write(BAD_FILE[2000:])
    for expected in ((1, 2), (2, 1)):
        status = plc.wait_for("result_valid")
        assert (status["part_id"], status["verdict"]) == expected
        plc.acknowledge()
    assert parts(station, 2) == [("bad.png", "fail"), ("good.png", "pass")]


def test_a_file_that_misses_its_deadline_has_one_result(start_linked, connect, folder):
    plc = connect(station := start_linked(tables=FOLDER, deadline_ms=200))
    (folder / "slow.png").write_bytes(GOOD_FILE[:2000])
    assert plc.wait_for("result_valid")["fault"] == Fault.LATE
    until(lambda: has_read(station, "slow.png", 2000))
    station.camera.timeout = 0
    until(lambda: not station.camera._unfinished)
    station.camera.timeout = 60
    with (folder / "slow.png").open("ab") as file:
        file.write(GOOD_FILE[2000:])
    assert parts(station, 1) == [("slow.png", "error")]


def test_the_deadline_starts_when_the_file_appears(start_linked, connect, folder, monkeypatch):
    plc = connect(start_linked(tables=FOLDER, deadline_ms=300))
    examine = watched.WatchedFolder._examine
    monkeypatch.setattr(watched.WatchedFolder, "_examine", lambda *given: (time.sleep(0.2), examine(*given)))
    (folder / "a.png").write_bytes(GOOD_FILE)
    assert plc.wait_for("result_valid")["fault"] == Fault.LATE


@pytest.mark.parametrize("suffix", [".png", ".jpg", ".bmp", ".pgm", ".tif"])
@pytest.mark.parametrize("preallocated", [False, True])
def test_a_file_is_judged_once_and_only_when_it_is_whole(start, folder, suffix, preallocated):
    station, data = start(FOLDER + "settle_ms = 20\n"), file_of(bad(), suffix)
    (path := folder / f"part{suffix}").write_bytes(bytes(len(data) * preallocated))
    for length in (100, len(data) // 2, len(data)):
        with path.open("r+b") as file:
            file.write(data[:length])
        if length < len(data):
            until(lambda: has_read(station, path.name, path.stat().st_size))
            time.sleep(0.05)
    assert parts(station, 1) == [(path.name, "fail")]


def test_a_file_that_is_moved_copied_or_touched_is_no_new_part(start, folder, any_system):
    station = start(FOLDER)
    (done := folder / "done").mkdir()
    for number, tidy in enumerate(
        [
            lambda path: path.rename(done / path.name),
            lambda path: path.rename(done / "renamed.png"),
            lambda path: (shutil.copyfile(path, done / path.name), path.unlink()),
            lambda path: shutil.copy2(path, done),
            lambda path: os.utime(path, (1e9, 1e9)),
            lambda path: done.rename(folder / "old"),
        ]
    ):
        (path := folder / f"{number}.png").write_bytes(encode_png(good(number)))
        until(lambda number=number: station.history.last_id() > number)
        tidy(path)
    assert parts(station, 6) == [(f"{number}.png", "pass") for number in range(6)]


def test_each_part_that_is_written_over_the_last_has_a_result(start, folder, any_system):
    station = start(FOLDER)
    for number in range(12):
        (folder / "latest.jpg").write_bytes(file_of((good, bad)[number % 2](number), ".jpg"))
        until(lambda number=number: station.history.last_id() > number)
    assert [verdict for _, verdict in parts(station, 12)] == ["pass", "fail"] * 6


def test_a_truncated_file_does_not_take_the_image_of_the_next_part(start, folder, any_system):
    station, path = start(FOLDER), folder / "latest.png"
    path.write_bytes(BAD_FILE[:2000])
    until(lambda: has_read(station, path.name, 2000))
    path.write_bytes(GOOD_FILE)
    assert [verdict for _, verdict in parts(station, 2)] == ["error", "pass"]
    assert "lost part" in alarms_of(station)


def test_parts_that_are_overwritten_unread_are_errors_with_an_alarm(start, folder, monkeypatch):
    def is_closed():
        return (arrival := station.camera._unfinished.get(path.name)) and arrival.closes

    station, path = start(FOLDER), folder / "latest.png"
    path.write_bytes(GOOD_FILE)
    until(station.history.search)
    with monkeypatch.context() as patch:
        patch.setattr(watched.WatchedFolder, "_examine", lambda *_: time.sleep(0.001))
        for number in range(1, 4):
            path.write_bytes(encode_png(good(number)))
            until(lambda number=number: station.history.last_id() == number and is_closed())
    assert [verdict for _, verdict in parts(station, 4)] == ["pass", "error", "error", "pass"]
    assert "lost part" in alarms_of(station)


def test_a_file_that_is_removed_unfinished_is_an_error_with_an_alarm(start, folder):
    station = start(FOLDER)
    (folder / "a.png").write_bytes(GOOD_FILE[:2000])
    until(lambda: has_read(station, "a.png", 2000))
    (folder / "a.png").unlink()
    assert parts(station, 1) == [("a.png", "error")] and "lost part" in alarms_of(station)


@pytest.mark.parametrize("second", ["1/a.png", "1/b.png"])
def test_the_same_bytes_twice_running_are_an_error_with_an_alarm(start, folder, second, any_system):
    (folder / "1").mkdir()
    (folder / "1/a.png").write_bytes(GOOD_FILE)
    station = start(FOLDER + "settle_ms = 0\n")
    until(station.history.search)
    judged = time.perf_counter()
    until(lambda: station.camera.watchers[0]._last_scan > judged)  # a scan dates a file by the scan before
    (folder / second).write_bytes(GOOD_FILE)
    until(lambda: "frozen camera" in alarms_of(station))
    assert parts(station, 2) == [("1/a.png", "pass"), (second, "error")]
    assert station.history.get(2).fault == Fault.FROZEN
    until(lambda: "frozen camera" not in alarms_of(station))


def test_a_camera_with_a_folder_for_each_part_can_freeze_too(start, folder):
    station = start(FOLDER)
    for number, data in enumerate([BAD_FILE, GOOD_FILE, GOOD_FILE]):
        (folder / str(number)).mkdir()
        (folder / str(number) / "image.png").write_bytes(data)
        until(lambda number=number: station.history.last_id() > number)
    assert [verdict for _, verdict in parts(station, 3)] == ["fail", "pass", "error"]


def test_old_files_reach_neither_the_plc_nor_the_yield_and_hold_up_no_part(start_linked, connect, folder):
    for number in range(3000):
        (folder / f"{number}.png").touch()
    plc = connect(station := start_linked(tables=FOLDER))
    (folder / "live.png").write_bytes(GOOD_FILE)
    status = plc.wait_for("result_valid")
    assert (status["part_id"], status["verdict"], status["waiting"]) == (1, 1, 1)
    old = until(lambda: station.history.search(Filter(verdict="error"), 1))[0]
    assert (old.source, old.fault) == ("backlog", Fault.LATE) and station.history.totals.counts().parts == 1
    until(lambda: "lost part" in alarms_of(station))


def test_a_part_needs_no_scan_where_events_come(start, folder, monkeypatch):
    station = start(FOLDER)
    monkeypatch.setattr(events.FolderEvents, "scan", lambda _: None)
    (folder / "a.tmp").write_bytes(BAD_FILE)
    (folder / "a.tmp").rename(folder / "a.png")
    assert parts(station, 1) == [("a.png", "fail")]


def test_a_scan_that_is_out_of_date_makes_no_part(start, folder):
    station = start(FOLDER)
    station.camera.changes.put(events.Change("found", "moved on.png", now := time.perf_counter(), now))
    assert parts(station, 0) == []


def test_deleted_files_are_forgotten(start, folder, monkeypatch):
    monkeypatch.setattr(events, "_WITH_EVENTS", events._WITHOUT_EVENTS)
    monkeypatch.setattr(events, "_PRUNE_EVERY", 0)
    (folder / "a.png").write_bytes(GOOD_FILE)
    database = start(FOLDER).database
    until(lambda: database.read("SELECT name FROM files_seen"))
    (folder / "a.png").unlink()
    assert until(lambda: database.read("SELECT count(*) FROM files_seen") == [(0,)])


def test_a_subfolder_that_is_deleted_during_a_scan_drops_no_part(start_linked, connect, folder, monkeypatch):
    def deleting(path, is_folder):
        shutil.rmtree(path)
        return True

    monkeypatch.setattr(events.FolderEvents, "on_any_event", lambda *_: None)
    monkeypatch.setattr(events, "is_listed", deleting)
    plc = connect(station := start_linked(tables=FOLDER))
    (folder / "yesterday").mkdir()
    (folder / "a.png").write_bytes(GOOD_FILE)
    assert plc.wait_for("result_valid")["passed"]
    until(lambda: not (folder / "yesterday").exists())
    assert "camera" not in [entry.detail.partition(":")[0] for entry in station.audit.entries(action="alarm")]


def test_a_folder_that_goes_and_comes_back_is_watched_again(start, folder):
    station = start(FOLDER)
    folder.rmdir()
    until(lambda: "camera" in alarms_of(station))
    folder.mkdir()
    (folder / "a.png").write_bytes(BAD_FILE)
    assert parts(station, 1) == [("a.png", "fail")]


def test_the_plcs_own_part_id_goes_with_the_next_file(start_linked, connect, folder):
    plc = connect(station := start_linked(BY_PLC, tables=FOLDER))
    for part_id, data, verdict in ((4711, BAD_FILE, 2), (815, GOOD_FILE, 1)):
        plc.wait_for("ready")
        plc.write(1, part_id)
        assert (status := plc.read())["exposing"] and not status["ready"]
        (folder / f"{verdict}.png").write_bytes(data)
        status = plc.wait_for("result_valid")
        assert (status["part_id"], status["verdict"]) == (part_id, verdict)
        plc.acknowledge()
    (record,) = station.history.search(Filter(part_id="815"))
    assert (record.source, record.number, record.result["image"]) == ("plc", 2, "1.png")


def test_a_file_that_comes_after_its_deadline_does_not_go_to_the_next_trigger(start_linked, connect, folder):
    plc = connect(station := start_linked(BY_PLC, tables=FOLDER, deadline_ms=200))
    for part_id in (1, 2):
        plc.write(1, part_id)
        assert (status := plc.wait_for("result_valid"))["fault"] == Fault.LOST and not status["ready"]
        plc.acknowledge()
    (folder / "1.png").write_bytes(GOOD_FILE)
    (folder / "2.png").write_bytes(BAD_FILE)
    plc.wait_for("ready")
    assert [record.verdict for record in station.history.search()] == ["error"] * 2
    assert "lost part" in alarms_of(station)


def test_a_trigger_that_the_camera_missed_does_not_get_the_next_parts_file(start_linked, connect, folder):
    plc = connect(start_linked(BY_PLC, tables=FOLDER))
    for control, part_id in ((1, 1), (0, 0), (1, 2)):
        plc.write(control, part_id)
    (folder / "2.png").write_bytes(GOOD_FILE)
    assert (plc.wait_for("result_valid")["part_id"], plc.read()["fault"]) == (1, Fault.LOST)


def test_a_station_gets_ready_again_when_a_file_never_comes(start_linked, connect, folder):
    plc = connect(start_linked(BY_PLC, tables=HASTY))
    plc.write(1, 1)
    assert plc.wait_for("result_valid")["fault"] == Fault.LOST
    assert plc.wait_for("ready")["error_code"] == 0


def test_a_file_that_comes_before_its_trigger_does_not_shift_the_parts(start_linked, connect, folder):
    plc = connect(station := start_linked(BY_PLC, tables=FOLDER))
    (folder / "1.png").write_bytes(BAD_FILE)
    assert until(station.history.search)[0].fault == Fault.LOST and not plc.read()["waiting"]
    plc.write(1, 1)
    (folder / "2.png").write_bytes(GOOD_FILE)
    assert plc.wait_for("result_valid")["fault"] == Fault.LOST
