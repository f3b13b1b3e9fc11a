"""A row, an overlay and a correction for each part of a simulated tray."""

import csv
import io
from dataclasses import replace

import pytest
from station.station_kit import ENGINEER, OPERATOR, alarms_of, client_of, fill_disk, until
from station.tray_kit import stain_box, tray

from partsight.render.overlay import draw
from partsight.result import PartResult, Result
from partsight.station.faults import Fault, StationError, StorageError
from partsight.station.history.parts import Filter, History
from partsight.station.release.evidence import weigh
from partsight.station.release.known_parts import own_examples

MIXED = tray(9, stained=[1], empty=[2])


def test_each_part_has_its_own_row_and_the_image_is_kept_once(start_trays):
    client = client_of(station := start_trays())
    reply = client.post("/api/inspect?serial=T-1", content=MIXED).json()
    verdicts = [(1, "pass"), (2, "fail"), (3, "fail")]
    assert [(part["id"], part["verdict"]) for part in reply["parts"]] == verdicts
    assert (reply["id"], reply["verdict"], reply["serial"], reply["capture"]) == (2, "fail", "T-1", 1)
    rows = client.get("/api/parts/3/capture").json()
    assert [(row["place"], row["verdict"]) for row in rows] == verdicts
    assert [row["parts"][0] | {"id": row["id"]} for row in rows] == reply["parts"]
    assert len({row["reason"] for row in rows}) == 3 and rows[2]["parts"][0]["pose"] is None
    assert len({draw(MIXED, record.to_result()).tobytes() for record in station.history.capture(1)}) == 3
    assert station.history.totals.counts().verdicts == {"pass": 1, "review": 0, "fail": 2, "error": 0}
    assert station.history.totals.defect_map("trays").any()
    assert 'partsight_parts_total{verdict="fail"} 2.0' in client.get("/metrics").text
    exported = csv.DictReader(io.StringIO(client.get("/api/parts.csv?serial=t-").text))
    assert [(row["place"], row["serial"]) for row in exported] == [(place, "T-1") for place in "321"]
    station.stop()
    station = start_trays()
    assert station.images.bytes_used == len(MIXED) and station.recorder.image(3) == MIXED


def test_a_trays_image_stays_until_its_last_part_has_gone(start_trays):
    (station := start_trays()).loop.inspect(MIXED)
    until(lambda: station.images.bytes_used)
    for pruned, kept in ((2, len(MIXED)), (3, 0)):
        station.history.prune(pruned)
        station.images.drop_before(station.history.first_capture())
        assert station.images.bytes_used == kept


def finish(station, *verdicts, serials=(), age=0):
    parts = [PartResult(index=index, verdict=verdict, reason="") for index, verdict in enumerate(verdicts)]
    parts[: len(serials)] = [replace(part, serial=text) for part, text in zip(parts, serials, strict=False)]
    worst = "fail" if "fail" in verdicts else "pass"
    part = station.loop.new_part("http", serial="TRAY-1")
    part.triggered -= age
    result = Result(verdict=worst, reason="", revision=1, state="", ms=1, parts=tuple(parts))
    station.recorder.finish(part, result)
    return part.outcome.result()


def test_a_part_is_found_by_its_own_serial_and_by_its_trays(start):
    finish(station := start(""), "pass", "pass", serials=["P-1"])
    assert [row.serial for row in station.history.search(Filter(serial="TRAY"))] == ["TRAY-1", "P-1"]
    assert [row.place for row in station.history.search(Filter(serial="P"))] == [1]


def test_a_run_of_rejects_is_counted_in_parts(start):
    finish(station := start("[line]\nreject_run = 3\n"), "fail", "pass", "fail")
    finish(station, "fail", "pass", "pass")
    assert not alarms_of(station)
    finish(station, "pass", "fail", "fail")
    finish(station, "fail", "pass", "pass")
    assert alarms_of(station) == ["rejects"]


