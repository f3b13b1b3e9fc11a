import io
import shutil

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from samples import QUICK, bolt, finish, good, goods, noisy, surface
from simulated_parts import partsight, picture

from partsight import Job
from partsight.images import encode_png
from partsight.jobs.lessons import Item
from partsight.pipeline.limits import BLANK, BLURRED, BRIGHT, DARK, MISSING_ROWS, TO_PASS, Limits, outliers
from partsight.pipeline.sizes import OTHER_SIZE
from partsight.pipeline.statistics import FrameStatistics
from partsight.simulator.parts import Plate


def lit(image, gain):
    return np.clip(image * float(gain), 0, 255).astype(np.uint8)


def defocused(image):
    return noisy(cv2.GaussianBlur(image, (0, 0), 6 * len(image) / 512), deviation=1)


def black(seed):
    return noisy(np.full((160, 160), 4), seed, deviation=1.5)


def as_file(image, format, **options):
    Image.fromarray(image).save(file := io.BytesIO(), format, **options)
    return file.getvalue()


def plate(seed):
    return picture(Plate(seed=seed))


@pytest.fixture(scope="module")
def surfaces(tmp_path_factory):
    with Job.create(tmp_path_factory.mktemp("surfaces") / "job") as job:
        job.teach_all(goods(), **QUICK)
        yield job


@pytest.fixture(scope="module", params=["defects", "classify", "measure", "following"])
def any_kind(request, tmp_path_factory):
    """A job of each kind that passes `plate(0)`."""
    with Job.create(tmp_path_factory.mktemp("kinds") / "job") as job:
        if request.param in ("measure", "following"):
            job.teach(plate(0), kind="locate")
        if request.param == "measure":
            job.teach(plate(0), kind="measure", tolerance=1)
        else:
            kind = "classify" if request.param == "classify" else "defects"
            job.teach_all([Item(plate(seed), "good") for seed in range(10)], kind=kind, **QUICK)
        assert job.inspect(plate(0)).verdict == "pass"
        yield job


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda image: lit(image, 0.5), DARK),
        (lambda image: lit(image, 0.02), DARK),
        (lambda image: lit(image, 2.5), BRIGHT),
        (defocused, BLURRED),
    ],
    ids=["half light", "lamp off", "overexposed", "defocused"],
)
def test_a_spoilt_frame_goes_to_review_with_its_cause_in_every_kind(any_kind, spoil, cause):
    result = any_kind.inspect(spoil(plate(0)))
    assert (result.verdict, result.bin) == ("review", None) and result.reason.endswith(cause)
    assert any(task.unfit or task.reason.startswith("unlike anything") for task in result.tasks)


def test_benign_changes_are_not_called_unfit(any_kind):
    part = plate(0)
    for image in (lit(part, 0.85), lit(part, 1.15), noisy(part, 1, (2.5, 1.5), 4), as_file(part, "JPEG")):
        assert not any(task.unfit for task in any_kind.inspect(image).tasks)


def test_the_score_stays_and_a_defect_in_a_sound_frame_still_fails(surfaces):
    (task,) = surfaces.inspect(lit(good(50), 0.5)).tasks
    assert task.unfit and task.score > 0 and task.limit > 0
    for shade in (0, 255):
        stained = cv2.circle(good(50).copy(), (80, 80), 45, shade, -1)
        for gain in (0.9, 1, 1.1):
            assert surfaces.inspect(lit(stained, gain)).verdict == "fail"


def test_a_reject_in_somewhat_poor_light_is_not_blamed_on_the_part(surfaces):
    stained = cv2.circle(good(50).copy(), (80, 80), 20, 0, -1)
    assert surfaces.inspect(lit(stained, 0.68)).reason == DARK


def test_an_empty_belt_still_fails_where_a_part_is_sought(plate_job):
    assert plate_job.inspect(picture(None)).verdict == "fail"
    assert plate_job.inspect(lit(plate(1), 0.5)).verdict == "pass"


