import random

import pytest
from station.station_kit import BAD_FILE, ENGINEER, OPERATOR, bad, good, striped

from partsight.errors import DraftError, JobError
from partsight.images import encode_png
from partsight.jobs.draft_job import DraftJob
from partsight.jobs.job import Job
from partsight.station.faults import Forbidden, StationError


def labels(snapshot):
    return sorted(example.label for example in snapshot.contents.examples if example.label != "good")


def capture(station, pixels, name="capture"):
    kept = station.drafts.captures("plate")
    kept.add({"main": encode_png(pixels)}, name, "")
    return kept.waiting()[-1:]


def release(station, **more):
    return station.drafts.release(ENGINEER, "plate", station.drafts.assess("plate"), **more)


def test_a_draft_reaches_the_line_only_when_released_and_keeps_the_lines_lessons(start_linked, job_path):
    station = start_linked()
    drafts, active = station.drafts, station.jobs.active
    drafts.edit(ENGINEER, "plate", lambda job: job.teach(striped(), "stripe"))
    drafts.edit(ENGINEER, "plate", lambda job: job.configure(false_rejects=0.02))
    assert active.job.revision == 1 and "false_rejects" not in (job_path / "job.toml").read_text()

    station.teaching.teach(OPERATOR, BAD_FILE, "stain")
    station.teaching.configure(ENGINEER, None, {"bins": {"stain": 3}})
    assert labels(active.in_use.snapshot) == ["stain"]
    assert labels(drafts.snapshot("plate")) == ["stain", "stripe"]

    release(station)
    in_use = active.in_use
    surface = in_use.snapshot.tasks["surface"].settings
    assert in_use.may_judge and in_use.snapshot.revision == station.releases.get("plate").revision == 4
    assert (labels(in_use.snapshot), surface.false_rejects, surface.bins) == (
        ["stain", "stripe"],
        0.02,
        {"stain": 3},
    )
    assert not drafts.has_changes("plate") and "false_rejects" in (job_path / "job.toml").read_text()


def test_a_refused_release_changes_nothing_and_a_mistaken_known_part_never_stops_the_line(start_linked):
    station = start_linked()
    drafts, active = station.drafts, station.jobs.active
    drafts.edit(ENGINEER, "plate", lambda job: job.teach(bad(), "stain"))
    drafts.add_known(ENGINEER, "plate", capture(station, good(), "mistake"), good=False)
    with pytest.raises(StationError, match="such as mistake"):
        release(station)
    active.refresh()
    assert active.in_use.may_judge and active.job.revision == 1 and not station.jobs.known("plate")

    stale = drafts.assess("plate")
    drafts.remove_known(ENGINEER, "plate", *stale.removable)
    drafts.add_known(ENGINEER, "plate", capture(station, bad(7), "check"), good=False)
    with pytest.raises(StationError, match="another screen"):
        drafts.release(ENGINEER, "plate", stale)
    with pytest.raises(Forbidden):
        drafts.release(OPERATOR, "plate", drafts.assess("plate"))
    release(station)
    (check,) = station.jobs.known("plate")
    assert check.name == "check" and not drafts.captures("plate").waiting()

    drafts.remove_known(ENGINEER, "plate", check.hash)
    assert station.jobs.known("plate")
    release(station)
    assert not station.jobs.known("plate") and active.job.revision == 2


def test_a_change_is_whole_and_its_undo_brings_the_captures_back_after_a_restart(start):
    def half(job):
        job.teach(striped(), "stripe")
        return job.configure(false_rejects=7)

    def both(job):
        job.teach(bad(), "stain")
        return job.configure(false_rejects=0.02)

    station = start()
    with pytest.raises(JobError):
        station.drafts.edit(ENGINEER, "plate", half)
    assert not station.drafts.changes("plate") and not labels(station.drafts.snapshot("plate"))
    taught, kept = capture(station, bad()), station.drafts.captures("plate")
    station.drafts.edit(ENGINEER, "plate", both)
    kept.use_up(taught)
    kept.discard(capture(station, good(), "unwanted"))
    station.stop()

    drafts = start().drafts
    (change,) = drafts.changes("plate")
    assert not kept.waiting() and labels(drafts.snapshot("plate")) == ["stain"]
    drafts.undo(ENGINEER, "plate", change.id)
    with pytest.raises(StationError, match="another screen"):
        drafts.undo(ENGINEER, "plate", change.id)
    kept.bring_back()
    assert [one.name for one in kept.waiting()] == ["capture", "unwanted"]
    assert kept.waiting()[0].frames == BAD_FILE and not labels(drafts.snapshot("plate"))


def test_the_later_of_two_limits_stands_and_a_draft_that_no_longer_fits_says_so(job_path):
    with Job.open(job_path) as job, DraftJob(job_path) as draft:
        draft.configure(false_rejects=0.02)
        job.configure(limit=3)
        assert draft.contents.settings.tasks["surface"].model_fields_set & {"limit", "false_rejects"} == {
            "limit"
        }
        draft.forget_task("surface")
        job.teach(bad(), "stain")
        assert not draft.examples
        job.configure("second", kind="defects", features="pixels", when={"surface": ["good"]})
        with pytest.raises(DraftError):
            draft.snapshot()


def test_revert_takes_back_one_revision_unless_a_later_one_built_on_it(job_path):
    with Job.open(job_path) as job:
        stain = job.teach(bad(), "stain").revision
        rate = job.configure(false_rejects=0.02).revision
        stripe = job.teach(striped(), "stripe").revision
        job.teach(striped(), "band")
        job.revert(stain)
        job.revert(rate)
        assert labels(job.snapshot()) == ["band"] and "false_rejects" not in job.contents.revision.settings
        for revision in (stripe, 1):
            with pytest.raises(JobError, match="later change"):
                job.revert(revision)


@pytest.mark.parametrize("seed", range(3))
def test_lessons_in_any_order_all_end_in_the_applied_job(job_path, seed):
    chance, wanted = random.Random(seed), {}
    with Job.open(job_path) as job, DraftJob(job_path) as draft:
        for _ in range(8):
            image, label = chance.randrange(4), chance.choice(["stain", "spot"])
            if chance.choice([job, draft]).teach(bad(image), label).added:
                wanted[image] = label
        job.apply_draft()
        assert labels(job.snapshot()) == sorted(wanted.values()) and draft.examples == job.examples
