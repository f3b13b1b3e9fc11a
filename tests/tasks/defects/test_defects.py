import cv2
import numpy as np
import pytest
from samples import QUICK, bolt, good, goods, inside, noisy, score, surface

from partsight import Job
from partsight.jobs.lessons import Item
from partsight.jobs.storage.example_source import ALGORITHM
from partsight.learn.calibration import upper_limit
from partsight.learn.patches.shots import Shots
from partsight.render.overlay import draw_overlay
from partsight.sense.likeness import grain
from partsight.simulator.line import SimulatedLine, faulty_plate
from partsight.simulator.parts import Plate


def centre(box):
    return box[0] + box[2] / 2, box[1] + box[3] / 2


def blot(image, x, y, radius=6, level=20):
    return cv2.circle(image.copy(), (x, y), radius, level, -1)


def test_the_default_finds_flaws_from_good_parts_alone(blank):
    blank.teach_all(goods(16))
    assert sum(blank.inspect(good(seed)).verdict == "pass" for seed in range(100, 120)) >= 16
    for flaw in ("scratch", "pit", "stain"):
        shot = surface(200, flaw)
        result = blank.inspect(shot.image)
        assert (result.verdict, result.reason) == ("fail", "anomaly")
        assert shot.flaw_mask[tuple(slice(*span) for span in _spans(result.tasks[0].regions[0].box))].any()


def test_scores_change_only_with_the_algorithm(blank):
    """The tolerance covers the rounding of other processors. Raise ALGORITHM with any new figures."""
    blank.teach_all([*goods(8), Item(surface(60, "pit").image, "pit")])
    found = [blank.inspect(surface(70, flaw).image).tasks[0] for flaw in (None, "pit", "scratch", "stain")]
    assert ALGORITHM == 3
    assert [found[0].limit, *(task.score for task in found)] == pytest.approx(
        [1.19, 1.07, 147.93, 3.84, 2.89], rel=0.04
    )


def _spans(box):
    return (box[1], box[1] + box[3]), (box[0], box[0] + box[2])


@pytest.mark.parametrize("strength", [0, 0.1, 0.2, 0.4, 1])
def test_the_score_is_over_the_limit_exactly_when_there_is_a_region(taught, strength):
    image = cv2.addWeighted(blot(good(50), 80, 60), strength, good(50), 1 - strength, 0)
    (task,) = taught.inspect(image).tasks
    assert (task.score > task.limit) == bool(task.regions) == (task.verdict == "fail")


def test_too_few_distinct_good_images_give_a_score_but_no_verdict(blank):
    blank.teach_all(
        [*goods(5), *(Item(noisy(good(0), seed, deviation=1), "good") for seed in range(5))], **QUICK
    )
    result = blank.inspect(good(0))
    assert (result.verdict, result.reason) == ("review", "teach 3 more distinct good images")
    assert score(blank, blot(good(50), 80, 80)) > score(blank, good(50)) > 0


def test_a_task_with_only_bad_examples_passes_nothing(blank):
    blank.teach(good(0), "crack", kind="defects", **QUICK)
    assert blank.inspect(good(1)).reason == "teach 8 more distinct good images"


def test_copies_of_examples_do_not_tighten_the_limit(taught):
    before = score(taught, good(50)) / taught.inspect(good(50)).tasks[0].limit
    taught.teach_all(Item(noisy(good(seed), seed, deviation=1), "good") for seed in range(12))
    assert score(taught, good(50)) / taught.inspect(good(50)).tasks[0].limit == pytest.approx(before, rel=0.1)


def test_fewer_false_rejects_raise_the_limit_and_leave_scores_alone(taught):
    before = taught.inspect(good(50)).tasks[0]
    taught.configure(false_rejects=0.001)
    after = taught.inspect(good(50)).tasks[0]
    assert after.limit > max(before.limit, *taught.snapshot().tasks["surface"].task.held_out_scores)
    assert after.score == before.score


@pytest.mark.parametrize("count", [8, 16, 64])
def test_the_limit_rejects_the_stated_share_of_new_scores(count):
    scores = np.random.default_rng(0).lognormal(0, 0.1, (count + 1, 4000))
    assert np.mean(scores[-1] > upper_limit(scores[:-1], 0.05)) == pytest.approx(0.05, abs=0.015)


