"""The error measures of Abramovich, Weng and Dutta (2005). Positive means defective.

A label is a superclass, or a superclass and a subclass such as `good/30deg`.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betaincinv  # scipy.stats would add a second to a station's start

from partsight.tasks.labels import superclass


@dataclass(frozen=True)
class Rate:
    """How often something happened, out of how many chances."""

    count: int
    total: int

    @classmethod
    def of(cls, happened: np.ndarray) -> "Rate":
        """Return the rate of the True values in an array."""
        return cls(int(happened.sum()), happened.size)

    @property
    def value(self) -> float | None:
        return self.count / self.total if self.total else None

    @property
    def interval(self) -> tuple[float, float]:
        """The exact (Clopper-Pearson) 95% confidence interval."""
        count, others = self.count, self.total - self.count
        low = betaincinv(count, others + 1, 0.025) if count else 0
        high = betaincinv(count + 1, others, 0.975) if others else 1
        return float(low), float(high)

    def to_dict(self) -> dict[str, object]:
        return {"count": self.count, "total": self.total, "rate": self.value, "interval": self.interval}

    def briefly(self) -> str:
        """Return the rate as text, without its interval."""
        return f"{self.value:.1%} ({self.count} of {self.total})" if self.total else "no parts"

    def __str__(self) -> str:
        if not self.total:
            return "no parts"
        low, high = self.interval
        return f"{self.value:.1%} ({self.count} of {self.total}; 95% interval {low:.1%} to {high:.1%})"


class SortingRates(NamedTuple):
    """A part has two sides to fall on, pass and reject. A wrong label on the right side is no error."""

    true_accept: Rate  # TN, of the good parts
    false_reject: Rate  # FP, of the good parts
    true_reject: Rate  # TP, of the defective parts
    false_accept: Rate  # FN, of the defective parts
    false_subclass: Rate  # FSC: the right side but another label, of all parts
    false_class: Rate  # FC: the wrong side but the same subclass, of all parts
    error: Rate  # the wrong side, of all parts
    exact: Rate  # the very label, of all parts


class Confusion(NamedTuple):
    """A confusion matrix of labels."""

    labels: list[str]  # the passing ones first, and each superclass together
    counts: np.ndarray  # answers in rows, truth in columns
    passing_count: int

    @property
    def by_side(self) -> np.ndarray:
        """The upper level: [[TN, FN], [FP, TP]]."""
        sides = slice(self.passing_count), slice(self.passing_count, None)
        return np.array([[self.counts[row, column].sum() for column in sides] for row in sides])


class LandmarkErrors(NamedTuple):
    """The four errors in seeing a landmark, each as a share of all images."""

    missed: Rate  # A
    falsely_seen: Rate  # B
    seen_at_wrong_angle: Rate  # C
    absent_at_wrong_angle: Rate  # D


def sorting_rates(truth: Sequence[str], answers: Sequence[str], passing: Collection[str]) -> SortingRates:
    """Return the rates of errors. `passing` holds the labels or superclasses that pass."""
    exact = _same(truth, answers)
    good, passed = _within(truth, passing), _within(answers, passing)
    subclasses, answered = ([label.partition("/")[2] for label in labels] for labels in (truth, answers))
    same_subclass = _same(subclasses, answered) & np.array([name != "" for name in subclasses], bool)
    return SortingRates(
        true_accept=Rate.of(passed[good]),
        false_reject=Rate.of(~passed[good]),
        true_reject=Rate.of(~passed[~good]),
        false_accept=Rate.of(passed[~good]),
        false_subclass=Rate.of((good == passed) & ~exact),
        false_class=Rate.of((good != passed) & same_subclass),
        error=Rate.of(good != passed),
        exact=Rate.of(exact),
    )


def confusion(truth: Sequence[str], answers: Sequence[str], passing: Collection[str]) -> Confusion:
    """Return the confusion matrix. `passing` holds the labels or superclasses that pass."""
    _require_pairs(truth, answers)
    labels = sorted({*truth, *answers}, key=lambda label: (not _is_within(label, passing), label.split("/")))
    position = {label: index for index, label in enumerate(labels)}
    counts = np.zeros((len(labels), len(labels)), int)
    for true_label, answer in zip(truth, answers, strict=True):
        counts[position[answer], position[true_label]] += 1
    return Confusion(labels, counts, int(_within(labels, passing).sum()))


def landmark_errors(truth: Sequence[str], answers: Sequence[str], landmark: str) -> LandmarkErrors:
    """Return the errors, where `landmark` is the superclass that shows it and subclasses are angles."""
    wrong = ~_same(truth, answers)
    there, seen = _within(truth, [landmark]), _within(answers, [landmark])
    return LandmarkErrors(
        *map(Rate.of, [there & ~seen, ~there & seen, there & seen & wrong, ~there & ~seen & wrong])
    )


def auroc(good_scores: ArrayLike, defective_scores: ArrayLike) -> float:
    """Return the chance that a defective part scores above a good one, a tie counting as half."""
    good, defective = np.ravel(good_scores), np.ravel(defective_scores)
    if not good.size or not defective.size:
        raise ValueError("AUROC needs scores of both good and defective parts.")
    scores = np.concatenate([good, defective])
    if not np.isfinite(scores).all():
        raise ValueError("AUROC needs scores that are numbers.")
    return weighted_auroc(np.arange(scores.size) >= good.size, scores)


def weighted_auroc(is_defective: ArrayLike, scores: ArrayLike, counts: ArrayLike | None = None) -> float:
    """Return the AUROC of scores that each stand for `counts` parts or pixels."""
    from sklearn.metrics import roc_auc_score  # slow to import, and the station needs only `Rate`

    return float(roc_auc_score(is_defective, scores, sample_weight=counts))


def kappa(truth: ArrayLike, answers: ArrayLike) -> float:
    """Return Cohen's kappa: 1 for full agreement, and 0 for that of chance."""
    from sklearn.metrics import cohen_kappa_score

    return float(cohen_kappa_score(truth, answers))


def _is_within(label: str, names: Collection[str]) -> bool:
    return label in names or superclass(label) in names


def _within(labels: Sequence[str], names: Collection[str]) -> np.ndarray:
    return np.array([_is_within(label, names) for label in labels], bool)


def _require_pairs(truth: Sequence[str], answers: Sequence[str]) -> None:
    if len(truth) != len(answers):
        raise ValueError(f"There are {len(truth)} true labels but {len(answers)} answers.")


def _same(truth: Sequence[str], answers: Sequence[str]) -> np.ndarray:
    _require_pairs(truth, answers)
    return np.array(truth, str) == np.array(answers, str)
