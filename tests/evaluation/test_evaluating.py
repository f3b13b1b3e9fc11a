import json
import re
from dataclasses import replace

import numpy as np
import pytest
from samples import noisy
from sklearn.metrics import cohen_kappa_score
from stripes import DETECTOR, IHDR, dial, part, parts, write_folder
from typer.testing import CliRunner

from partsight import Annotation, Job, JobError
from partsight.cli import app
from partsight.evaluation.acceptance import parse_criterion
from partsight.evaluation.metrics import Rate
from partsight.evaluation.report import render_report
from partsight.evaluation.runs import Options, cross_validate, evaluate, labelled_images
from partsight.jobs.lessons import Item

# One good part that looks bad, and two bad ones that look good.
MIXED = parts("good", range(100, 105)) + parts("good", [105], spot=110)
MIXED += parts("spot", range(106, 109), spot=110) + parts("spot", [109, 110])


def command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture(scope="module")
def detector(tmp_path_factory):
    with Job.create(tmp_path_factory.mktemp("detector")) as job:
        items = parts("good", range(12)) + parts("spot", [50, 51], spot=110)
        job.teach_all(items, false_rejects=0.001, **DETECTOR)
        yield job


def test_the_test_half_is_counted_and_the_job_is_untouched(detector, tmp_path):
    write_folder(tmp_path / "train", parts("good", range(3)))
    write_folder(tmp_path / "test", MIXED)
    revisions = detector.revisions()
    done = command("evaluate", detector.path, tmp_path, "--json", "--report", tmp_path / "new" / "r.html")
    figures = json.loads(done.stdout)
    assert (done.exit_code, figures["images"], figures["cautions"]) == (0, 11, [])
    assert figures["confusion"]["by_side"] == [[5, 2], [1, 3]]
    assert figures["false_accept"]["interval"] == list(Rate(2, 5).interval)
    assert [each["mistake"] for each in figures["mistakes"]] == ["false accept"] * 2 + ["false reject"]
    assert 0.5 < figures["auroc"] < 1 and figures["learned_bytes"] > 0 and figures["agreement"] is None
    page = (tmp_path / "new" / "r.html").read_text("utf-8")
    assert len(re.findall('src="data:image/jpeg', page)) == page.count("src=") == 3
    assert "href=" not in page and figures["state"] in page
    assert (detector.revisions(), detector.queue()) == (revisions, [])


def test_taught_images_and_unusable_files_are_pointed_out(detector, tmp_path):
    write_folder(tmp_path, parts("good", [0, 1, 100]) + parts("spot", [106], spot=110))
    (tmp_path / "spot" / "broken.png").write_bytes(b"no image")
    done = command("evaluate", detector.path, tmp_path)
    assert done.exit_code == 1 and "broken.png" in done.stderr
    assert "2 of the 4 images are among the job's examples" in done.stdout
    assert re.search(r"False accept.*\(0 of 1;", done.stdout)


def test_defects_are_counted_by_name(detector):
    spot, corner = (40, 40, 16, 16), (0, 0, 4, 4)
    items = [
        Item(part(106, spot=110), "spot", regions=[Annotation("SPOT", spot), Annotation("chip", corner)]),
        Item(part(107, spot=110), "dent", spot),
        Item(part(108, spot=110), "Spot"),
        Item(part(109), "spot"),
    ]
    evaluation = evaluate(detector, items)
    assert evaluation.defects == {"chip": (0, 0, 1), "dent": (0, 1, 0), "spot": (2, 0, 1)}
    page = render_report(evaluation)
    assert "Defects by name" in page and re.search(r"framing</td><td>(on|off)<", page)
    assert '<td>self_teach</td><td>false</td><td class="faint">default<' in page