def test_one_wrong_label_does_not_open_the_gate():
    assert upper_limit(np.append(np.linspace(0.9, 1.1, 15), 8), 0.05) < 1.4


@pytest.mark.parametrize("marking", ["mask", "box", "label"])
def test_a_taught_defect_is_named_and_its_copies_fail(taught, marking):
    for flaw in ("scratch", "pit"):
        shot = surface(60, flaw)
        region = {"mask": {"mask": shot.flaw_mask}, "box": {"box": shot.flaw_boxes[0][1]}, "label": {}}[
            marking
        ]
        assert not taught.teach(shot.image, flaw, **region).conflicts
    for flaw in ("scratch", "pit"):
        assert taught.inspect(noisy(surface(60, flaw).image, shift=(3, -2))).reason == flaw
        assert taught.inspect(surface(61, flaw).image).verdict == "fail"
    assert taught.inspect(blot(good(62), 80, 80, 14, 255)).verdict == "fail"


def test_a_defect_that_got_through_fails_once_taught(taught):
    faint = (
        cv2.addWeighted(blot(good(51), 80, 60), each, good(51), 1 - each, 0) for each in 0.85 ** np.arange(30)
    )
    missed = next(each for each in faint if taught.inspect(each).verdict == "pass")
    assert not taught.teach(missed, "stain", box=(73, 53, 14, 14)).conflicts
    assert taught.inspect(noisy(missed, shift=(2, 1))).reason == "stain"


def test_a_corrected_false_reject_and_its_copies_pass(taught):
    stamped = cv2.putText(good(50).copy(), "A7", (50, 90), cv2.FONT_HERSHEY_SIMPLEX, 1, 60, 2)
    assert taught.inspect(stamped).verdict == "fail"
    lesson = taught.teach(stamped, "good")
    assert lesson.added[0].corrects and not lesson.conflicts
    assert [taught.inspect(each).verdict for each in (stamped, noisy(stamped, shift=(2, -1)))] == ["pass"] * 2
    assert taught.inspect(surface(200, "scratch").image).verdict == "fail"


def test_a_correction_covers_the_same_mark_on_other_parts_but_not_another_mark(taught):
    def stamped(seed, text):
        return cv2.putText(good(seed).copy(), text, (50, 90), cv2.FONT_HERSHEY_SIMPLEX, 1, 60, 2)

    taught.teach(stamped(50, "A7"), "good")
    assert [taught.inspect(stamped(51, text)).verdict for text in ("A7", "%k")] == ["pass", "fail"]


def test_a_defect_that_looks_like_a_good_example_is_reported(taught):
    lesson = taught.teach(noisy(good(3), deviation=1), "crack", box=(60, 60, 20, 20))
    assert "would still pass" in lesson.conflicts[0]
    assert taught.inspect(good(3)).verdict == "pass"


def test_nothing_in_an_ignore_region_counts(taught):
    taught.configure(ignore=[(100, 100, 50, 50)])
    assert score(taught, blot(good(50), 125, 125, 15)) == score(taught, good(50))
    assert taught.inspect(blot(good(50), 88, 125)).verdict == "fail"
    taught.configure(ignore=None)
    assert taught.inspect(blot(good(50), 125, 125, 15)).verdict == "fail"


def test_tiling_keeps_a_defect_that_resizing_loses(blank):
    def large(seed):
        return cv2.GaussianBlur(
            np.random.default_rng(seed).integers(60, 200, (500, 1400), np.uint8), (0, 0), 1.2
        )

    speck = blot(large(52), 1100, 333, 4, 90)
    blank.teach_all([Item(large(seed), "good") for seed in range(8)], **QUICK)
    resized = score(blank, speck) / score(blank, large(52))
    blank.configure(smallest_defect=9)
    (task,) = blank.inspect(speck).tasks
    assert centre(task.regions[0].box) == pytest.approx((1100, 333), abs=10) and task.regions[0].box[2] < 80
    assert task.score / score(blank, large(52)) > resized + 0.1


@pytest.mark.parametrize("level", [0, 128, 255])
def test_a_blank_frame_never_passes(taught, level):
    assert taught.inspect(np.full((160, 160), level, np.uint8)).verdict != "pass"
    assert taught.inspect(noisy(np.full((160, 160), level))).verdict != "pass"


