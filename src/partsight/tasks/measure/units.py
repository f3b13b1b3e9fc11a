"""Keeping a task's limits at their true size when it goes from pixels to millimetres, or back."""

import math

import numpy as np

from partsight.sense.gauging import Calibration
from partsight.tasks.measure.settings import Check, MeasureSettings

_LENGTHS = ("nominal", "tolerance", "minus", "plus")


def converted_limits(old: MeasureSettings, new: MeasureSettings) -> dict[tuple[str, ...], float]:
    """Return the old lengths in the new unit, by key. Millimetres stay as they are in a new calibration."""
    if bool(old.to_mm) == bool(new.to_mm) or not (calibration := old.to_mm or new.to_mm):
        return {}
    values: dict[tuple[str, ...], float] = {}
    factors: dict[str, list[float]] = {"tolerance": [], "area_tolerance": []}
    for name, check in old.checks.items():
        if check.angle or check.colour or name not in new.checks:
            continue
        scale, offset = _scale_at(check, old, calibration)
        factor, offset = (scale, offset) if new.to_mm else (1 / scale, -offset / scale)
        factor **= 2 if check.area else 1
        factors[check.tolerance_key].append(factor)
        for key in _LENGTHS:
            if (length := getattr(check, key)) is not None:
                values["checks", name, key] = length * factor + offset * (key == "nominal")
    usual = _local_scale(_middle(calibration), calibration) ** (1 if new.to_mm else -1)
    for power, (key, own) in enumerate(factors.items(), 1):
        if (shared := getattr(old, key)) is not None:
            # A lens's scale differs a little over the frame, and no check may become looser.
            values[key,] = shared * min(own, default=usual**power)
    return {key: float(f"{value:.7g}") for key, value in values.items()}


def _scale_at(check: Check, settings: MeasureSettings, calibration: Calibration) -> tuple[float, float]:
    """Return the scale and offset from pixels to millimetres where the check's landmarks were drawn."""
    first, *rest = points = [_place_of(name, settings, calibration) for name in check.landmarks]
    if rest and (pixels := math.dist(*points)) > 1:
        return math.dist(*calibration.to_mm(points)) / pixels, 0.0
    scale = _local_scale(first, calibration)
    if check.quantity not in ("x", "y"):
        return scale, 0.0
    axis = "xy".index(check.quantity)
    return scale, float(calibration.to_mm(first)[axis] - scale * first[axis])


def _place_of(name: str, settings: MeasureSettings, calibration: Calibration) -> np.ndarray:
    landmark = settings.landmarks.get(name)
    return np.array(landmark.centre) if landmark and landmark.centre else _middle(calibration)


def _middle(calibration: Calibration) -> np.ndarray:
    return np.array(calibration.frame or (0, 0)) / 2


def _local_scale(point: np.ndarray, calibration: Calibration) -> float:
    steps = calibration.to_mm(point + np.eye(2)) - calibration.to_mm(point)
    return math.sqrt(abs(np.linalg.det(steps)))
