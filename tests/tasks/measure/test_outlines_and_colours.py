import csv

import numpy as np
import pytest
from bars import bar, bolt, cover, on_belt
from samples import noisy, save
from simulated_parts import partsight

from partsight import Item, JobError, evaluate
from partsight.evaluation.report import render_report
from partsight.render.overlay import marks_in
from partsight.tasks.kinds import is_near_limit, values_of

RED = (180, 40, 40)


def values(job, image):
    return {check.name: check.value for check in job.inspect(image).tasks[-1].measurements}


def test_one_image_gives_a_length_and_a_width_at_any_angle(job, tmp_path):
    job.teach(bolt(angle=20), kind="measure", tolerance=1)
    assert values(job, bolt(angle=250, seed=1)) == pytest.approx({"length": 160, "width": 50}, abs=0.3)
    result = job.inspect(short := save(tmp_path / "short.png", bolt(157, 100)))
    assert (result.verdict, result.tasks[0].label) == ("fail", "length")
    assert values_of(result.parts[0])["size", "length"] == pytest.approx(157, abs=0.3)
    partsight("inspect", job.path, short, "--csv", tmp_path / "out.csv")
    (row,) = csv.DictReader((tmp_path / "out.csv").read_text("utf-8-sig").splitlines())
    assert float(row["size length"]) == pytest.approx(157, abs=0.3)


@pytest.mark.parametrize(
    ("shape", "cause"),
    [
        (cover(160, 40, 0, (200, 120)), "cut off"),
        (cover(160, 40, 0, (120, 60)) + cover(160, 40, 0, (120, 170)), "several parts"),
        (0 * cover(1, 1), "no part"),
    ],
)
def test_a_lost_outline_never_passes_and_shows_where_it_was_sought(job, shape, cause):
    with pytest.raises(JobError, match=f"{cause}.*Show one whole part"):
        job.teach(on_belt(shape), kind="measure")
    job.teach(bar(), kind="measure", tolerance=1e6)
    result = job.inspect(on_belt(shape))
    assert result.verdict != "pass" and set(values(job, on_belt(shape)).values()) == {None}
    assert ("length: not found", "fail") in [(mark.text, mark.tone) for mark in marks_in(result)]


def test_a_lost_circle_shows_the_ring_that_was_searched(job):
    landmarks = {"hole": {"circle": [120, 120, 20], "reach": 5}}
    job.teach(bar(), kind="measure", landmarks=landmarks, checks={"bore": {"diameter": "hole"}})
    (mark,) = marks_in(job.inspect(bar()))
    assert [np.ptp(stroke[:, 0]) for stroke in mark.strokes] == pytest.approx([10, 30])


def test_nominal_values_come_from_all_the_good_examples(job):
    lengths = [150] * 17 + [160] * 19
    images = [on_belt(cover(length / 2, 20, 0, (50, 50), 100), seed) for seed, length in enumerate(lengths)]
    job.teach_all(
        [Item(noisy(np.full((100, 100), 200)), None), *(Item(image, None) for image in images)],
        kind="measure",
    )
    assert job.inspect(images[0]).tasks[0].measurements[0].nominal == pytest.approx(80, abs=0.2)
    job.configure("size", **{"checks.length.nominal": 75})
    assert job.inspect(images[0]).tasks[0].measurements[0].nominal == 75


def test_holes_that_move_between_the_examples_are_not_proposed(job):
    def drilled(angle):
        hole = 120 + 120j + 50 * np.exp(-1j * np.radians(angle))
        rows, columns = np.indices((240, 240))
        return on_belt(cover(160, 60, angle) * (abs(columns + 1j * rows - hole) - 12).clip(0, 1))

    job.teach(drilled(0), kind="measure", task="still")
    job.teach_all([Item(drilled(angle), None) for angle in (0, 90, 200)], kind="measure", task="turned")
    checks = [list(task.checks) for task in job.contents.settings.tasks.values()]
    assert checks == [["diameter1", "length", "width"], ["length", "width"]]


def test_an_area_and_its_tolerance_are_converted_to_square_millimetres(job):
    job.teach(bar(), kind="measure", propose="length,area", tolerance=1, area_tolerance=200)
    partsight("calibrate", job.path, "--check", "length", "--mm", 16)
    _, area = job.inspect(bar(seed=1, angle=50)).tasks[0].measurements
    assert (area.value, area.high - area.nominal) == pytest.approx((64, 2), abs=0.2) and area.unit == "mm²"