def test_a_wrong_shade_fails_but_dimmer_light_does_not(blank):
    def painted(seed, colour):
        return (good(seed)[..., None] * colour).astype(np.uint8)

    blank.teach_all(Item(painted(seed, (1, 0.5, 0.4)), "good") for seed in range(12))
    assert blank.inspect(painted(0, (0.9, 0.45, 0.36))).verdict == "pass"
    assert blank.inspect(painted(0, (1, 0.62, 0.3))).verdict == "fail"


def test_a_good_part_does_not_glow(taught):
    image = min((good(seed) for seed in range(50, 56)), key=lambda each: score(taught, each))
    for pixels, glows in ((image, False), (blot(image, 80, 80), True)):
        picture = draw_overlay(pixels, taught.inspect(pixels))[:400]
        assert (picture[..., 0] != picture[..., 2]).any() == glows


@pytest.fixture(scope="module", params=[True, False], ids=["dark on light", "light on dark"])
def bolts(request, tmp_path_factory):
    with Job.create(tmp_path_factory.mktemp("bolts")) as job:
        job.teach_all([Item(bolt(seed, dark=request.param)[0], "good") for seed in range(12)], **QUICK)
        yield job, lambda seed, **options: bolt(seed, dark=request.param, **options)


def test_regions_of_a_framed_part_are_in_the_images_pixels(bolts):
    job, draw = bolts
    assert "turned and cropped" in " ".join(job.snapshot().tasks["surface"].describe())
    assert sum(job.inspect(draw(seed)[0]).verdict == "pass" for seed in range(50, 60)) >= 7
    for seed in range(60, 66):
        image, mark = draw(seed, mark=True)
        box = job.inspect(image).tasks[0].regions[0].box
        assert inside(box, mark) and np.hypot(*(centre(box) - mark)) < 12


def test_an_empty_belt_a_cut_off_part_and_two_parts_never_pass(bolts):
    job, draw = bolts
    one, other = (draw(seed, angle=0, centre=(160, y))[0] for seed, y in ((70, 80), (71, 240)))
    assert job.inspect(draw(70, centre=(900, 900))[0]).reason == "no part in view"
    assert "cut off" in job.inspect(draw(70, angle=0, centre=(255, 160))[0]).reason
    assert "something else" in job.inspect(np.vstack([one[:160], other[160:]])).reason


def test_a_part_that_never_moves_is_not_framed_but_is_missed(blank):
    blank.teach_all([Item(bolt(seed, 0, (160, 160))[0], "good") for seed in range(10)], **QUICK)
    assert "framing is off" in " ".join(blank.snapshot().tasks["surface"].describe())
    assert blank.inspect(bolt(70, centre=(900, 900))[0]).reason == "no part in view"


def test_a_missing_hole_is_a_defect_although_all_that_is_left_is_good_metal(blank):
    blank.teach_all(
        [Item(shot.image, "good") for shot in SimulatedLine(Plate(seed=n) for n in range(12))], **QUICK
    )
    (shot,) = SimulatedLine([faulty_plate("missing hole", 40)], seed=1)
    assert blank.inspect(shot.image).verdict == "fail"


def test_another_exposure_and_crop_of_a_part_is_the_same_part():
    grains = np.stack([grain(good(seed)) for seed in range(12)])
    shots = Shots.suited_to(grains, 8, trusted=False)
    for each in grains:
        shots = shots.added(each, shots.group_of(each))
    again = noisy((good(4)[3:, :-2] * 0.6).astype(np.uint8))
    assert (shots.parts, shots.group_of(grain(again)), shots.group_of(grain(good(50)))) == (12, 4, 12)


def test_corrected_false_rejects_do_not_keep_raising_the_limit(blank):
    blank.teach_all(goods(16), **QUICK)
    before = blank.inspect(good(50)).tasks[0].limit
    for seed, text in enumerate(("A", "7", "#", "k", "%", "S", "=", "o"), 60):
        blank.teach(
            cv2.putText(good(seed).copy(), text, (60, 90), cv2.FONT_HERSHEY_SIMPLEX, 1.5, 40, 3), "good"
        )
    assert sum(each.corrects for each in blank.examples) >= 5
    assert blank.inspect(good(50)).tasks[0].limit < 1.15 * before
