import json

import cv2
import numpy as np
import pytest
from samples import noisy, real_data

from partsight.sense.pattern import Locator
from partsight.sense.pattern.cells import Cells
from partsight.sense.pose import Pose, wrap_angle

MIDDLE = (49.5, 49.5)


def hook():
    image = np.zeros((100, 100), np.uint8)
    cv2.ellipse(image, (50, 50), (36, 30), 0, 40, 320, 255, 7, cv2.LINE_AA)
    cv2.line(image, (14, 50), (34, 58), 255, 6, cv2.LINE_AA)
    return cv2.circle(image, (77, 31), 8, 255, -1, cv2.LINE_AA)


def label(seed=0, level=120, contrast=30):
    texture = cv2.GaussianBlur(np.random.default_rng(seed).standard_normal((100, 100)), (0, 0), 2.5)
    return (level + contrast * texture / texture.std()).clip(0, 255).astype(np.uint8)


def scene(*placed, size=(420, 320)):
    layers = [
        cv2.warpAffine(image, pose.matrix(MIDDLE), size, flags=cv2.INTER_CUBIC) for image, pose in placed
    ]
    return np.max(layers, axis=0)


def teach(image):
    return Locator.teach([np.pad(image, 20)], (20, 20, 100, 100))


def assert_found(finding, poses):
    assert len(finding.matches) == len(poses), finding.reason
    for pose in poses:
        nearest = min(finding.matches, key=lambda match: abs(match.pose.centre - pose.centre)).pose
        assert abs(nearest.centre - pose.centre) < 1 and abs(wrap_angle(nearest.angle - pose.angle)) < 1.5


@pytest.fixture(scope="module")
def hooks():
    return teach(hook())


@pytest.mark.parametrize("angle", [25, 100, 170, -70])
def test_parts_that_lie_across_each_other_are_both_found(hooks, angle):
    poses = [Pose(150, 150, 10), Pose(172, 168, angle)]
    finding = hooks.find(noisy(scene(*((hook(), pose) for pose in poses))), 5)
    assert_found(finding, poses)
    assert not finding.unplaced and finding.reason.startswith("no further copy was found")


@pytest.mark.parametrize("angle", [0, 77, -140])
def test_one_part_is_never_read_twice(hooks, angle):
    finding = hooks.find(noisy(scene((hook(), pose := Pose(200, 150, angle)))), 101, min_score=0.25)
    assert_found(finding, [pose])


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_a_degraded_copy_that_is_found_alone_is_found_beside_crisp_ones(seed):
    locator, pose = teach(label()), Pose(340, 240, 50 * seed)
    worn = cv2.addWeighted(label(), 0.35, label(seed), 0.3, 0)
    crisp = [Pose(70 + 130 * (index % 3), 75 + 150 * (index // 3), 20 * index) for index in range(5)]
    assert_found(locator.find(noisy(scene((worn, pose)))), [pose])
    assert_found(
        locator.find(noisy(scene((worn, pose), *((label(), at) for at in crisp))), 6), [pose, *crisp]
    )


def test_every_saturated_copy_gets_its_second_opinion():
    pale, poses = (
        label(level=205, contrast=12),
        [Pose(80 + 130 * index, 150, 40 * index) for index in range(3)],
    )
    locator = Locator.teach([pale], (5, 5, 90, 90))
    assert_found(locator.find(noisy(1.35 * scene(*((pale, pose) for pose in poses))), 4), poses)


def test_the_work_follows_the_copies_that_are_there_and_not_the_number_asked_for(hooks, monkeypatch):
    image, fitted, fit = noisy(scene((hook(), Pose(90, 90, 5)), (hook(), Pose(300, 200, 95)))), [], Cells.fit

    def counting(self, pyramid, poses, *arguments, **options):
        fitted[-1] += len(poses)
        return fit(self, pyramid, poses, *arguments, **options)

    monkeypatch.setattr(Cells, "fit", counting)
    for count in (3, 101):
        fitted.append(0)
        assert len(hooks.find(image, count).matches) == 2
    assert fitted[0] == fitted[1] > 0


@pytest.mark.parametrize("name", ["000.png", "001.png", "004.png"])
def test_real_crowds_are_counted_through_a_job(job, name):
    folder = real_data("patterns")
    truth = json.loads((folder / "truth.json").read_text())[name]
    height, width = cv2.imread(str(folder / truth["template"])).shape[:2]
    job.teach(folder / truth["template"], kind="locate", box=(0, 0, width, height))
    for count in (truth["count"], "any"):
        job.configure(count=count)
        result = job.inspect(folder / name)
        assert (result.verdict, len(result.parts)) == ("pass", truth["count"]), result.reason


def test_the_gap_between_two_parts_is_not_a_further_one():
    folder = real_data("patterns")
    template, image = (cv2.imread(str(folder / name), 0) for name in ("000_template.png", "000.png"))
    finding = Locator.teach([template]).find(image[760:1040, 560:880], 5, min_score=0.3)
    assert [round(match.pose.angle / 90) for match in finding.matches] == [0, 0]
