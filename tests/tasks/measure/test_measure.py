import math

import cv2
import numpy as np
import pytest
from samples import noisy
from simulated_parts import SCALE, box_around, partsight, picture, pixel, task_of

from partsight.errors import JobError
from partsight.images import encode_png
from partsight.simulator.optics import Optics
from partsight.simulator.parts import Chessboard, Plate, Ring

LANDMARKS = {
    **{name: {"circle": [*pixel(at), size * SCALE]} for name, (at, size) in Plate().holes.items()},
    "top": {"line": pixel(-28 - 22j) + pixel(20 - 22j)},
    "bottom": {"line": pixel(-28 + 22j) + pixel(28 + 22j)},
    "side": {"line": pixel(-35 + 15j) + pixel(-35 - 15j)},
}
CHECKS = {
    "spacing": {"distance": ["left", "right"], "nominal": 50},
    "hole": {"diameter": "right", "nominal": 8},
    "width": {"distance": ["top", "bottom"], "nominal": 44},
    "margin": {"distance": ["left", "side"], "nominal": 10},
    "square": {"angle": ["top", "side"], "nominal": 90},
    "corner": {"angle": ["bore", "left", "right"], "nominal": math.degrees(math.atan2(14, 19))},
}


@pytest.fixture
def gauge(plate_job):
    limits = {"mm_per_pixel": 1 / SCALE, "tolerance": 0.1, "angle_tolerance": 0.2}
    plate_job.configure("size", kind="measure", landmarks=LANDMARKS, checks=CHECKS, **limits)
    return plate_job


def measured(job, image):
    return {check.name: check for check in task_of(job.inspect(image), "size").measurements}


def test_distances_diameters_and_angles_follow_the_part(gauge):
    for angle in (0, 77, 180, -130):
        result = gauge.inspect(picture(Plate(seed=1), angle, 2 - 3j))
        assert result.verdict == "pass", result.reason


def test_a_wrong_size_fails_by_the_name_of_its_check(gauge):
    result = gauge.inspect(picture(Plate(hole=8.3), 20))
    assert (result.verdict, result.tasks[1].label) == ("fail", "hole")


def test_a_tolerance_may_be_one_sided(gauge):
    gauge.configure("size", **{"checks.hole.plus": 0.4, "checks.hole.minus": 0})
    assert [gauge.inspect(picture(Plate(hole=size), 20)).verdict for size in (8.3, 7.9)] == ["pass", "fail"]


@pytest.mark.parametrize(
    "image",
    [picture(Plate(missing=("right",)), 20), picture(None), picture(Plate(), 0, 30 + 0j)],
    ids=["no hole", "no part", "hole out of view"],
)
def test_a_lost_landmark_is_never_in_tolerance(gauge, image):
    gauge.configure("size", tolerance=1e6)
    spacing = measured(gauge, image)["spacing"]
    assert (spacing.value, spacing.in_tolerance, gauge.inspect(image).verdict) == (None, False, "fail")


def bar(end=300, mark=None):
    """A bright bar from x = 20 to `end`, with a step of so many grey levels at a place along it."""
    image = np.full((120, 400), 60.0)
    image[30:90, 20:end] = 160
    if mark:
        image[30:90, mark[0] : end] += mark[1]
    return image


def photographed(image):
    return noisy(cv2.GaussianBlur(image, (0, 0), 1), deviation=1)


@pytest.mark.parametrize(
    "image",
    [
        bar(400, (250, -15)),
        bar(400, (250, 80)),
        cv2.fillPoly(bar(400), [np.array([(230, 30), (400, 30), (400, 90), (290, 90)])], 60),
    ],
    ids=["a faint mark", "the other polarity", "a slanting edge"],
)
def test_another_edge_within_reach_gives_no_length(job, image):
    landmarks = {"start": {"line": [20, 40, 20, 80]}, "end": {"line": [300, 40, 300, 80], "reach": 80}}
    checks = {"length": {"distance": ["start", "end"]}}
    job.teach(photographed(bar()), kind="measure", landmarks=landmarks, checks=checks, tolerance=60)
    assert measured(job, photographed(0.6 * bar(250)))["length"].value == pytest.approx(230, abs=0.2)
    assert measured(job, photographed(image))["length"].value is None


