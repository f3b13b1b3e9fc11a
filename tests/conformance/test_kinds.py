"""What every kind of task has to do. A toy kind runs with them, and shows that the registry is enough."""

import csv
import json
import pickle
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from conformance.kind_samples import SAMPLES
from toy_kind import ToyTask

import partsight
from partsight import Job, Result
from partsight.jobs import settings
from partsight.jobs.advice.readiness import findings
from partsight.render.overlay import marks_in, summary
from partsight.render.spreadsheet import ENCODING, result_sheet
from partsight.station.settings import settings_for
from partsight.station.station import Station
from partsight.tasks.base import Frame
from partsight.tasks.kinds import KINDS, kind_of, values_of


@pytest.fixture(scope="module", params=[*KINDS, "glare"])
def case(request, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch, Job.create(tmp_path_factory.mktemp("kind") / "job") as job:
        patch.setitem(KINDS, "glare", ToyTask)
        sample = SAMPLES[request.param]()
        lesson = job.teach_all(sample.items, kind=request.param, strict=True, **sample.keys)
        assert lesson.task == KINDS[request.param].default_name
        yield job, job.snapshot().tasks[lesson.task], sample
    settings.parse.cache_clear()


def test_it_passes_a_good_part_and_stops_a_bad_one_with_a_reason(case):
    job, step, sample = case
    good, bad = job.inspect_many([sample.good, sample.bad])
    assert (good.verdict, good.reason) == ("pass", "")
    assert bad.verdict in ("fail", "review") and bad.reason
    assert [(task.name, task.kind) for task in good.tasks] == [(step.name, step.settings.kind)]


@pytest.mark.parametrize("level", [0, 255])
def test_it_never_passes_a_blank_frame(case, level):
    job, _, sample = case
    assert job.inspect(np.full_like(sample.good, level)).verdict in ("fail", "review")


def test_it_passes_nothing_before_it_is_taught(case, blank):
    _, step, sample = case
    blank.configure("new", kind=step.settings.kind)
    assert blank.inspect(sample.good).verdict in ("fail", "review")
    assert blank.snapshot().describe("new")


def test_it_only_reads_the_frame_and_answers_alike_in_any_thread(case):
    _, step, sample = case
    pixels = sample.bad.copy()
    pixels.flags.writeable = False
    frames = [Frame(pixels) for _ in range(3)]
    with ThreadPoolExecutor(3) as pool:
        first, *others = pool.map(step.task.inspect, frames)
    assert others == [first, first] and not any(frame.results for frame in frames)


def test_its_examples_alone_give_the_same_task(case, tmp_path):
    job, _, sample = case
    before = job.inspect(sample.bad)
    copy = shutil.copytree(job.path, tmp_path / "copy", ignore=shutil.ignore_patterns("cache", "*-shm"))
    with Job.open(copy) as rebuilt:
        after = rebuilt.inspect(sample.bad)
    assert (after.state, after.tasks) == (before.state, before.tasks)


def test_its_result_survives_json_and_another_process(case):
    job, _, sample = case
    for result in job.inspect_many([sample.good, sample.bad]):
        stored = Result.from_dict(json.loads(json.dumps(result.to_dict(), allow_nan=False)))
        assert stored == result == pickle.loads(pickle.dumps(result))
        assert summary(stored.tasks[0]) == summary(result.tasks[0]) != ""
        assert partsight.draw(sample.bad, stored).ndim == 3


def test_it_reaches_the_spreadsheet_and_the_plc(case, tmp_path):
    job, step, sample = case
    results = job.inspect_many([sample.good, sample.bad, b"no image"])
    with result_sheet(tmp_path / "results.csv", job.snapshot()) as sheet:
        for result in results:
            sheet.add(result)
    with (tmp_path / "results.csv").open(encoding=ENCODING) as file:
        rows = list(csv.DictReader(file))
    assert [row[f"{step.name} verdict"] for row in rows] == ["pass", results[1].verdict, ""]
    assert tuple(values_of(results[0].parts[0])) == job.snapshot().measurement_names
    assert kind_of(task := results[0].tasks[0]).limit_ratio(task) <= 1


def test_its_marks_are_drawn_on_the_overlay(case):
    job, _, sample = case
    for image in (sample.good, sample.bad):
        result = job.inspect(image)
        picture = partsight.draw(image, result)[:300].astype(int)
        has_colour = np.ptp(picture[:, :300], axis=2).max() > 80
        assert has_colour == any(True for _ in marks_in(result)) or image.ndim == 3


def test_its_form_holds_settings_that_can_be_saved(case):
    job, step, _ = case
    assert all(advice.text for advice in findings(job.snapshot()))
    assert step.task.label_issues().keys() <= {example.id for example in job.examples}
    values = {field.key: field.value for field in step.task.form()}
    assert not values or job.rehearse(lambda trial: trial.configure(step.name, **values)).tasks[step.name]


def test_it_reaches_the_history(case):
    job, _, sample = case
    with Station(settings_for(job.path)) as station:
        inspected = station.loop.inspect(sample.bad)
        (record,) = station.history.search()
    assert Result.from_dict(record.result).tasks == inspected.result.tasks == job.inspect(sample.bad).tasks