def test_no_part_of_a_late_tray_passes(start):
    inspected = finish(station := start(""), "pass", "fail", age=100)
    assert [part.verdict for part in inspected.result.parts] == ["error"] * 2
    assert [(row.id, row.fault) for row in station.history.after(0, 9)] == [(1, Fault.LATE), (2, Fault.LATE)]
    assert station.history.totals.counts().verdicts == {"pass": 0, "review": 0, "fail": 0, "error": 2}


def test_a_tray_is_recorded_whole_or_not_at_all(start, monkeypatch):
    station, put = start(""), History._put

    def failing(history, record):
        if record.place == 2:
            raise StorageError("full")
        return put(history, record)

    with monkeypatch.context() as patch:
        patch.setattr(History, "_put", failing)
        assert [row.fault for row in finish(station, "pass", "pass").records] == [Fault.DISK] * 2
        assert not station.history.search() and not station.history.totals.counts().parts
    until(lambda: not station.recorder.disk_failing)
    assert [(row.place, row.verdict) for row in station.history.capture(2)] == [(1, "error"), (2, "error")]


def test_trays_that_met_a_full_disk_keep_their_places(start):
    fill_disk(station := start(""))
    heard = [row.verdict for _ in range(20) for row in finish(station, "pass", "fail", "pass").records]
    station.stop()
    kept = start("").history.after(0, 99)
    assert [row.verdict for row in kept] == heard and heard[-1] == "error"
    assert [row.capture for row in kept] == [1 + id // 3 * 3 for id in range(60)]


def test_a_correction_teaches_only_its_own_part(start_trays):
    station = start_trays()
    first, second, _ = station.loop.inspect(tray(9, stained=[0, 1])).records
    (example,) = station.teaching.correct(OPERATOR, first.id, "stain").lesson.added
    assert (example.part, example.label) == (0, "stain")
    pending = station.teaching.correct(OPERATOR, second.id, "good").pending
    assert station.corrections.get(pending).place == 2
    assert [example.part for example in station.teaching.approve(ENGINEER, pending).lesson.added] == [1]
    with pytest.raises(StationError, match="No part was found at place 3"):
        station.teaching.correct(ENGINEER, station.loop.inspect(MIXED).records[2].id, "good")


def test_a_correction_follows_its_part_when_the_places_are_numbered_anew(start_trays):
    station = start_trays()
    middle = station.loop.inspect(tray(9, stained=[2], empty=[0])).records[1]
    pending = station.teaching.correct(OPERATOR, middle.id, "good").pending
    station.teaching.configure(ENGINEER, next(iter(station.jobs.active.newest.tasks)), {"count": "any"})
    (example,) = station.teaching.approve(ENGINEER, pending).lesson.added
    assert example.part == 0 and abs(example.centre[0] - 120) < 3


def test_one_part_is_previewed_and_taught_over_http(start_trays):
    client = client_of(start_trays())
    client.post("/api/inspect", content=MIXED)
    preview = client.post("/api/preview/teach?label=good&part=1", content=MIXED).json()
    assert preview["checked"] == 3
    assert [(part["id"], part["place"], part["becomes"]) for part in preview["changed"]] == [(2, 2, "pass")]
    assert client.post("/api/teach?label=good&part=2", content=MIXED).status_code == 400
    added = client.post("/api/teach?label=stain&part=1", content=MIXED).json()["added"]
    assert [example["part"] for example in added] == [1]


def test_a_known_part_is_judged_by_its_own_verdict_and_not_by_its_trays(start_trays):
    station = start_trays()
    job, before = station.jobs.active.job, station.jobs.active.newest
    station.teaching.teach(ENGINEER, MIXED, "stain", stain_box(1))
    station.teaching.teach(ENGINEER, MIXED, "good", place=1)
    evidence = station.jobs.release(ENGINEER, "trays", job.revision)
    assert all(check.good == (check.verdict == "pass") for check in evidence.checks)
    assert station.releases.recheck("trays", job.snapshot()).checks == evidence.checks
    station.teaching.teach(ENGINEER, MIXED, "hairline", place=1)
    assert "hairline" in weigh(before, list(own_examples(job, job.contents))).objection
