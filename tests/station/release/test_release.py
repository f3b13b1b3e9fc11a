"""Release, and learning while the line runs."""

import shutil

import cv2
import pytest
from station.station_kit import BAD_FILE, ENGINEER, OPERATOR, bad, good, striped, until

from partsight.images import encode_png
from partsight.jobs.items import Annotation
from partsight.jobs.job import Job
from partsight.station.cameras.settings import JobSetup
from partsight.station.faults import Fault, Forbidden, StationError


def test_only_a_released_job_drives_the_gate(start_linked, connect):
    plc = connect(station := start_linked(released=False))
    plc.write(1, 1)
    assert plc.wait_for("result_valid")["fault"] == Fault.NOT_RELEASED
    plc.acknowledge()
    assert "never met a bad part" in station.jobs.evidence("plate").summary[1]
    with pytest.raises(Forbidden):
        station.jobs.release(OPERATOR, "plate", 1)
    with pytest.raises(StationError, match="evidence"):
        station.jobs.release(ENGINEER, "plate", 0)
    station.jobs.release(ENGINEER, "plate", 1, without_bad_parts=True)
    assert plc.inspect(2)["passed"]
    station.jobs.withdraw(ENGINEER, "plate")
    assert not plc.read()["ready"]


def test_a_job_that_has_never_met_a_bad_part_needs_a_confirmation_which_is_audited(station, client):
    black = client.post("/api/jobs/plate/known?good=false", content=encode_png(good() * 0)).json()
    assert [part["hash"] for part in client.get("/api/jobs/plate/known").json()] == [black["hash"]]
    assert not client.get("/api/jobs/plate/evidence").json()["has_met_bad_part"]
    refused = client.post("/api/jobs/plate/release?revision=1")
    assert "never met a bad part" in refused.json()["detail"] and not station.releases.get("plate")
    assert client.post("/api/jobs/plate/release?revision=1&without_bad_parts=true").status_code == 200
    assert "Confirmed without any bad part" in station.audit.entries(1, action="release")[0].detail


def test_removing_the_last_bad_part_is_no_way_round_the_confirmation(start_linked):
    station = start_linked(released=False)
    hash = station.jobs.add_known(ENGINEER, "plate", BAD_FILE, good=False)
    station.jobs.release(ENGINEER, "plate", 1, without_bad_parts=True)
    assert not station.loop.hindrance() and "Confirmed" not in str(station.audit.entries())
    station.jobs.remove_known(ENGINEER, "plate", hash)
    assert station.loop.hindrance().fault == Fault.NOT_RELEASED


def test_a_known_part_is_not_independent_once_it_is_taught_in_any_format(station):
    station.jobs.add_known(ENGINEER, "plate", cv2.imencode(".bmp", bad())[1].tobytes(), good=False)
    assert "Escapes among" in station.jobs.evidence("plate").summary[-1]
    station.teaching.teach(ENGINEER, bad(), "blot")
    evidence = station.jobs.evidence("plate")
    assert all(check.taught for check in evidence.checks) and "taught all" in evidence.summary[-1]


@pytest.mark.parametrize("change", [{"exposure_us": 500}, {"gain": 0}, {"region": (0, 0, 96, 96)}])
def test_changed_camera_settings_leave_a_revision_and_drop_the_release(start_linked, change):
    station = start_linked()
    station.jobs.set_setup(ENGINEER, "plate", JobSetup(number=7))
    assert not station.loop.hindrance() and station.status().revision == 1
    station.jobs.set_setup(ENGINEER, "plate", JobSetup(number=7, **change))
    newest = station.jobs.active.job.revisions()[0]
    assert (newest.number, newest.author) == (2, "eng") and next(iter(change)) in newest.summary
    assert station.loop.trigger().record.fault == Fault.NOT_RELEASED and not station.releases.get("plate")
    station.jobs.release(ENGINEER, "plate", 2, without_bad_parts=True)
    assert station.loop.trigger().record.verdict == "pass"


