import json
import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PIL import Image
from samples import PIXELS, QUICK, good, goods, save, score, surface

from partsight import ImageError, Job, JobError, read_image
from partsight.jobs.exporters.examples import export_examples
from partsight.jobs.importers.folders import find_examples
from partsight.jobs.lessons import Item
from partsight.jobs.storage import journal

PROBE = surface(90, "pit").image


def test_the_same_picture_counts_once_however_it_comes(taught, tmp_path):
    path = save(tmp_path / "again.png", np.dstack([good(3)] * 3))
    for image in (good(3), path, str(path), path.read_bytes()):
        assert taught.teach(image, "good").summary == "nothing new"
    assert (taught.revision, len(taught.examples)) == (1, 12)


def test_another_label_corrects_an_example(taught):
    flawed = surface(40, "scratch").image
    taught.teach(flawed, "good")
    assert taught.inspect(flawed).verdict == "pass"
    lesson = taught.teach(flawed, "scratch")
    assert ([each.label for each in lesson.removed], len(taught.examples)) == (["good"], 13)
    assert taught.inspect(flawed).reason == "scratch"


def test_undo_restores_scores_step_by_step_as_new_revisions(taught):
    scores = [score(taught, PROBE)]
    for change in (
        lambda: taught.teach(PROBE, "pit"),
        lambda: taught.forget(1),
        lambda: taught.configure(ignore=[(0, 0, 40, 40)]),
    ):
        change()
        scores.append(score(taught, PROBE))
    assert len(set(scores)) == 4
    for expected in scores[-2::-1]:
        taught.undo()
        assert score(taught, PROBE) == expected
    assert taught.revision == 7 and "ignore" not in (taught.path / "job.toml").read_text()
    taught.undo(to=4)
    assert score(taught, PROBE) == scores[3]


def test_there_is_an_end_to_undoing(taught):
    taught.undo()
    assert taught.inspect(PROBE).verdict == "review"
    with pytest.raises(JobError, match="nothing to undo"):
        taught.undo()


def test_one_by_one_scores_like_all_at_once(taught, blank):
    for item in goods()[:8]:
        blank.teach(item.image, item.label, **QUICK)
    blank.teach_all(goods())
    assert score(blank, PROBE) == pytest.approx(score(taught, PROBE), rel=0.1)


@pytest.mark.parametrize("cache", ["kept", "deleted", "damaged"])
def test_a_copied_job_gives_the_same_result(taught, tmp_path, cache):
    taught.teach(surface(41, "pit").image, "pit")
    taught.teach(good(42), "good")
    copy = shutil.copytree(taught.path, tmp_path / "other PC")
    if cache == "deleted":
        shutil.rmtree(copy / "cache")
    for file in (each for each in copy.glob("cache/*/*") if cache == "damaged"):
        file.write_bytes(file.read_bytes()[:-9] + b"\xff" * 9)
    with Job.open(copy) as job:
        assert (job.inspect(PROBE).tasks, job.inspect(PROBE).state) == (
            taught.inspect(PROBE).tasks,
            taught.inspect(PROBE).state,
        )


@settings(max_examples=8, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(
        st.tuples(st.sampled_from(["good", "good", "pit", "undo", "forget"]), st.integers(8, 14)), max_size=5
    )
)
def test_after_any_changes_a_job_equals_its_rebuild(tmp_path_factory, changes):
    with Job.create(tmp_path_factory.mktemp("random")) as job:
        job.teach_all(goods(10), **PIXELS)
        job.configure(false_rejects=0.04)
        for change, number in changes:
            if change == "undo" and job.contents.revision.undoes_to > 1:
                job.undo()
            elif change == "forget":
                job.forget(job.examples[number % len(job.examples)])
            elif change != "undo":
                job.teach(good(number), change)
        shutil.rmtree(job.path / "cache")
        with Job.open(job.path) as rebuilt:
            assert rebuilt.inspect(PROBE).tasks == job.inspect(PROBE).tasks


def test_a_rehearsal_keeps_nothing(taught):
    before = taught.inspect(PROBE)
    assert taught.rehearse(lambda job: job.teach(PROBE, "pit")).inspect(PROBE).reason == "pit"
    assert (taught.revision, taught.inspect(PROBE).tasks) == (1, before.tasks)


def test_an_open_job_sees_lessons_from_elsewhere(taught):
    taught.inspect(PROBE)
    with Job.open(taught.path) as other:
        other.teach(PROBE, "pit")
    assert taught.inspect(PROBE).reason == "pit"


