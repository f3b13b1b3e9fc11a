import math
import tomllib
from functools import cache

import cv2
import numpy as np
import pytest
import tomlkit
from hypothesis import given
from hypothesis import strategies as st

from partsight.sense.gauging import (
    Calibration,
    Tolerance,
    angle_at,
    detect_circles,
    direction,
    distance,
    find_circle,
    find_line,
)
from partsight.sense.pose import wrap_angle
from partsight.simulator.optics import Optics
from partsight.simulator.parts import Chessboard, GroundSurface, Plate, Ring
from partsight.simulator.scene import photograph

BENT = Optics(distortion=0.06, keystone=0.05)
angles = st.floats(-180, 180)
places = st.complex_numbers(max_magnitude=5)


def drilled(x, y, diameter, blur=1.0):
    """A hole drawn by counting sub-pixels, which shares nothing with the simulator."""
    rows, columns = (np.indices((800, 800)) - 3.5) / 8
    fine = np.where(np.hypot(columns - x, rows - y) < diameter / 2, 40.0, 200.0)
    return np.rint(cv2.GaussianBlur(fine.reshape(100, 8, 100, 8).mean(axis=(1, 3)), (0, 0), blur)).astype(
        np.uint8
    )


@cache
def calibration(angle=0.0):
    board = Chessboard(square=7.5 if angle % 180 == 0 else 5.5)
    return Calibration.from_chessboard(
        photograph(board, 0j, angle, optics=BENT).image, board.corners, board.square
    )


@given(st.floats(48, 52), st.floats(48, 52), st.floats(14, 70), st.floats(0.5, 1.5))
def test_a_hole_is_measured_without_bias(x, y, diameter, blur):
    circle = find_circle(drilled(x, y, diameter, blur), (50, 50), diameter + 1)
    assert math.dist(circle.centre, (x, y)) < 0.03
    assert circle.diameter == pytest.approx(diameter, abs=0.06)
    assert circle.polarity == "rising"


def test_a_burr_does_not_pull_the_circle():
    image = cv2.circle(drilled(50, 50, 50), (75, 50), 6, 200, -1)
    circle = find_circle(image, (51, 49), 50)
    assert math.dist(circle.centre, (50, 50)) < 0.03
    assert circle.coverage < 0.98


def test_both_edges_of_a_notched_ring():
    image = photograph(Ring(), angle=30).image
    assert find_circle(image, (321, 238), 356).diameter == pytest.approx(360, abs=0.15)
    assert find_circle(image, (321, 238), 294).diameter == pytest.approx(290, abs=0.15)


@given(st.integers(0, 1000), st.floats(8, 80))
def test_bare_metal_holds_no_circle(seed, diameter):
    image = photograph(GroundSurface(seed=seed), optics=Optics(128, 128), seed=seed).image
    assert find_circle(image, (64, 64), diameter) is None


def test_what_is_not_the_circle_is_not_found():
    hole, square = drilled(50, 50, 40), np.pad(np.full((40, 40), 40, np.uint8), 30, constant_values=200)
    assert find_circle(square, (50, 50), 44) is None
    assert find_circle(hole, (50, 50), 40, polarity="falling") is None
    assert find_circle(hole, (50, 50), 70) is None
    assert find_circle(hole[:, 50:], (0, 50), 40) is None
    assert find_circle(hole, (-500, 50), 40) is None


def test_a_plate_shows_its_three_holes():
    shot = photograph(Plate(), angle=25)
    circles = detect_circles(shot.image)
    assert [circle.diameter for circle in circles] == pytest.approx([70, 40, 40], abs=0.1)
    assert math.dist(circles[0].centre, shot.landmarks["bore"]) < 0.05


@given(places, angles)
def test_a_width_and_a_direction_from_straight_edges(place, angle):
    shot = photograph(Plate(), place, angle)
    top, bottom = (find_line(shot.image, *shot.pose.apply([[-140, y], [100, y + 2]])) for y in (-108, 107))
    assert top.distance_to(bottom.centre) == pytest.approx(220, abs=0.3)
    assert abs(wrap_angle(top.angle - angle)) < 0.1
    assert (top.polarity, bottom.polarity) == ("rising", "falling")


def test_an_arc_and_an_empty_belt_hold_no_line():
    assert find_line(photograph(Ring()).image, (220, 65), (420, 65)) is None
    assert find_line(photograph(None).image, (220, 65), (420, 65)) is None


@given(places, angles)
def test_a_chessboard_undoes_the_lens_and_the_tilt(place, angle):
    shot = photograph(Plate(), place, angle, optics=BENT)
    left, right = (
        calibration().circle(find_circle(shot.image, shot.landmarks[name], 40)) for name in ("left", "right")
    )
    assert distance(left.centre, right.centre) == pytest.approx(50, abs=0.02)
    assert left.diameter == pytest.approx(8, abs=0.03)
    assert abs(wrap_angle(direction(left.centre, right.centre) - angle)) < 0.05


@pytest.mark.parametrize("angle", [90, 180, -90])
def test_millimetres_run_like_pixels_however_the_board_lies(angle):
    start, end = BENT.to_pixels(np.array([-10 - 5j, 10 + 5j]))
    mapped = calibration(angle).to_mm([[start.real, start.imag], [end.real, end.imag]])
    assert mapped[1] - mapped[0] == pytest.approx([20, 10], abs=0.03)


def test_a_calibration_survives_toml_and_knows_its_frame():
    for original in (calibration(), Calibration.from_length(250, 50)):
        assert Calibration(**tomllib.loads(tomlkit.dumps(original.as_settings()))) == original
    assert Calibration.from_length(250, 50).to_mm([10, 5]) == pytest.approx([2, 1])
    with pytest.raises(ValueError, match="640×480"):
        calibration().check_frame(np.zeros((240, 320), np.uint8))


def test_angles_are_anticlockwise_on_screen():
    assert direction((0, 0), (0, -3)) == 90
    assert angle_at((5, 0), (0, 0), (-2, 2)) == pytest.approx(135)
    assert Tolerance(0, 2, 1, period=360).admits(358.5)
    assert [Tolerance(50, 0.1, 0.2).admits(value) for value in (49.8, 49.95, 50.15, 50.3)] == [
        False,
        True,
        True,
        False,
    ]


def test_what_was_not_measured_is_never_in_tolerance():
    anything = Tolerance(0, math.inf, math.inf)
    values = (
        distance(None, (1, 1)),
        direction((1, 1), (1, 1)),
        angle_at((1, 0), (0, 0), None),
        math.nan,
        math.inf,
    )
    assert not any(anything.admits(value) for value in values)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda image: find_circle(image, (math.nan, 5), 20), "finite"),
        (lambda image: find_circle(image, (5, 5), 2), "across"),
        (lambda image: find_circle(image, (5, 5), 20, polarity="dark"), "polarity"),
        (lambda image: find_line(image, (5, 5), (5, 5)), "long"),
        (lambda image: Calibration.from_length(0, 5), "above 0"),
        (lambda image: Calibration.from_chessboard(image, (9, 6), 5), "no chessboard"),
        (lambda image: Calibration.from_chessboard(photograph(Chessboard()).image, (12, 9), 5), "chessboard"),
        (lambda image: Calibration((1, 2, 3)), "8 finite"),
        (lambda image: Calibration((0,) * 8), "nothing"),
        (lambda image: Tolerance(5, -1, 1), "negative"),
    ],
)
def test_bad_gauging_input_is_explained(call, message):
    with pytest.raises(ValueError, match=message):
        call(np.zeros((64, 64), np.uint8))
