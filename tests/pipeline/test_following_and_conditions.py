from dataclasses import replace

import pytest
from samples import PIXELS
from simulated_parts import box_around, picture, shot, task_of

from partsight.jobs.lessons import Item
from partsight.simulator.metal import Flaw
from partsight.simulator.parts import Block, Plate

FLAW_AT = -22 - 10j
QUICK = {"kind": "defects", "false_rejects": 0.01, **PIXELS}


def pieces(part, label, count=10):
    return [Item(picture(replace(part, seed=seed), 37 * seed), label) for seed in range(1, count + 1)]


def pitted(part, place):
    return replace(part, seed=50, flaws=(Flaw("pit", place, 12, 0, 1),))


def test_a_defect_is_reported_where_it_is_in_the_frame(plate_job):
    plate_job.teach_all(pieces(Plate(), "good"), **QUICK)
    truth = shot(pitted(Plate(), FLAW_AT), 115)
    x, y, width, height = task_of(plate_job.inspect(truth.image), "surface").regions[0].box
    assert truth.flaw_mask[y : y + height, x : x + width].sum() > truth.flaw_mask.sum() / 2


@pytest.mark.parametrize(
    ("settings", "verdict"),
    [
        ({"area": box_around(FLAW_AT, 60)}, "fail"),
        ({"area": box_around(10 + 8j, 60)}, "pass"),
        ({"ignore": [box_around(FLAW_AT, 60)]}, "pass"),
        ({"ignore": [box_around(10 + 8j, 60)]}, "fail"),
    ],
)
def test_areas_and_ignore_regions_turn_with_the_part(plate_job, settings, verdict):
    plate_job.teach_all(pieces(Plate(), "good", 12), **QUICK, **settings)
    assert plate_job.inspect(picture(pitted(Plate(), FLAW_AT), 115)).verdict == verdict


def test_a_part_that_is_cut_off_or_missing_does_not_pass(plate_job):
    plate_job.teach_all(pieces(Plate(), "good"), **QUICK)
    cut_off = plate_job.inspect(picture(Plate(seed=1), 0, 23 + 0j))
    assert [each.verdict for each in cut_off.tasks] == ["pass", "review"]
    assert plate_job.inspect(picture(None)).verdict == "fail"


@pytest.mark.parametrize(
    "when", [{"part": "prat"}, {"part": []}, {"part": "second"}, {"surface": "OK"}], ids=str
)
def test_a_condition_that_can_never_hold_stops_every_part(plate_job, when):
    plate_job.teach(picture(Plate(seed=1)), "second", task="part")
    plate_job.teach_all(pieces(Plate(), "OK"), **QUICK)
    plate_job.teach(picture(Plate()), kind="measure", tolerance=1, when=when)
    assert task_of(plate_job.inspect(picture(Plate(seed=1), 37)), "size").verdict == "review"


def test_a_surface_passed_by_a_rule_is_still_measured(plate_job):
    plate_job.configure("surface", **QUICK, rule="python")
    plate_job.use_rule("surface", lambda pixels: True)
    plate_job.teach(picture(Plate()), kind="measure", tolerance=0.3, when={"surface": "good"})
    assert plate_job.inspect(picture(Plate(spacing=50.5))).verdict == "fail"


def test_one_job_names_a_block_and_its_face_finds_its_angle_checks_it_and_picks_a_bin(job):
    checked, unchecked = Block(kind="a", face=1), Block(kind="c", face=5)
    examples = [item for each in (checked, unchecked) for item in pieces(each, each.label)]
    job.teach_all(examples, features="pixels", passing="all", bins={"block-a": 1, "block-c": 3})
    job.teach(picture(checked), kind="locate", task="a1", when={"type": checked.label})
    job.teach_all(pieces(checked, "good"), **QUICK, follows="a1")
    assert "no task checks block-c/face-5: such parts go to review" in job.snapshot().describe("a1")[-1]
    stopped = job.inspect(picture(replace(unchecked, seed=40), 75))
    assert (stopped.verdict, stopped.bin) == ("review", None) and "block-c/face-5" in stopped.reason
    job.configure("type", unchecked="block-c")

    good = job.inspect(picture(replace(checked, seed=40), 75))
    assert (good.verdict, good.bin, good.tasks[0].label) == ("pass", 1, checked.label)
    assert good.tasks[1].pose.angle == pytest.approx(75, abs=0.2)
    assert job.inspect(picture(pitted(checked, 10 + 8j), 75)).verdict != "pass"
    other = job.inspect(picture(replace(unchecked, seed=40), 75))
    assert (other.verdict, other.bin, len(other.tasks)) == ("pass", 3, 1)
