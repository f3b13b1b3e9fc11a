import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from simulated_parts import partsight
from stripes import DETECTOR, IHDR, part, parts, write_folder

from partsight import Job
from partsight.evaluation.metrics import Rate
from partsight.evaluation.runs import cross_validate, evaluate
from partsight.evaluation.tradeoff import operating_points, shortlist
from partsight.evaluation.trials import Trial
from partsight.jobs.lessons import Item

MIXED = parts("good", range(100, 105)) + parts("good", [105], spot=110)
MIXED += parts("spot", range(106, 109), spot=110) + parts("spot", [109, 110])


@pytest.fixture(scope="module")
def detector(tmp_path_factory):
    with Job.create(tmp_path_factory.mktemp("detector")) as job:
        job.teach_all(parts("good", range(12)) + parts("spot", [50, 51], spot=110), **DETECTOR)
        yield job


def present(evaluation):
    (point,) = [point for point in evaluation.tradeoff if point.limit == evaluation.limit]
    return point.false_rejects, point.escapes


@given(st.lists(st.tuples(st.floats(0.5, 4), st.booleans()), min_size=1, max_size=30), st.floats(1, 3))
def test_each_row_counts_what_its_limit_would_give(scored, limit):
    trials = [
        Trial(
            "",
            "",
            good,
            "pass" if score <= limit else "fail",
            "",
            None,
            "",
            0,
            score,
            limit,
            limit_decides=True,
        )
        for score, good in scored
    ]
    points = operating_points(trials, limit)
    for cut, false_rejects, escapes in points:
        assert false_rejects.count == sum(good and score > cut for score, good in scored)
        assert escapes.count == sum(not good and score <= cut for score, good in scored)
    assert (points[0].escapes.count, points[-1].false_rejects.count) == (0, 0)
    rows = shortlist(points, limit)
    assert limit in [row.limit for row in rows]
    assert (rows[0].escapes.count, rows[-1].false_rejects.count) == (0, 0)


def test_the_table_is_on_the_terminal_in_the_report_and_in_the_json(detector, tmp_path):
    folder, report = write_folder(tmp_path / "parts", MIXED), tmp_path / "report.html"
    assert "(now)" in partsight("evaluate", detector.path, folder, "--report", report).stdout
    assert "(now)" in report.read_text("utf-8")
    figures = json.loads(partsight("evaluate", detector.path, folder, "--json").stdout)
    assert {
        "limit": detector.inspect(part(100)).tasks[0].limit,
        "false_rejects": figures["false_reject"]["rate"],
        "escapes": figures["false_accept"]["rate"],
    } in figures["tradeoff"]


def test_a_frame_that_cannot_be_judged_is_rejected_at_every_limit(detector):
    evaluation = evaluate(detector, [*MIXED, Item(np.zeros_like(part(0)), "good")])
    assert evaluation.tradeoff[-1].false_rejects == Rate(1, 7)
    assert present(evaluation) == (evaluation.rates.false_reject, evaluation.rates.false_accept)


def test_folds_are_scaled_to_the_jobs_own_limit(detector):
    evaluation = cross_validate(detector)
    assert evaluation.limit == detector.inspect(part(100)).tasks[0].limit
    assert present(evaluation) == (evaluation.rates.false_reject, evaluation.rates.false_accept)


def test_there_is_no_table_where_no_limit_decides(job):
    job.teach_all(parts("a", range(4)) + parts("b", range(4), level=60), passing="a", **IHDR)
    assert evaluate(job, parts("a", [9]) + parts("b", [9], level=60)).tradeoff == []
    assert cross_validate(job, 2).tradeoff == []
