import copy
import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from scipy.stats import multivariate_normal

from partsight.learn.amnesic import MEMORY, amnesic_mean, amnesic_weight
from partsight.learn.ihdr import ClassTree, RegressionTree, Settings, kernels
from partsight.learn.ihdr.clusters import Clusters, blend_weights, project
from partsight.learn.ihdr.nodes import Branch, walk

SMALL = Settings(clusters=3, leaf_size=8, search_width=20)
seeds = st.integers(0, 2**16)


def blobs(seed, count, classes=5, size=12):
    rng = np.random.default_rng(seed)
    numbers = rng.integers(classes, size=count)
    x = 2 * rng.normal(size=(classes, size))[numbers] + rng.normal(size=(count, size))
    return x.astype(np.float32), numbers.astype(str)


def taught(x, outputs, tree=None):
    tree = ClassTree(SMALL) if tree is None else tree
    for row, output in zip(x, outputs, strict=True):
        tree.learn(row, output)
    return tree


def answers(tree, queries):
    return [tree.query(row) for row in queries]


def through_a_file(tree):
    file = io.BytesIO()
    np.savez(file, **tree.to_arrays())
    file.seek(0)
    return type(tree).from_arrays(np.load(file, allow_pickle=False))


def test_amnesic_mean_starts_plain_and_ends_with_a_fixed_memory():
    samples, mean = np.arange(20.0), np.zeros(())
    for count, sample in enumerate(samples, 1):
        mean = amnesic_mean(mean, sample, count)
    assert mean == pytest.approx(samples.mean())
    assert amnesic_weight(200) == pytest.approx(4 / 200)
    assert amnesic_weight(10**9) == pytest.approx(1 / MEMORY, rel=1e-3)
    assert all(0 < amnesic_weight(count) <= 1 for count in range(1, 500))


def test_blend_matches_the_worked_example():
    assert blend_weights(100, 5) == pytest.approx([0.4234, 0.4234, 0.1532], abs=1e-4)


@given(seeds)
def test_sdnll_is_the_blended_gaussians_negative_log_likelihood(seed):
    x, labels = blobs(seed, 100, classes=4)
    groups = labels.astype(int)
    clusters = Clusters.of_groups(x, x, np.ones(100, int), groups)
    axes, z = clusters.frame[1:], project(clusters.frame, x)
    assert axes @ axes.T == pytest.approx(np.eye(3), abs=1e-5)
    own = [np.cov(z[groups == group].T, bias=True) for group in range(4)]
    within = np.average(own, axis=0, weights=np.bincount(groups))
    e, m, g = blend_weights(100, 4)
    shared = e * np.trace(within) / 3 * np.eye(3) + m * within
    expected = [
        -multivariate_normal(z[groups == i].mean(0), shared + g * own[i]).logpdf(z[0]) for i in range(4)
    ]
    found = np.empty(4)
    kernels.sdnll(clusters.frame, clusters.gaussians, x[0], np.empty(4), found)
    assert found + 1.5 * np.log(2 * np.pi) == pytest.approx(expected, rel=1e-3)


@given(seeds)
def test_a_small_tree_is_searched_exactly(seed):
    x, labels = blobs(seed, 90)
    tree = taught(x[:80], labels[:80], ClassTree(Settings(3, 8, 40)))
    assert tree.depth >= 2
    for match, distances in zip(answers(tree, x[80:]), cdist(x[80:], x[:80]), strict=True):
        assert match.label == labels[distances.argmin()]
        assert match.distance == pytest.approx(distances.min(), rel=1e-5)
        assert match.rival_distance == pytest.approx(distances[labels[:80] != match.label].min(), rel=1e-5)
    between = cdist(x[:80], x[:80]) + np.diag(np.full(80, np.inf))
    assert np.sort(tree.held_out_distances()) == pytest.approx(np.sort(between.min(1)), rel=1e-5)


