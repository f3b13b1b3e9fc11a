import shutil

import pytest
from stripes import IHDR, dial, part, parts

from partsight import Job
from partsight.jobs.lessons import Item
from partsight.sense.pose import wrap_angle
from partsight.tasks import incremental as growth

DIALS = [Item(dial(angle, seed), f"dial/{angle:03}deg") for seed in range(2) for angle in range(0, 360, 20)]


@pytest.mark.parametrize("features", ["pixels", "fft"])
def test_verdicts_go_by_the_superclass(job, features):
    items = parts("good/light", range(6)) + parts("good/dark", range(6), level=70)
    job.teach_all(items + parts("spot", range(6), spot=110), **IHDR | {"features": features})
    results = [job.inspect(each) for each in (part(9), part(9, level=70), part(9, spot=110), dial(0))]
    assert [each.verdict for each in results] == ["pass", "pass", "fail", "review"]
    assert [each.tasks[0].label for each in results[:3]] == ["good/light", "good/dark", "spot"]


def test_angles_fall_between_the_taught_ones_and_wrap(job):
    job.teach_all(DIALS, passing="all", **IHDR)
    for angle in (10, 128, 350, 357):
        assert abs(wrap_angle(job.inspect(dial(angle, 5)).tasks[0].angle - angle)) < 5


def test_one_example_is_enough_to_start(job):
    job.teach(part(0), "good", **IHDR)
    assert [job.inspect(each).verdict for each in (part(0), dial(0))] == ["pass", "review"]


def test_a_job_answers_alike_after_reopening_relearning_and_undo(job, monkeypatch):
    def answers(opened):
        return [opened.inspect(dial(angle, 7)).tasks for angle in (5, 111, 250)]

    for name in ("_SAVE_NOW", "_SAVE_ON_CLOSING"):
        monkeypatch.setattr(growth, name, -1)
    job.teach_all(DIALS[:33], passing="all", **IHDR)
    for item in DIALS[33:]:
        job.teach(item.image, item.label)
    before = answers(job)
    with Job.open(job.path) as restored:
        assert answers(restored) == before
    shutil.rmtree(job.path / "cache")
    with Job.open(job.path) as relearned:
        assert answers(relearned) == before
    job.teach(dial(111, 7), "other")
    assert answers(job) != before
    job.undo()
    assert answers(job) == before
