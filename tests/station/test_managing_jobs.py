"""Renaming, archiving, copying, exporting and importing jobs."""

import io
import json
import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from zipfile import ZipFile

import psutil
import pytest
from station.station_kit import BAD_FILE, ENGINEER, OPERATOR, client_of, good, striped, until

from partsight.station.cameras.settings import JobSetup
from partsight.station.faults import NotFound, StationError, StorageError
from partsight.station.history import job_rows
from partsight.station.history.parts import Filter
from partsight.station.jobs import records
from partsight.station.jobs.managing import rename_job
from partsight.station.jobs.names import free_name, require_valid
from partsight.station.jobs.overview import overview
from partsight.station.settings import settings_for
from partsight.station.station import Station


@pytest.fixture
def station(start):
    """`plate` has a release, a known part, a correction, a draft and a history, and has left the line."""
    station = start("")
    station.jobs.set_setup(ENGINEER, "plate", JobSetup(number=1, gain=2))
    station.jobs.add_known(ENGINEER, "plate", BAD_FILE, False, "blot")
    station.jobs.release(ENGINEER, "plate", station.jobs.active.newest.revision)
    station.teaching.teach(OPERATOR, striped(), "good")
    station.loop.inspect(BAD_FILE)
    station.loop.inspect(good(40))
    until(lambda: station.images.get(1))
    station.drafts.edit(ENGINEER, "plate", lambda job: job.configure(false_rejects=0.02))
    station.jobs.create(ENGINEER, "other")
    station.jobs.switch(ENGINEER, "other")
    return station


def belongings(station, name):
    moving = station.jobs.records
    until(lambda: not (moving.is_being_renamed(name) or moving.former_names))
    return {
        "release": station.releases.get(name),
        "known": station.releases.known_hashes(name),
        "corrections": [pending.id for pending in station.corrections.waiting() if pending.job == name],
        "parts": [record.id for record in station.history.search(Filter(job=name))],
        "totals": station.history.totals.counts(name).parts,
        "images": station.images.ids(name, 9),
        "memo": station.database.recall(f"audited revision of {name}"),
    }


def test_all_that_a_job_has_follows_a_rename_and_its_way_back(station, tmp_path):
    before, client = belongings(station, "plate"), client_of(station)
    assert all(before.values())
    station.jobs.switch(ENGINEER, "plate")
    left_open = station.jobs.active  # as a recent part would hold it
    station.jobs.switch(ENGINEER, "other")
    renamed = client.post("/api/jobs/plate/rename?name=Gehäuse of 2").json()
    assert renamed["release_stands"] and renamed["has_draft"] and renamed["number"] == 1
    assert left_open and not [file for file in psutil.Process().open_files() if "Gehäuse" in file.path]
    assert belongings(station, "Gehäuse of 2") == before and not any(belongings(station, "plate").values())
    assert station.audit.entries(action="job")[0].detail == "renamed from plate"

    with station.jobs.records.lock:  # so that the parts are still on their way at each step
        rename_job(station, ENGINEER, "Gehäuse of 2", "a")
        with pytest.raises(StationError, match="still moving"):
            station.jobs.create(ENGINEER, "Gehäuse of 2")
        station.jobs.records.follow_renames()
        for old, new in (("a", "A"), ("A", "a"), ("a", "b")):
            rename_job(station, ENGINEER, old, new)
    assert belongings(station, "b") == before
    station.stop()
    with Station(settings_for(tmp_path / "station.toml")) as restarted:  # whose settings still name plate
        assert restarted.jobs.active.name == "other"
        rename_job(restarted, ENGINEER, "b", "plate")
        assert belongings(restarted, "plate") == before
        assert restarted.teaching.approve(ENGINEER, 1).lesson.added


@pytest.mark.parametrize("has_moved", [False, True])
def test_a_rename_that_is_cut_short_ends_or_is_called_off(station, tmp_path, monkeypatch, has_moved):
    before, jobs = belongings(station, "plate"), station.settings.jobs

    def one_row(*move):
        next(job_rows.move_rows(*move), None)
        raise StorageError("killed")

    monkeypatch.setattr(records, "move_rows", one_row)
    monkeypatch.setattr(job_rows, "_MOST_ROWS", 1)
    station.stop()
    with closing((killed := Station(station.settings)).database), closing(killed.images):
        killed.jobs.records.begin_rename("plate", "lid", "eng")
        if has_moved:
            (jobs / "plate").rename(jobs / "lid")
            with pytest.raises(StorageError):
                killed.jobs.records.end_rename()
        with pytest.raises(StationError, match="being renamed"):  # it might lack a known bad part
            killed.jobs.switch(ENGINEER, 1)
    monkeypatch.setattr(records, "move_rows", job_rows.move_rows)
    with Station(station.settings) as restarted:
        kept, free = ("lid", "plate") if has_moved else ("plate", "lid")
        assert belongings(restarted, kept) == before and not any(belongings(restarted, free).values())
        assert overview(restarted, kept).release_stands


