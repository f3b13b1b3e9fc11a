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
from partsight.evaluation.capability import GaugeFigures, gauge_figures
from partsight.evaluation.defect_names import Counts, counts_by_name
from partsight.evaluation.effective_settings import TaskInEffect
from partsight.evaluation.metrics import Confusion, LandmarkErrors, Rate, SortingRates
from partsight.evaluation.pixels import PixelScores
from partsight.evaluation.tradeoff import OperatingPoint, operating_points
from partsight.evaluation.trials import Examiner, Trial
from partsight.tasks.labels import superclass

_MISTAKES = ("false accept", "false reject", "wrong label")  # the worst first


@dataclass(frozen=True)
class Evaluation:
    """The trials of one evaluation, and the figures that follow from them."""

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
    incomplete: int = 0  # captures that lacked a view
    whole_trays: int = 0  # bad trays that count as one part, since nothing says which of theirs are bad
    pixels: PixelScores | None = None

    def __post_init__(self) -> None:
        if self.landmark and not (self.examiner.classifies and self.landmark in self.examiner.known):
            raise JobError(f"The landmark {self.landmark!r} is no superclass of a `classify` task.")

    @property
    def revision(self) -> int:
        return self.examiner.contents.revision.number

    @cached_property
    def images(self) -> list[Trial]:
        """One trial from each capture."""
        return list({trial.image: trial for trial in self.trials}.values())

    @cached_property
    def gauges(self) -> dict[str, dict[str, GaugeFigures]]:
        """The figures of each measured check, by task and check."""
        return gauge_figures(self.trials)

    @property
    def is_complete(self) -> bool:
        """Whether every file could be used, and every capture had all its views."""
        return not (self.skipped or self.incomplete)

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
        """Whether the criterion is met, or None without one. It is not met if any file is missing."""
        return all(check.is_met for check in self.acceptance) and self.is_complete if self.criterion else None

    @property
    def review(self) -> Rate:
        return Rate.of(np.array([trial.verdict == "review" for trial in self.trials]))

    @property
    def accuracy(self) -> Rate | None:
        """How often a `classify` task's best label had the right superclass, however unsure it was."""
        return Rate.of(np.array([not trial.misnamed for trial in self._familiar])) if self._familiar else None

    @property
    def subclass_accuracy(self) -> Rate | None:
        """How often the very label was right, among the images whose label the job was taught."""
        taught = {example.label for example in self.examiner.contents.examples}
        exact = [trial.label == trial.truth for trial in self._familiar if trial.truth in taught]
        return Rate.of(np.array(exact)) if exact and any("/" in label for label in taught) else None

    @property
    def angle_errors(self) -> dict[str, float] | None:
        errors = [trial.angle_error for trial in self.trials if trial.angle_error is not None]
        return {"median": float(np.median(errors)), "mean": float(np.mean(errors))} if errors else None

    @property
    def landmark_errors(self) -> LandmarkErrors | None:
        truth, labels = [trial.truth for trial in self.trials], [trial.label or "" for trial in self.trials]
        return metrics.landmark_errors(truth, labels, self.landmark) if self.landmark else None

    @property
    def auroc(self) -> float | None:
        scored = [
            (trial.good, score) for trial in self.trials if (score := self._suspicion(trial)) is not None
        ]
        good, bad = ([score for is_good, score in scored if is_good == side] for side in (True, False))
        return metrics.auroc(good, bad) if good and bad else None

    @cached_property
    def tradeoff(self) -> list[OperatingPoint]:
        """The rates at other limits. It is empty unless one task's limit decides between pass and fail."""
        return operating_points(self.trials, self.limit) if self.limit else []

    @property
    def ms(self) -> dict[str, float]:
        times = np.quantile([trial.ms for trial in self.images], [0.5, 0.95, 1]).round(2).tolist()
        return dict(zip(("median", "p95", "longest"), times, strict=True))

    @property
    def mistakes(self) -> list[Trial]:
        return sorted(
            (trial for trial in self.trials if trial.mistake),
            key=lambda trial: _MISTAKES.index(trial.mistake),
        )

    @property
    def cautions(self) -> list[str]:
        """What a reader has to know before trusting the figures."""
        trials, examiner, found = self.trials, self.examiner, []
        if taught := sum(trial.taught for trial in self.images):
            found.append(
                f"{taught} of the {len(self.images)} images are among the job's examples, which flatters it."
            )
        if self.other_shots:
            found.append(
                f"{self.other_shots} of the images look like other shots of taught parts, which flatters it."
            )
        if all(trial.good for trial in trials):
            found.append("No part here should be rejected, so nothing is known about false accepts.")
        if not any(trial.good for trial in trials):
            found.append("No label here is one that passes, so nothing is known about false rejects.")
        if strangers := {superclass(trial.truth) for trial in trials if examiner.is_stranger(trial.truth)}:
            found.append(
                f"The job was never taught {', '.join(sorted(strangers))}; such parts should not pass."
            )
        if errors := [trial.reason for trial in trials if trial.verdict == "error"]:
            found.append(f"Images with the verdict error count as rejected: {len(errors)} ({errors[0]}).")
        if self.incomplete:
            found.append(f"Parts that lack a view were not judged: {self.incomplete}.")
        if self.whole_trays:
            found.append(
                f"Bad trays that count as one part, since no mask or box lies on theirs: {self.whole_trays}."
            )
        if self.skipped:
            found.append(f"Files that could not be used are left out: {len(self.skipped)}.")
        if self.untested:
            found.append(f"Examples of a class with only one part cannot be tested: {self.untested}.")
        if self.folds and any(example.self_taught for example in examiner.contents.examples):
            found.append("Self-taught examples were taught to every fold, and not tested.")
        if self.agreement:
            found.append("Parts were shown repeatedly, so the intervals that count images are too narrow.")
        return found

    def to_dict(self) -> dict[str, Any]:
        """Return the JSON form."""
        matrix = self.confusion
        return _plain(
            {
                "job": self.job,
                "revision": self.revision,
                "state": self.state,
                "task": self.examiner.task,
                "folds": self.folds or None,
                "images": len(self.images),
                "parts": len(self.trials),
                "taught_images": sum(trial.taught for trial in self.images),
                "verdicts": dict(Counter(trial.verdict for trial in self.trials)),
                **self.rates._asdict(),
                "review": self.review,
                "accuracy": self.accuracy,
                "subclass_accuracy": self.subclass_accuracy,
                "auroc": self.auroc,
                "pixel_auroc": self.pixels and self.pixels.auroc,
                "iou": self.pixels and self.pixels.iou,
                "gauges": self.gauges,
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
                    {"image": trial.name}
                    | {
                        key: getattr(trial, key)
                        for key in ("mistake", "truth", "label", "verdict", "score", "limit")
                    }
                    for trial in self.mistakes
                ],
                "cautions": self.cautions,
                "skipped": self.skipped,
            }
        )

    @cached_property
    def _sorted(self) -> tuple[list[str], list[str], set[str]]:
        passing = {trial.truth for trial in self.trials if trial.good}
        passing |= {trial.answer for trial in self.trials if trial.passed}
        return [trial.truth for trial in self.trials], [trial.answer for trial in self.trials], passing

    @cached_property
    def _familiar(self) -> list[Trial]:
        examiner = self.examiner
        return [
            trial for trial in self.trials if examiner.classifies and not examiner.is_stranger(trial.truth)
        ]

    def _suspicion(self, trial: Trial) -> float | None:
        """Return how bad the job took a part to be, on a scale that all folds share."""
        if trial.label and trial.confidence is not None:
            return 1 - trial.confidence if self.examiner.passes(trial.label) else trial.confidence
        return trial.score / trial.limit if trial.score is not None and trial.limit else None


def _plain(value: Any) -> Any:
    if isinstance(value, Rate):
        return value.to_dict()
    if isinstance(value, Agreement | LandmarkErrors | GaugeFigures):
        return _plain(value._asdict())
    if isinstance(value, dict):
        return {key: _plain(inner) for key, inner in value.items()}
    return value.tolist() if isinstance(value, np.ndarray) else value