@pytest.mark.parametrize(
    ("image", "label", "options", "message"),
    [
        (b"", "good", {}, "empty"),
        (np.full((40, 40), np.nan), "good", {}, "NaN"),
        (np.zeros((3, 40, 40), np.uint8), "good", {}, "shape"),
        (np.zeros((4, 4), np.uint8), "good", {}, "too small"),
        (PROBE, "pit", {"box": (150, 0, 20, 20)}, "not inside"),
        (PROBE, "pit", {"box": (1, 2)}, "four numbers"),
        (PROBE, "good", {"box": (1, 1, 9, 9)}, "takes no box"),
        (PROBE, "pit", {"mask": np.ones((9, 9))}, "its mask is 9×9"),
        (PROBE, "../x", {}, "cannot be a label"),
        (PROBE, "lot 7/good", {}, "learned as a defect"),
        (PROBE, None, {"task": "surface"}, "no label"),
        (PROBE, "pit", {"kind": "classify", "task": "surface"}, "of kind defects"),
        (PROBE, "pit", {"false_reject": 0.1}, "Did you mean 'false_rejects'"),
        (PROBE, "pit", {"features": "resnet"}, "choose from efficientnet-b0"),
        (PROBE, "pit", {"ignore": [(0, 0, 999, 999)]}, "cover the whole"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_lesson_is_refused_and_changes_nothing(taught, image, label, options, message):
    text = (taught.path / "job.toml").read_text()
    with pytest.raises((JobError, ImageError), match=message):
        taught.teach(image, label, **options)
    assert (taught.revision, len(taught.examples), (taught.path / "job.toml").read_text()) == (1, 12, text)


def test_one_image_under_two_labels_is_skipped(taught):
    lesson = taught.teach_all([Item(PROBE, "good"), Item(PROBE, "pit"), Item(good(44), "good")])
    assert (
        len(lesson.added) == 1
        and all("good and pit" in each for each in lesson.skipped)
        and len(lesson.skipped) == 2
    )


def test_an_edit_in_a_windows_editor_is_a_revision_and_keeps_its_comments(taught):
    file = taught.path / "job.toml"
    file.write_text(file.read_text() + "false_rejects = 0.01  # für Kunde A\n", "utf-8-sig", newline="\r\n")
    assert (taught.revision, taught.revisions(1)[0].summary) == (2, "job.toml edited")
    taught.configure(framing="off")
    assert "0.01  # für Kunde A" in file.read_text("utf-8")
    assert taught.revision == 3


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("preset", "presett", "job.toml, task 'surface'.*'presett'.*'preset'"),
        ("preset", "brightnes", "'brightness', above all tasks"),
        ("surface", "face", "has examples but is gone"),
        ("=", ":", "line"),
    ],
)
def test_a_wrong_edit_names_its_cause(taught, old, new, message):
    file = taught.path / "job.toml"
    file.write_text(file.read_text().replace(old, new))
    with pytest.raises(JobError, match=message):
        Job.open(taught.path)


@pytest.mark.parametrize("text", ['tasks = {surface = {kind = "defects"}}', 'tasks.surface.kind = "defects"'])
def test_a_task_can_be_added_however_the_others_are_written(blank, text):
    (blank.path / "job.toml").write_text(text)
    blank.configure("type", kind="classify")
    assert list(blank.contents.settings.tasks) == ["surface", "type"]


def test_a_lost_settings_file_comes_back(taught):
    text = (taught.path / "job.toml").read_text()
    (taught.path / "job.toml").unlink()
    assert taught.revision == 1 and (taught.path / "job.toml").read_text() == text


def test_a_newer_format_is_refused(taught):
    with closing(sqlite3.connect(taught.path / "job.sqlite")) as db:
        db.execute("PRAGMA user_version = 99")
    with pytest.raises(JobError, match="newer Partsight"):
        Job.open(taught.path)


def test_another_algorithm_relearns_as_a_revision(taught, monkeypatch):
    monkeypatch.setattr(journal, "ALGORITHM", journal.ALGORITHM + 1)
    assert taught.revision == 2 and "relearned" in taught.revisions(1)[0].summary


def test_an_example_whose_image_is_lost_can_be_forgotten(taught):
    with closing(sqlite3.connect(taught.path / "job.sqlite")) as db, db:
        db.execute("DELETE FROM files WHERE hash = ?", [taught.examples[2].file])
    shutil.rmtree(taught.path / "cache")
    with Job.open(taught.path) as job:
        with pytest.raises(JobError, match="forget JOB 3"):
            job.inspect(PROBE)
        job.forget(3)
        assert job.inspect(PROBE).verdict == "fail"


def test_a_folder_of_other_files_is_not_made_a_job(tmp_path):
    save(tmp_path / "photo.png", PROBE)
    with pytest.raises(JobError, match="holds other files"):
        Job.create(tmp_path)


@pytest.mark.parametrize(("bits", "offset"), [(10, 0), (12, 0), (16, 0), (8, 30000)])
def test_deep_images_share_one_brightness_scale(taught, blank, bits, offset):
    def deep(image, gain=1.0):
        return np.round(image * gain * (2**bits - 1) / 255 + offset).astype(np.uint16)

    blank.teach_all([Item(deep(each.image), "good") for each in goods()], **QUICK)
    assert score(blank, deep(PROBE)) == pytest.approx(score(taught, PROBE), rel=0.2 if offset else 0.02)
    assert blank.inspect(deep(good(0))).verdict == "pass"
    assert blank.inspect(deep(good(0), gain=0.1)).verdict != "pass"


def test_an_image_beyond_the_brightness_scale_is_an_error(blank):
    blank.teach(good(0).astype(np.uint16) * 4, "good", **QUICK)
    assert "outside the job's brightness scale" in blank.inspect(good(0).astype(np.uint16) * 257).reason


LABELME = {
    "imageWidth": 160,
    "imageHeight": 160,
    "shapes": [{"points": [[40, 20], [10, 30]], "shape_type": "rectangle"}],
}
VOC = """<annotation><size><width>160</width><height>160</height></size><object><name>pit</name>
<bndbox><xmin>11</xmin><ymin>21</ymin><xmax>40</xmax><ymax>30</ymax></bndbox></object></annotation>"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize(
    ("name", "text"), [("a.json", json.dumps(LABELME)), ("a.xml", VOC)], ids=["LabelMe", "VOC"]
)
def test_a_file_from_a_labelling_tool_marks_the_defect(taught, tmp_path, name, text, encoding):
    image = save(tmp_path / "a.png", PROBE)
    for broken, message in (
        (text[:-9], "not a valid"),
        (text.replace("160", "320"), "drawn on an image of 320"),
    ):
        (tmp_path / name).write_text(broken, encoding)
        with pytest.raises(ImageError, match=message):
            taught.teach(image, "pit")
    (tmp_path / name).write_text(text, encoding)
    assert taught.teach(image, "pit").added[0].box == (10, 20, 30, 10)


def test_lost_images_are_all_named_and_teaching_them_again_mends_them(taught, tmp_path):
    expected = taught.inspect(PROBE).tasks
    with closing(sqlite3.connect(taught.path / "job.sqlite")) as db, db:
        db.execute("DELETE FROM files WHERE hash = ?", [taught.examples[0].file])
        db.execute("UPDATE files SET bytes = x'00' WHERE hash = ?", [taught.examples[4].file])
    with Job.open(taught.path) as job:
        assert job.inspect(PROBE).tasks == expected
        with pytest.raises(JobError, match="forget JOB 1 5"):
            export_examples(job, tmp_path / "rescued")
    assert len(list((tmp_path / "rescued").rglob("*.png"))) == 10
    shutil.rmtree(taught.path / "cache")
    with Job.open(taught.path) as job:
        with pytest.raises(JobError, match="forget JOB 1 5"):
            job.inspect(PROBE)
        job.teach_all([Item(good(0), "good"), Item(good(4), "good")])
        assert job.inspect(PROBE).tasks == expected


def test_an_export_keeps_pages_and_boxes(blank, tmp_path):
    pages = [Image.fromarray(good(seed)) for seed in (0, 1)]
    pages[0].save(tmp_path / "two.tif", save_all=True, append_images=pages[1:])
    blank.teach(tmp_path / "two.tif", "good", features="pixels")
    blank.teach(good(1), "pit", box=(1, 2, 3, 4))
    export_examples(blank, tmp_path / "copy")
    first, second = find_examples([tmp_path / "copy" / "surface"])
    assert np.array_equal(read_image(first.image), good(0)) and read_image(second.mask)[2:6, 1:4].all()
