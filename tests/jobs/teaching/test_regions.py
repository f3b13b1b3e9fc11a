import json
import sqlite3
from contextlib import closing

import numpy as np
import pytest
from export_kit import HEIGHT, WIDTH, picture, put
from samples import finish
from typer.testing import CliRunner

from partsight import Annotation, ImageError, Job, JobError
from partsight.cli import app
from partsight.images import encode_png
from partsight.jobs.exporters.examples import export_coco, export_examples
from partsight.jobs.importers.dataset import read_dataset
from partsight.jobs.items import Item

IMAGE = picture(1)
MASK = np.zeros((HEIGHT, WIDTH), bool)
MASK[:3, :4] = MASK[5, 5] = True
REGIONS = [
    Annotation("pit", (30, 4, 10, 7)),
    Annotation("scratch", polygon=[(10, 30), (40, 32), (12, 40)]),
    Annotation("stain", mask=MASK),
]


@pytest.fixture
def job(blank):
    blank.teach(picture(0), "good", features="pixels")
    return blank


def boxes(job):
    return [(region.label, region.box) for region in job.examples[-1].regions]


def stored_format(job):
    with closing(sqlite3.connect(job.path / "job.sqlite")) as database:
        return database.execute("PRAGMA user_version").fetchone()[0]


def test_a_box_adds_a_defect_unless_it_overlaps_one(job):
    job.teach(IMAGE, "pit", box=(2, 2, 10, 10))
    assert stored_format(job) == 1
    job.teach(IMAGE, "scratch", box=(12, 2, 10, 10))
    assert boxes(job) == [("pit", (2, 2, 10, 10)), ("scratch", (12, 2, 10, 10))] and stored_format(job) == 2
    job.teach(IMAGE, "dent", box=(11, 2, 9, 9))
    assert boxes(job) == (both := [("pit", (2, 2, 10, 10)), ("dent", (11, 2, 9, 9))])
    assert job.teach(IMAGE, "DENT ", box=(11, 2, 9, 9)).summary == "nothing new"
    job.rename_region(job.examples[-1], 1, "hole")
    assert job.examples[-1].label == "hole" and job.examples[-1].names == ["hole", "dent"]
    job.forget_region(job.examples[-1], 1)
    assert job.examples[-1].label == "dent" and boxes(job) == both[1:]
    job.undo(), job.undo()
    with Job.open(job.path) as reopened:
        assert boxes(reopened) == both and reopened.examples == job.examples
    job.teach(IMAGE, "good")
    assert not boxes(job)


def test_teaching_the_same_random_boxes_again_changes_nothing(job):
    random = np.random.default_rng(0)
    for seed in range(2, 8):
        regions = [Annotation(f"kind {n % 2}", tuple(random.integers(1, 24, 4))) for n in range(seed)]
        assert len(job.teach(picture(seed), regions=regions).added[0].regions) == seed
        assert job.teach(picture(seed), regions=regions).summary == "nothing new"


def test_a_bad_region_changes_nothing(job):
    job.teach(IMAGE, regions=REGIONS)
    before = job.examples
    for change, message in (
        (lambda: job.teach(IMAGE, "pit", regions=[Annotation("OK", (1, 1, 5, 5))]), "cannot be called"),
        (lambda: job.teach(IMAGE, "pit", regions=[Annotation(polygon=[(1, 1), (5, 5)])]), "three points"),
        (
            lambda: job.teach(IMAGE, "pit", regions=[Annotation(polygon=[(70, 1), (80, 5), (90, 0)])]),
            "outside",
        ),
        (lambda: job.teach(IMAGE, regions=REGIONS, task="part", kind="locate"), "only one region"),
        (lambda: job.rename_region(before[-1], 1, "good"), "cannot be called"),
        (lambda: job.forget_region(before[-1], 4), "no region 4"),
    ):
        with pytest.raises((ImageError, JobError), match=message):
            change()
    assert job.examples == before


@pytest.mark.parametrize("export", [export_examples, export_coco])
def test_an_export_teaches_the_same_examples(job, tmp_path, export):
    job.teach(IMAGE, regions=REGIONS)
    job.teach(picture(2), "dent")
    job.teach(picture(3), "good/matt")
    export(job, tmp_path / "out")
    with Job.create(tmp_path / "copy") as copy:
        assert not copy.teach_all(read_dataset([tmp_path / "out/surface"]).items, features="pixels").skipped
        assert {example.key for example in copy.examples} == {example.key for example in job.examples}


def test_regions_on_the_command_line(job, tmp_path):
    def run(*arguments):
        return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)

    image = put(tmp_path / "in/a.png", encode_png(IMAGE))
    run("teach", job.path, image, "--label", "pit", "--box", "1,1,5,5", "--box", "dent=20,20,5,5")
    run("teach", job.path, image, "--polygon", "burr=40,1,50,1,45,9")
    run("rename", job.path, image, "hole", "--region", 2)
    run("forget", job.path, image, "--region", 1)
    shown = run("show", job.path, "--examples").stdout
    assert "region 1: hole, box 20,20,5,5" in shown and "region 2: burr, polygon 40,1" in shown
    run("show", job.path, "--export", tmp_path / "out", "--format", "coco")
    document = json.loads((tmp_path / "out/surface/annotations/instances_default.json").read_text())
    assert [category["name"] for category in document["categories"]] == ["hole", "burr"]


def test_a_bin_for_good_parts_holds_however_their_folder_was_spelled(blank):
    blank.teach(IMAGE, "Good", features="pixels", bins={"good": 1, "Anomaly": 2})
    assert blank.contents.settings.tasks["surface"].bins == {"good": 1, "anomaly": 2}


def test_labels_and_values_that_differ_in_case_are_one(blank):
    items = [Item(finish(name, seed), name) for name in ("milled", "turned") for seed in range(2)]
    blank.teach_all(items, kind="Classify", features="Pixels", framing="OFF", passing=["MILLED "])
    blank.configure(bins={"Turned": 2})
    blank.teach(finish("turned", 2), " Turned/Fine")
    blank.teach(finish("turned", 3), "TURNED/fine")
    assert {example.label for example in blank.examples} == {"milled", "turned", "turned/Fine"}
    (settings,) = blank.contents.settings.tasks.values()
    assert settings.passes("milled") and not settings.passes("turned") and settings.bins == {"turned": 2}
    toml = blank.path / "job.toml"
    toml.write_text(toml.read_text().replace('"classify"', '"CLASSIFY"'))
    assert [*blank.contents.settings.tasks.values()] == [settings]
