"""Scores and their limit. A typical good part scores 1, and every limit comes from held-out examples."""

from dataclasses import dataclass

import cv2
import numpy as np

from partsight.learn.calibration import upper_limit
from partsight.learn.patches.filters import peak
from partsight.tasks.defects.knowledge import Knowledge
from partsight.tasks.defects.reading import Reading
from partsight.tasks.defects.recognition import Recogniser

UNKNOWN = "anomaly"
DIGITS = 4
_LEAST_HELD_OUT = 3
_WORST_CELLS = 3
_LEVEL_SHARE = 0.75
_UNCALIBRATED_LIMIT = 1.5
_LEAST_SHARE = 0.4  # of the false rejects, for novelty
_LEAST_LOOK_LIMIT = 0.6  # in units; ordinary drift of the light stays below it


@dataclass(frozen=True)
class Scores:
    cells: np.ndarray  # (rows, columns); the largest is the image's score
    values: np.ndarray | None  # of each cell, if there are taught defects to name regions by


class Judge:
    def __init__(self, known: Knowledge, false_rejects: float) -> None:
        self._known = known
        self._typical, self.limit, self._look_limit = 1.0, _UNCALIBRATED_LIMIT, np.inf
        self._least_level = 1.0
        self._recogniser: Recogniser | None = None
        self.held_out_scores = np.empty(0)
        if len(known.held_out) >= _LEAST_HELD_OUT:
            self._calibrate(false_rejects)
            if known.defects and known.clutter:
                taught = self._recogniser = Recogniser(known, known.clutter, false_rejects)
                self.held_out_scores = np.maximum(
                    self.held_out_scores[taught.held_out], self._score_of(taught.held_out_excess)
                )

    def score(self, reading: Reading) -> Scores:
        known = self._known
        cells, look = known.basis.encode(reading)
        matches = known.memory.match(cells)
        novelty = known.novelty(known.memory.forgiven(matches, known.basis.encoding.units)) * reading.watched
        scores = self._pooled((novelty * known.suspicion(cells)).reshape(reading.shape)) / self._typical
        if places := known.places_for(reading):
            scores = np.maximum(scores, self.limit * places.excess(cells) ** 2)
        values = None
        if self._recogniser:
            excess, values = self._recogniser.excess(cells, matches, novelty)
            scores = np.maximum(scores, self._score_of(excess).reshape(reading.shape))
        strangeness = self.limit * known.looks.distances(look[None])[0] / self._look_limit
        if strangeness > scores.max():
            # Cells that are over the limit by themselves still say where to look.
            scores = (
                scores * strangeness / scores.max()
                if scores.max() > self.limit
                else np.full_like(scores, strangeness)
            )
        return Scores(np.round(scores.astype(float) * reading.watched.reshape(reading.shape), DIGITS), values)

    def name(self, scores: Scores, rows: np.ndarray) -> str:
        """The taught defect that the worst of these cells are most like."""
        if scores.values is None or not self._recogniser:
            return UNKNOWN
        worst = rows[np.argsort(-scores.cells.ravel()[rows], kind="stable")[:8]]
        return self._recogniser.name(scores.values[worst]) or UNKNOWN

    def unconfirmed(self) -> list[str]:
        """The images of taught defects that may still pass."""
        return self._recogniser.unconfirmed() if self._recogniser else []

    def _calibrate(self, false_rejects: float) -> None:
        known, maps = self._known, []
        for image, current in zip(
            known.held_out, known.by_held_out_image(known.good_probes.matches.distances), strict=True
        ):
            novelty = image.novelty.copy()
            novelty.flat[image.probed] = known.novelty(current * image.factors)
            maps.append(novelty)
        levels = [_level(each) for each in maps]
        self._least_level = min(levels)
        raw = [self._pooled(each, level).max() for each, level in zip(maps, levels, strict=True)]
        self._typical = max(float(np.median(raw)), 0.05)
        self.held_out_scores = np.array(raw) / self._typical
        # Aligned parts are checked twice. From few scores the limit is wide already; else it leaves room.
        rate = false_rejects * (max(_LEAST_SHARE, 1 - len(raw) / 100) if known.places else 1)
        self.limit = round(max(1.01, float(upper_limit(self.held_out_scores, rate))), DIGITS)
        looks = np.stack([each.look for each in known.held_out])
        distances = known.looks.distances(looks, np.array([each.group for each in known.held_out]))
        self._look_limit = max(_LEAST_LOOK_LIMIT, float(upper_limit(distances, false_rejects / 25)))

    def _score_of(self, excess: np.ndarray) -> np.ndarray:
        """The look of a known defect is surer evidence than mere novelty, so it climbs faster."""
        excess = np.maximum(excess, 0)
        return self.limit * np.maximum(excess**0.5, excess**2)

    def _pooled(self, novelty: np.ndarray, level: float | None = None) -> np.ndarray:
        """Smoothed, capped at the mean of its three worst cells, and less most of its level all over."""
        smooth = cv2.GaussianBlur(novelty, (3, 3), 0.5)
        # An image that the memory knows in part has a low level, which must not count against it.
        level = max(_level(novelty), self._least_level) if level is None else level
        return np.maximum(np.minimum(smooth, peak(smooth.ravel(), _WORST_CELLS)) - _LEVEL_SHARE * level, 0)


def _level(novelty: np.ndarray) -> float:
    return float(np.median(novelty[novelty > 0])) if novelty.any() else 0.0