def test_a_faint_match_in_an_unlikely_place_gives_no_length(job):
    def marked(place, covered=0):
        image = np.full((140, 500), 120.0)
        for seed, left in enumerate((20, place)):
            grain = cv2.GaussianBlur(np.random.default_rng(seed).normal(0, 300, (100, 100)), (0, 0), 3)
            image[20:120, left : left + 100] += grain
        image[20:120, place : place + covered] = 120
        return noisy(image)

    for name, left in (("head", 20), ("tip", 380)):
        job.teach(marked(380), kind="locate", task=name, box=(left, 20, 100, 100))
    job.teach(marked(380), kind="measure", checks={"length": {"distance": ["head", "tip"]}}, tolerance=2)
    assert measured(job, marked(380, covered=35))["length"].in_tolerance
    assert measured(job, marked(250))["length"].value == pytest.approx(230, abs=0.5)
    result = job.inspect(marked(250, covered=35))
    assert result.tasks[1].pose and result.tasks[2].measurements[0].value is None


def test_nothing_passes_without_a_tolerance(plate_job):
    plate_job.teach(picture(Plate()), kind="measure")
    assert plate_job.inspect(picture(Plate())).verdict == "review"


def test_only_good_examples_set_the_nominal_values(plate_job):
    plate_job.teach(picture(Plate()), kind="measure", tolerance=0.3)
    for seed in (1, 2):
        lesson = plate_job.teach(picture(Plate(seed=seed, spacing=50.5)), "too wide", task="size")
    assert "not labelled good" in lesson.conflicts[0]
    assert plate_job.inspect(picture(Plate(seed=3, spacing=50.5))).verdict == "fail"


def test_a_ring_is_measured_past_its_notch(job):
    job.teach(picture(Ring()), kind="locate")
    job.teach(picture(Ring()), kind="measure", propose="circles", mm_per_pixel=1 / SCALE, tolerance=0.1)
    values = [check.value for check in measured(job, picture(Ring(seed=1), 100, 2j)).values()]
    assert sorted(values) == pytest.approx([0, 58, 72], abs=0.05)
    assert job.inspect(picture(Ring(seed=1, inner=58.3), 100)).verdict == "fail"


def test_other_locate_tasks_serve_as_landmarks(job):
    for name, place in (("slot", 20 - 10j), ("hole", -24 + 11j)):
        job.teach(picture(Plate()), kind="locate", task=name, box=box_around(place, 84))
    checks = {"span": {"distance": ["slot", "hole"]}}
    job.teach(picture(Plate()), kind="measure", checks=checks, tolerance=0.5)
    assert job.inspect(picture(Plate(seed=1), 140)).verdict == "pass"
    assert measured(job, picture(Plate(seed=1), 140))["span"].value == pytest.approx(146.3, abs=1)
    assert not measured(job, picture(None))["span"].in_tolerance


def test_a_known_length_gives_millimetres(plate_job):
    plate_job.teach(picture(Plate()), kind="measure")
    partsight("calibrate", plate_job.path, "--check", "spacing13", "--mm", 50)
    bore = measured(plate_job, picture(Plate(seed=1), 60))["diameter2"]
    assert (bore.value, bore.unit) == (pytest.approx(14, abs=0.05), "mm")


