"""The figures of one evaluation."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np

from partsight.errors import JobError
from partsight.evaluation import metrics
from partsight.evaluation.acceptance import Check, checks
from partsight.evaluation.agreement import Agreement, agreement_study
from partsight.evaluation.defect_names import Counts, counts_by_name
from partsight.evaluation.effective_settings import TaskInEffect
from partsight.evaluation.metrics import Confusion, LandmarkErrors, Rate, SortingRates
from partsight.evaluation.tradeoff import OperatingPoint, operating_points
from partsight.evaluation.trials import Examiner, Trial
from partsight.tasks.labels import superclass

_MISTAKES = ("false accept", "false reject", "wrong label")  # the worst first


@dataclass(frozen=True)
class Evaluation:
    job: str
    state: str
    examiner: Examiner
    trials: tuple[Trial, ...]
    learned_bytes: int
    settings: Mapping[str, TaskInEffect]
    criterion: Mapping[str, Fraction]  # the most of each rate that is accepted
    landmark: str | None = None
    skipped: tuple[str, ...] = ()  # files that could not be used, each with the reason
    folds: int = 0  # of cross-validation
    teaching_ms: float | None = None  # an example, in the first fold
    untested: int = 0  # examples that were the only part of their class
    other_shots: int = 0  # images that are no examples, but seem to show the same part as one
    limit: float | None = None  # the job's own, which those of the folds differ from

    def __post_init__(self) -> None:
        if self.landmark and not (self.examiner.classifies and self.landmark in self.examiner.known):
            raise JobError(f"The landmark {self.landmark!r} is no superclass of a `classify` task.")

    @property
    def revision(self) -> int:
        return self.examiner.contents.revision.number

    @cached_property
    def rates(self) -> SortingRates:
        return metrics.sorting_rates(*self._sorted)

    @cached_property
    def confusion(self) -> Confusion:
        return metrics.confusion(*self._sorted)

    @cached_property
    def agreement(self) -> Agreement | None:
        return agreement_study(self.trials)

    @cached_property
    def defects(self) -> dict[str, Counts]:
        return counts_by_name([defect for trial in self.trials for defect in trial.defects])

    @cached_property
    def acceptance(self) -> list[Check]:
        return checks(self.criterion, self.rates)

    @property
    def is_accepted(self) -> bool | None:
        """None without a criterion. The files that were left out might have changed it, so they fail it."""
        return all(check.is_met for check in self.acceptance) and not self.skipped if self.criterion else None

    @property
    def review(self) -> Rate:
        return Rate.of(np.array([each.verdict == "review" for each in self.trials]))

    @property
    def accuracy(self) -> Rate | None:
        """Of a `classify` task's best label, however unsure, by superclass."""
        return Rate.of(np.array([not each.misnamed for each in self._familiar])) if self._familiar else None

    @property
    def subclass_accuracy(self) -> Rate | None:
        """Of the images whose very label the job was taught."""
        taught = {each.label for each in self.examiner.contents.examples}
        exact = [each.label == each.truth for each in self._familiar if each.truth in taught]
        return Rate.of(np.array(exact)) if exact and any("/" in each for each in taught) else None

    @property
    def angle_errors(self) -> dict[str, float] | None:
        errors = [each.angle_error for each in self.trials if each.angle_error is not None]
        return {"median": float(np.median(errors)), "mean": float(np.mean(errors))} if errors else None

    @property
    def landmark_errors(self) -> LandmarkErrors | None:
        truth, labels = [each.truth for each in self.trials], [each.label or "" for each in self.trials]
        return metrics.landmark_errors(truth, labels, self.landmark) if self.landmark else None

    @property
    def auroc(self) -> float | None:
        scored = [(each.good, score) for each in self.trials if (score := self._suspicion(each)) is not None]
        good, bad = ([score for is_good, score in scored if is_good == side] for side in (True, False))
        return metrics.auroc(good, bad) if good and bad else None

    @cached_property
    def tradeoff(self) -> list[OperatingPoint]:
        """Empty unless one task's limit decides between pass and fail."""
        return operating_points(self.trials, self.limit) if self.limit else []

    @property
    def ms(self) -> dict[str, float]:
        times = np.quantile([each.ms for each in self.trials], [0.5, 0.95, 1]).round(2).tolist()
        return dict(zip(("median", "p95", "longest"), times, strict=True))

    @property
    def mistakes(self) -> list[Trial]:
        return sorted(
            (each for each in self.trials if each.mistake), key=lambda each: _MISTAKES.index(each.mistake)
        )

    @property
    def cautions(self) -> list[str]:
        """What a reader has to know before trusting the figures."""
        trials, examiner, found = self.trials, self.examiner, []
        if taught := sum(each.taught for each in trials):
            found.append(
                f"{taught} of the {len(trials)} images are among the job's examples, which flatters it."
            )
        if self.other_shots:
            found.append(
                f"{self.other_shots} of the images look like other shots of taught parts, which flatters it."
            )
        if all(each.good for each in trials):
            found.append("No part here should be rejected, so nothing is known about false accepts.")
        if not any(each.good for each in trials):
            found.append("No label here is one that passes, so nothing is known about false rejects.")
        if strangers := {superclass(each.truth) for each in trials if examiner.is_stranger(each.truth)}:
            found.append(
                f"The job was never taught {', '.join(sorted(strangers))}; such parts should not pass."
            )
        if errors := [each.reason for each in trials if each.verdict == "error"]:
            found.append(f"Images with the verdict error count as rejected: {len(errors)} ({errors[0]}).")
        if self.skipped:
            found.append(f"Files that could not be used are left out: {len(self.skipped)}.")
        if self.untested:
            found.append(f"Examples of a class with only one part cannot be tested: {self.untested}.")
        if self.folds and any(each.self_taught for each in examiner.contents.examples):
            found.append("Self-taught examples were taught to every fold, and not tested.")
        if self.agreement:
            found.append("Parts were shown repeatedly, so the intervals that count images are too narrow.")
        return found

    def to_dict(self) -> dict[str, Any]:
        """The JSON form."""
        matrix = self.confusion
        return _plain(
            {
                "job": self.job,
                "revision": self.revision,
                "state": self.state,
                "task": self.examiner.task,
                "folds": self.folds or None,
                "images": len(self.trials),
                "taught_images": sum(each.taught for each in self.trials),
                "verdicts": dict(Counter(each.verdict for each in self.trials)),
                **self.rates._asdict(),
                "review": self.review,
                "accuracy": self.accuracy,
                "subclass_accuracy": self.subclass_accuracy,
                "auroc": self.auroc,
                "tradeoff": [
                    {"limit": limit, "false_rejects": false_rejects.value, "escapes": escapes.value}
                    for limit, false_rejects, escapes in self.tradeoff
                ],
                "defects": {name: counts._asdict() for name, counts in self.defects.items()},
                "accepted": self.is_accepted,
                "acceptance": {
                    check.name: {"most": float(check.most), "rate": check.measured.value, "met": check.is_met}
                    for check in self.acceptance
                },
                "settings": {name: task.keys for name, task in self.settings.items()},
                "angle_error": self.angle_errors,
                "landmark": self.landmark_errors,
                "agreement": self.agreement,
                "confusion": {"labels": matrix.labels, "counts": matrix.counts, "by_side": matrix.by_side},
                "ms": self.ms,
                "teaching_ms": self.teaching_ms,
                "learned_bytes": self.learned_bytes,
                "mistakes": [
                    {"image": each.name}
                    | {
                        key: getattr(each, key)
                        for key in ("mistake", "truth", "label", "verdict", "score", "limit")
                    }
                    for each in self.mistakes
                ],
                "cautions": self.cautions,
                "skipped": self.skipped,
            }
        )

    @cached_property
    def _sorted(self) -> tuple[list[str], list[str], set[str]]:
        passing = {each.truth for each in self.trials if each.good}
        passing |= {each.answer for each in self.trials if each.passed}
        return [each.truth for each in self.trials], [each.answer for each in self.trials], passing

    @cached_property
    def _familiar(self) -> list[Trial]:
        examiner = self.examiner
        return [each for each in self.trials if examiner.classifies and not examiner.is_stranger(each.truth)]

    def _suspicion(self, trial: Trial) -> float | None:
        """Comparable between folds, whose limits differ."""
        if trial.label and trial.confidence is not None:
            return 1 - trial.confidence if self.examiner.passes(trial.label) else trial.confidence
        return trial.score / trial.limit if trial.score is not None and trial.limit else None


def _plain(value: Any) -> Any:
    if isinstance(value, Rate):
        return value.to_dict()
    if isinstance(value, Agreement | LandmarkErrors):
        return _plain(value._asdict())
    if isinstance(value, dict):
        return {key: _plain(each) for key, each in value.items()}
    return value.tolist() if isinstance(value, np.ndarray) else value
