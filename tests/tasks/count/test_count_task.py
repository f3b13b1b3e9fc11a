"""The `count` kind through a job. The images are simulated, but for those of the last test."""

import json
import shutil

import cv2
import numpy as np
import pytest
from samples import inside, real_data
from simulated_things import boxed, scene

from partsight import Job
from partsight.errors import ImageError, JobError
from partsight.jobs.items import Annotation
from partsight.learn.counting import training
from partsight.learn.counting.counter import Counter
from partsight.learn.counting.peaks import Peaks, find_peaks
from partsight.tasks.kinds import values_of

SMALL = {"size": (200, 160)}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    with Job.create(tmp_path_factory.mktemp("count") / "job") as job:
        lessons = [boxed(*scene(seed, count, holes=2)) for seed, count in enumerate((5, 3, 0))]
        assert not job.teach_all(lessons, kind="count").conflicts
    return job.path


@pytest.fixture
def counter(folder, tmp_path):
    with Job.open(shutil.copytree(folder, tmp_path / "copy")) as job:
        yield job


@pytest.fixture
def quick(monkeypatch):
    """Train on few views, where the teaching is the point and not the accuracy."""
    monkeypatch.setattr(training, "_VIEWS", 6)
    monkeypatch.setattr(training, "_PROTOTYPES", 96)


def count_in(job, image):
    return job.inspect(image).tasks[-1].count


@pytest.mark.parametrize(("count", "touching"), [(0, False), (1, False), (7, False), (16, True)])
def test_each_thing_gets_a_region_and_no_hole_does(counter, count, touching):
    image, boxes = scene(50 + count, count, touching=touching, holes=2, light=0.3)
    (result,) = counter.inspect(image).tasks
    assert result.count == len(result.regions) == count
    for x, y, width, height in boxes:
        assert any(inside(region.box, (x + width / 2, y + height / 2)) for region in result.regions)
    assert {region.label for region in result.regions} <= {"washer"}


def test_nothing_passes_until_it_has_limits_and_then_they_decide(counter):
    images = [scene(60, count, light=0)[0] for count in (2, 3, 4, 5)]
    assert {result.verdict for result in counter.inspect_many(images)} == {"review"}
    counter.configure("count", low=3, high=4, bins={"too few": 7})
    results = counter.inspect_many(images)
    assert [result.verdict for result in results] == ["fail", "pass", "pass", "fail"]
    assert (results[0].reason, results[0].bin) == ("too few: 2, not 3 to 4", 7)
    assert values_of(results[3].parts[0]) == {("count", "count"): 5}
    with pytest.raises(JobError, match="above high"):
        counter.configure("count", low=5)


