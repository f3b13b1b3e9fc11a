"""The parts of the defects detector, on arrays."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.kernel_ridge import KernelRidge
from sklearn.preprocessing import normalize

from partsight.learn.calibration import upper_limit
from partsight.learn.patches.bank import MemoryBank
from partsight.learn.patches.config import CONFIG
from partsight.learn.patches.discriminant import Discriminant
from partsight.learn.patches.encoding import LayerEncoder, encode
from partsight.learn.patches.limits import limit_for_escapes, limit_for_false_rejects
from partsight.learn.patches.memory import Candidates, PatchMemory

seeds, rates = st.integers(0, 999), st.floats(0.001, 0.5)


def features(random, count, shift=0.0):
    return [random.normal(shift, 1, (count, 12)).astype(np.float32)]


def encoder(random):
    encoders = [LayerEncoder.fit(features(random, 500)[0], by_channel=True)]
    return lambda count, shift=0.0: encode(encoders, features(random, count, shift))


@given(seeds)
def test_the_bank_finds_the_nearest_patch_of_another_part(seed):
    random = np.random.default_rng(seed)
    draw = encoder(random)
    known, new, groups, own = draw(60), draw(20), random.integers(0, 3, 60), random.integers(0, 3, 20)
    squares = np.square(new.layers[0].values()[:, None] - known.layers[0].values()).sum(axis=2)
    nearest = np.where(own[:, None] == groups, np.inf, squares).min(axis=1)
    assert MemoryBank.plain(known, groups).novelty(new, own) == pytest.approx(nearest, rel=0.1)


def test_a_full_bank_keeps_its_most_novel_patches():
    random = np.random.default_rng(0)
    memory = PatchMemory.fit([features(random, 100) for _ in range(4)], range(4), [True])
    rare = memory.encode(features(random, 1, shift=3))
    memory = memory.added(Candidates("rare", 4, rare))
    for group in range(5, 25):
        memory = memory.added(Candidates("usual", group, memory.encode(features(random, 200))))
    memory = memory.merged()
    assert len(memory.extra) == CONFIG.extra_patches
    assert memory.novelty(rare) < 0.01


@given(seeds)
def test_a_held_out_response_is_that_of_a_fit_without_the_part(seed):
    draw = encoder(np.random.default_rng(seed))
    samples = [
        (draw(5, 1), -1, "pit"),
        (draw(5, 1), -2, "pit"),
        *((draw(15), part, None) for part in range(3)),
    ]
    discriminant, new = Discriminant(samples), draw(6, 0.5)
    for part in (-1, 2):
        rest = [sample for sample in samples if sample[1] != part]
        regression = KernelRidge(alpha=CONFIG.ridge_penalty, kernel="rbf", gamma=discriminant._ridge.gamma)
        regression.fit(
            normalize(np.vstack([patches.layers[0].values() for patches, _, _ in rest])),
            np.concatenate([[bool(label)] * len(patches) for patches, _, label in rest]),
        )
        expected = regression.predict(normalize(new.layers[0].values()))
        assert discriminant.held_out(new, np.full(6, part))[:, 0] == pytest.approx(expected, abs=1e-3)


def scores(seed, count):
    random = np.random.default_rng(seed)
    return np.exp(0.1 * random.standard_t(2, random.integers(3, 60))), random.lognormal(
        random.random(), 0.2, count
    )


@given(seeds, st.integers(0, 40))
def test_more_false_rejects_never_pass_a_part_that_fewer_stopped(seed, count):
    good, bad = scores(seed, count)
    limits = [limit_for_false_rejects(good, bad, rate) for rate in np.geomspace(0.001, 0.5, 60)]
    assert np.diff(limits).max() <= 1e-12


@given(seeds, st.integers(3, 40), rates, rates)
def test_fewer_escapes_never_pass_a_part_that_more_stopped(seed, count, one, other):
    low, high = sorted((one, other))
    assert (
        limit_for_escapes(*scores(seed, count), low) <= limit_for_escapes(*scores(seed, count), high) + 1e-12
    )


@pytest.mark.parametrize("worst", [1.5, 9])
def test_where_there_is_a_clear_gap_the_limit_lies_in_it(worst):
    good, bad = np.geomspace(0.8, 1.2, 16), np.geomspace(worst, 3 * worst, 5)
    for limit in (limit_for_false_rejects(good, bad, 0.05), limit_for_escapes(good, bad, 0.01)):
        assert good.max() <= limit < bad.min()


def test_a_narrow_gap_draws_a_loose_limit_under_the_bad_parts():
    good, bad = np.geomspace(0.6, 1.2, 8), np.geomspace(1.22, 2, 5)
    assert limit_for_false_rejects(good, bad, 0.05) < bad.min() < limit_for_false_rejects(good, bad[:0], 0.05)


@given(seeds)
def test_each_column_gets_the_limit_that_it_would_get_alone(seed):
    table = np.random.default_rng(seed).lognormal([0, 3], 0.2, (50, 2))
    assert upper_limit(table, 0.05) == pytest.approx([upper_limit(column, 0.05) for column in table.T])
