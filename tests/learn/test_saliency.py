from functools import reduce

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from partsight.act.attention import choose_fields
from partsight.learn.ccipca import CCIPCA
from partsight.learn.saliency import CELL, Saliency
from partsight.sense.fields import staggered_fields

sizes = st.integers(1, 300)


def surface(seed, shape=(300, 400)):
    rng = np.random.default_rng(seed)
    marks = cv2.GaussianBlur(rng.normal(size=shape), (0, 0), sigmaX=8, sigmaY=0.7)
    return (120 + 8 * marks / marks.std() + 2 * rng.normal(size=shape)).astype(np.float32)


@pytest.fixture(scope="module")
def attention():
    return reduce(Saliency.learn, map(surface, range(3)), Saliency())


def holds(box, x, y):
    return box[0] <= x < box[0] + box[2] and box[1] <= y < box[1] + box[3]


@given(sizes, sizes, st.integers(8, 100), st.floats(0, 1), st.floats(0, 1))
def test_anything_up_to_half_a_side_is_whole_in_some_field(width, height, side, across, down):
    fields, image = staggered_fields(width, height, side), np.array([width, height])
    size = np.minimum(side // 2, image)
    corner = ((image - size) * (across, down)).astype(int)
    starts, ends = fields[:, :2], fields[:, :2] + fields[:, 2:]
    assert ((starts >= 0) & (ends <= image)).all()
    assert ((starts <= corner) & (corner + size <= ends)).all(axis=1).any()


@given(st.integers(0, 1000))
def test_ccipca_finds_the_principal_components(seed):
    rng = np.random.default_rng(seed)
    truth = np.linalg.qr(rng.normal(size=(6, 6)))[0]
    samples = 50 + rng.normal(size=(4000, 6)) * [9, 4, 2, 0.5, 0.5, 0.5] @ truth
    model = CCIPCA.untaught(6, 3).learn(samples)
    assert np.abs(np.sum(model.axes() * truth[:3], axis=1)) == pytest.approx(1, abs=0.01)
    assert np.linalg.norm(model.vectors, axis=1) == pytest.approx([81, 16, 4], rel=0.2)
    in_pieces = reduce(CCIPCA.learn, np.split(samples, [1, 7, 100]), CCIPCA.untaught(6, 3))
    assert np.array_equal(in_pieces.vectors, model.vectors)


@pytest.mark.parametrize("flaw", ["scratch", "stain", "rough", "smooth"])
def test_the_first_look_is_at_the_flaw_despite_uneven_light(attention, flaw):
    image = surface(7)
    patch = image[200:220, 90:110]
    if flaw == "scratch":
        patch -= 25 * np.eye(20)
    elif flaw == "stain":
        patch -= 30 * np.outer(np.hanning(20), np.hanning(20))
    elif flaw == "rough":
        patch += np.random.default_rng(0).normal(0, 6, patch.shape)
    else:
        patch[:] = 120 + 0.2 * (patch - 120)
    saliency = attention.map(image * np.linspace(0.7, 1.2, 400))
    assert holds(choose_fields(saliency, image.shape, 64, 1)[0], 100, 210)


def test_what_is_salient_depends_on_what_was_learned(attention):
    def dotted(seed):
        image = surface(seed)
        image[10::40, 10::40] += 80
        return image

    used_to_dots = reduce(Saliency.learn, map(dotted, range(3)), Saliency())
    assert used_to_dots.map(dotted(9)).max() < 0.6 * attention.map(dotted(9)).max()


def test_most_cells_of_a_clean_surface_stay_under_one(attention):
    saliency = attention.map(surface(8))
    assert saliency.shape == (300 // CELL - 1, 400 // CELL - 1)
    assert 0.005 < (saliency > 1).mean() < 0.35


def test_saved_attention_gives_the_same_map_and_learns_alike(attention):
    twin = Saliency.from_arrays(attention.to_arrays())
    assert np.array_equal(twin.learn(surface(5)).map(surface(6)), attention.learn(surface(5)).map(surface(6)))
    assert Saliency.from_arrays(Saliency().to_arrays()) == Saliency()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("shape", [(16, 16), (17, 203), (150, 131)])
@pytest.mark.parametrize("level", [np.uint8(0), np.uint8(255), np.uint16(60000)])
def test_blank_lessons_and_other_sizes_are_survived(attention, shape, level):
    blank = np.full(shape, level)
    assert np.isfinite(Saliency().learn(blank).map(surface(0))).all()
    assert attention.learn(blank).map(blank).max() < 1


@given(sizes, sizes, st.integers(1, 40), st.integers(1, 40))
def test_enough_fields_see_every_cell_and_no_field_twice(width, height, rows, columns):
    saliency = np.random.default_rng(0).random((rows, columns))
    boxes = [tuple(box) for box in choose_fields(saliency, (height, width), 64, 999)]
    assert len(set(boxes[:-2])) == len(boxes[:-2])
    for row, column in np.ndindex(rows, columns):
        assert any(holds(box, (column + 0.5) * width / columns, (row + 0.5) * height / rows) for box in boxes)


def test_a_suspect_field_gets_a_closer_look_at_its_most_salient_spot():
    saliency = np.zeros((100, 100))
    saliency[31, 72] = 1
    first, closer = choose_fields(saliency, (1000, 1000), 256, 1)
    assert (first[2], closer[2]) == (256, 128)
    assert holds(first, 725, 315) and holds(closer, 725, 315)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Saliency().map(surface(0)), "not been shown"),
        (lambda: Saliency().learn(np.zeros((8, 99))), "at least 16"),
        (lambda: Saliency().learn(np.full((99, 99), np.nan)), "not finite"),
        (lambda: Saliency.from_arrays({}), "not a saved"),
        (lambda: CCIPCA.untaught(3, 2).learn(np.zeros((5, 4))), "rows of 3"),
        (lambda: choose_fields(np.full((9, 9), np.nan), (99, 99), 64, 1), "finite"),
        (lambda: choose_fields(np.ones((9, 9)), (99, 99), 64, 0), "at least one field"),
        (lambda: staggered_fields(0, 10, 4), "Cannot cover"),
    ],
)
def test_what_cannot_be_judged_is_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()