@pytest.mark.parametrize(
    ("items", "criterion", "code"),
    [
        (MIXED, "escapes=40%, false_rejects=0.17", 0),
        (MIXED, "escapes=39.9%", 1),
        (MIXED[:2], "escapes=50%", 1),
    ],
)
def test_an_acceptance_criterion_sets_the_exit_code(detector, tmp_path, items, criterion, code):
    write_folder(tmp_path, items)
    done = command(
        "evaluate", detector.path, tmp_path, "--accept", criterion, "--report", tmp_path / "r.html"
    )
    decision = "Not accepted" if code else "Accepted"
    assert done.exit_code == code and f"\n{decision}\n" in done.stdout
    assert f"<b>{decision}.</b>" in (tmp_path / "r.html").read_text("utf-8")


@pytest.mark.parametrize("text", ["", "escapes=2", "escapes=nan", "escapes=2,5%", "misses=2%", "escapes=-1%"])
def test_a_doubtful_criterion_is_refused(text):
    with pytest.raises(JobError, match="is no criterion"):
        parse_criterion(text)


def test_findings_go_out_as_coco_and_are_labels_only_when_named(detector, tmp_path):
    write_folder(tmp_path, parts("good", [100]) + parts("odd", [106], spot=110))
    assert command("inspect", detector.path, tmp_path, "--coco", tmp_path / "found.json").exit_code == 1
    assert [item.label for item in labelled_images(tmp_path)] == ["good", "odd"]
    assert [item.names for item in labelled_images(tmp_path / "found.json")] == [[], ["spot"]]


def test_other_shots_of_taught_parts_are_pointed_out(detector):
    again = [Item(noisy(part(seed), deviation=1), "good") for seed in (0, 1)]
    assert evaluate(detector, again + MIXED).cautions[0].startswith("2 of the images look like other shots")


def test_folds_have_the_jobs_python_rule_and_leave_its_cache_alone(job):
    job.teach_all(parts("good", range(12)) + parts("spot", [50], spot=110), rule="python", **DETECTOR)
    job.use_rule("surface", lambda pixels: bool(pixels[40:56, 40:56].mean() < 170))
    cached = sorted((job.path / "cache").rglob("*"))
    rates = cross_validate(job).rates
    assert (rates.false_reject, rates.false_accept) == (Rate(0, 12), Rate(0, 1))
    assert sorted((job.path / "cache").rglob("*")) == cached


def test_users_text_stays_text_in_the_report(detector):
    page = render_report(evaluate(detector, [Item(part(100), '<b>é/"x"', name="<script>.png")]))
    assert "&lt;b&gt;é/&#34;x&#34;" in page and "&lt;script&gt;" in page
    assert "<script>" not in page and "<b>é" not in page


def test_repeats_of_named_parts_give_an_agreement_study(detector):
    spots = {"a": [0, 0, 0], "b": [0, 110, 0], "c": [110, 110, 110], "d": [110, 0, 0]}
    items = [
        Item(part(ord(name) * 3 + n, spot), "good" if name < "c" else "spot", name=f"{name}_trial{n}.png")
        for name, shots in spots.items()
        for n, spot in enumerate(shots)
    ]
    evaluation = evaluate(detector, items)
    kappa = cohen_kappa_score(
        [1] * 6 + [0] * 6, [int(not spot) for shots in spots.values() for spot in shots]
    )
    assert evaluation.agreement == (Rate(2, 4), Rate(2, 4), Rate(2, 6), Rate(1, 6), pytest.approx(kappa))
    assert "Attribute agreement study" in render_report(evaluation)
    renamed = [replace(each, name=each.name.replace("_trial", "")) for each in items]
    assert evaluate(detector, renamed).agreement is None
    assert evaluate(detector, renamed, Options(part_names="^[a-d]")).agreement == evaluation.agreement


def test_cross_validation_tests_every_example_once(detector):
    revisions, evaluation = detector.revisions(), cross_validate(detector)
    assert (evaluation.folds, evaluation.rates.false_reject, evaluation.rates.false_accept) == (
        5,
        Rate(0, 12),
        Rate(0, 2),
    )
    assert detector.revisions() == revisions
    assert "Cross-validation" in render_report(evaluation)
    with pytest.raises(JobError, match="too few distinct good parts"):
        cross_validate(detector, folds=2)