def test_a_rename_that_cannot_be_made_changes_nothing(station, monkeypatch):
    before = belongings(station, "plate")
    station.history.add(replace(station.history.get(1), id=None, job="gone"))
    for old, new, why in (
        ("other", "x", "on the line"),
        ("plate", "OTHER", "already"),
        ("plate", "../x", "name is"),
        ("plate", "gone", "earlier job"),
        ("none", "x", "no job"),
    ):
        with pytest.raises(StationError, match=why):
            rename_job(station, ENGINEER, old, new)
    with station.jobs.reading("plate"), pytest.raises(StationError, match="in use"):
        rename_job(station, ENGINEER, "plate", "x")

    def held_open(*paths):
        raise PermissionError(13, "Access is denied")

    monkeypatch.setattr(Path, "rename", held_open)
    with pytest.raises(StationError, match="Another program"):
        rename_job(station, ENGINEER, "plate", "x")
    assert belongings(station, "plate") == before and overview(station, "plate").release_stands


@pytest.mark.parametrize("is_imported", [False, True])
def test_a_job_that_takes_an_old_name_inherits_nothing(station, is_imported):
    client = client_of(station)
    station.jobs.create(ENGINEER, "blank")
    exported = client.get("/api/jobs/blank/export").content
    station.drafts.close()
    station.jobs.close("plate")
    shutil.rmtree(station.settings.jobs / "plate")
    reply = (
        client.post("/api/jobs?name=plate", content=exported)
        if is_imported
        else client.post("/api/jobs/plate")
    )
    assert reply.status_code == 201
    assert [key for key, value in belongings(station, "plate").items() if value] == [
        "parts",
        "totals",
        "images",
    ]


def test_a_copy_and_an_import_bring_known_parts_but_no_release(station):
    client = client_of(station)
    exported = client.get("/api/jobs/plate/export")
    assert 'filename="plate.zip"' in exported.headers["content-disposition"]
    made = [
        client.post("/api/jobs", content=exported.content),
        client.post("/api/jobs/plate/copy?name=lid é"),
    ]
    for reply, name, number in zip(made, ("plate 2", "lid é"), (3, 4), strict=True):
        job, has = reply.json(), belongings(station, name)
        assert (job["name"], job["number"], job["has_draft"]) == (name, number, True)
        assert not (job["released_revision"] or has["corrections"] or has["parts"])
        assert station.jobs.known(name) == station.jobs.known("plate") and station.jobs.setup(name).gain == 2
        assert station.jobs.evidence(name) == station.jobs.evidence("plate")
    assert "lid%20%C3%A9.zip" in client.get("/api/jobs/lid é/export").headers["content-disposition"]
    assert client.post("/api/jobs/plate/copy?name=other").status_code == 400


