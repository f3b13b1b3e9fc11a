"""An attribute agreement study: does the job give each part the right verdict every time?"""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from partsight.evaluation.metrics import Rate, kappa
from partsight.evaluation.trials import Trial


class Agreement(NamedTuple):
    """The figures over the parts that were shown more than once."""

    repeatability: Rate  # parts that always got the same decision
    effectiveness: Rate  # parts that always got the right one
    miss_rate: Rate  # images of defective parts that passed
    false_alarm_rate: Rate  # images of good parts that did not
    kappa: float | None  # Cohen's, of decisions against the truth; None without both kinds of part


def repeated_parts(trials: Sequence[Trial]) -> list[list[Trial]]:
    """Return the trials of each part that has several, or nothing if they are only a few chance copies."""
    by_part = defaultdict(list)
    for trial in trials:
        by_part[trial.part, trial.place, trial.truth].append(trial)
    parts = [shots for shots in by_part.values() if len(shots) > 1]
    return parts if 2 * sum(map(len, parts)) >= len(trials) else []


def agreement_study(trials: Sequence[Trial]) -> Agreement | None:
    """Return the study, or None unless at least two parts were shown repeatedly."""
    if len(parts := repeated_parts(trials)) < 2:
        return None
    good, passed = np.array([(trial.good, trial.passed) for shots in parts for trial in shots]).T
    return Agreement(
        Rate.of(np.array([len({trial.passed for trial in shots}) == 1 for shots in parts])),
        Rate.of(np.array([all(trial.passed == trial.good for trial in shots) for shots in parts])),
        Rate.of(passed[~good]),
        Rate.of(~passed[good]),
        kappa(good, passed) if 0 < good.mean() < 1 else None,
    )