def test_camera_settings_that_are_edited_by_hand_count_too(start_linked, job_path):
    start_linked().stop()
    (job_path / "setup.toml").write_text("gain = 3\n")
    station = start_linked(released=False)
    assert station.loop.hindrance().fault == Fault.NOT_RELEASED and station.status().revision == 2
    (job_path / "setup.toml").write_text("gain = 4\n")
    station.jobs.release(ENGINEER, "plate", station.jobs.evidence("plate").revision, without_bad_parts=True)
    assert "other camera settings" in str(station.loop.hindrance())
    station.jobs.switch(ENGINEER, "plate")
    assert not station.loop.hindrance()


def test_a_job_that_passes_a_known_bad_part_stops_and_cannot_be_released(start_linked):
    station = start_linked()
    station.jobs.add_known(ENGINEER, "plate", encode_png(good(1)), good=False, title="sly")
    assert station.loop.trigger().record.fault == Fault.NOT_RELEASED
    with pytest.raises(StationError, match="sly"):
        station.jobs.release(ENGINEER, "plate", 1)


def test_a_revision_that_lets_a_known_bad_part_through_is_not_used(start_linked, camera):
    station, camera.frame = start_linked(), bad()
    station.jobs.add_known(ENGINEER, "plate", BAD_FILE, good=False)
    assert station.teaching.teach(ENGINEER, good(20), "good").in_effect
    taught = station.teaching.teach(ENGINEER, bad(), "good")
    assert not taught.in_effect and "revision 3 is not used" in taught.notice
    for _ in range(2):
        result = station.loop.trigger().result
        assert (result.verdict, result.revision) == ("fail", 2)
        station.stop()
        station = start_linked(released=False)
    assert station.teaching.undo(ENGINEER).in_effect


def test_an_upgrade_or_another_job_of_the_same_name_needs_releasing_again(
    start_linked, job_path, monkeypatch
):
    start_linked().stop()
    with monkeypatch.context() as patch:
        patch.setattr("partsight.jobs.storage.journal.ALGORITHM", 999)
        station = start_linked(released=False)
        assert "upgrade" in str(station.loop.hindrance())
        station.stop()
    station = start_linked(released=False)
    assert "upgrade" in str(station.loop.hindrance())
    station.stop()
    shutil.rmtree(job_path)
    Job.create(job_path).close()
    assert start_linked(released=False).loop.hindrance().fault == Fault.NOT_RELEASED


def test_a_correction_holds_for_the_next_part_and_can_be_previewed_and_undone(station, camera):
    camera.frame = striped()
    first = station.loop.trigger().record
    preview = station.teaching.preview_lesson(striped(), "good")
    assert [(each.id, each.was, each.becomes) for each in preview.changed] == [(first.id, "fail", "pass")]
    assert station.loop.trigger().record.verdict == "fail"
    assert station.teaching.correct(ENGINEER, first.id, "good").in_effect
    assert station.loop.trigger().record.verdict == "pass"
    station.teaching.undo(ENGINEER)
    assert station.loop.trigger().record.verdict == "fail"


def test_parts_go_on_while_a_lesson_is_being_learned(station):
    verdicts = []

    def slow_lesson(job):
        with job._lock:
            verdicts.extend(station.loop.trigger().record.verdict for _ in range(3))
            return job.teach(good(30), "good")

    station.teaching.change(ENGINEER, slow_lesson)
    assert verdicts == ["pass"] * 3


def test_a_lesson_from_another_process_arrives_and_is_audited(station, job_path):
    with Job.open(job_path) as job:
        revision = job.teach(bad(), "blot", by="someone").revision
    until(lambda: station.loop.trigger().result.revision == revision)
    assert until(lambda: station.audit.entries(1, action="lesson")[0].author == "someone")