def test_calipers_and_outermost_points_follow_the_pose(job):
    job.teach(bolt(), kind="locate", least_score=0.25)
    landmarks = {
        "shank": {"caliper": [130, 90, 130, 150], "thickness": 30},
        "tip": {"outermost": 0, "box": [160, 90, 60, 60]},
        "top": {"outermost": 180},
    }
    checks = {"shank": {"width": "shank"}, "whole": {"distance": ["top", "tip"]}}
    job.teach(bolt(), kind="measure", landmarks=landmarks, checks=checks, tolerance=0.5)
    for angle in (0, 130):
        expected = {"shank": 21, "whole": 160}
        assert values(job, bolt(angle=angle, seed=1, shank=21)) == pytest.approx(expected, abs=0.3)
    job.configure("size", **{"landmarks.tip.box": [130, 90, 60, 60]})
    assert "cut off" in job.inspect(bolt()).reason


def test_each_part_of_a_tray_has_its_own_length_and_colour(job):
    def tray(lengths, colours):
        rows = [
            on_belt(cover(length, 30, 0, (60, 60), 120), 0, colour)
            for length, colour in zip(lengths, colours, strict=True)
        ]
        return np.hstack(rows)

    job.teach(tray([80] * 3, [RED] * 3), kind="locate", box=(14, 39, 92, 42), count=3)
    job.teach(
        tray([80] * 3, [RED] * 3), kind="measure", propose="length,colour", tolerance=1, colour_tolerance=3
    )
    result = job.inspect(tray([80, 82, 80], [RED, RED, (170, 60, 20)]))
    assert [part.tasks[-1].label for part in result.parts] == ["good", "length", "colour"]


def test_a_colour_is_compared_with_the_good_examples_or_the_drawing(job):
    items = [Item(bar(seed=red, colour=(red, 40, 40)), None, (90, 110, 60, 20)) for red in (160, 180, 181)]
    job.teach_all(items, kind="measure", propose="colour")
    assert job.inspect(bar(colour=RED)).verdict == "review"
    job.configure("size", colour_tolerance=5)
    assert (result := job.inspect(bar(colour=RED))).verdict == "pass" and not is_near_limit(result)
    assert values(job, bar(colour=RED))["colour"] < 0.2
    assert job.inspect(bar(colour=(170, 70, 20))).reason.startswith("colour is 1")
    assert job.inspect(bar(colour=RED)[:120]).verdict != "pass"
    job.configure("size", mm_per_pixel=0.1, **{"checks.colour.lab": [50, 0, 0]})
    (check,) = job.inspect(bar(colour=RED)).tasks[0].measurements
    assert check.value > 20 and (check.high, check.unit) == (5, "dE")


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("checks.length", {"area": "other"}, "that is an outline"),
        ("checks.length.lab", [50, 0, 0], "is for a colour"),
        ("checks.shade", {"colour": "outline", "nominal": 3}, "in place of nominal"),
        ("landmarks.outline.caliper", [0, 0, 0, 50], "exactly one of"),
        ("landmarks.other", {"caliper": [0, 0, 0, 50_000]}, "px apart"),
        ("propose", "height", "'length'"),
    ],
)
def test_a_mistake_in_the_settings_is_named(job, key, value, message):
    job.teach(bar(), kind="measure")
    with pytest.raises(JobError, match=message):
        job.configure("size", **{key: value})


def test_evaluate_gives_capability_and_repeatability(job):
    job.teach(bar(), kind="measure", propose="length,colour", tolerance=2, colour_tolerance=3)
    items = [
        Item(bar(length, angle=40 * trial, seed=trial), "good", name=f"{length}_trial{trial}.png")
        for length in (160, 160.5, 161)
        for trial in range(3)
    ]
    evaluation = evaluate(job, [*items, Item(bar(150), "short"), Item(bar(260), "good")])
    length, colour = evaluation.to_dict()["gauges"]["size"].values()
    seen = np.reshape([values(job, item.image)["length"] for item in items], (3, 3))
    deviation, repeats = seen.std(ddof=1), np.sqrt(seen.var(axis=1, ddof=1).mean())
    assert (length["measured"], length["missing"]) == (9, 1)
    assert [length[key] for key in ("mean", "deviation", "cp", "cpk", "repeatability")] == pytest.approx(
        [
            seen.mean(),
            deviation,
            4 / 6 / deviation,
            (length["high"] - seen.mean()) / 3 / deviation,
            6 * repeats / 4,
        ]
    )
    assert colour["cp"] is None and colour["cpk"] > 1 and "Cpk" in render_report(evaluation)