def test_cross_validation_keeps_near_duplicates_together(job):
    # The labels mean nothing, so only a leak between shots of one part could get them all right.
    rng = np.random.default_rng(0)
    faces = [np.kron(rng.integers(40, 200, (24, 24)), np.ones((4, 4))) for _ in range(16)]
    items = [
        Item((face + rng.normal(0, 2, face.shape)).astype(np.uint8), "ab"[number % 2])
        for number, face in enumerate(faces)
        for _ in range(2)
    ]
    job.teach_all([*items, Item(dial(0), "lone")], passing="all", **IHDR)
    evaluation = cross_validate(job, folds=4)
    assert len({each.part for each in evaluation.trials}) == 16
    assert evaluation.accuracy.value < 0.8 and evaluation.untested == 1


def test_labels_angles_and_landmarks_are_scored_though_nothing_passes(job):
    def label(angle):
        return f"{'notch' if angle < 180 else 'plain'}/{angle:03}deg"

    job.teach_all([Item(dial(angle), label(angle)) for angle in range(0, 360, 90)], **IHDR)
    shown = [(0, 0), (90, 90), (270, 270), (0, 90), (0, 180)]
    items = [Item(dial(angle, 1 + n), label(truth)) for n, (truth, angle) in enumerate(shown)]
    evaluation = evaluate(job, items, Options(landmark="notch"))
    assert (evaluation.accuracy, evaluation.subclass_accuracy) == (Rate(4, 5), Rate(3, 5))
    assert [each.count for each in evaluation.landmark_errors] == [1, 0, 1, 0]
    assert evaluation.angle_errors["median"] < 20 and evaluation.review == Rate(5, 5)
    assert "Missed (A)" in render_report(evaluation)
    with pytest.raises(JobError, match="no superclass"):
        evaluate(job, items, Options(landmark="hole"))


def test_a_stranger_should_not_pass_even_where_every_label_does(job):
    job.teach_all(parts("a", range(6)) + parts("b", range(6), level=60), passing="all", **IHDR)
    evaluation = evaluate(job, [Item(part(9), "a"), Item(part(10), "c"), Item(dial(0), "c")])
    assert (evaluation.rates.false_accept, evaluation.accuracy) == (Rate(1, 2), Rate(1, 1))


def test_the_whole_job_counts_unless_a_task_is_named(job):
    job.teach_all(parts("a", range(6)) + parts("b", range(6), level=60), task="type", passing="b", **IHDR)
    job.teach_all(parts("good", range(12)), task="surface", false_rejects=0.001, **DETECTOR)
    items = parts("good", [100, 101])
    assert evaluate(job, items).rates.false_reject == Rate(2, 2)
    assert evaluate(job, items, Options(task="surface")).rates.false_reject == Rate(0, 2)
    assert cross_validate(job, 2, Options(task="type")).accuracy == Rate(12, 12)
    with pytest.raises(JobError, match="type or surface"):
        cross_validate(job)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing"], "does not exist"),
        (["good"], "no label"),
        ([".", "--task", "other"], "no task 'other'"),
        ([".", "--part-name", "("], "not a regular expression"),
        ([".", "--report", "good/0.png"], "is an HTML file"),
        (["--label", "good"], "goes with a PATH"),
    ],
)
def test_bad_requests_are_explained(detector, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(write_folder(tmp_path, parts("good", [100])))
    with pytest.raises(JobError, match=message):
        command("evaluate", detector.path, *arguments)


def test_plan_counts_the_papers_example():
    arguments = ["plan", "--vary", "angle=360/36", "--vary", "scale=1/0.1", "--classes", 5, "--side", 100]
    figures = json.loads(command(*arguments, "--fields", 100, "--json").stdout)
    assert (figures["examples"], figures["memory_bytes"]) == (500, 2 * 10**9) and figures["ms"] > 0
    assert "angle: 10 levels, at 18, 54," in command(*arguments).stdout


@pytest.mark.parametrize("variation", ["angle", "angle=360/0", "angle=-1/1", "angle=nan/1", "x=1e300/1e-300"])
def test_plan_refuses_what_is_no_range(variation):
    done = command("plan", "--vary", variation)
    assert done.exit_code == 2 and "NAME=RANGE/STEP" in done.stderr
