import cv2
import numpy as np
import pytest

from partsight import Job, JobError
from partsight.jobs.lessons import Item

ATTENTIVE = {"features": "pixels", "framing": "off", "smallest_defect": 6, "attention": 2}


def sheet(seed, *pits):
    rng = np.random.default_rng(seed)
    marks = cv2.blur(rng.normal(size=(600, 800)), (15, 1))
    image = 130 + 25 * marks + rng.normal(0, 2, marks.shape)
    for place in pits:
        cv2.circle(image, place, 5, 50, -1)
    return image.astype(np.uint8)


@pytest.fixture(scope="module")
def attentive(tmp_path_factory):
    with Job.create(tmp_path_factory.mktemp("attention")) as job:
        job.teach_all([Item(sheet(seed), "good") for seed in range(8)], false_rejects=0.005, **ATTENTIVE)
        yield job


@pytest.mark.parametrize("pits", [[], [(400, 300)], [(12, 588)], [(100, 90), (700, 500)]])
def test_a_few_fields_find_each_flaw_once(attentive, pits):
    (task,) = attentive.inspect(sheet(20, *pits)).tasks
    centres = sorted((x + w / 2, y + h / 2) for x, y, w, h in (each.box for each in task.regions))
    assert task.verdict == ("fail" if pits else "pass")
    assert np.array(centres) == pytest.approx(np.array(pits), abs=20)
    assert sum(each.values.size for each in task.heat) < 0.5 * (600 * 800 / 10**2)


def test_a_flaw_too_broad_to_stand_out_is_still_rejected(attentive):
    stain = 40 * np.outer(np.hanning(600), np.hanning(800))
    assert attentive.inspect((sheet(21) - stain).astype(np.uint8)).verdict == "fail"


def test_attention_is_the_same_after_reopening(attentive):
    with Job.open(attentive.path) as reopened:
        assert reopened.inspect(sheet(22, (50, 50))).tasks == attentive.inspect(sheet(22, (50, 50))).tasks


def test_attention_needs_a_scale(job):
    with pytest.raises(JobError, match="smallest_defect"):
        job.teach(sheet(0), "good", attention=2)
