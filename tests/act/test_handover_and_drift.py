import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from partsight.act.handover import Trial, choose_route
from partsight.act.rules import Rule
from partsight.learn.drift import FALSE_ALARM_RATE, WINDOW, DriftAlarm

GOOD, CRACK = Trial("good", "good"), Trial("crack", "crack")
ESCAPE, FALSE_REJECT, UNSURE = Trial("crack", "good"), Trial("good", "crack"), Trial("crack", None)
EARNED = [GOOD, CRACK] * 20


@pytest.mark.parametrize(
    ("current", "record", "route"),
    [
        ("rule", [], "rule"),
        ("rule", [GOOD] * 500, "rule"),
        ("rule", [GOOD] * 500 + [CRACK] * 9, "rule"),
        ("rule", [GOOD, CRACK] * 10, "learner"),
        ("rule", [*EARNED, FALSE_REJECT], "learner"),
        ("rule", EARNED + [FALSE_REJECT] * 2, "rule"),
        ("rule", EARNED + [UNSURE] * 2, "rule"),
        ("learner", EARNED + [FALSE_REJECT] * 3, "learner"),
        ("learner", EARNED + [FALSE_REJECT] * 4, "rule"),
        ("learner", [*EARNED, ESCAPE], "rule"),
        ("rule", [*EARNED, ESCAPE] + [GOOD] * 500, "rule"),
        ("rule", [ESCAPE, *EARNED], "learner"),
        ("learner", [*EARNED, Trial("dent", "crack")], "learner"),
        ("learner", EARNED + [Trial("dent", "crack")] * 2, "rule"),
        ("learner", [*EARNED, Trial("dent", "good")], "rule"),
    ],
)
def test_hand_over_and_back(current, record, route):
    assert choose_route(current, record, {"good"}).route == route


@given(st.lists(st.sampled_from([GOOD, CRACK] * 12 + [ESCAPE, FALSE_REJECT, UNSURE]), min_size=20))
def test_the_route_never_flickers_on_one_record(record):
    for start in ("rule", "learner"):
        route = choose_route(start, record, {"good"}).route
        assert choose_route(route, record, {"good"}).route == route


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32])
def test_rules_measure_in_the_images_own_levels(dtype):
    image = np.full((20, 20), 100, dtype)
    assert Rule("blob_area", high=5).value(image) == 0
    image[2:6, 2:7], image[12:14, 12:17] = 50, 200
    assert Rule("brightness", low=90).value(image) == 100
    assert Rule("contrast", high=5).value(image) == pytest.approx(375**0.5)
    assert Rule("blob_area", high=5).value(image) == 20
    assert Rule("blob_area", high=5, blob_contrast=60).value(image) == 10


def test_a_rule_allows_only_its_range():
    rule = Rule("brightness", 10, 20)
    assert [rule.allows(value) for value in (9, 10, 20, 21, np.nan)] == [False, True, True, False, False]


@pytest.mark.parametrize(
    "call",
    [
        lambda: Rule("colour", low=1),
        lambda: Rule("brightness"),
        lambda: Rule("brightness", 5, 1),
        lambda: Rule("brightness", np.nan),
        lambda: Rule("blob_area", high=5, blob_contrast=np.nan),
        lambda: Rule("blob_area", high=5).value(np.full((4, 4), np.nan)),
        lambda: Rule("contrast", high=5).value(np.zeros((4, 4, 3))),
        lambda: DriftAlarm.from_held_out([]),
        lambda: DriftAlarm.from_held_out([1, 2]),
        lambda: DriftAlarm.from_held_out([1, 2, 3, np.nan]),
    ],
)
def test_what_cannot_be_judged_is_refused(call):
    with pytest.raises(ValueError, match=r"\w+ \w+"):
        call()


@pytest.mark.parametrize("examples", [3, 16, 60])
def test_false_alarms_come_at_the_stated_rate(examples):
    alarm = DriftAlarm.from_held_out(np.arange(examples))  # so its level is an index into sorted scores
    draws = np.random.default_rng(0).exponential(size=(100_000, examples + WINDOW))
    levels = np.sort(draws[:, :examples])[:, [int(alarm.level)]]
    alarms = ((draws[:, examples:] > levels).sum(axis=1) >= alarm.needed).sum()
    expected = len(draws) * alarm.false_alarm_rate
    assert alarm.false_alarm_rate <= FALSE_ALARM_RATE
    assert abs(alarms - expected) < 4 * expected**0.5


def test_a_shift_rings_but_a_few_bad_parts_do_not():
    rng = np.random.default_rng(1)
    alarm, line = DriftAlarm.from_held_out(rng.normal(size=20)), rng.normal(size=WINDOW)
    assert not alarm.rings([])
    assert not alarm.rings([*line, 50, 50, 50])
    assert alarm.rings([*line, *(line + 3)])
    assert not alarm.rings([*(line + 3), *line])
    assert alarm.rings([np.nan] * WINDOW)
