import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from partsight.sense.lira.coder import encode
from partsight.sense.lira.codes import CodeCache
from partsight.sense.lira.distortions import Distortion, binarise, distort, distortions
from partsight.sense.lira.mask import Wiring, choose_wiring, draw_mask


def noise(*shape, high=256, seed=0):
    return np.random.default_rng(seed).integers(high, size=shape, dtype=np.uint8)


def plain_code(mask, image):
    seen, on = image.ravel()[mask.pixels], mask.on
    passed = np.hstack([seen[:, :on] > mask.thresholds[:, :on], seen[:, on:] < mask.thresholds[:, on:]])
    return np.flatnonzero(passed.all(axis=1)).tolist()


def as_lists(codes):
    return [code.tolist() for code in codes]


@pytest.mark.parametrize("batch", [0, 1, 5, 16, 17, 63, 64, 65, 131])
@given(
    shape=st.tuples(st.integers(3, 37), st.integers(3, 37)),
    units=st.sampled_from([1, 7, 1024, 2500]),
    counts=st.sampled_from([(3, 5), (1, 0), (0, 2), (2, 1), (5, 3)]),
    binary=st.booleans(),
    threads=st.integers(1, 3),
    seed=st.integers(0, 99),
)
def test_coder_equals_plain_numpy(batch, shape, units, counts, binary, threads, seed):
    mask = draw_mask(shape, Wiring(units, *counts, window=(3, 3), binary=binary), seed)
    images = noise(batch, *shape, high=2 if binary else 256, seed=seed)
    assert as_lists(encode(mask, images, threads=threads)) == [plain_code(mask, image) for image in images]


@pytest.mark.parametrize(("batch", "shifts"), [(1, 4), (1, 12), (9, 8)])
def test_copies_of_a_strided_batch_lie_side_by_side(batch, shifts):
    mask = draw_mask((13, 21), Wiring(3000, 2, 2), 0)
    images, copies = noise(batch, 21, 13).transpose(0, 2, 1), distortions(shifts, [13], [-10])
    expected = [plain_code(mask, distort(image, copy)) for image in images for copy in copies]
    assert as_lists(encode(mask, images, copies)) == expected


def test_one_pixel_images_are_coded():
    mask, images = draw_mask((1, 1), Wiring(50, 1, 1, (1, 1)), 0), noise(3, 1, 1)
    assert as_lists(encode(mask, images)) == [plain_code(mask, image) for image in images]


@pytest.mark.parametrize(("grey", "eta"), [(96, 1.0), (150, 1.0), (40, 0.4)])
def test_units_fire_at_the_derived_rate(grey, eta):
    wiring, images = Wiring(400_000, eta=eta), np.full((1, 12, 12), grey, np.uint8)
    level = grey / (eta * 255)
    rate = level**3 * (1 - level) ** 5
    assert encode(draw_mask((12, 12), wiring, 0), images).sizes[0] == pytest.approx(rate * 400_000, rel=0.1)


@pytest.mark.parametrize(("grey", "eta"), [(0, 1.0), (255, 1.0), (102, 0.4)])
def test_black_and_saturated_images_have_empty_codes(grey, eta):
    mask = draw_mask((10, 10), Wiring(50_000, 1, 1, eta=eta), 0)
    assert encode(mask, np.full((1, 10, 10), grey, np.uint8)).sizes[0] == 0


def test_units_stay_in_their_window_and_reach_every_pixel():
    mask = draw_mask((11, 17), Wiring(5000, window=(3, 5), binary=True), 0)
    rows, columns = np.divmod(mask.pixels, 17)
    assert (np.ptp(rows, axis=1).max(), np.ptp(columns, axis=1).max()) == (2, 4)
    assert np.unique(mask.pixels).tolist() == list(range(11 * 17))
    assert all(len(set(unit)) == 8 for unit in mask.pixels.tolist())


@pytest.mark.parametrize(("grey", "units"), [(12, 512_000), (96, 512_000), (225, 512_000), (128, 8000)])
def test_chosen_wiring_meets_the_square_root_rule(grey, units):
    images, start = noise(3, 16, 16, high=8) + grey, Wiring(units)
    wiring = choose_wiring(images, start)
    assert 0.85 < encode(draw_mask((16, 16), wiring, 0), images).sizes.mean() / units**0.5 < 5.5
    assert (wiring == start) == (grey == 96)


def test_shifts_repeat_the_edge_or_fill_and_never_wrap():
    image = np.array([[1, 2, 3], [4, 5, 6]], np.uint8)
    assert distort(image, Distortion(1, 0)).tolist() == [[1, 1, 2], [4, 4, 5]]
    assert distort(image, Distortion(-1, 1), background=0).tolist() == [[0, 0, 0], [2, 3, 0]]


def test_skew_leans_the_top_right_and_turns_are_anticlockwise():
    bar = np.zeros((5, 5), np.uint8)
    bar[:, 2] = 1
    assert np.array_equal(distort(bar, Distortion(skew=45), 0), np.eye(5)[::-1])
    assert np.array_equal(distort(noise(5, 5), Distortion(turn=90)), np.rot90(noise(5, 5)))


def test_binarise_cuts_at_twice_the_mean_and_keeps_binary_images():
    images = np.array([[[0, 0, 0, 0, 100, 200]], [[0, 1, 1, 1, 1, 1]], [[0] * 6]], np.uint8)
    assert binarise(images)[:, 0].tolist() == [[0, 0, 0, 0, 0, 1], [0, 1, 1, 1, 1, 1], [0] * 6]


@pytest.mark.parametrize("limit", [0, 3000, 1 << 30])
def test_cache_gives_the_same_codes_from_memory_and_disk(limit):
    mask, images, cache = draw_mask((12, 12), Wiring(2000, 2, 2), 0), noise(12, 12, 12), CodeCache(limit)
    expected = as_lists(encode(mask, images))
    views = []
    for part in np.split(images, 4):
        cache.append(encode(mask, part))
        views.append(cache.codes())
    assert [as_lists(view) for view in views] == [expected[:end] for end in (3, 6, 9, 12)]
    assert isinstance(views[-1].units.base, np.memmap) == (limit < 1 << 30)
    assert as_lists(pickle.loads(pickle.dumps(cache)).codes()) == expected


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Wiring(units=0), "units"),
        (lambda: Wiring(on=0, off=0), "connection"),
        (lambda: Wiring(eta=0), "eta"),
        (lambda: Wiring(window=(2, 2), binary=True), "too few pixels"),
        (lambda: draw_mask((9, 30), Wiring(10), 0), "does not fit"),
        (lambda: distortions(13), "shifts"),
        (lambda: encode(draw_mask((10, 10), Wiring(10), 0), noise(1, 10, 11)), "shape"),
        (lambda: encode(draw_mask((10, 10), Wiring(10), 0), np.zeros((1, 10, 10))), "uint8"),
    ],
)
def test_bad_input_is_explained(call, message):
    with pytest.raises(ValueError, match=message):
        call()