def test_an_import_that_is_no_whole_job_is_refused_and_leaves_nothing(station, tmp_path):
    client = client_of(station)
    whole = client.get("/api/jobs/plate/export").content
    with ZipFile(io.BytesIO(whole)) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}

    def with_files(changed):
        with ZipFile(data := io.BytesIO(), "w") as archive:
            for name, content in (files | changed).items():
                if content is not None:
                    archive.writestr(name, content)
        return data.getvalue()

    def with_manifest(**fields):
        return with_files({"export.json": json.dumps(json.loads(files["export.json"]) | fields)})

    def with_sql(statement):
        (path := tmp_path / "changed.sqlite").write_bytes(files["job/job.sqlite"])
        with closing(sqlite3.connect(path, isolation_level=None)) as database:
            database.execute(statement)
        return with_files({"job/job.sqlite": path.read_bytes()})

    damaged = "not a whole export"
    for data, why in (
        (b"", damaged),
        (whole[:-50], damaged),
        (client.get("/api/backup").content, "backup of a whole station"),
        (with_files({"job/job.sqlite": None}), "has no job/job.sqlite"),
        (with_files({"job/job.sqlite": b""}), damaged),
        (with_files({"job/job.sqlite": files["job/job.sqlite"][:20_000]}), damaged),
        (with_files({"job/job.toml": "[tasks"}), damaged),
        (with_files({"job/setup.toml": "gain = 'x'"}), damaged),
        (with_files({"job/job.toml": "#" * 2_000_000}), "larger than 1 MB"),
        (with_files({"known/1": None}), damaged),
        (with_files({"known/1": b"no image"}), damaged),
        (with_files({"../out": "x"}), "outside its folder"),
        (with_files({"export.json": "[]"}), damaged),
        (with_manifest(known_parts=7), damaged),
        (with_manifest(format=99), "upgrade"),
        (with_sql("PRAGMA user_version = 99"), "upgrade"),
        (with_sql("DELETE FROM files"), "images are lost"),
        (with_sql("DELETE FROM revisions"), damaged),
    ):
        reply = client.post("/api/jobs", content=data)
        assert reply.status_code == 400 and why in reply.text and ".import" not in reply.text, reply.text
    assert client.post("/api/jobs", content=b"x", headers={"content-length": str(10**11)}).status_code == 413
    assert {path.name for path in station.settings.jobs.iterdir()} <= {"plate", "other", ".import.lock"}
    assert station.database.read("SELECT DISTINCT job FROM known_parts") == [("plate",)]
    assert client.post("/api/jobs", content=with_manifest(name="../NUL")).json()["name"] == "job NUL"


def test_an_archived_job_cannot_run_and_comes_back_as_it_was(station):
    before, client = belongings(station, "plate"), client_of(station)
    assert "on the line" in client.put("/api/jobs/other/archived").text
    assert client.put("/api/jobs/plate/archived").is_success and overview(station, "plate").archived
    for job in ("plate", 1):
        with pytest.raises(StationError, match="in the archive"):
            station.jobs.switch(ENGINEER, job)
    for refused in (client.post("/api/jobs/Plate"), client.put("/api/jobs/other/number?number=1")):
        assert "plate (in the archive)" in refused.text
    assert station.jobs.starting_job() == "other"
    assert client.delete("/api/jobs/plate/archived").is_success and belongings(station, "plate") == before
    assert client.put("/api/jobs/plate/number?number=65535").is_success
    assert client.put("/api/jobs/plate/number?number=65536").status_code == 400
    station.jobs.switch(ENGINEER, 65535)
    assert overview(station, "plate").release_stands and station.jobs.free_number() == 1
    active = station.jobs.active
    client.put("/api/jobs/plate/number?number=7")
    assert station.jobs.active is active and active.setup.number == 7  # without a changeover


def test_the_list_shows_damage_and_lapsed_releases(station):
    jobs, client = station.settings.jobs, client_of(station)
    for name, file in (("a", "job.sqlite"), ("b", "job.toml"), ("c", "setup.toml")):
        station.jobs.create(ENGINEER, name)
        (jobs / name / file).write_text("damaged " * 99)
    (jobs / "plate" / "setup.toml").write_text("gain = 3")
    listed = {job["name"]: job for job in client.get("/api/jobs").json()}
    assert [name for name, job in listed.items() if job["problem"]] == ["a", "b", "c"]
    assert listed["other"]["is_empty"] and listed["other"]["active"] and not listed["plate"]["is_empty"]
    assert listed["plate"]["released_revision"] and not listed["plate"]["release_stands"]
    assert (
        client.put("/api/jobs/a/archived").is_success and client.post("/api/jobs/b/rename?name=d").is_success
    )
    with pytest.raises(NotFound):
        station.jobs.folder("..")


def test_an_operator_manages_no_job(station):
    station.accounts.save(ENGINEER, "op", "operator", "password of op")
    client, operator = (
        client_of(station),
        {"Authorization": f"Bearer {station.accounts.issue(ENGINEER, 'op')}"},
    )
    for call in (
        *("POST ", "GET /plate/export", "POST /plate/copy?name=x", "POST /plate/rename?name=x"),
        *(
            "PUT /plate/number?number=9",
            "PUT /plate/archived",
            "DELETE /plate/archived",
            "DELETE /plate/release",
        ),
    ):
        method, path = call.split(" ")
        assert client.request(method, f"/api/jobs{path}", headers=operator).status_code == 403, call


def test_any_text_gives_a_free_and_valid_name():
    for wanted in ("", "...", "con", "a/b\\c", "x" * 63 + " yz", "Plate"):
        require_valid(first := free_name(wanted, ["plate"]))
        require_valid(second := free_name(wanted, ["plate", first]))
        assert len({"plate", first.casefold(), second.casefold()}) == 3
