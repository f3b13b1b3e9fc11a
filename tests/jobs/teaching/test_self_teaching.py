import shutil
from dataclasses import replace

import pytest
from stripes import DETECTOR, IHDR, part, parts, write_folder
from typer.testing import CliRunner

from partsight import Job, JobError
from partsight.cli import app
from partsight.evaluation.runs import evaluate
from partsight.jobs.teaching import autonomy
from partsight.tasks.classify.task import ClassifyTask


def run_line(job, images):
    return [job.observe(image, job.inspect(image)) for image in images]


def own(job):
    return [each for each in job.examples if each.self_taught]


def fresh(count, start=100, **looks):
    return [part(seed, **looks) for seed in range(start, start + count)]


@pytest.fixture
def learning(job):
    job.teach_all(parts("good", range(12)) + parts("spot", [50], spot=110), self_teach=True, **DETECTOR)
    return job


def test_it_is_off_unless_turned_on(learning):
    learning.configure(self_teach=None)
    revision = learning.revision
    run_line(learning, fresh(12))
    assert learning.revision == revision


def test_only_a_running_line_teaches_and_one_step_removes_it_all(learning, tmp_path):
    folder, items = tmp_path / "parts", parts("good", range(100, 116))
    before, taught = learning.inspect(part(99)), learning.examples
    arguments = ["inspect", str(learning.path), str(write_folder(folder, items))]
    CliRunner().invoke(app, arguments, catch_exceptions=False)
    evaluate(learning, items)
    assert learning.revision == before.revision
    CliRunner().invoke(app, [*arguments, "--learn"], catch_exceptions=False)
    assert {each.label for each in own(learning)} == {"good"}
    CliRunner().invoke(app, ["forget", str(learning.path), "--self-taught"], catch_exceptions=False)
    assert learning.examples == taught
    assert learning.inspect(part(99)).tasks == before.tasks


def test_a_slowly_growing_spot_does_not_make_the_taught_one_pass(learning):
    run_line(learning, [part(100 + step, spot=2 * step) for step in range(40)])
    assert own(learning)
    assert learning.inspect(part(50, spot=110)).verdict == "fail"
    assert learning.inspect(part(51, spot=110)).verdict == "fail"


def test_a_lesson_that_would_pass_a_taught_reject_is_dropped(job, monkeypatch):
    job.teach_all(parts("good", range(8)) + parts("spot", range(20, 28), spot=110), self_teach=True, **IHDR)
    monkeypatch.setattr(ClassifyTask, "worth_learning", lambda *_: True)
    honest = ClassifyTask.tried_on

    def fooled(task, example):
        swayed = any(each.self_taught for each in task.examples)
        return replace(example, answer="good") if swayed else honest(task, example)

    with monkeypatch.context() as patched:
        patched.setattr(ClassifyTask, "tried_on", fooled)
        run_line(job, fresh(3))
    assert not own(job)
    run_line(job, fresh(3))
    assert own(job)


def test_nothing_is_learned_where_rule_and_learner_disagree(job, monkeypatch):
    items = parts("good", range(6)) + parts("spot", range(20, 26), spot=110)
    job.teach_all(items, self_teach=True, rule={"measure": "brightness", "low": 0}, **IHDR)
    monkeypatch.setattr(ClassifyTask, "worth_learning", lambda *_: True)
    run_line(job, fresh(2, spot=110) + fresh(2))
    assert [each.label for each in own(job)] == ["good", "good"]


def test_an_escape_discredits_what_was_self_taught(learning):
    run_line(learning, fresh(12))
    assert own(learning)
    learning.teach(next(each for each in fresh(5, 200) if learning.inspect(each).verdict == "pass"), "spot")
    assert not own(learning)


def test_undo_takes_back_the_persons_last_lesson(learning):
    taught = learning.examples
    learning.teach(part(60), "good")
    run_line(learning, fresh(12))
    assert own(learning)
    learning.undo()
    assert learning.examples == taught


def test_self_taught_examples_age_out_and_a_persons_never_do(learning):
    taught = learning.examples
    learning.configure(self_taught_most=3)
    lessons = [each.lesson for each in run_line(learning, fresh(24)) if each.lesson]
    assert sum(len(each.added) for each in lessons) > 3 >= len(own(learning)) > 0
    old = set(own(learning))
    learning.configure(self_taught_days=1e-12)
    run_line(learning, fresh(2, 300))
    assert not old & set(learning.examples)
    assert learning.examples[: len(taught)] == taught


def test_ageing_out_leaves_past_revisions_as_they_were(learning):
    run_line(learning, fresh(12))
    before, aged = learning.inspect(part(99)), own(learning)
    learning.configure(self_taught_days=1e-12)
    run_line(learning, fresh(2, 300))
    assert aged and not set(aged) & set(learning.examples)
    learning.close()
    shutil.rmtree(learning.path / "cache")
    with Job.open(learning.path) as reopened:
        again = reopened.snapshot_at(before.revision).inspect(part(99))
    assert (again.state, again.tasks) == (before.state, before.tasks)


@pytest.mark.parametrize(
    ("bound", "value", "learned"),
    [("_MOST_DAILY_EXAMPLES", 2, 2), ("_MOST_DAILY_BYTES", 1, 1), ("_LEAST_FREE_BYTES", float("inf"), 0)],
)
def test_self_teaching_cannot_fill_the_disk(learning, monkeypatch, bound, value, learned):
    monkeypatch.setattr(autonomy, bound, value)
    run_line(learning, fresh(24))
    assert len(own(learning)) == learned


def test_drift_rings_for_a_lasting_change_and_not_for_a_few_bad_parts(job):
    job.teach_all(parts("good", range(12)), **DETECTOR)
    assert not any(each.drift for each in run_line(job, fresh(25) + fresh(4, spot=110)))
    assert run_line(job, fresh(30, level=170))[-1].drift


def test_doubtful_parts_wait_for_a_person(job):
    job.teach_all(parts("good", range(6)) + parts("spot", range(20, 26), spot=110), **IHDR)
    dark, bright = part(100, level=50), part(101, level=200)
    assert [each.queued for each in run_line(job, [part(0), dark, dark, bright])] == [False, True, True, True]
    first, second = sorted(each.id for each in job.queue())
    job.resolve(first, "dark")
    job.dismiss(second)
    assert (job.queue(), job.inspect(dark).reason) == ([], "dark")
    with pytest.raises(JobError, match="no part"):
        job.dismiss(second)
