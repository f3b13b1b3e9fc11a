"""What each scorer of a defects task is there to catch, on simulated parts."""

import cv2
import numpy as np
import pytest
from samples import QUICK, bolt, finish, good, goods, inside, noisy, real_data, surface

from partsight import Job, JobError
from partsight.evaluation.metrics import auroc
from partsight.jobs.importers.folders import find_examples
from partsight.jobs.lessons import Item
from partsight.simulator.parts import Plate
from partsight.simulator.scene import photograph

RED, BLUE = (200, 40, 40), (30, 90, 200)
PLATE = photograph(Plate()).image


def verdicts(job, images):
    return [job.inspect(image).verdict for image in images]


def described(job):
    return "\n".join(job.snapshot().tasks["surface"].describe())


def assembly(seed, caps=(RED, BLUE), pins=range(6), size=1.0):
    random = np.random.default_rng(seed)
    image = cv2.cvtColor(PLATE, cv2.COLOR_GRAY2RGB)
    for x, colour in zip((200, 255), caps, strict=True):
        if colour:
            cv2.circle(image, (x, 175), 20, colour, -1, cv2.LINE_AA)
    for pin in pins:
        cv2.circle(image, (322 + 22 * pin, 150), 6, (30, 30, 30), -1, cv2.LINE_AA)
    move = cv2.getRotationMatrix2D((320, 240), random.uniform(-3, 3), size)
    move[:, 2] += random.uniform(-8, 8, 2)
    moved = cv2.warpAffine(image, move, (640, 480), borderMode=cv2.BORDER_REFLECT)
    return noisy(moved * random.uniform(0.96, 1.04), seed)


@pytest.fixture(scope="module")
def assemblies(tmp_path_factory):
    with Job.create(tmp_path_factory.mktemp("assemblies")) as job:
        job.teach_all([Item(assembly(seed), "good") for seed in range(12)], **QUICK)
        yield job


@pytest.mark.parametrize(
    "fault",
    [
        {"caps": (None, BLUE)},
        {"caps": (BLUE, RED)},
        {"pins": (0, 1, 3, 4, 5)},
        {"pins": range(-1, 6)},
        {"size": 0.9},
        {"size": 1.1},
    ],
)
def test_an_assembly_needs_each_piece_in_its_place_and_size(assemblies, fault):
    assert verdicts(assemblies, (assembly(seed, **fault) for seed in range(100, 103))) == ["fail"] * 3


def test_a_sound_assembly_passes_wherever_it_lies_and_a_missing_pin_is_pointed_out(assemblies):
    assert verdicts(assemblies, map(assembly, range(200, 210))).count("pass") >= 9
    (task,) = assemblies.inspect(assembly(100, pins=(0, 1, 3, 4, 5))).to_dict()["tasks"]
    assert task["scorer"] == "position"
    assert np.mean(task["regions"][0]["outline"], axis=0) == pytest.approx((366, 150), abs=16)


@pytest.mark.parametrize("size", [0.9, 1.1])
def test_a_framed_part_of_another_size_never_passes(blank, size):
    blank.teach_all([Item(bolt(seed)[0], "good") for seed in range(12)], **QUICK)
    zoom = cv2.getRotationMatrix2D((160, 160), 0, size)
    parts = (
        cv2.warpAffine(bolt(seed)[0], zoom, (320, 320), borderMode=cv2.BORDER_REFLECT) for seed in (50, 51)
    )
    assert "pass" not in verdicts(blank, parts)


def sheet(seed, pit=None, radius=8):
    image = cv2.blur(np.random.default_rng(seed).integers(40, 220, (1200, 3000), np.uint8), (9, 3))
    return cv2.circle(image, pit, radius, 60, -1) if pit else image


def test_a_small_pit_in_a_large_frame_gets_a_second_look(blank):
    blank.teach_all([Item(sheet(seed), "good") for seed in range(8)], **QUICK)
    assert verdicts(blank, map(sheet, range(20, 24))).count("pass") >= 3
    (task,) = blank.inspect(sheet(30, (2345, 210))).tasks
    assert (task.verdict, task.scorer, len(task.regions)) == ("fail", "second_look", 1)
    assert inside(task.regions[0].box, (2345, 210)) and task.regions[0].box[2] < 60


def test_a_taught_box_sets_the_scale(blank):
    def part(*arguments):
        return sheet(*arguments, radius=4)[:800, :900]

    blank.teach_all([Item(part(seed), "good") for seed in range(8)], **QUICK)
    assert "second look" not in described(blank)
    assert not blank.teach(part(30, (100, 700)), "pit", box=(95, 695, 10, 10)).conflicts
    assert [blank.inspect(image).reason for image in (part(31, (640, 333)), part(32))] == ["pit", ""]


def numbered_plate(seed, angle=None, pit=None):
    random, image = np.random.default_rng(seed), photograph(Plate(seed=seed)).image.copy()
    cv2.putText(image, str(random.integers(10**6, 10**7)), (245, 325), 0, 0.9, 40, 2, cv2.LINE_AA)
    if pit:
        cv2.circle(image, pit, 7, 50, -1)
    turn = cv2.getRotationMatrix2D((320, 240), random.uniform(0, 360) if angle is None else angle, 1)
    return noisy(cv2.warpAffine(image, turn, (640, 480), borderMode=cv2.BORDER_REPLICATE), seed)


