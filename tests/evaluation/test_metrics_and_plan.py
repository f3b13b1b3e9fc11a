import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest
from sklearn.metrics import roc_auc_score

from partsight.evaluation.metrics import Rate, auroc, confusion, landmark_errors, sorting_rates
from partsight.evaluation.plan import Variation, plan

labels = st.sampled_from(["good", "good/0deg", "good/30deg", "bad/0deg", "bad/30deg", "dent", "review"])
scores = st.lists(st.integers(0, 5), min_size=1)


def test_each_kind_of_sorting_error_is_counted():
    truth = ["good/0deg"] * 4 + ["bad/0deg"] * 3
    answers = ["good/0deg", "good/30deg", "bad/0deg", "review", "bad/0deg", "good/30deg", "dent"]
    assert sorting_rates(truth, answers, {"good"})._asdict() == {
        "true_accept": Rate(2, 4),
        "false_reject": Rate(2, 4),
        "true_reject": Rate(2, 3),
        "false_accept": Rate(1, 3),
        "false_subclass": Rate(2, 7),
        "false_class": Rate(1, 7),
        "error": Rate(3, 7),
        "exact": Rate(2, 7),
    }


@given(st.lists(st.tuples(labels, labels)))
def test_the_matrix_and_the_rates_agree(pairs):
    truth, answers = [pair[0] for pair in pairs], [pair[1] for pair in pairs]
    rates, matrix = sorting_rates(truth, answers, {"good"}), confusion(truth, answers, {"good"})
    assert matrix.by_side.tolist() == [
        [rates.true_accept.count, rates.false_accept.count],
        [rates.false_reject.count, rates.true_reject.count],
    ]
    assert matrix.counts.trace() == rates.exact.count
    assert rates.exact.count + rates.false_subclass.count + rates.error.count == len(pairs)


def test_landmark_errors():
    pairs = [("notch/0", "plain/40")] + [("plain/40", "notch/0")] * 2 + [("notch/0", "notch/5")] * 3
    pairs += [("plain/40", "plain/60")] * 4 + [("notch/0", "notch/0"), ("plain/40", "plain/40")]
    assert landmark_errors(*zip(*pairs, strict=True), "notch") == tuple(Rate(n, 12) for n in (1, 2, 3, 4))


def test_no_escape_in_a_few_parts_proves_little():
    assert Rate(0, 20).interval == pytest.approx((0, 1 - 0.025 ** (1 / 20)))
    for count in (1, 7, 20):
        assert Rate(count, 20).interval == pytest.approx(tuple(binomtest(count, 20).proportion_ci()))
    assert str(Rate(0, 20)) == "0.0% (0 of 20; 95% interval 0.0% to 16.8%)"
    assert (Rate(0, 0).value, Rate(0, 0).interval) == (None, (0, 1))


@given(scores, scores)
def test_auroc_matches_scikit_learn(good, bad):
    assert auroc(good, bad) == pytest.approx(roc_auc_score([0] * len(good) + [1] * len(bad), good + bad))


def test_the_papers_worked_example():
    result = plan([Variation(360, 36), Variation(1.0, 0.1)], classes=5, values=100 * 100, fields=100)
    assert result[:4] == (100, 500, 50_000, 2000 * 10**6)
    assert result.lookup_operations == pytest.approx(6 * 10_000 * np.log(50_000) / np.log(6))
    assert result.fft_operations == pytest.approx(132_877, abs=1)


def test_levels_round_up_and_looks_multiply():
    assert [Variation(*pair).levels for pair in [(2.1, 0.3), (10, 3), (0, 1)]] == [7, 4, 1]
    assert plan([Variation(10, 3)], classes=2, values=9, looks=3).examples == 24


@given(st.floats(0, 100), st.floats(0.1, 50), st.floats(0, 1))
def test_a_level_is_never_more_than_half_a_step_away(span, resolution, share):
    assert abs(Variation(span, resolution).quantise(share * span) - share * span) <= resolution / 2 + 1e-6


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: sorting_rates(["good"], [], {"good"}), "1 true labels but 0 answers"),
        (lambda: auroc([], [1]), "both good and defective"),
        (lambda: auroc([np.nan], [1]), "numbers"),
        (lambda: Variation(10, 0), "steps of 0"),
        (lambda: Variation(10, 1).quantise(11), "outside"),
        (lambda: plan([], classes=0, values=1), "at least 1"),
    ],
)
def test_bad_input_is_explained(call, message):
    with pytest.raises(ValueError, match=message):
        call()