@pytest.mark.parametrize("by_class", [False, True])
def test_a_narrow_search_is_about_as_accurate_as_an_exact_one(by_class):
    x, labels = blobs(1, 2000, classes=15)
    order = np.argsort(labels[:1500]) if by_class else np.arange(1500)
    tree = taught(x[order], labels[order], ClassTree(Settings(leaf_size=20, search_width=60)))
    exact = np.mean(labels[cdist(x[1500:], x[:1500]).argmin(1)] == labels[1500:])
    assert np.mean([match.label for match in answers(tree, x[1500:])] == labels[1500:]) > exact - 0.02
    assert np.mean([match.distance == 0 for match in answers(tree, x[:1500])]) > 0.97


def test_a_lesson_takes_effect_at_once_even_when_it_contradicts_its_neighbours():
    x, labels = blobs(2, 400)
    tree = ClassTree(Settings(leaf_size=20, search_width=60))
    for row, label in zip(x, np.random.default_rng(0).permutation(labels), strict=True):
        tree.learn(row, label)
        assert tree.query(row)[:2] == (label, 0)


def test_upper_nodes_freeze():
    x, labels = blobs(3, 400)
    tree = taught(x[:300], labels[:300])
    before = tree._root.clusters
    taught(x[300:], labels[300:], tree)
    branches = [node for node in walk(tree._root) if isinstance(node, Branch)]
    assert tree._root.clusters is before
    assert all(node.frozen for node in branches if node.height > 2)
    assert not all(node.frozen for node in branches)