@pytest.mark.parametrize("kind", ["defects", "classify"])
@pytest.mark.parametrize(
    ("stray", "cause"),
    [(black, DARK), (lambda seed: noisy(np.full((160, 160), good(0).mean()), seed), BLANK)],
    ids=["black", "empty belt"],
)
def test_an_unfit_example_is_named_and_left_out(job, kind, stray, cause):
    job.teach(stray(0), "good", kind=kind, **QUICK)  # alone, nothing shows that it is wrong
    lesson = job.teach_all([*goods(), Item(stray(1), "good", name="stray.png")])
    assert f"stray.png (#14) was not learned: {cause}." in lesson.conflicts
    assert len(job.snapshot().tasks[lesson.task].task.examples) == 12
    for seed in range(3):
        (task,) = job.inspect(stray(seed)).tasks
        assert task.verdict == "review" and task.unfit


@pytest.mark.parametrize("strays", [1, 4, 8])
def test_black_examples_do_not_excuse_each_other(strays):
    images = [*map(good, range(8)), *map(black, range(strays))]
    assert outliers([FrameStatistics.of(image) for image in images]) == [""] * 8 + [DARK] * strays


def test_teach_prints_the_example_that_it_leaves_out(tmp_path):
    (folder := tmp_path / "photos" / "good").mkdir(parents=True)
    for name, image in [("lamp-off", black(0)), *((seed, good(seed)) for seed in range(9))]:
        (folder / f"{name}.png").write_bytes(encode_png(image))
    output = partsight("teach", tmp_path / "job", folder.parent, "--preset", "fast").output
    assert "lamp-off.png (#10) was not learned" in output


def test_teaching_dim_parts_makes_dim_light_acceptable(surfaces, tmp_path):
    with Job.open(shutil.copytree(surfaces.path, tmp_path / "job")) as job:
        assert not job.teach(lit(good(20), 0.5), "good").conflicts
        assert not job.inspect(lit(good(50), 0.5)).tasks[0].unfit


def test_a_reject_that_was_taught_may_be_dark(job):
    items = [Item(finish("milled", seed), "good") for seed in range(6)]
    items += [Item(lit(finish("turned", seed), 0.3), "burnt") for seed in range(6)]
    job.teach_all(items, kind="classify", **QUICK)
    assert job.inspect(items[-1].image).reason == "burnt"
    assert job.inspect(lit(items[0].image, 0.05)).reason == DARK


def test_no_other_size_passes_where_all_examples_have_one(surfaces, tmp_path):
    part = surface(0).image
    for image in (np.tile(part, (3, 3)), part[:107], part[2:, 2:], cv2.resize(part, (240, 240))):
        result = surfaces.inspect(image)
        assert result.verdict == "review" and result.reason.partition(":")[0] == OTHER_SIZE
        assert "examples are 160 wide and 160 high" in result.reason
    with Job.open(shutil.copytree(surfaces.path, tmp_path / "job")) as job:
        job.teach(good(20)[:150], "good")
        assert job.inspect(part[2:, 2:]).verdict == "pass"
        assert OTHER_SIZE in job.inspect(part[:60]).reason
        larger = cv2.resize(part, (200, 200))
        assert OTHER_SIZE not in job.inspect(larger).reason
        job.configure(ignore=[(0, 0, 20, 20)])
        assert "200×200" in job.inspect(larger).reason


def test_examples_that_differ_a_little_in_size_do_not_excuse_a_missing_third(job):
    job.teach_all([Item(good(seed)[seed % 4 :], "good") for seed in range(12)], **QUICK)
    assert OTHER_SIZE not in job.inspect(good(0)[5:]).reason
    assert OTHER_SIZE in job.inspect(good(0)[:107]).reason


def test_a_coloured_part_that_burns_out_in_one_channel_is_overexposed():
    def bottle(seed, juice):
        image = np.full((160, 160, 3), 5.0)
        image[:, 50:110], image[:20, 50:110] = np.multiply(juice, (1, 0.8, 0.1)), 200
        return noisy(image, seed)

    limits = Limits([FrameStatistics.of(bottle(seed, juice)) for seed, juice in enumerate((70, 120, 190))])
    assert not limits.problem(FrameStatistics.of(lit(bottle(5, 190), 1.15)), TO_PASS)
    assert limits.problem(FrameStatistics.of(lit(bottle(5, 120), 2.5)), TO_PASS) == BRIGHT


