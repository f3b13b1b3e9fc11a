"""Backing up a running station, and restoring it elsewhere."""

import io
import shutil
import threading
from types import SimpleNamespace
from zipfile import ZipFile

import pytest
from station.station_kit import BAD_FILE, ENGINEER, OPERATOR, bad, client_of, good, striped, until

from partsight.cli.station import backup, restore
from partsight.station.faults import StationError
from partsight.station.history.backup import restore_backup, save_backup
from partsight.station.settings import settings_for
from partsight.station.station import Station


def test_a_backup_taken_while_parts_and_lessons_come_is_restored_whole(start, tmp_path, tmp_path_factory):
    station = start("[history]\nkeep_days = 77  # agreed with quality\n", 'job = "plate"\ndata = "kept"\n')
    station.accounts.save(ENGINEER, "op", "operator", "password of op")
    station.jobs.create(ENGINEER, "Gehäuse 2")
    station.teaching.teach(ENGINEER, bad(), "blot")
    station.jobs.release(ENGINEER, "plate", 2)
    station.teaching.teach(OPERATOR, striped(), "good")
    first = station.loop.inspect(BAD_FILE, serial="SN-1").record
    until(lambda: station.images.bytes_used)
    stop, elsewhere = threading.Event(), tmp_path_factory.mktemp("other-pc")

    def keep_busy():
        for seed in range(30, 1000):
            station.loop.inspect(good(seed))
            station.teaching.configure(ENGINEER, None, {"false_rejects": 1 / seed})
            if stop.is_set():
                return

    (busy := threading.Thread(target=keep_busy)).start()
    backup(tmp_path / "station.toml", elsewhere)
    stop.set()
    busy.join()
    station.stop()
    original = station.settings
    shutil.rmtree(original.jobs)
    restore(*elsewhere.glob("partsight-*.zip"), elsewhere / "line")
    assert "# agreed with quality" in (elsewhere / "line" / "station.toml").read_text()
    with Station(settings_for(elsewhere / "line" / "station.toml")) as restored:
        assert restored.settings.data.is_relative_to(elsewhere) and restored.history.get(1) == first
        assert restored.history.totals.counts().parts == restored.history.last_id()
        assert restored.recorder.image(1) == BAD_FILE and restored.accounts.sign_in("op", "password of op")
        assert [(job.number, job.released_revision) for job in restored.jobs.listings()] == [
            (2, None),
            (1, 2),
        ]
        assert not any("edited" in revision.summary for revision in restored.jobs.active.job.revisions())
        assert restored.loop.inspect(BAD_FILE).result.reason == "blot"
        assert restored.teaching.approve(ENGINEER, 1).in_effect
        assert "restored" in restored.audit.entries(action="backup")[0].detail


def test_an_engineer_downloads_a_backup(start, tmp_path):
    client = client_of(station := start(""))
    expected = station.loop.inspect(BAD_FILE).result.tasks
    station.accounts.save(ENGINEER, "op", "operator", "password of op")
    operator = {"Authorization": f"Bearer {station.accounts.issue(ENGINEER, 'op')}"}
    assert client.get("/api/backup", headers=operator).status_code == 403
    (tmp_path / "b.zip").write_bytes(client.get("/api/backup?images=false").content)
    with Station(settings_for(restore_backup(tmp_path / "b.zip", tmp_path / "new", "me"))) as restored:
        assert restored.history.last_id() == 1 and not restored.images.get(1)
        assert restored.loop.inspect(BAD_FILE).result.tasks == expected


def test_certificates_go_with_it_but_the_first_password_does_not(start, tmp_path):
    for name in ("a.crt", "a.key"):
        (tmp_path / name).write_text(name)
    station = start('[http]\ncertificate = "a.crt"\nkey = "a.key"\n')
    station.accounts.create_first(station.settings.data / "first-sign-in.txt")
    with ZipFile(save_backup(station.settings, tmp_path / "station.toml", tmp_path / "b.zip")) as archive:
        assert archive.read("a.key") == b"a.key" and "first-sign-in" not in str(archive.namelist())


def test_a_bad_backup_or_a_used_folder_is_refused_and_leaves_nothing(start, tmp_path, monkeypatch):
    settings = start("").settings
    whole = save_backup(settings, None, tmp_path / "b.zip").read_bytes()

    def with_entry(name):
        with ZipFile(data := io.BytesIO(whole), "a") as archive:
            archive.writestr(name, "x")
        return data.getvalue()

    middle = whole.index(b"SQLite format 3") + 200
    flipped = whole[:middle] + bytes([whole[middle] ^ 1]) + whole[middle + 1 :]
    outside = map(with_entry, ("../out", str(tmp_path / "out"), "jobs\\..\\..\\out", "C:out"))
    for data in (b"", whole[:-50], flipped, *outside):
        (tmp_path / "bad.zip").write_bytes(data)
        with pytest.raises(StationError, match="not a whole backup"):
            restore_backup(tmp_path / "bad.zip", tmp_path / "new", "me")
    with pytest.raises(StationError, match="not empty"):
        restore_backup(tmp_path / "b.zip", tmp_path, "me")
    with pytest.raises(StationError, match=r"\.zip file"):
        save_backup(settings, None, tmp_path / "station.toml")
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=10**6))
    with pytest.raises(StationError, match="MB free"):
        restore_backup(tmp_path / "b.zip", tmp_path / "new", "me")
    with pytest.raises(StationError, match="MB free"):
        save_backup(settings, None, tmp_path / "b.zip")
    assert (tmp_path / "b.zip").read_bytes() == whole
    assert not (tmp_path / "new").exists() and not (tmp_path / "out").exists()
