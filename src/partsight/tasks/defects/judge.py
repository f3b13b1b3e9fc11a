"""Scores and their limit. A typical good part scores 1, and every limit comes from held-out examples."""

from dataclasses import dataclass

import cv2
import numpy as np

from partsight.learn.calibration import upper_limit
from partsight.learn.patches.filters import FilterBank, Sighted, fit_filters, peak
from partsight.tasks.defects.knowledge import Knowledge
from partsight.tasks.defects.reading import Reading

UNKNOWN = "anomaly"
DIGITS = 4
_LEAST_HELD_OUT = 3
_MOST_FOR_FILTERS = 32  # held-out images; each costs every lesson some time
_UNCALIBRATED_LIMIT = 1.5
_LEAST_LOOK_LIMIT = 0.6  # in units; ordinary drift of the light stays below it
_LEAST_KINSHIP = 0.2  # the cosine at which a region takes a taught defect's name


@dataclass(frozen=True)
class Scores:
    cells: np.ndarray  # (rows, columns); the largest is the image's score
    values: np.ndarray | None  # of each cell, if there are taught defects to name regions by


class Judge:
    def __init__(self, known: Knowledge, false_rejects: float) -> None:
        self._known = known
        self._typical, self.limit, self._look_limit = 1.0, _UNCALIBRATED_LIMIT, np.inf
        self._least_level = 1.0
        self._filters: FilterBank | None = None
        self._defects: list[Sighted] = []
        self.held_out_scores = np.empty(0)
        if len(known.held_out) >= _LEAST_HELD_OUT:
            self._calibrate(false_rejects)
            if known.defects and known.clutter:
                self._fit_filters(false_rejects)

    def score(self, reading: Reading) -> Scores:
        known = self._known
        cells, look = known.basis.encode(reading)
        matches = known.memory.match(cells)
        novelty = known.novelty(known.memory.forgiven(matches, known.basis.encoding.units))
        scores = self._pooled((novelty * reading.watched).reshape(reading.shape)) / self._typical
        if places := known.places_for(reading):
            scores = np.maximum(scores, self.limit * places.excess(cells) ** 2)
        values = None
        if self._filters is not None:
            paired = known.paired(cells, matches)
            excess = self._filters.excess(paired).reshape(reading.shape)
            scores, values = np.maximum(scores, self._score_of(excess)), paired.values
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
        clutter = self._known.clutter
        if scores.values is None or clutter is None:
            return UNKNOWN
        worst = rows[np.argsort(-scores.cells.ravel()[rows], kind="stable")[:8]]
        kinship = self._directions @ clutter.filters(scores.values[worst].mean(axis=0)[None])[0]
        return self._defects[kinship.argmax()].label if kinship.max() > _LEAST_KINSHIP else UNKNOWN

    def unconfirmed(self) -> list[str]:
        """The images of taught defects that no filter catches, or whose shaken copies none does."""
        if self._filters is None:
            return []
        pairs = zip(self._known.defects, self._defects, strict=True)
        return [defect.image for defect, each in pairs if self._filters.least_excess(each) <= 1]

    def _calibrate(self, false_rejects: float) -> None:
        known, maps = self._known, []
        for image, current in zip(
            known.held_out, self._by_image(known.good_probes.matches.distances), strict=True
        ):
            novelty = image.novelty.copy()
            novelty.flat[image.probed] = known.novelty(current * image.flattery)
            maps.append(novelty)
        levels = [_level(each) for each in maps]
        self._least_level = min(levels)
        raw = [self._pooled(each, level).max() for each, level in zip(maps, levels, strict=True)]
        self._typical = max(float(np.median(raw)), 0.05)
        self.held_out_scores = np.array(raw) / self._typical
        self.limit = round(max(1.01, float(upper_limit(self.held_out_scores, false_rejects))), DIGITS)
        looks = np.stack([each.look for each in known.held_out])
        distances = known.looks.distances(looks, np.array([each.group for each in known.held_out]))
        self._look_limit = max(_LEAST_LOOK_LIMIT, float(upper_limit(distances, false_rejects / 25)))

    def _fit_filters(self, false_rejects: float) -> None:
        known = self._known
        assert known.clutter
        paired, start = known.paired(known.defect_probes.cells, known.defect_probes.matches), 0
        for each in known.defects:
            copy, check, end = start + np.cumsum(each.counts)
            checks = paired.rows(slice(start, copy)), paired.rows(slice(check, end))
            self._defects.append(Sighted(each.label, paired.values[start:check].mean(axis=0), checks))
            start = end
        chosen = np.arange(len(known.held_out))[:: -(-len(known.held_out) // _MOST_FOR_FILTERS)]
        rows = self._by_image(np.arange(len(known.good_probes)))
        probes = ((known.held_out[each].group, known.good_probes[rows[each]]) for each in chosen)
        goods = [(group, known.paired(each.cells, each.matches)) for group, each in probes]
        self._filters, excesses = fit_filters(known.clutter, self._defects, goods, false_rejects)
        self.held_out_scores = np.maximum(self.held_out_scores[chosen], self._score_of(excesses))
        self._directions = known.clutter.unit(np.stack([each.direction for each in self._defects]))

    def _by_image(self, of_probes: np.ndarray) -> list[np.ndarray]:
        return np.split(of_probes, np.cumsum([len(each.probed) for each in self._known.held_out])[:-1])

    def _score_of(self, excess: np.ndarray) -> np.ndarray:
        """The look of a known defect is surer evidence than mere novelty, so it climbs faster."""
        excess = np.maximum(excess, 0)
        return self.limit * np.maximum(excess**0.5, excess**2)

    def _pooled(self, novelty: np.ndarray, level: float | None = None) -> np.ndarray:
        """Smoothed, capped at the mean of its two worst cells, and less half of its level all over."""
        smooth = cv2.GaussianBlur(novelty, (3, 3), 0.5)
        # An image that the memory knows in part has a low level, which must not count against it.
        level = max(_level(novelty), self._least_level) if level is None else level
        return np.maximum(np.minimum(smooth, peak(smooth.ravel())) - 0.5 * level, 0)


def _level(novelty: np.ndarray) -> float:
    return float(np.median(novelty[novelty > 0])) if novelty.any() else 0.0
