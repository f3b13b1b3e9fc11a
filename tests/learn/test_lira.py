import io
import pickle
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from partsight.estimators import DenseLIRA, LIRAClassifier
from partsight.learn.lira import LiraLearner, LiraSettings
from partsight.learn.perceptron import UNKNOWN, Perceptron, Training
from partsight.sense.lira.coder import encode
from partsight.sense.lira.codes import Codes
from partsight.sense.lira.distortions import distortions
from partsight.sense.lira.mask import Wiring

SMALL = LiraSettings(Wiring(8000, 2, 2, (6, 6)), skews=(10,))


def bars(per_class=6, seed=0):
    """A bright bar on noise: across, down or along the left edge."""
    labels = np.arange(3).repeat(per_class)
    images = np.random.default_rng(seed).integers(20, 70, (len(labels), 16, 18), dtype=np.uint8)
    images[labels == 0, 6:10] = images[labels == 1, :, 8:11] = images[labels == 2, :, :3] = 230
    return images, labels


def plain_training(active, labels, reserve, cycles, random):
    weights, history = np.zeros((active.shape[1], labels.max() + 1), int), []
    while len(history) < cycles and history[-1:] != [0]:
        history.append(0)
        for sample in random.permutation(len(labels)):
            code, truth = active[sample], labels[sample]
            excitations = weights[code].sum(axis=0).tolist()
            rival = max((c for c in range(len(excitations)) if c != truth), key=excitations.__getitem__)
            if excitations[truth] * (1 - Fraction(reserve)) <= excitations[rival]:
                history[-1] += 1
                weights[code, truth] += 1
                weights[code, rival] = np.maximum(weights[code, rival] - 1, 0)
    return weights, history


@given(st.integers(2, 19), st.sampled_from(["0", "0.1", "0.3", "0.5"]), st.integers(0, 99))
def test_training_equals_the_published_rule(classes, reserve, seed):
    active, labels = np.random.default_rng(seed).random((40, 90)) < 0.1, np.arange(40) % classes
    codes = Codes.from_sizes(active.sum(axis=1), np.nonzero(active)[1].astype(np.uint32))
    perceptron = Perceptron(90)
    errors = perceptron.train(codes, labels, Training(float(reserve), 6, 0), np.random.default_rng(seed))
    weights, history = plain_training(active, labels, reserve, 6, np.random.default_rng(seed))
    assert errors == history
    assert np.array_equal(perceptron.weights, weights)
    assert np.array_equal(perceptron.excitations(codes), active @ weights)


@pytest.mark.parametrize(("stop_at", "cycles"), [(0.01, 2), (0, 7)])
def test_training_stops_at_few_errors_or_at_the_limit(stop_at, cycles):
    # The last code is empty, so it is an error in every cycle.
    codes = Codes.from_sizes(np.array([1] * 99 + [0]), np.arange(99, dtype=np.uint32))
    errors = Perceptron(99).train(
        codes, np.arange(100) % 2, Training(0.3, 7, stop_at), np.random.default_rng(0)
    )
    assert errors == [100] + [1] * (cycles - 1)


def test_recognition_adds_the_integer_excitations_of_the_shifts():
    learner, (images, labels) = LiraLearner((16, 18), SMALL), bars(seed=1)
    learner.add(*bars())
    codes = encode(learner.mask, images[:1], distortions(4))
    excitations = learner.excitations(images)
    assert excitations.dtype == np.int64
    assert np.array_equal(excitations[0], sum(learner.perceptron.weights[code].sum(axis=0) for code in codes))
    assert np.array_equal(learner.predict(images), labels)


def test_no_evidence_is_unknown():
    learner = LiraLearner((16, 18), SMALL)
    assert learner.predict(bars()[0][:1]).tolist() == [UNKNOWN]
    learner.add(*bars())
    assert learner.predict(np.zeros((1, 16, 18), np.uint8)).tolist() == [UNKNOWN]


@pytest.mark.parametrize("memory_limit", [0, 1 << 30])
def test_a_saved_or_copied_learner_goes_on_like_the_original(memory_limit):
    learner, (images, labels), file = LiraLearner((16, 18), SMALL, memory_limit), bars(), io.BytesIO()
    learner.add(images[:12], labels[:12])
    np.savez(file, allow_pickle=False, **learner.state())
    restored, copied = LiraLearner.from_state(np.load(io.BytesIO(file.getvalue()))), learner.copy()
    assert restored.settings == SMALL
    for each in (restored, copied, learner):
        assert each.excitations(images).shape == (18, 2)
        each.add(images[12:], labels[12:])
        assert np.array_equal(each.excitations(images), restored.excitations(images))
    assert np.array_equal(learner.predict(images), labels)


@pytest.mark.parametrize(
    "damage",
    [{"mask_checksum": np.array(1)}, {"weight_indices": np.array([1 << 40])}, {"labels": np.zeros(2)}],
)
def test_a_damaged_state_is_refused(damage):
    learner = LiraLearner((16, 18), SMALL)
    learner.add(*bars())
    with pytest.raises(ValueError):
        LiraLearner.from_state(learner.state() | damage)


def test_codes_of_another_mask_are_refused():
    with pytest.raises(ValueError, match="below 5"):
        Perceptron(5, 2).excitations(Codes(np.array([0, 1]), np.array([5], np.uint32)))


def test_the_classifier_defaults_to_the_papers_settings():
    images, labels = bars(2)
    assert LIRAClassifier(random_state=0).fit(images, labels).learner_.settings == LiraSettings(
        Wiring(512_000, 3, 5, (10, 10)), Training(0.3, 30, 0.01), train_shifts=8, recognition_shifts=4
    )


@pytest.mark.parametrize(
    "model",
    [
        LIRAClassifier(20_000, random_state=0),
        LIRAClassifier(20_000, binary=True, window=(8, 9), random_state=0),
        LIRAClassifier(2000, calibrate=True, random_state=0),
        make_pipeline(DenseLIRA(20), StandardScaler(), RidgeClassifier()),
    ],
)
def test_estimators_cross_validate_clone_and_pickle(model):
    images, labels = bars()
    names = np.array(["c", "a", "b"])[labels]
    assert cross_val_score(model, images, names, cv=3).mean() == 1
    first, second = clone(model).fit(images, names), clone(model).fit(*bars(2, seed=5)).fit(images, names)
    assert np.array_equal(
        first.decision_function(images), pickle.loads(pickle.dumps(second)).decision_function(images)
    )


def test_partial_fit_takes_new_classes_in_any_order():
    (images, labels), model = bars(), LIRAClassifier(20_000, random_state=0)
    names = np.array(["turned", "filed", "sandpaper"])[labels]
    model.partial_fit(images[:6], names[:6], classes=["turned", "milled"])
    model.partial_fit(images[6:], names[6:])
    assert model.classes_.tolist() == ["filed", "milled", "sandpaper", "turned"]
    assert model.score(images, names) == 1


def test_the_classifier_says_when_it_cannot_answer():
    model = LIRAClassifier(5000, random_state=0)
    with pytest.raises(NotFittedError):
        model.predict(bars()[0])
    with pytest.warns(UserWarning, match="1 of 1 images excite no class"):
        model.fit(*bars()).predict(np.full((1, 16, 18), 255, np.uint8))
    with pytest.raises(ValueError, match="uint8 image"):
        DenseLIRA().fit(np.zeros((4, 30)))
