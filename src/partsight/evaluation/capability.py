"""Gauge figures for each check of a `measure` task: process capability and repeatability."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from partsight.evaluation.agreement import repeated_parts
from partsight.evaluation.trials import Trial
from partsight.result import Measurement
from partsight.sense.pose import wrap_angle


class GaugeFigures(NamedTuple):
    """The figures of one check. Those that the parts or the settings do not allow are None."""

    unit: str
    nominal: float | None
    low: float | None
    high: float | None
    measured: int  # values from good parts, on which the next four rest
    missing: int  # images of good parts that gave no value
    mean: float | None
    deviation: float | None
    cp: float | None
    cpk: float | None
    repeat_deviation: float | None  # pooled over the parts that were shown more than once
    repeatability: float | None  # six of those deviations, as a share of the tolerance's width


def gauge_figures(trials: Sequence[Trial]) -> dict[str, dict[str, GaugeFigures]]:
    """Return the figures by task and check."""
    figures: dict[str, dict[str, GaugeFigures]] = defaultdict(dict)
    checks = {key: check for trial in trials for key, check in trial.measurements.items()}
    repeats = repeated_parts(trials)
    for key, check in checks.items():
        good = [trial for trial in trials if trial.good and key in trial.measurements]
        values, groups = _values(good, key), [_values(shots, key) for shots in repeats]
        figures[key[0]][key[1]] = _figures(check, values, len(good) - len(values), groups)
    return dict(figures)


def measured_values(checks: Iterable[Measurement]) -> np.ndarray:
    """Return the values that were found for one check, with angles that do not jump by a full turn."""
    values: list[float] = []
    for check in checks:
        if check.value is not None:
            # Directions of 179° and -179° are 2° apart.
            middle = check.nominal if check.nominal is not None else (values or [check.value])[0]
            values.append(middle + wrap_angle(check.value - middle) if check.unit == "deg" else check.value)
    return np.array(values)


def capability(
    check: Measurement, mean: float | None, deviation: float | None
) -> tuple[float | None, float | None]:
    """Return Cp and Cpk for a check's tolerance. Each is None if it has no meaning."""
    if check.low is None or check.high is None or check.high <= check.low or mean is None or not deviation:
        return None, None
    if check.low == check.nominal == 0:  # a difference from the good examples cannot be too small
        return None, (check.high - mean) / (3 * deviation)
    nearest = min(check.high - mean, mean - check.low)
    return (check.high - check.low) / (6 * deviation), nearest / (3 * deviation)


def pooled_deviation(groups: Sequence[np.ndarray]) -> float | None:
    """Return the standard deviation within groups, or None if none has two values."""
    groups = [values - values[0] for values in groups if len(values) > 1]  # equal values then give just 0
    freedom = sum(len(values) - 1 for values in groups)
    return float(np.sqrt(sum(len(values) * values.var() for values in groups) / freedom)) if freedom else None


def _values(trials: Sequence[Trial], key: tuple[str, str]) -> np.ndarray:
    return measured_values(trial.measurements[key] for trial in trials if key in trial.measurements)


def _figures(
    check: Measurement, values: np.ndarray, missing: int, groups: Sequence[np.ndarray]
) -> GaugeFigures:
    mean = float(values.mean()) if len(values) else None
    deviation, repeat_deviation = pooled_deviation([values]), pooled_deviation(groups)
    cp, cpk = capability(check, mean, deviation)
    width = 0 if check.low is None or check.high is None else check.high - check.low
    repeatability = 6 * repeat_deviation / width if repeat_deviation is not None and width > 0 else None
    limits = check.unit, check.nominal, check.low, check.high
    return GaugeFigures(
        *limits, len(values), missing, mean, deviation, cp, cpk, repeat_deviation, repeatability
    )