def test_an_ignore_box_turns_with_a_framed_part_and_keeps_its_example(blank):
    images = [numbered_plate(0, 0), *map(numbered_plate, range(1, 12))]
    blank.teach_all([Item(image, "good") for image in images], ignore=[(235, 295, 160, 40)], **QUICK)
    assert verdicts(blank, map(numbered_plate, range(30, 36))).count("pass") >= 5
    assert blank.inspect(numbered_plate(40, 180, pit=(320, 160))).verdict == "fail"
    with pytest.raises(JobError, match="turn with the part"):
        blank.forget(blank.examples[0])


def test_no_spread_among_the_examples_lets_another_product_pass(blank):
    names = ("milled", "polished", "turned", "filed")
    blank.teach_all(Item(finish(name, seed), "good") for name in names for seed in range(2))
    (task,) = blank.inspect(cv2.resize(PLATE, (96, 96))).tasks
    assert task.scorer == "whole_image" and task.score > 10 * task.limit


@pytest.mark.parametrize("before", [3, 20])
def test_a_flawed_good_example_is_named_and_vouches_only_once_confirmed(blank, before):
    flawed, items = surface(60, "pit").image, goods(24)
    items.insert(before, Item(flawed, "good", name="flawed.png"))
    (conflict,) = blank.teach_all(items, **QUICK).conflicts
    assert conflict.startswith("flawed.png") and conflict in blank.snapshot().conflicts()
    assert not blank.teach_all(items).added
    blank.teach(surface(70, "scratch").image, "scratch")
    assert blank.snapshot().conflicts() == [conflict]
    assert "pass" not in verdicts(blank, [flawed, surface(61, "pit").image])
    assert not blank.teach(flawed, "good").conflicts
    assert blank.inspect(flawed).verdict == "pass"


def test_a_flawed_image_in_a_later_folder_of_good_ones_is_no_correction(taught):
    flawed = surface(60, "pit").image
    lesson = taught.teach_all([Item(image, "good") for image in (good(20), flawed, good(21), good(22))])
    assert "far from the other good examples" in lesson.conflicts[0]
    assert taught.inspect(flawed).verdict == "fail"


def test_late_examples_of_a_new_look_are_learned_and_survive_forgetting_the_first(blank):
    later = [Item(finish("turned", seed), "good") for seed in range(8)]
    blank.teach_all([*(Item(finish("polished", seed), "good") for seed in range(70)), *later], **QUICK)
    blank.forget(blank.examples[0])
    assert verdicts(blank, (finish("turned", seed) for seed in range(100, 106))).count("pass") >= 4
    assert blank.inspect(cv2.circle(finish("polished", 100).copy(), (40, 40), 8, 0, -1)).verdict == "fail"


def test_each_region_has_the_name_of_its_own_defect_and_follows_its_shape(taught):
    def marked(seed, pit=None, line=None):
        image, mask = good(seed).copy(), np.zeros((160, 160), np.uint8)
        for canvas, dark, light in ((image, 20, 250), (mask, 255, 255)):
            if pit:
                cv2.circle(canvas, pit, 7, dark, -1)
            if line:
                cv2.line(canvas, line, (line[0] + 60, line[1] + 50), light, 2)
        return image, mask

    for seed in (60, 61):
        for label, (image, mask) in {
            "pit": marked(seed, (seed, 90)),
            "scratch": marked(seed + 5, None, (seed, 20)),
        }.items():
            taught.teach(image, label, mask=mask)
    regions = {
        region.label: region for region in taught.inspect(marked(70, (35, 35), (80, 95))[0]).tasks[0].regions
    }
    assert inside(regions["pit"].box, (35, 35)) and inside(regions["scratch"].box, (110, 120))
    _, _, width, height = regions["scratch"].box
    assert cv2.contourArea(np.array(regions["scratch"].outline)) < 0.7 * width * height


def test_the_limit_is_set_by_one_key_at_a_time(taught):
    assert "nothing is known of escapes" in described(taught)
    taught.configure(limit=7.5)
    assert taught.inspect(good(50)).tasks[0].limit == 7.5
    taught.configure(escapes=0.02)
    assert taught.inspect(good(50)).reason == "teach 3 more bad images, to set the limit by escapes"
    taught.teach_all(Item(surface(seed, "pit").image, "pit") for seed in range(60, 63))
    assert "for 2% escapes" in described(taught) and "3 of 3 bad parts are caught" in described(taught)
    assert taught.inspect(surface(64, "pit").image).verdict == "fail"
    with pytest.raises(JobError, match="keep one of them"):
        taught.configure(limit=2, false_rejects=0.1)


def test_real_specks_in_paper_are_told_from_good_paper(blank):
    blank.teach_all(find_examples([real_data("paper") / "teach" / "good"], "good")[:16])
    tests = find_examples([real_data("paper") / "test"])[::4]
    results, is_good = (
        [blank.inspect(item.image) for item in tests],
        np.array([item.label == "good" for item in tests]),
    )
    scores, passed = (
        np.array([each.tasks[0].score for each in results]),
        np.array([each.verdict == "pass" for each in results]),
    )
    assert auroc(scores[is_good], scores[~is_good]) > 0.95
    assert passed[is_good].mean() >= 0.8 and passed[~is_good].mean() <= 0.3
