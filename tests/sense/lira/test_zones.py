import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from partsight.sense.lira.dense import DenseLira
from partsight.sense.lira.zones import heading, zones_along_axis
from partsight.simulator.finishes import FINISHES, draw_finish, draw_shaft


def true_map(shaft, cells):
    return cv2.resize(shaft.zones.astype(np.int16), (cells, cells), interpolation=cv2.INTER_NEAREST_EXACT)


def degrees_apart(a, b):
    return abs((a - b + 180) % 360 - 180)


@given(st.integers(0, 359))
def test_zones_and_heading_survive_stray_labels(angle):
    random = np.random.default_rng(angle)
    labels = true_map(draw_shaft(random, angle, (64, 64)), 32)
    stray = random.random(labels.shape) < np.where(labels >= 0, 0.15, 0.01)
    labels[stray] = random.integers(4, size=stray.sum())
    zones = zones_along_axis(labels)
    assert degrees_apart(heading(zones, [0, 1, 2]), angle) < 5
    assert sum(zone.share for zone in zones) == pytest.approx(1)


def test_zones_run_rightwards_or_downwards():
    row = np.array([[-1, 7, 7, 2, 2, 2, 7, 7, 7, 4]])
    assert [(zone.label, zone.x) for zone in zones_along_axis(row)] == [(7, 1.5), (2, 4), (7, 7), (4, 9)]
    assert heading(zones_along_axis(row.T), [7, 2, 7, 4]) == 270
    assert heading(zones_along_axis(row), [4, 7, 2, 7]) == 180


def test_a_wrong_or_missing_part_has_no_heading():
    assert heading(zones_along_axis(np.array([[1, 1, 0, 0, 2, 2]])), [0, 1, 2]) is None
    assert heading(zones_along_axis(np.full((3, 3), -1)), [0, 1, 2]) is None
    with pytest.raises(ValueError, match="both ends"):
        heading([], [0, 1, 0])


def test_dense_lira_finds_which_way_round_a_simulated_shaft_lies():
    random, dense = np.random.default_rng(0), DenseLira(256, "turns")
    taught = [draw_shaft(random, angle) for angle in range(0, 360, 50)]
    model = make_pipeline(StandardScaler(), RidgeClassifier(30)).fit(
        np.vstack([dense.fields(shaft.image).reshape(256, -1) for shaft in taught]),
        np.concatenate([true_map(shaft, 16).ravel() for shaft in taught]),
    )
    for angle in (20, 200, 285):
        labels = model.predict(dense.fields(draw_shaft(random, angle).image).reshape(256, -1))
        assert degrees_apart(heading(zones_along_axis(labels.reshape(16, 16)), [0, 1, 2]), angle) < 8


@pytest.mark.parametrize("finish", FINISHES)
def test_finishes_follow_their_seed(finish):
    first, again, other = (draw_finish(finish, np.random.default_rng(seed), (40, 60)) for seed in (0, 0, 1))
    assert first.shape == (40, 60) and first.dtype == np.uint8
    assert np.array_equal(first, again) and not np.array_equal(first, other)


def test_an_unknown_finish_lists_the_known_ones():
    with pytest.raises(ValueError, match="milled, polished, turned, filed"):
        draw_finish("cast", np.random.default_rng(0))
