import cv2
import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from partsight.sense.lira import bands, planes
from partsight.sense.lira.dense import DenseLira
from partsight.simulator.finishes import draw_finish

DENSE = DenseLira()
RATES = slice(0, 512)
shapes = st.tuples(st.integers(1, 90), st.integers(1, 90))


def noise(*shape, seed=0):
    return np.random.default_rng(seed).integers(256, size=shape, dtype=np.uint8)


def finish(name, seed=0, shape=(128, 128)):
    return draw_finish(name, np.random.default_rng(seed), shape)


def distance(a, b):
    return np.linalg.norm(a - b)


def inner(level, margin=0):
    edge = bands.BORDER - margin
    return level[edge:-edge, edge:-edge]


@given(shapes, st.booleans())
def test_preprocessing_equals_opencv_in_floating_point(shape, extreme):
    image = (noise(*shape) > 250).astype(np.uint8) * 255 if extreme else noise(*shape)
    for grey in (image, 255 - image):
        level = bands.first_level(grey)
        padded = np.pad(grey.astype(float), bands.BORDER, "symmetric")
        assert np.array_equal(level, padded * bands.LEVEL_SCALE)
        for band, scale, box in zip(bands.residues(level), bands.BAND_SCALES, (3, 15), strict=True):
            error = band[: level.size].reshape(level.shape) / scale - (padded - cv2.blur(padded, (box, box)))
            assert np.abs(inner(error, bands.REACH)).max() < 0.05
        taps = np.array([1, 3, 3, 1]) / 8
        half = inner(cv2.sepFilter2D(padded, -1, taps, taps, anchor=(1, 1)))[::2, ::2]
        assert np.abs(inner(bands.next_level(level)) / bands.LEVEL_SCALE - half).max() < 0.04


@given(shapes, st.integers(0, 5), st.integers(0, 5))
@example((300, 700), 0, 0)  # several slabs
def test_counting_equals_plain_numpy(shape, top, left):
    random = np.random.default_rng(shape)
    rows, columns = shape
    maps = random.integers(-400, 400, (2, top + rows + 90, left + columns + 20), dtype=np.int16)
    tests = np.concatenate([random.integers(32, size=(9, 2, 3, 1)), random.integers(-2, 3, (9, 2, 3, 2))], 3)
    tests[:, :, 0, 1:] = 0
    gains, rates = np.float32([0.5, 0.25]), np.empty(9, np.float32)
    planes.firing_rates(
        maps.reshape(2, -1), maps.shape[2], (top, left, *shape), gains, tests.astype(np.int8), rates
    )

    def passes(plane, down, right):
        band, cut = divmod(plane // 2, 8)
        seen = maps[band, bands.BORDER + top + down :, bands.BORDER + left + right :][:rows, :columns]
        return (seen * gains[band] >= planes.CUTS[cut]) != plane % 2

    expected = [
        np.mean([np.all([passes(*test) for test in copy], axis=0) for copy in unit]) for unit in tests
    ]
    assert np.array_equal(rates, np.float32(expected))


@given(shapes)
@example((1, 1))
def test_any_size_gives_one_length_and_grey_as_rgb_is_grey(shape):
    grey = noise(*shape)
    for vector in (DENSE(grey), DENSE(noise(*shape, 3)), DENSE(grey * 0), *DENSE.zoomed(grey)):
        assert vector.shape == (DENSE.size,) and vector.dtype == np.float32 and np.isfinite(vector).all()
    assert np.array_equal(DENSE(np.dstack([grey] * 3)), DENSE(grey))
    assert np.array_equal(DENSE(np.asfortranarray(grey)), DENSE(grey))


@given(shapes, st.integers(1, 50), st.integers(4, 50))
def test_fields_cover_any_image(shape, size, step):
    image = noise(*shape, 3)
    grid = DENSE.fields(image, size, step)
    assert grid.shape == (*(max(round(length / step), 1) for length in shape), DENSE.size)
    assert np.isfinite(grid).all()
    assert np.array_equal(DENSE.fields(image, 200)[0, 0], DENSE(image))


def test_a_field_is_nearest_to_its_own_pixels_cut_out():
    parts = [finish(name) for name in ("milled", "turned", "polished", "filed")]
    fields = DENSE.fields(np.block([parts[:2], parts[2:]]), 128).reshape(4, -1)
    assert [np.argmin([distance(field, DENSE(part)) for part in parts]) for field in fields] == [0, 1, 2, 3]


def test_the_seed_alone_decides_the_features():
    image = finish("milled")
    assert np.array_equal(DenseLira(seed=0)(image), DENSE(image))
    assert not np.array_equal(DenseLira(seed=1)(image), DENSE(image))


def test_pooling_hides_mirroring_and_turning():
    image, unpooled, turning = finish("turned"), DenseLira(pooling="none"), DenseLira(pooling="turns")
    assert (
        distance(DENSE(image), DENSE(image[::-1])) < 0.01 < distance(unpooled(image), unpooled(image[::-1]))
    )
    assert distance(turning(image), turning(np.rot90(image))) < 0.01
    large = finish("turned", shape=(200, 200))
    turned = cv2.warpAffine(
        large, cv2.getRotationMatrix2D((99.5, 99.5), 50, 1), (200, 200), flags=cv2.INTER_CUBIC
    )
    pair = large[36:-36, 36:-36], turned[36:-36, 36:-36]
    assert distance(*map(turning, pair)) < 0.4 * distance(*map(DENSE, pair))


def test_dimmer_light_changes_the_rates_less_than_another_finish_does():
    vector = DENSE(finish("polished"))[RATES]
    dimmed = DENSE(finish("polished") // 2)[RATES]
    assert distance(vector, dimmed) < 0.3 * distance(vector, DENSE(finish("turned"))[RATES])


def test_colours_of_equal_brightness_differ():
    def tinted(rgb, seed):
        return DENSE((finish("filed", seed)[..., None] * np.array(rgb)).astype(np.uint8))[-56:]

    brass, copper = (0.9, 0.8, 0.4), (1.0, 0.7, 0.6)
    assert distance(tinted(brass, 0), tinted(brass, 1)) < 0.3 * distance(tinted(brass, 0), tinted(copper, 0))


@pytest.mark.parametrize(
    "image", [np.zeros((4, 4)), noise(4), noise(0, 4), noise(4, 4, 4), noise(2, 4, 4, 3)]
)
def test_other_arrays_are_refused(image):
    with pytest.raises(ValueError, match="uint8 image"):
        DENSE(image)