def test_a_dark_frame_does_not_pass_for_an_empty_one(counter):
    counter.configure("count", high=0)
    assert counter.inspect(scene(61, 0, holes=2)[0]).verdict == "pass"
    assert counter.inspect(scene(61, 3)[0] // 20).verdict == "review"


@pytest.mark.parametrize(
    ("share", "high", "verdict"), [(1.05, 9, "review"), (0.95, 2, "fail"), (1.3, 9, "pass")]
)
def test_a_pass_never_hangs_on_a_doubtful_thing(counter, monkeypatch, share, high, verdict):
    def find(self, pixels):
        return Peaks(np.array([(50.0, 50), (150, 50)]), self.threshold * np.array([2, share]))

    monkeypatch.setattr(Counter, "find", find)
    counter.configure("count", low=2, high=high)
    assert counter.inspect(scene(0, 5, holes=2)[0]).verdict == verdict


def test_a_wrong_count_is_corrected_by_teaching_the_image_again(job, quick):
    image, boxes = scene(1, 3, **SMALL)
    job.teach_all([boxed(image, boxes[:2])], kind="count")
    job.teach(image, "washer", box=boxes[2])  # a missed one is added
    assert len(job.examples[0].regions) == count_in(job, image) == 3
    job.teach_all([boxed(image, boxes[:2])])  # boxes on known places replace them all
    assert len(job.examples[0].regions) == count_in(job, image) == 2
    job.teach(image, "none")
    assert not job.examples[0].regions and job.inspect(image).reason.startswith("no thing has been boxed")


@pytest.mark.parametrize("form", ["mask", "polygons"])
def test_outlines_serve_as_boxes(job, quick, form):
    image, boxes = scene(1, 3, **SMALL)
    polygons = [[(x, y), (x + w, y), (x + w, y + h), (x, y + h)] for x, y, w, h in boxes]
    mask = cv2.fillPoly(np.zeros(image.shape[:2], np.uint8), np.array(polygons), 255)
    marks = {"mask": mask} if form == "mask" else {"regions": [Annotation(polygon=one) for one in polygons]}
    assert not job.teach(image, "washer", kind="count", **marks).conflicts
    assert count_in(job, image) == 3


def test_a_lookalike_is_unlearned_from_an_image_with_none(job, quick):
    job.teach_all([boxed(*scene(1, 3, **SMALL))], kind="count")
    nuts = scene(2, 3, "nut", **SMALL)[0]
    assert count_in(job, nuts) > 0
    job.teach(nuts, "none")
    assert (count_in(job, nuts), count_in(job, scene(1, 3, **SMALL)[0])) == (0, 3)


def test_an_image_without_boxes_is_not_taken_for_empty_unless_its_label_says_so(counter):
    with pytest.raises(ImageError, match="box every thing"):
        counter.teach(scene(70, 4)[0], "good")
    assert "was not learned" in counter.teach(image := scene(70, 4)[0], "one short").conflicts[0]
    assert count_in(counter, image) == 4


def test_it_counts_on_each_part_of_a_tray_at_any_angle(job, quick):
    def tray(*parts):
        image, boxes = np.full((260, 520, 3), 20, np.uint8), []
        for place, (seed, count, angle) in enumerate(parts):
            part, own = scene(seed, count, size=(130, 130), radius=11, light=0)
            part = cv2.copyMakeBorder(part, 20, 10, 10, 10, cv2.BORDER_CONSTANT, value=(230, 230, 230))
            part[4:16, 10:70] = 20
            pose = cv2.getRotationMatrix2D((75, 80), angle, 1) + np.outer((55 + 260 * place, 50), (0, 0, 1))
            cv2.warpAffine(part, pose, (520, 260), image, borderMode=cv2.BORDER_TRANSPARENT)
            boxes += [(*(pose @ (x + 21, y + 31, 1) - 11).astype(int).tolist(), 23, 23) for x, y, *_ in own]
        return image, boxes

    job.teach(tray((0, 0, 0), (0, 0, 0))[0], kind="locate", box=(49, 44, 162, 172), count=2)
    job.teach_all([boxed(*tray((1, 3, 0), (2, 2, 40)))], kind="count", low=3, high=3)
    parts = job.inspect(tray((3, 3, -25), (4, 1, 100))[0]).parts
    assert [(part.tasks[1].count, part.verdict == "pass") for part in parts] == [(3, True), (1, False)]
    assert parts[1].tasks[1].regions[0].box[0] > 260


def test_a_ridge_is_one_peak_and_two_bumps_are_two():
    heat = np.zeros((12, 12), np.float32)
    heat[2, 2:6], heat[8, 2:6] = (0.8, 0.75, 0.75, 0.8), (0.8, 0.3, 0.3, 0.8)
    assert sorted(find_peaks(heat, 14).points[:, 1]) == [16, 64, 64]


def test_real_screws_are_counted_from_three_images(job):
    folder = real_data("screw-holes")
    boxes, truth = (json.loads((folder / f"{name}.json").read_text()) for name in ("boxes", "truth"))
    job.teach_all([boxed(folder / name, own, "screw") for name, own in boxes.items()], kind="count")
    names = sorted(truth.keys() - boxes.keys())[::3]
    assert [count_in(job, folder / name) for name in names] == [truth[name]["count"] for name in names]
