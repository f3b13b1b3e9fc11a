import cv2
import numpy as np
import pytest
from bars import bar, bolt, cover, on_belt
from hypothesis import given
from hypothesis import strategies as st
from samples import noisy

from partsight.sense.gauging.calipers import close_caliper
from partsight.sense.gauging.colours import delta_e, to_lab
from partsight.sense.gauging.tracing import NoOutline, find_silhouette


def sizes(image):
    silhouette = find_silhouette(image)
    heading = silhouette.heading(silhouette.alignment)
    return silhouette.extent(heading)[0], silhouette.extent(1j * heading)[0]


@given(st.floats(0, 180), st.floats(100, 180), st.floats(20, 90))
def test_a_bar_has_its_true_size_at_any_angle(angle, length, width):
    image = bar(length, width, angle)
    assert sizes(image) == pytest.approx((length, width), abs=0.12)
    assert find_silhouette(image).area == pytest.approx(length * width, abs=20)


@pytest.mark.parametrize("angle", [0, 33, 100])
def test_a_shadow_is_not_taken_for_the_part(angle):
    assert sizes(bar(angle=angle, shadow=90)) == pytest.approx((160, 40), abs=0.15)
    assert sizes(bolt(angle=angle)) == pytest.approx((160, 50), abs=0.3)


def test_a_part_may_be_bright_or_differ_only_in_colour():
    assert sizes(255 - bar(angle=20)) == pytest.approx((160, 40), abs=0.1)
    assert sizes(bar(angle=20, colour=(255, 190, 110))) == pytest.approx((160, 40), abs=0.15)


def test_uneven_light_and_a_stretch_without_an_edge_do_not_shorten_the_part():
    assert sizes(noisy(bar(angle=20) * np.linspace(0.6, 1.2, 240))) == pytest.approx((160, 40), abs=0.15)
    faded = bar().astype(float)
    glint = cv2.GaussianBlur(cover(24, 30, 0, (170, 100)), (0, 0), 4) * 1.3
    faded[:, 140:143] = np.minimum(faded[:, 140:143] + 90, 200)  # an edge that closes off the left end
    assert sizes(noisy(faded + glint.clip(0, 1) * (200 - faded))) == pytest.approx((160, 40), abs=0.5)


def test_a_disc_has_its_diameter_and_a_large_bar_its_size():
    disc = (80.5 - np.hypot(*(np.indices((240, 240)) - 119.7))).clip(0, 1)
    assert sizes(on_belt(disc)) == pytest.approx((160, 160), abs=0.15)
    assert sizes(on_belt(cover(1100, 300, 25, (700, 700), 1400))) == pytest.approx((1100, 300), abs=0.1)


@pytest.mark.parametrize(
    ("image", "message"),
    [
        (on_belt(cover(0, 0) * 0), "no part"),
        (np.zeros((8, 500), np.uint8), "no part"),
        (on_belt(cover(100, 30, 0, (120, 60)) + cover(90, 30, 0, (120, 170))), "several parts"),
    ],
)
def test_without_one_clear_part_there_is_no_outline(image, message):
    with pytest.raises(NoOutline, match=message):
        find_silhouette(image)


@given(st.integers(0, 10**6), st.integers(8, 90), st.integers(8, 90), st.floats(0.3, 6))
def test_any_texture_gives_finite_sizes_or_a_reason(seed, height, width, blur):
    texture = cv2.GaussianBlur(np.random.default_rng(seed).normal(0, 1, (height, width)), (0, 0), blur)
    try:
        assert np.isfinite(sizes(noisy(40 + 150 * (texture > 1.5 * texture.std())))).all()
    except NoOutline as error:
        assert str(error)


@given(st.floats(0, 360), st.floats(8, 60))
def test_a_caliper_gives_the_width_between_the_outer_edges(angle, width):
    across = 45j * np.exp(-1j * np.radians(angle))
    ends = [(end.real, end.imag) for end in (120 + 120j - across, 120 + 120j + across)]
    image = bar(160, width, angle, shadow=20)
    jaws = close_caliper(image, *ends, 30)
    assert abs(jaws.end - jaws.start) == pytest.approx(width, abs=0.1) and jaws.contrast < -100
    assert close_caliper(image, *ends, 30, "rising") is None


@pytest.mark.parametrize("ends", [((10, 10), (200, 10)), ((120, 120), (120, 200)), ((120, 60), (120, 300))])
def test_a_caliper_needs_two_edges_and_has_to_be_in_view(ends):
    assert close_caliper(bar(), *ends) is None


@pytest.mark.parametrize(
    ("first", "second", "difference"),
    [  # from the test data of Sharma, Wu and Dalal (2005)
        ((50, 2.6772, -79.7751), (50, 0, -82.7485), 2.0425),
        ((50, 0, 0), (50, -1, 2), 2.3669),
        ((50, 2.5, 0), (50, 0, -2.5), 4.3065),
        ((50, 2.5, 0), (73, 25, -18), 27.1492),
        ((60.2574, -34.0099, 36.2677), (60.4626, -34.1751, 39.4387), 1.2644),
    ],
)
def test_colour_differences_are_those_of_ciede2000(first, second, difference):
    assert (delta_e(first, second), delta_e(second, first)) == pytest.approx((difference,) * 2, abs=1e-4)


@given(st.tuples(*[st.integers(0, 255)] * 3))
def test_lab_agrees_with_opencv(rgb):
    theirs = cv2.cvtColor(np.array([[rgb]], np.float32) / 255, cv2.COLOR_RGB2Lab)[0, 0]
    assert to_lab(np.array(rgb)) == pytest.approx(theirs, abs=0.6)