@pytest.mark.parametrize(
    "words",
    [("calibrate", "--pixels", SCALE, "--mm", 1), ("set", "--task", "size", f"mm_per_pixel={1 / SCALE}")],
    ids=["calibrate", "set"],
)
def test_calibrating_keeps_limits_at_their_true_size(plate_job, words):
    checks = {
        "2.5 spacing": {"distance": ["left", "right"], "nominal": 150},
        "hole": {"diameter": "right", "minus": 0.3, "plus": 0.6},
        "square": {"angle": ["top", "side"], "nominal": 90, "tolerance": 0.5},
    }
    plate_job.teach(picture(Plate()), kind="measure", landmarks=LANDMARKS, checks=checks, tolerance=1)
    images = [picture(part, 20) for part in (Plate(seed=1), Plate(spacing=50.5), Plate(hole=8.3))]
    assert [plate_job.inspect(image).verdict for image in images] == ["pass", "fail", "fail"]
    partsight(words[0], plate_job.path, *words[1:])
    assert [plate_job.inspect(image).verdict for image in images] == ["pass", "fail", "fail"]
    spacing, _, square = measured(plate_job, images[0]).values()
    assert (spacing.unit, spacing.high, square.high) == ("mm", pytest.approx(50.3333), 90.5)
    plate_job.configure("size", mm_per_pixel=None)
    assert measured(plate_job, images[0])["2.5 spacing"].high == pytest.approx(151)


def test_millimetres_are_never_converted(plate_job):
    plate_job.teach(picture(Plate()), kind="measure", tolerance=1)
    plate_job.configure("size", mm_per_pixel=0.3, tolerance=0.1)
    plate_job.configure("size", mm_per_pixel=0.4)
    assert plate_job.contents.settings.tasks["size"].tolerance == 0.1


def test_a_chessboard_corrects_the_lens_for_its_own_frame_size(job, tmp_path):
    bent = Optics(400, 300, 3.2, distortion=0.05, keystone=0.03)
    (board := tmp_path / "board.png").write_bytes(encode_png(picture(Chessboard(), optics=bent)))
    for kind in ("locate", "measure"):
        job.teach(picture(Plate(), optics=bent), kind=kind)
    left = job.contents.settings.tasks["size"].landmarks["circle1"].circle[0]
    job.configure("size", tolerance=1, **{"checks.place": {"x": "circle1", "nominal": left}})
    partsight("calibrate", job.path, "--chessboard", board, "--corners", "13x9", "--mm", 7.5)
    spacing = measured(job, picture(Plate(seed=1), 160, 14 + 4j, bent))["spacing13"]
    assert spacing.value == pytest.approx(50, abs=0.05)
    assert spacing.high - spacing.nominal == pytest.approx(1 / 3.2, rel=0.05)
    assert job.inspect(picture(Plate(), optics=bent)).verdict == "pass"
    assert job.inspect(picture(Plate())).verdict == "error"


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("tolerence", 1, "Did you mean 'tolerance'"),
        ("checks.hole.nominl", 8, "Did you mean 'nominal'"),
        ("checks.spacing.distance", ["left", "rihgt"], "'rihgt' is no landmark"),
        ("checks.spacing.distance", ["left", "left"], "same landmark twice"),
        ("checks.square.angle", ["top", "left"], "needs two lines"),
        ("checks.good", {"diameter": "left"}, "cannot be 'good'"),
        ("landmarks.top.line", [0, 0, 3, 3], "px apart"),
        ("follows", "prat", "'prat'"),
    ],
)
def test_a_mistake_in_the_settings_is_named(gauge, key, value, message):
    with pytest.raises(JobError, match=message):
        gauge.configure("size", **{key: value})


def test_nominal_values_are_taken_anew_when_the_task_begins_to_follow(plate_job):
    checks = {"arm": {"distance": ["part", "left"]}}
    settings = {"landmarks": {"left": LANDMARKS["left"]}, "checks": checks, "tolerance": 0.5}
    plate_job.teach(picture(Plate(), 90), kind="measure", follows=None, **settings)
    assert measured(plate_job, picture(Plate(), 90))["arm"].nominal is None
    plate_job.configure("size", follows="part")
    assert plate_job.inspect(picture(Plate(seed=1), 30)).verdict == "pass"
