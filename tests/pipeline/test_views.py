"""Several views of a part, serials, and what a Python user does with a result. The images are simulated."""

import io
import json
import shutil
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest
from PIL import Image
from samples import QUICK, finish, good, goods, save, surface
from simulated_parts import partsight

import partsight as package
from partsight import Item, Job, JobError, PartsightError, Result
from partsight.jobs.importers.views import group_by_view

BAD = surface(90, "scratch")


def side(image):
    """The second camera has 12 bits, and sees the part turned."""
    return np.rot90(image).astype(np.uint16) * 16


@pytest.fixture(scope="module")
def taught_views(tmp_path_factory):
    folder = tmp_path_factory.mktemp("views")
    for seed in range(10):
        save(folder / f"photos/Top/good/{seed}.png", good(seed))
        save(folder / f"photos/good/{seed}_side.png", side(good(seed)))
    done = partsight(
        "teach", folder / "job", folder / "photos", "--view", "top", "--view", "side", "--preset", "fast"
    )
    assert done.output.count("taught 10 good") == 2, done.output
    return folder / "job"


@pytest.fixture
def job(taught_views, tmp_path):
    with Job.open(shutil.copytree(taught_views, tmp_path / "job")) as opened:
        yield opened


def test_a_part_passes_only_if_every_view_does(job):
    assert job.inspect({"side": side(good(1)), "TOP": good(1), "other": b""}).verdict == "pass"
    result = job.inspect({"top": good(1), "side": side(BAD.image)})
    assert [(task.view, task.verdict) for task in result.tasks] == [("top", "pass"), ("side", "fail")]
    assert (len(result.parts), result.verdict) == (1, "fail")
    assert not result.mask("top").any() and (result.mask("side") & np.rot90(BAD.flaw_mask)).any()
    with pytest.raises(PartsightError, match="no view 'left'"):
        result.mask("left")


@pytest.mark.parametrize(
    ("images", "reason"),
    [
        ({"top": good(1)}, "the view side is missing"),
        ({"top": None, "side": side(good(1))}, "the view top is missing"),
        ({"top": good(1), "side": b"no image"}, "side: not a readable"),
        ({"top": good(1), "Top": good(1), "side": side(good(1))}, "two of the views"),
        (good(1), "one image was given"),
    ],
)
def test_a_view_that_cannot_be_judged_is_an_error(job, images, reason):
    result = job.inspect(images)
    assert result.verdict == result.parts[0].verdict == "error" and result.reason.startswith(reason)


def test_each_view_has_its_own_brightness_scale(job):
    job.teach_all([Item(good(seed).astype(np.uint16) * 257, "good") for seed in (11, 12)], view="top")
    assert [one.scale.white for one in job.contents.brightness.values()] == [65535, 4095]
    job.configure(brightness={"side": [0, 8191]})
    assert [one.scale.white for one in job.contents.brightness.values()] == [65535, 8191]


def test_a_lesson_cannot_go_to_the_wrong_view(job):
    with pytest.raises(JobError, match="Name the task"):
        job.teach(good(20), "good")
    with pytest.raises(JobError, match="judges the view top"):
        job.teach(good(20), "good", task="surface", view="side")
    with pytest.raises(JobError, match="Name the view"):
        job.teach(good(20), "good", task="third")
    assert job.teach(side(good(20)), "good", view="side").task == "side-surface"


def test_a_condition_may_wait_for_another_view(blank):
    types = [Item(finish(name, seed), name) for name in ("milled", "turned") for seed in range(4)]
    blank.teach_all(types, view="top", passing="all", unchecked=["turned"], **QUICK)
    blank.teach_all(goods(10), view="side", when={"type": "milled"}, **QUICK)
    results = blank.inspect_many({"top": finish(name, 1), "side": BAD.image} for name in ("milled", "turned"))
    assert [(result.verdict, len(result.tasks)) for result in results] == [("fail", 2), ("pass", 1)]


