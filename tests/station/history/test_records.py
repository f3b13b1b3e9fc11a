"""Records under a wrong clock, a full disk and an upgrade, and uploads beside a line."""

import os
import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import pytest
from filelock import FileLock
from station.station_kit import BAD_FILE, ENGINEER, GOOD_FILE, alarms_of, bad, fill_disk, good, until

from partsight.images import encode_png, read_image
from partsight.jobs.job import Job
from partsight.result import Result, TaskResult
from partsight.station.faults import Fault, StationError
from partsight.station.history.audit import Audit
from partsight.station.history.backup import save_backup
from partsight.station.history.database import Database
from partsight.station.history.images import Images
from partsight.station.history.parts import Filter, History
from partsight.station.history.records import Record, cause_of
from partsight.station.history.retention import Retention
from partsight.station.runtime.alarms import Alarms
from partsight.station.runtime.observer import Observer
from partsight.station.settings import LOCK_FILE, HistorySettings, settings_for
from partsight.station.station import Station

DAY = 86400
YEAR = 365 * DAY


@pytest.fixture
def store(tmp_path):
    """A history that keeps 30 days, under clocks that the test sets."""
    with (
        closing(Database(tmp_path / "h.sqlite")) as database,
        closing(Images(tmp_path / "i.sqlite", HistorySettings())) as images,
    ):
        store = SimpleNamespace(history=History(database), audit=Audit(database), images=images)
        store.wall, store.monotonic, store.alarms = time.time() - YEAR, 0.0, Alarms(store.audit)

        def restart():
            store.retention = Retention(
                30,
                database,
                store.history,
                images,
                store.audit,
                store.alarms,
                lambda: (store.wall, store.monotonic),
            )
            store.retention.step()

        def add():
            record = store.history.add(
                Record(None, store.wall, "a", "7", "plc", "fail", "pit", 0, 2, False, "0", {})
            )
            images.add(record.id, "a", b"image")

        def run(days, **more):
            for _ in range(days):
                store.wall, store.monotonic = store.wall + DAY, store.monotonic + DAY
                store.retention.step(**more)

        store.restart, store.add, store.run = restart, add, run
        store.ids = lambda: [record.id for record in store.history.search()]
        yield store


def test_old_parts_go_with_their_images_and_into_the_audit_trail(store):
    store.restart()
    for days in (10, 19):
        store.add()
        store.run(days)
    assert store.ids() == [2, 1]
    store.run(3, up_to=0)  # the broker has yet to get them
    assert store.ids() == [2, 1]
    store.run(1)
    assert store.ids() == store.images.ids("a", 9) == [2] and store.images.bytes_used == 5
    assert "parts 1 to 1" in store.audit.entries(action="retention")[0].detail
    assert store.history.totals.counts().parts == 2 and len(store.history.totals.trend(step=60)) == 1


@pytest.mark.parametrize("error", [2 * YEAR, -2 * YEAR])
@pytest.mark.parametrize("over_a_restart", [False, True])
def test_a_wrong_clock_deletes_nothing(store, error, over_a_restart):
    store.restart()
    store.add()
    store.run(2)
    for jump in (error, -error):
        store.wall += jump
        store.restart() if over_a_restart else store.retention.step()
        store.add()
        store.run(1)
    assert store.ids() == [3, 2, 1] and (over_a_restart or store.alarms.standing())
    store.run(32)
    assert not store.ids()


def test_parts_from_before_the_upgrade_age_by_their_own_times(store):
    for days in (40, 10, 0):
        store.add()
        store.wall += days * DAY
    store.wall += 2 * YEAR
    store.restart()
    assert store.ids() == [3, 2]


def test_results_that_met_a_full_disk_survive_a_stop_and_are_recorded_once(start):
    fill_disk(station := start())
    heard = [station.loop.trigger(str(number)).record for number in range(40)]
    assert heard[-1].fault == Fault.DISK and heard[-1].id is None
    for _ in range(2):
        station.stop()
        station = start()
        kept = station.history.after(0, 100)
        assert [(part.part_id, part.verdict) for part in kept] == [
            (part.part_id, part.verdict) for part in heard
        ]


def test_a_pass_that_the_disk_made_late_is_an_error_in_the_history_too(start, monkeypatch):
    station, add = start(), History.add_capture
    part = station.loop.new_part("http")

    def slowly(*arguments):
        part.triggered -= 100
        return add(*arguments)

    monkeypatch.setattr(History, "add_capture", slowly)
    assert station.loop.submit(part).outcome.result().record.fault == Fault.LATE
    assert [record.verdict for record in station.history.after(0, 9)] == ["error"]
    assert station.history.totals.counts().verdicts["pass"] == 0


def test_causes_hold_no_figures_but_a_label_stays_as_it_is():
    def cause(reason, label=None):
        task = TaskResult("a", "classify", "fail", reason, label)
        return cause_of(
            Result(verdict="fail", reason=reason, revision=1, state="", ms=0, tasks=(task,)), Fault.NONE
        )

    assert (
        len({cause(f"brightness is over the rule's limit: {value:.4g}") for value in (127.1, -3, 1e-9)}) == 1
    )
    assert cause("it is 90×16 px") == cause("it is 640×480 px")
    assert cause("type 2", "type 2") == "type 2"


