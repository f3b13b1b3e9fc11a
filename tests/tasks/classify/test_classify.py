import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import bolt, finish, good
from shapes import shape

from partsight import JobError
from partsight.jobs.lessons import Item
from partsight.learn.ridge import Ridge
from partsight.sense.backbones import networks
from partsight.simulator.finishes import SHAFT_ZONES, draw_shaft

NAMES = ("milled", "turned", "polished")


def finishes(count=8, names=NAMES):
    return [Item(finish(name, seed), name) for seed in range(count) for name in names]


@pytest.mark.parametrize("features", [None, "dense-lira", "dinov2-small"])
def test_each_kind_of_features_names_parts_and_turns_strangers_away(blank, features):
    items = [Item(shape(name, seed), name) for seed in range(4) for name in ("ring", "bar")]
    blank.teach_all(items, passing="all", features=features)
    results = [blank.inspect(shape(name, 9)) for name in ("ring", "bar", "cross")]
    assert [result.tasks[0].label for result in results[:2]] == ["ring", "bar"]
    assert results[2].verdict == "review"


@pytest.mark.parametrize(
    "keys", [{"features": "dense-lira"}, {"features": "lira", "learner": "lira"}], ids=str
)
def test_lira_needs_no_weights(blank, keys, monkeypatch):
    monkeypatch.setattr(networks, "session", lambda name, *_, **__: pytest.fail(f"{name} was loaded"))
    blank.teach_all(finishes(2), passing="all", **keys)
    assert blank.inspect(finish("turned", 1)).tasks[0].label == "turned"


def test_dense_lira_finds_defects_without_weights(blank, monkeypatch):
    monkeypatch.setattr(networks, "session", lambda name, *_, **__: pytest.fail(f"{name} was loaded"))
    blank.teach_all([Item(good(seed), "good") for seed in range(10)], features="dense-lira")
    assert blank.inspect(cv2.circle(good(50).copy(), (80, 80), 9, 20, -1)).verdict == "fail"


def test_lira_features_need_the_lira_learner(blank):
    with pytest.raises(JobError, match="only go together"):
        blank.teach_all(finishes(1), features="lira", learner="ihdr")


def test_one_image_a_class_is_enough(blank):
    blank.teach_all([Item(shape(name, 0), name) for name in ("ring", "bar", "cross")], passing="all")
    assert [blank.inspect(shape(name, 5)).verdict for name in ("ring", "bar", "cross")] == ["pass"] * 3
    assert blank.inspect(finish("milled", 0)).verdict == "review"


def test_nothing_passes_until_a_label_is_named(blank):
    blank.teach_all(
        Item(shape(name, seed), label)
        for seed in range(3)
        for name, label in (("ring", "accept"), ("bar", "reject"))
    )
    result = blank.inspect(shape("ring", 9))
    assert (result.verdict, result.tasks[0].label) == ("review", "accept") and "set to pass" in result.reason
    blank.configure(passing="accept", bins={"accept": 1, "reject": 7})
    results = [blank.inspect(shape(name, 9)) for name in ("ring", "bar", "cross")]
    assert [(each.verdict, each.bin) for each in results] == [("pass", 1), ("fail", 7), ("review", None)]


def test_verdicts_go_by_the_superclass(blank):
    labels = {"ring": "OK/round", "cross": "OK/crossed", "bar": "bent"}
    blank.teach_all(
        [Item(shape(name, seed), label) for seed in range(3) for name, label in labels.items()],
        kind="classify",
    )
    assert [blank.inspect(shape(name, 9)).verdict for name in labels] == ["pass", "pass", "fail"]


def test_a_good_example_turns_a_guessed_task_into_defects(blank):
    blank.teach(good(0), "crack", box=(1, 1, 9, 9))
    blank.teach(good(1), "good")
    assert blank.inspect(good(2)).tasks[0].kind == "defects"


def test_confidence_is_about_the_share_that_is_right(blank):
    names = ("milled", "polished", "filed")
    blank.teach_all(finishes(15, names), passing="all", features="dense-lira")
    tasks = [(blank.inspect(finish(name, seed)).tasks[0], name) for name in names for seed in range(100, 160)]
    right = np.mean([task.label == name for task, name in tasks])
    assert 0.5 < right < 0.99
    assert np.mean([task.confidence for task, _ in tasks]) == pytest.approx(right, abs=0.12)


def test_parts_that_move_are_framed_and_an_empty_belt_is_not_named(blank):
    blank.teach_all(
        [Item(bolt(seed + 9 * mark, mark=mark)[0], f"mark {mark}") for seed in range(6) for mark in (0, 1)],
        passing="all",
    )
    assert [blank.inspect(bolt(50, mark=mark)[0]).tasks[0].label for mark in (0, 1)] == ["mark 0", "mark 1"]
    assert blank.inspect(bolt(50, centre=(900, 900))[0]).reason == "no part in view"


def test_a_map_of_finishes_tells_which_way_round_a_shaft_lies(blank):
    random, items = np.random.default_rng(0), []
    for number in range(48):
        shaft, zone = draw_shaft(random, random.uniform(0, 360)), number % 4 - 1
        items.append(
            Item(shaft.image, SHAFT_ZONES[zone] if zone >= 0 else "background", mask=shaft.zones == zone)
        )
    blank.teach_all(items, field=48, zones=list(SHAFT_ZONES))
    errors = []
    for angle in range(10, 360, 45):
        if pose := blank.inspect(draw_shaft(random, angle).image).tasks[0].pose:
            errors.append(abs((pose.angle - angle + 180) % 360 - 180))
    assert len(errors) >= 6 and max(errors) < 15
    wrong_order = (SHAFT_ZONES[1], SHAFT_ZONES[0], SHAFT_ZONES[2])
    assert blank.inspect(draw_shaft(random, 30, zones=wrong_order).image).verdict != "pass"


@given(st.integers(0, 999), st.integers(3, 12), st.integers(1, 2))
def test_ridge_one_by_one_and_held_out_match_solving_afresh(seed, count, split):
    random = np.random.default_rng(seed)
    points, targets = random.normal(size=(count, 5)).astype(np.float32), random.normal(size=(count, 2))
    ridge = Ridge.fit(points[:split]).extended(points[split:])
    assert np.allclose(ridge.inverse, Ridge.fit(points).inverse)
    groups = np.append([0, 0], np.arange(2, count))
    rest = Ridge.fit(points[2:])
    expected = rest.predict(points[:2], rest.weights(targets[2:]))
    assert np.allclose(ridge.held_out(targets, ridge.weights(targets), groups)[:2], expected, atol=1e-3)


def test_naming_a_passing_label_never_lets_defects_through(blank):
    items = [Item(good(0), "good"), Item(good(1), "crack")]
    with pytest.raises(JobError, match="only good parts pass"):
        blank.teach_all(items, passing="all")
    blank.teach_all(items, passing="good", features="pixels")
    assert blank.inspect(good(2)).tasks[0].kind == "defects"


def test_an_empty_list_of_passing_labels_stops_good_parts_too(blank):
    blank.teach_all([Item(shape("ring", 0), "good"), Item(shape("bar", 0), "bar")], kind="classify")
    assert blank.inspect(shape("ring", 5)).verdict == "pass"
    blank.configure(passing=[])
    assert blank.inspect(shape("ring", 5)).verdict == "review"
