"""An attribute agreement study: does the job give each part the right verdict every time?"""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from partsight.evaluation.metrics import Rate
from partsight.evaluation.trials import Trial


class Agreement(NamedTuple):
    """Over the parts that were shown more than once."""

    repeatability: Rate  # parts that always got the same decision
    effectiveness: Rate  # parts that always got the right one
    miss_rate: Rate  # images of defective parts that passed
    false_alarm_rate: Rate  # images of good parts that did not
    kappa: float | None  # Cohen's, of decisions against the truth; None without both kinds of part


def agreement_study(trials: Sequence[Trial]) -> Agreement | None:
    """None unless most images are repeats: a few chance duplicates make no study."""
    by_part = defaultdict(list)
    for each in trials:
        by_part[each.part, each.truth].append(each)
    parts = [shots for shots in by_part.values() if len(shots) > 1]
    if len(parts) < 2 or 2 * sum(map(len, parts)) < len(trials):
        return None
    good, passed = np.array([(each.good, each.passed) for shots in parts for each in shots]).T
    by_chance = good.mean() * passed.mean() + (1 - good.mean()) * (1 - passed.mean())
    return Agreement(
        Rate.of(np.array([len({each.passed for each in shots}) == 1 for shots in parts])),
        Rate.of(np.array([all(each.passed == each.good for each in shots) for shots in parts])),
        Rate.of(passed[~good]),
        Rate.of(~passed[good]),
        float(((good == passed).mean() - by_chance) / (1 - by_chance)) if 0 < good.mean() < 1 else None,
    )
