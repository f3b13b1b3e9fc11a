import cv2
import numpy as np
import pytest
from simulated_parts import box_around, picture, shot

from partsight import Job
from partsight.errors import JobError
from partsight.render.overlay import draw_overlay
from partsight.simulator.parts import Plate, Ring


def test_the_pose_is_that_of_the_box_centre(job):
    job.teach(picture(Plate()), kind="locate", box=(48, 88, 224, 144))
    truth = shot(Plate(seed=1), 125, 3 + 2j)
    pose = job.inspect(truth.image).tasks[0].pose
    assert (pose.x, pose.y, pose.angle) == pytest.approx((truth.pose.x, truth.pose.y, 125), abs=0.15)


@pytest.mark.parametrize(
    ("image", "reason"),
    [
        (picture(None), "not found"),
        (picture(Ring()), "not found"),
        (picture(Plate(seed=1), 40)[::-1], "turned over"),
    ],
    ids=["empty", "another part", "turned over"],
)
def test_anything_but_the_part_fails_without_a_pose(plate_job, image, reason):
    result = plate_job.inspect(image)
    assert (result.verdict, result.tasks[0].pose) == ("fail", None)
    assert reason in result.reason


@pytest.mark.parametrize(
    ("count", "exact", "verdict"),
    [(2, False, "pass"), (3, False, "fail"), (2, True, "pass"), (1, True, "fail")],
)
def test_copies_are_counted(plate_job, count, exact, verdict):
    plate_job.configure(count=count, exact=exact)
    result = plate_job.inspect(np.hstack([picture(Plate(seed=1), 40), picture(Plate(seed=2), -100)]))
    assert result.verdict == verdict
    assert sorted(round(each.angle) for each in result.tasks[0].poses) == [-100, 40]


def test_a_ring_without_its_notch_reports_its_symmetry_and_can_be_stopped(job):
    job.teach(picture(Ring()), kind="locate")
    notched, plain = picture(Ring(seed=1), 70), picture(Ring(seed=2, notch=0), 70)
    assert job.inspect(plain).tasks[0].symmetry == 0
    job.configure(symmetry=1)
    assert job.inspect(notched).tasks[0].pose.angle == pytest.approx(70, abs=0.5)
    stopped = job.inspect(plain)
    assert (stopped.verdict, stopped.tasks[0].pose) == ("fail", None)


def test_a_square_passes_with_its_own_symmetry(job):
    def square(angle):
        image = np.full((200, 200), 30, np.uint8)
        corners = cv2.boxPoints(((100, 100), (90, 90), -angle))
        return cv2.fillPoly(image, [(16 * corners).astype(np.int32)], 200, cv2.LINE_AA, 4)

    job.teach(square(0), kind="locate", symmetry=4)
    task = job.inspect(square(110)).tasks[0]
    assert (task.verdict, task.symmetry, round(task.pose.angle)) == ("pass", 4, 20)


def test_more_examples_raise_the_score_and_a_stranger_is_named(plate_job):
    probe = picture(Plate(seed=9), 10)
    before = plate_job.inspect(probe).tasks[0].score
    for seed in (1, 2, 3):
        plate_job.teach(picture(Plate(seed=seed), 50 * seed), kind="locate")
    assert plate_job.inspect(probe).tasks[0].score > before
    assert "was not learned" in plate_job.teach(picture(None), kind="locate").conflicts[0]


def test_a_bare_box_is_refused_and_leaves_no_task(job):
    with pytest.raises(JobError, match="cannot be located"):
        job.teach(np.full((100, 100), 90, np.uint8), kind="locate", box=(10, 10, 60, 60))
    assert not job.contents.settings.tasks


def test_undo_and_reopening_give_the_same_results(plate_job):
    probe = picture(Plate(seed=9), 10)
    plate_job.teach(picture(Plate()), kind="measure", tolerance=1)
    before = plate_job.inspect(probe)
    plate_job.teach(picture(Plate(seed=1), 50), kind="locate")
    assert plate_job.inspect(probe).tasks != before.tasks
    plate_job.undo()
    with Job.open(plate_job.path) as reopened:
        for each in (plate_job, reopened):
            assert (each.inspect(probe).tasks, each.inspect(probe).state) == (before.tasks, before.state)


def test_the_image_that_landmarks_are_drawn_on_cannot_be_replaced(plate_job):
    plate_job.teach(picture(Plate()), kind="measure")
    with pytest.raises(JobError, match="regions of size"):
        plate_job.forget(plate_job.examples[0])
    with pytest.raises(JobError, match="regions of size"):
        plate_job.teach(picture(Plate(seed=1), 90), kind="locate", box=box_around(0j, 120))


def test_the_overlay_draws_the_pose_and_the_measurements(plate_job):
    plate_job.teach(picture(Plate()), kind="measure", tolerance=1)
    truth = shot(Plate(seed=1), 30)
    drawn = draw_overlay(truth.image, plate_job.inspect(truth.image))[:400].astype(int)
    red, green, blue = np.moveaxis(drawn, 2, 0)
    assert (blue > red + 100).sum() > 500
    assert (green > blue + 50).sum() > 500


def test_a_further_part_that_is_turned_over_fails_an_exact_count(plate_job):
    plate_job.configure("part", exact=True)
    sound = picture(Plate(seed=1), 20)
    assert plate_job.inspect(np.hstack([sound, picture(None)])).verdict == "pass"
    result = plate_job.inspect(np.hstack([sound, picture(Plate(seed=2), 50)[::-1]]))
    assert (result.verdict, result.reason) == ("fail", "found more than 1")