def test_a_framed_part_passes_in_a_frame_of_any_size(job):
    job.teach_all([Item(bolt(seed)[0], "good") for seed in range(12)], **QUICK)
    image = bolt(0)[0]
    assert job.inspect(np.pad(image, ((0, 0), (0, 40)), "reflect")).verdict == "pass"


@pytest.mark.parametrize("format", ["BMP", "TIFF", "PPM"])
@pytest.mark.parametrize("rows", [2.5, 100])
def test_a_file_whose_tail_is_zeros_never_passes(any_kind, format, rows):
    data, lost = as_file(plate(0), format), int(rows * 320)
    assert any_kind.inspect(data).verdict == "pass"
    result = any_kind.inspect(data[:-lost] + bytes(lost))
    assert (result.verdict, result.reason) == ("review", MISSING_ROWS)


@pytest.mark.parametrize("lossless", [False, True])
def test_a_webp_whose_tail_is_zeros_never_passes(surfaces, lossless):
    data = as_file(good(0), "WEBP", lossless=lossless, quality=95)
    padded = as_file(good(0), "WEBP", lossless=lossless, quality=95, xmp=bytes(200)) + bytes(512)
    assert surfaces.inspect(data).verdict == surfaces.inspect(padded).verdict == "pass"
    for lost in (100, len(data) // 3):
        assert surfaces.inspect(data[:-lost] + bytes(lost)).verdict in ("error", "review")


def test_a_little_more_light_may_clip_the_brighter_of_two_grades():
    dull, bright = (noisy(np.full((160, 160, 3), (level, 0.9 * level, 0.8 * level))) for level in (130, 230))
    limits = Limits([FrameStatistics.of(image) for image in (dull, dull, bright)])
    assert not limits.problem(FrameStatistics.of(lit(bright, 1.15)), TO_PASS)


def test_a_smooth_grade_does_not_vouch_for_a_blurred_rough_one():
    def sheet(seed, level, grain):
        texture = cv2.GaussianBlur(np.random.default_rng(seed).normal(0, 1, (160, 160)), (0, 0), grain)
        return noisy(level + 12 * texture / texture.std(), seed, deviation=1)

    grades = ((120, 3), (200, 0.7))
    limits = Limits([FrameStatistics.of(sheet(seed, *grade)) for seed in range(4) for grade in grades])
    for image in (lit(sheet(9, *grade), gain) for grade in grades for gain in (0.85, 1, 1.15)):
        assert not limits.problem(FrameStatistics.of(image), TO_PASS)
    assert limits.problem(FrameStatistics.of(defocused(sheet(9, 200, 0.7))), TO_PASS) == BLURRED


def test_zeros_that_decode_as_white_are_missing_too(surfaces):
    inverted = Image.fromarray(255 - good(0)).convert("P")
    inverted.putpalette([255 - index for index in range(256) for _ in range(3)])
    inverted.save(file := io.BytesIO(), "BMP")
    assert surfaces.inspect(file.getvalue()).verdict == "pass"
    assert surfaces.inspect(file.getvalue()[:-800] + bytes(800)).reason == MISSING_ROWS


def test_a_black_background_is_no_zero_tail(job):
    def on_black(seed, top):
        return np.pad(good(seed)[:80, :120], ((top, 80 - top), (20, 20)))

    job.teach_all([Item(on_black(seed, 35 + seed), "good") for seed in range(10)], kind="classify", **QUICK)
    assert job.inspect(as_file(on_black(0, 30), "PPM")).reason != MISSING_ROWS


@given(
    st.integers(8, 700), st.integers(8, 700), st.sampled_from([(), (3,)]), st.integers(0, 255), st.booleans()
)
def test_any_frame_is_within_the_limits_that_it_sets_itself(height, width, channels, top, flat):
    image = np.random.default_rng(top).integers(top * flat, top + 1, (height, width, *channels), np.uint8)
    statistics = FrameStatistics.of(image)
    limits = Limits([statistics])
    assert not (limits.problem(statistics, TO_PASS) or limits.rows_problem(statistics, zero_tail=True))
    assert outliers([statistics] * 3) == [""] * 3


@given(st.integers(1, 600), st.booleans())
def test_missing_rows_are_counted_exactly(rows, at_top):
    image = np.tile(good(0), (4, 1))
    image[:rows] = 0
    assert FrameStatistics.of(image if at_top else image[::-1].copy()).black_rows == rows