DEGENERATE = {
    "constant": lambda rng: np.ones((150, 4)),
    "few distinct": lambda rng: rng.integers(2, size=(150, 2)),
    "on a line": lambda rng: rng.normal(size=(150, 1)) * np.ones(6),
    "one value": lambda rng: rng.normal(size=(150, 1)),
    "tiny": lambda rng: 1e-12 * rng.normal(size=(150, 4)),
    "huge": lambda rng: 1e14 * rng.normal(size=(150, 4)),
    "far from zero": lambda rng: 1e6 + rng.normal(size=(150, 4)),
    "mixed scales": lambda rng: rng.normal(size=(150, 4)) * 10.0 ** rng.integers(-3, 4, (150, 1)),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", DEGENERATE)
@pytest.mark.parametrize("classes", [1, 3, 150])
def test_degenerate_data_is_learned(kind, classes):
    x = DEGENERATE[kind](np.random.default_rng(0))
    numbers, settings = np.arange(150) % classes, Settings(3, 8, 150)
    assert all(m.distance == 0 for m in answers(taught(x, numbers.astype(str), ClassTree(settings)), x))
    estimates = answers(taught(x, numbers, RegressionTree(settings)), x)
    assert all(0 <= estimate.output[0] <= classes - 1 for estimate in estimates)


def test_duplicates_merge_and_conflicts_show_as_a_tie():
    tree = taught([[1, 2]] * 50 + [[1, 2]], ["good"] * 50 + ["bad"])
    assert len(tree) == 2
    assert tree.query([1, 2]) == ("good", 0, 0)


def test_a_leaf_that_cannot_split_merges():
    tree = taught(np.arange(100)[:, None], np.zeros(100), RegressionTree(SMALL))
    assert (len(tree), tree.depth) == (2 * SMALL.leaf_size, 0)


def test_a_drifting_stream_does_not_grow_a_chain():
    steps = np.arange(1500.0)
    assert taught(steps[:, None], steps, RegressionTree(SMALL)).depth <= 16


@given(seeds, st.integers(0, 80))
def test_a_saved_tree_answers_and_goes_on_learning_identically(seed, count):
    x, labels = blobs(seed, 120)
    tree = taught(x[:count], labels[:count])
    twins = [tree, through_a_file(tree), copy.deepcopy(tree)]
    first, *others = (answers(taught(x[count:100], labels[count:100], twin), x[100:]) for twin in twins)
    assert others == [first, first]


def test_a_saved_regression_keeps_its_period():
    x, _ = blobs(0, 120)
    tree = taught(x[:100], 100 * x[:100, 0], RegressionTree(SMALL, period=360))
    assert answers(through_a_file(tree), x[100:]) == answers(tree, x[100:])


@pytest.mark.parametrize("name", ["layout", "x", "outputs", "cluster_frame", "class_means", "labels"])
def test_damaged_arrays_are_refused(name):
    arrays = taught(*blobs(0, 100)).to_arrays()
    with pytest.raises(ValueError, match="not a saved ClassTree"):
        ClassTree.from_arrays(arrays | {name: arrays[name][:-1]})


def test_a_copy_and_its_original_do_not_affect_each_other():
    x, labels = blobs(4, 300)
    tree = taught(x[:100], labels[:100])
    before, twin = answers(tree, x), tree.copy()
    taught(x, ["new"] * 300, twin).forget(50)
    assert answers(tree, x) == before
    assert "new" not in tree.labels


def test_the_tree_keeps_its_own_copy_of_a_sample():
    sample = np.zeros(3, np.float32)
    tree = taught([sample], ["good"])
    sample += 1
    assert tree.query(np.zeros(3)).distance == 0


@given(seeds, st.integers(1, 120))
def test_forgetting_keeps_exactly_the_recent_samples(seed, max_age):
    x, labels = blobs(seed, 100)
    tree = taught(x, labels, ClassTree(Settings(3, 8, 100)))
    tree.forget(max_age)
    assert [match.distance == 0 for match in answers(tree, x)] == [
        age <= max_age for age in range(100, 0, -1)
    ]
    assert all(len(node.children) > 1 for node in walk(tree._root) if isinstance(node, Branch))


def test_seeing_a_sample_again_renews_it():
    tree = taught([[0], [5], [9], [0]], ["a", "b", "c", "a"])
    tree.forget(2)
    assert [match.label for match in answers(tree, [[0], [5]])] == ["a", "c"]


def test_angles_are_interpolated_across_the_wrap():
    def view(degrees):
        return np.column_stack([np.cos(np.radians(degrees)), np.sin(np.radians(degrees))])

    known, asked = np.arange(5, 360, 10), np.arange(0, 360, 0.7)
    tree = taught(view(known), known, RegressionTree(SMALL, period=360))
    found = np.array([estimate.output[0] for estimate in answers(tree, view(asked))])
    assert ((found >= 0) & (found < 360)).all()
    assert np.abs((found - asked + 180) % 360 - 180).max() < 0.1


def test_opposite_views_that_look_alike_are_not_averaged():
    tree = taught([[0.0], [1.0]], [10, 190], RegressionTree(period=360))
    assert tree.query([0.4]).output == [10]


@pytest.mark.parametrize("bad", [[1, np.nan], [np.inf, 1], [1e30, 1], [1], [[1, 2]], [], ["a", "b"]])
def test_bad_samples_are_refused_and_leave_no_trace(bad):
    tree = taught([[1, 2]], ["good"])
    with pytest.raises(ValueError, match="A sample"):
        tree.learn(bad, "bad")
    with pytest.raises(ValueError, match="A sample"):
        tree.query(bad)
    assert (tree.labels, tree.samples_seen) == (("good",), 1)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ClassTree().query([1]), "not been taught"),
        (lambda: ClassTree().learn([1], 3), "must be a string"),
        (lambda: RegressionTree().learn([1], np.nan), "An output"),
        (lambda: RegressionTree(period=0), "period"),
        (lambda: Settings(clusters=1), "clusters"),
        (lambda: Settings(clusters=101), "clusters"),
        (lambda: ClassTree().forget(0), "max_age"),
    ],
)
def test_misuse_is_explained(call, message):
    with pytest.raises(ValueError, match=message):
        call()