def test_a_broken_job_toml_raises_an_alarm_and_the_last_revision_goes_on(station, job_path):
    (job_path / "job.toml").write_text("tasks = [")
    until(lambda: "job" in [each.name for each in station.alarms.standing()])
    assert station.loop.trigger().record.verdict == station.loop.inspect(good()).record.verdict == "pass"


def test_a_release_can_be_withdrawn_while_job_toml_is_broken(start_linked, job_path):
    station = start_linked()
    (job_path / "job.toml").write_text("tasks = [")
    station.releases.withdraw(ENGINEER, "plate")
    assert until(station.loop.hindrance).fault == Fault.NOT_RELEASED


def test_a_release_can_be_withdrawn_while_the_newest_revision_cannot_be_learned(start_linked, monkeypatch):
    def out_of_memory(job):
        raise MemoryError

    station = start_linked()
    monkeypatch.setattr(Job, "snapshot", out_of_memory)
    until(lambda: "job" in [each.name for each in station.alarms.standing()])
    station.releases.withdraw(ENGINEER, "plate")
    assert until(station.loop.hindrance).fault == Fault.NOT_RELEASED


def test_an_operators_defect_applies_at_once_but_their_good_waits(station):
    teaching = station.teaching
    assert teaching.teach(OPERATOR, bad(), "blot", (30, 30, 30, 20)).in_effect
    teaching.undo(OPERATOR)
    with pytest.raises(Forbidden):
        teaching.undo(OPERATOR)
    with pytest.raises(Forbidden):
        teaching.teach(OPERATOR, bad(), "blot", task="another")
    waiting = teaching.teach(OPERATOR, striped(), " OK/matt").pending
    assert station.loop.inspect(striped()).record.verdict == "fail"
    with pytest.raises(Forbidden):
        teaching.approve(OPERATOR, waiting)
    teaching.approve(ENGINEER, waiting)
    assert station.loop.inspect(striped()).record.verdict == "pass" and not station.corrections.waiting()
    assert station.audit.entries(1, action="lesson")[0].author == "op, approved by eng"


def test_an_operators_count_waits_with_its_boxes_and_a_count_can_be_released(station):
    def screws(*xs):
        pixels = good() // 4
        for x in xs:
            cv2.circle(pixels, (x, 48), 7, 220, -1)
        return pixels, [Annotation(box=(x - 9, 39, 19, 19)) for x in xs]

    station.jobs.create(ENGINEER, "kit")
    station.jobs.switch(ENGINEER, "kit")
    station.teaching.configure(ENGINEER, "n", {"kind": "count", "low": 2})
    image, boxes = screws(20, 48, 76)
    pending = station.teaching.teach(OPERATOR, image, "screw", regions=boxes).pending
    (example,) = station.teaching.approve(ENGINEER, pending).lesson.added
    assert [region.box for region in example.regions] == [region.box for region in boxes]
    station.teaching.teach(ENGINEER, screws()[0], "none")
    evidence = station.jobs.evidence("kit")
    assert not evidence.objection and evidence.summary[0] == "1 of 1 known good parts pass."


def test_a_plant_can_let_operators_teach_good_parts(start):
    assert start("[line]\noperators_teach_good = true\n").teaching.teach(OPERATOR, good(40), "good").in_effect


def test_an_empty_station_gets_its_first_job(start):
    station = start(top='jobs = "none yet"\n')
    assert station.loop.trigger().record.fault == Fault.NO_JOB
    for name in ("../x", "a/b", "NUL", ""):
        with pytest.raises(StationError):
            station.jobs.create(ENGINEER, name)
    station.jobs.create(ENGINEER, "Gehäuse 2")
    station.jobs.switch(ENGINEER, 1)
    assert station.loop.trigger().record.verdict == "review"
    station.teaching.configure(ENGINEER, "surface", {"kind": "defects", "features": "pixels"})
    for seed in range(9):
        station.teaching.teach(ENGINEER, good(seed), "good")
    assert station.loop.trigger().record.verdict == "pass"