def test_uploads_are_kept_apart_from_the_line(station, client, monkeypatch):
    offered = []
    monkeypatch.setattr(Observer, "offer", lambda *arguments: offered.append(arguments))
    on_line = station.loop.trigger().record
    uploads = [client.post("/api/inspect", content=data).json() for data in (*[BAD_FILE] * 5, GOOD_FILE)]
    assert [recent.record for recent in station.recorder.recent] == [on_line]
    assert len(until(lambda: offered)) == 1 and not alarms_of(station)
    totals = client.get("/api/totals").json()
    assert (totals["counts"]["parts"], totals["causes"]) == (1, {})
    assert not station.history.totals.defect_map("plate").any()
    assert 'partsight_parts_total{verdict="fail"} 0.0' in client.get("/metrics").text
    assert client.get(f"/api/parts/{uploads[-1]['id']}/image").content == GOOD_FILE


def test_without_a_camera_the_uploads_are_the_line(start):
    (station := start("")).loop.inspect(good())
    assert station.history.totals.counts().parts == len(station.recorder.recent) == 1


def test_uploads_cannot_push_out_the_lines_images(tmp_path):
    with closing(Images(tmp_path / "i.sqlite", HistorySettings(images_mb=0.1))) as images:
        for id in range(1, 40):
            images.add(id, "a", bytes(5000), upload=id > 1)
        assert images.ids("a", 99) == [39, 38, 1]


@pytest.fixture
def old_station(tmp_path):
    """Made by version 0.1.0 from five files, of which one has gone since, and one upload."""
    folder = shutil.copytree(Path(__file__).parents[1] / "fixtures" / "format-1", tmp_path / "old")
    for second, path in enumerate(sorted((folder / "in").iterdir()), 1_700_000_001):
        os.utime(path, (second, second))
    return settings_for(folder / "station.toml")


def test_a_station_of_format_1_opens_whole(old_station):
    with Station(old_station) as station:
        (old_station.camera.path / "e.png").write_bytes(encode_png(bad()[:48, :48]))
        until(lambda: station.history.search(Filter(part_id="e.png")))
        names = [record.part_id for record in station.history.after(0, 99)]
        assert names == ["a 1.png", "b.png", "c.png", "d.png", "gone.png", "by hand", "e.png"]
        before = {"until": station.history.get(6).time + 1}
        assert station.history.totals.counts(**before).parts == 5
        merged = "the image is N×N px, but the examples are N wide and N high"
        assert station.history.totals.causes(**before) == {merged: 2, "type 2": 1}
        assert len(station.history.search(Filter(cause=merged))) == 2
        assert station.recorder.image(2) == (old_station.camera.path / "b.png").read_bytes()
        assert station.releases.get("plate").revision == 2
        assert [part.name for part in station.jobs.known("plate")] == ["check.png"]
        assert [person.name for person in station.accounts.people()] == ["op"]
        assert read_image(station.corrections.image(1)).shape == (48, 48)
        assert station.audit.entries(1, before=2)[0].detail == "0: created"
        assert station.history.get(2).to_result().verdict == station.history.get(2).verdict
        assert b"".join(station.history.csv()).count(b"\n") == 8
        assert station.jobs.evidence("plate").checks and station.teaching.approve(ENGINEER, 1).lesson.added
    with Job.open(old_station.jobs / "plate") as job:
        assert len(job.examples) == 10 and not any("camera" in entry.summary for entry in job.revisions())


KILLED = """
import os, sys
from pathlib import Path
from partsight.station.history import migrations
from partsight.station.history.database import Database

def dying(database):
    database.run("PRAGMA cache_size = 1")  # so that half-done work reaches the disk
    getattr(migrations, sys.argv[2])[1](database)
    database.run("CREATE TABLE ballast AS SELECT zeroblob(100000)")
    os.kill(os.getpid(), 9)

Database(Path(sys.argv[1]), {1: dying})
"""


def dump(path):
    with closing(sqlite3.connect(path)) as database:
        return [*database.iterdump(), *database.execute("PRAGMA user_version")]


def test_an_upgrade_that_is_killed_half_way_loses_nothing(old_station):
    for name, steps in (("station.sqlite", "HISTORY"), ("images.sqlite", "IMAGES")):
        before = dump(path := old_station.data / name)
        killed = subprocess.run([sys.executable, "-c", KILLED, path, steps], check=False)
        assert abs(killed.returncode) == 9 and Path(f"{path}-wal").stat().st_size
        assert dump(path) == before
    station = Station(old_station)
    assert station.history.last_id() == 6 and station.recorder.image(2) and station.corrections.waiting()
    station.stop()


def test_an_upgraded_folder_has_the_tables_of_a_new_one(old_station, tmp_path):
    def columns(settings):
        Station(settings).stop()
        query = "SELECT m.name, c.* FROM sqlite_master m, pragma_table_info(m.name) c ORDER BY 1, 2"
        for name in ("station.sqlite", "images.sqlite"):
            with closing(sqlite3.connect(settings.data / name)) as database:
                yield from database.execute(query)

    assert [*columns(old_station)] == [*columns(old_station.model_copy(update={"data": tmp_path / "new"}))]


def test_a_backup_leaves_an_old_folder_as_it_is(old_station, tmp_path):
    before = dump(old_station.data / "station.sqlite")
    shutil.unpack_archive(save_backup(old_station, None, tmp_path), tmp_path / "back")
    assert (
        before
        == dump(old_station.data / "station.sqlite")
        == dump(tmp_path / "back/station-data/station.sqlite")
    )


def test_a_folder_is_not_upgraded_under_a_running_station(old_station):
    with FileLock(old_station.data / LOCK_FILE), pytest.raises(StationError, match="Stop it first"):
        Station(old_station)
