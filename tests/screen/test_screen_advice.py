"""What the pages ask of a job, without a browser."""

import numpy as np
import pytest
from screen.setup_kit import JARGON
from station.station_kit import bad, good

from partsight.errors import JobError
from partsight.images import encode_png
from partsight.jobs.advice.label_issues import find_label_issues
from partsight.jobs.advice.nearest_good_example import nearest_good
from partsight.jobs.advice.readiness import findings
from partsight.jobs.job import Job
from partsight.jobs.lessons import Item
from partsight.jobs.teaching.batches import PartType, plan_batch
from partsight.jobs.teaching.drawing import add_ignored_area, add_task
from partsight.screen.parts import judge_part
from partsight.simulator.parts import Plate
from partsight.simulator.scene import photograph
from partsight.tasks.kinds import KINDS


@pytest.fixture
def job(tmp_path):
    with Job.create(tmp_path / "job") as made:
        yield made


def test_the_nearest_good_example_is_the_part_before_it_was_marked(job):
    job.teach_all([Item(good(seed), "good", name=str(seed)) for seed in range(12)], features="pixels")
    marked = good(7)
    marked[40:48, 40:48] = 255
    pair = nearest_good(job, job.snapshot(), marked, job.inspect(marked))
    assert pair.example.name == "7"
    assert np.mean(np.abs(pair.good.astype(int) - pair.spot) <= 2) > 0.7
    assert nearest_good(job, job.snapshot(), good(3), job.inspect(good(3))) is None


def test_a_bad_part_among_the_first_good_ones_is_suspected(job):
    images = [*map(good, range(5)), bad(), *map(good, range(5, 15))]
    job.teach_all([Item(each, "good") for each in images], features="pixels")
    assert list(find_label_issues(job.snapshot())) == [job.examples[5].id]
    job.forget(job.examples[5])
    assert not find_label_issues(job.snapshot())


def test_a_type_with_the_wrong_name_is_suspected(job):
    items = [Item(good(seed), "plain") for seed in range(8)] + [
        Item(bad(seed), "spot") for seed in range(8, 16)
    ]
    job.teach_all([*items, Item(bad(99), "plain")], features="pixels", passing="plain")
    assert find_label_issues(job.snapshot()) == {job.examples[-1].id: "It looks like “spot”."}


def test_something_is_missing_exactly_while_no_part_can_pass(job):
    verdicts = set()
    for seed in range(12):
        missing = any(each.state == "missing" for each in findings(job.snapshot()))
        verdicts.add(verdict := job.inspect(good(0)).verdict)
        assert missing == (verdict == "review")
        job.teach(good(seed), "good", features="pixels")
    assert verdicts == {"review", "pass"}


def test_a_view_is_drawn_on_and_judged_without_the_others(job):
    for view in ("top", "side"):
        job.teach_all(
            [Item(good(seed), "good") for seed in range(8)], task=view, view=view, features="pixels"
        )
    add_ignored_area(job, "side", encode_png(good()), (0, 0, 9, 9), "engineer")
    assert [task.ignore for task in job.contents.settings.tasks.values()] == [(), ((0, 0, 9, 9),)]
    for image, verdict in ((good(3), "pass"), (bad(), "fail")):
        part = judge_part(job.snapshot(), image, only_view="side")
        assert (part.result.verdict, [task.name for task in part.result.tasks]) == (verdict, ["side"])
    assert judge_part(job.snapshot(), {"side": good(3)}).result.verdict == "error"


def test_a_part_that_is_located_later_is_followed_by_the_earlier_tasks(job):
    images = [photograph(Plate(seed=seed)).image for seed in range(8)]
    job.teach_all([Item(each, "good") for each in images], features="pixels")
    add_task(job, "locate", encode_png(images[0]), (135, 120, 370, 240), "engineer", "main")
    tasks = job.contents.settings.tasks
    assert list(tasks) == ["part", "surface"] and tasks["surface"].follows == "part"
    assert tasks["surface"].features == "pixels" and len(job.contents.examples_of("surface")) == 8
    with pytest.raises(JobError, match="The task surface depends on part, so remove surface first"):
        job.forget_task("part")
    with pytest.raises(JobError, match="Draw on"):
        add_ignored_area(job, "surface", encode_png(images[1]), (0, 0, 9, 9), "engineer")


def test_good_parts_go_to_each_task_that_learns_from_them(job):
    def planned(views, **types):
        return [(lesson.task, lesson.label) for lesson in plan_batch(job.contents, views, types)]

    assert planned(["top", "side"]) == [("top-surface", "good"), ("side-surface", "good")]
    job.configure("kit", kind="count", view="top")
    assert planned(["top", "side"]) == [("side-surface", "good")]
    for name, kind in (("size", "measure"), ("mark", "code"), ("type", "classify")):
        job.configure(name, kind=kind, view="top")
    job.configure("only a", kind="defects", view="top", when={"type": "a"})
    always = [("size", "good"), ("mark", "good")]
    assert planned(["top"], type=PartType("a", True)) == [*always, ("type", "a"), ("only a", "good")]
    assert planned(["top"], type=PartType("b", True)) == [*always, ("type", "b")]
    assert planned(["top", "side"], type=PartType("a", False)) == [("type", "a")]


@pytest.mark.parametrize("kind", KINDS)
def test_an_untaught_task_speaks_without_keys_or_commands(job, kind):
    assert job.configure("new", kind=kind).summary == "added the task new"
    said = [job.inspect(good()).reason, *(advice.text for advice in findings(job.snapshot()))]
    said += [f"{field.label} {field.hint}" for field in job.snapshot().tasks["new"].task.form()]
    assert not [words for words in said if JARGON.search(words)]
