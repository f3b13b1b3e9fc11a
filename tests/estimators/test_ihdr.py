import numpy as np
import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

from partsight.estimators.ihdr import IHDRClassifier, IHDRRegressor


@parametrize_with_checks([IHDRClassifier(), IHDRRegressor()])
def test_scikit_learn_conformance(estimator, check):
    check(estimator)


def test_partial_fit_takes_new_classes_and_longer_names_at_any_time():
    model = IHDRClassifier().partial_fit([[0.0]], ["ok"]).partial_fit([[5.0], [9.0]], ["crack", "blowhole"])
    assert model.classes_.tolist() == ["blowhole", "crack", "ok"]
    assert model.predict([[1.0], [8.0], [4.0]]).tolist() == ["ok", "blowhole", "crack"]


def test_partial_fit_in_pieces_equals_fit():
    rng = np.random.default_rng(0)
    x, queries = rng.normal(size=(300, 5)), rng.normal(size=(50, 5))
    whole, pieces = IHDRRegressor(search_width=1).fit(x, x[:, 0]), IHDRRegressor(search_width=1)
    for piece in np.split(x, 3):
        pieces.partial_fit(piece, piece[:, 0])
    assert np.array_equal(whole.predict(queries), pieces.predict(queries))


def test_max_age_forgets_old_rows():
    model = IHDRClassifier(max_age=2).fit([[0.0], [5.0], [9.0]], [7, 8, 9])
    assert model.predict([[0.0]]).tolist() == [8]


def test_period_wraps_the_output():
    model = IHDRRegressor(period=360).fit([[0.0], [1.0]], [350, 20])
    assert model.predict([[0.5]]) == pytest.approx([5])