def test_an_archive_pairs_views_and_never_passes_half_a_part(job, tmp_path):
    folder = tmp_path / "in"
    save(folder / "top/0412.png", good(1))
    save(folder / "side/0412.png", side(good(1)))
    save(folder / "0413_top.png", BAD.image)
    save(folder / "0413_side.png", side(good(2)))
    save(folder / "top/0414.png", good(3))
    outputs = "--parquet", tmp_path / "rows", "--overlays", tmp_path / "pictures"
    done = partsight("inspect", job.path, folder, "--json", *outputs, "--coco", tmp_path / "found.json")
    results = [Result.from_dict(json.loads(line)) for line in done.stdout.splitlines()]
    expected = {"0412": "pass", "0413": "fail", "0414": "error"}
    assert {result.serial: result.verdict for result in results} == expected
    assert len(list((tmp_path / "pictures").iterdir())) == 2
    assert len(json.loads((tmp_path / "found.json").read_text())["images"]) == 5
    save(folder / "side/0412.png", side(BAD.image))
    save(folder / "side/0414.png", side(good(3)))
    assert "Resumed: 1" in partsight("inspect", job.path, folder, *outputs).stderr
    rows = pq.read_table(tmp_path / "rows").to_pylist()
    assert sorted((row["serial"], row["verdict"]) for row in rows) == [
        ("0412", "fail"),
        ("0413", "fail"),
        ("0414", "pass"),
    ]


@pytest.mark.parametrize(
    "names",
    [
        ("a/top/1.png", "a/side/1.png"),
        ("a/1_top.png", "a/1-SIDE.jpg"),
        ("top_1.png", "side_1.png"),
        ("1/top.png", "1/side.png"),
        ("side/a/top/1_top.png", "side/a/side/1_side.png"),
    ],
)
def test_files_pair_by_folder_or_name(names):
    top, other = map(Path, names)
    strays = [Path("laptop.png"), Path("b/side/1.png")]
    assert list(group_by_view([other, *strays, top], ["top", "side"])) == [
        {"": strays[0]},
        {"top": top, "side": other},
        {"side": strays[1]},
    ]


def test_a_serial_is_given_or_comes_from_the_files_name(taught, tmp_path):
    file = save(tmp_path / "SN 0412.png", good(1))
    assert [taught.inspect(file, serial=serial).serial for serial in (None, " ", " =é ")] == [
        "SN 0412",
        "SN 0412",
        "=é",
    ]
    assert taught.inspect(b"", serial="x" * 64).serial == "x" * 64
    for serial in ("x" * 65, "a\nb", 412):
        with pytest.raises(PartsightError, match="A serial"):
            taught.inspect(file, serial=serial)


def test_a_result_gives_its_map_its_mask_and_its_picture(taught):
    result = taught.inspect(BAD.image)
    scores, mask = result.anomaly_map(), result.mask()
    assert (scores.dtype, mask.dtype, scores.shape, mask.shape) == ("float32", bool, *[BAD.image.shape] * 2)
    assert scores.max() > 1 > scores[~mask].mean() and mask.flat[scores.argmax()]
    assert (mask & BAD.flaw_mask).any()
    assert taught.inspect(good(1)).anomaly_map().max() < 1
    assert Image.open(io.BytesIO(result._repr_png_())).size == package.draw(BAD.image, result).shape[1::-1]
    assert (Result.from_dict(result.to_dict()).mask() == mask).all()


def test_many_images_in_any_form_score_as_they_do_alone(taught, monkeypatch):
    def one_buffer():
        buffer = np.empty_like(BAD.image)
        for buffer[:] in images:
            yield buffer

    monkeypatch.setenv("PARTSIGHT_THREADS", "2")
    images = [BAD.image, good(1), good(2), BAD.image]
    alone = [taught.inspect(image).tasks for image in images]
    for given in (
        one_buffer(),
        np.stack(images),
        [Image.fromarray(image).convert("RGBA") for image in images],
    ):
        assert [result.tasks for result in taught.inspect_many(given)] == alone
    assert taught.teach(Image.fromarray(good(1)), "good").summary == "nothing new"
    with pytest.raises(JobError, match="list of images"):
        taught.inspect_many(np.dstack([BAD.image] * 3))
