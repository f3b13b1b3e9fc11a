import cv2
import numpy as np
import pytest
from samples import PIXELS, noisy
from simulated_parts import box_around, picture

from partsight import Job
from partsight.jobs.lessons import Item
from partsight.pipeline.step import FURTHER_PART
from partsight.simulator.parts import Plate, Ring

SOUND, EMPTY = picture(Plate(seed=1), 37), picture(None)


@pytest.fixture(scope="module", params=["defects", "measure"])
def following(request, tmp_path_factory):
    with Job.create(tmp_path_factory.mktemp("following")) as job:
        job.teach(picture(Plate()), kind="locate")
        if request.param == "measure":
            job.teach(picture(Plate()), kind="measure", tolerance=1)
        else:
            items = [Item(picture(Plate(seed=seed), 37 * seed), "good") for seed in range(1, 11)]
            job.teach_all(items, false_rejects=0.01, **PIXELS)
        yield job


@pytest.mark.parametrize(
    "other",
    [cv2.circle(picture(Plate(seed=2), 50).copy(), (160, 160), 45, 20, -1), SOUND[::-1], picture(Ring())],
    ids=["flawed", "turned over", "another product"],
)
def test_a_second_part_stops_the_frame(following, other):
    for pair in ((SOUND, other), (other, SOUND)):
        result = following.inspect(np.hstack(pair))
        assert (result.verdict, result.reason, result.bin) == ("review", FURTHER_PART, None)


def test_belt_dirt_and_the_end_of_a_neighbour_are_no_further_parts(following):
    dirty = cv2.circle(EMPTY.copy(), (100, 100), 14, 200, -1)
    for beside in (EMPTY, dirty, picture(Plate(seed=2))[:, :100]):
        assert following.inspect(np.hstack([SOUND, beside])).verdict == "pass"


def test_parts_that_touch_are_two(plate_job):
    plate_job.teach(picture(Plate()), kind="measure", tolerance=1, propose="circles")
    pair = np.vstack([picture(Plate(seed=1))[:226], picture(Plate(seed=2))[94:]])
    assert plate_job.inspect(pair).reason == FURTHER_PART
    plate_job.configure("part", exact=False)
    assert plate_job.inspect(pair).verdict == "pass"


def test_a_second_part_is_found_on_a_cluttered_belt(job):
    def cluttered(image, seed):
        clutter = cv2.GaussianBlur(np.random.default_rng(seed).normal(0, 400, image.shape), (0, 0), 3)
        return noisy(np.where(image > EMPTY.mean() + 30, image, 120 + clutter), seed)

    master = cluttered(picture(Plate()), 0)
    job.teach(master, kind="locate", box=(56, 96, 208, 128))
    job.teach(master, kind="measure", checks={"place": {"y": "part"}}, tolerance=5)
    one = cluttered(picture(Plate(seed=1)), 1)
    assert job.inspect(np.hstack([one, cluttered(EMPTY, 2)])).verdict == "pass"
    assert job.inspect(np.hstack([one, cluttered(picture(Plate(seed=2)), 2)])).reason == FURTHER_PART


def test_a_pattern_may_repeat_on_its_own_part(job):
    def panel(seed):
        image = np.full((200, 320), 120, np.uint8)
        for left in (60, 200):
            cv2.putText(image, "R4", (left, 120), cv2.FONT_HERSHEY_SIMPLEX, 1.5, 190, 4)
        return noisy(image + 60 * np.sin(np.arange(320) / 40), seed)

    job.teach(panel(0), kind="locate", box=(55, 70, 75, 65))
    job.teach(panel(0), kind="measure", checks={"place": {"y": "part"}}, tolerance=5)
    assert job.inspect(panel(1)).verdict == "pass"
    assert job.inspect(np.hstack([panel(1), panel(2)])).reason == FURTHER_PART


def test_a_second_part_stops_a_task_that_measures_between_located_landmarks(job):
    for name, place in (("slot", 20 - 10j), ("hole", -24 + 11j)):
        job.teach(picture(Plate()), kind="locate", task=name, box=box_around(place, 84))
    checks = {"span": {"distance": ["slot", "hole"]}}
    job.teach(picture(Plate()), kind="measure", checks=checks, tolerance=1000, follows=None)
    assert job.inspect(np.hstack([SOUND, picture(Plate(seed=2))])).reason == FURTHER_PART
