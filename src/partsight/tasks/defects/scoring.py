"""Scores and their limit. A typical good part scores 1, and the limit comes from held-out examples."""

from collections.abc import Collection, Sequence

import numpy as np

from partsight.learn.patches.config import CONFIG
from partsight.learn.patches.fusion import LEAST_HELD_OUT, Fusion
from partsight.learn.patches.limits import limit_for_escapes, limit_for_false_rejects
from partsight.tasks.defects.model import AnomalyModel
from partsight.tasks.defects.scorers import AnomalyMap, Evidence, Scorers, Values
from partsight.tasks.defects.settings import DefectsSettings

DIGITS = 4
_UNCALIBRATED_LIMIT = 1.5
_FOREIGN_DEVIATIONS = 50


class Detector:
    """Fuses the scorers into one score, and sets its limit."""

    def __init__(self, model: AnomalyModel, settings: DefectsSettings, without: Collection[str] = ()) -> None:
        """The scorers named in `without` are switched off, to measure what they are worth."""
        scorers = self.scorers = Scorers(model, settings)
        self.outliers = scorers.outliers
        values = scorers.of_samples([*scorers.held_out, *scorers.defects])
        good, bad = values[: len(scorers.held_out)], values[len(scorers.held_out) :]
        names = good[0].keys() - without if len(good) >= LEAST_HELD_OUT else {"novelty"}
        configs = [scorer for scorer in CONFIG.scorers if scorer.name in names]
        self.names = [scorer.name for scorer in configs]
        good_logs, bad_logs = self._logs(good), self._logs(bad)
        # Corrections count as the worst of the rest, or each bold one would raise the limit for all parts.
        ordinary = good_logs[[not sample.corrects for sample in scorers.held_out]]
        good_logs = np.minimum(good_logs, ordinary.max(axis=0)) if len(ordinary) else good_logs
        self.fusion = Fusion.fit(configs, good_logs, bad_logs)
        self.good_scores = self.fusion.scores(good_logs) if len(good) >= LEAST_HELD_OUT else np.empty(0)
        self.bad_scores = np.array([self.score(sample) for sample in bad])
        self.limit = round(float(self._choose_limit(settings)), DIGITS)

    def score(self, values: Values) -> float:
        """Return the score for the scorers' values. A typical good part has 1."""
        joined = self.fusion.joined(self._logs([values]))[0]
        if "whole_image" in self.names and self.scorers.is_foreign(values):
            joined = max(joined, _FOREIGN_DEVIATIONS)
        return round(float(self.fusion.score_of(joined)), DIGITS)

    def strongest(self, values: Values) -> str:
        """Return the name of the scorer that stands out most."""
        if "whole_image" in self.names and self.scorers.is_foreign(values):
            return "whole_image"
        return self.names[self.fusion.strongest(self._logs([values])[0])]

    def score_maps(self, evidence: Evidence) -> list[AnomalyMap]:
        """Return maps of scores: the strongest scorer's, which peaks at the score, and any that fail."""
        values, strongest = evidence.values, self.strongest(evidence.values)
        deviations = self.fusion.deviations(self._logs([values])[0])
        alone = self.fusion.score_of(deviations - self.fusion.margins).round(DIGITS)
        peaks = {name: peak for name, peak in zip(self.names, alone, strict=True) if peak > self.limit}
        first = strongest if strongest in evidence.maps else "novelty"
        # These two read the same patches, and would mark each flaw twice.
        same = ("novelty", "known_defect") if first in ("novelty", "known_defect") else (first, "novelty")
        peaks = {first: self.score(values)} | {name: peak for name, peak in peaks.items() if name not in same}
        return [
            self._in_scores(evidence, name, peak) for name, peak in peaks.items() if name in evidence.maps
        ]

    def passing_defects(self) -> list[str]:
        """Return the images of the taught defects that pass even so."""
        low = [
            sample
            for sample, score in zip(self.scorers.defects, self.bad_scores, strict=True)
            if score <= self.limit
        ]
        taught = self.scorers.of_samples(low, held_out=False)
        return [
            sample.image
            for sample, values in zip(low, taught, strict=True)
            if self.score(values) <= self.limit
        ]

    def _in_scores(self, evidence: Evidence, name: str, peak: float) -> AnomalyMap:
        found, top = evidence.maps[name], evidence.values[name]
        spread = self.fusion.spreads[self.names.index(name)] if name in self.names else 1
        shares = np.minimum(found.values.astype(float) / min(top, float(found.values.max()) + 1e-12), 1)
        return AnomalyMap(peak * shares ** (CONFIG.log_score_per_deviation / spread), found.to_view)

    def _choose_limit(self, settings: DefectsSettings) -> float:
        if settings.limit or not len(self.good_scores):
            return settings.limit or _UNCALIBRATED_LIMIT
        if settings.escapes and len(self.bad_scores) >= LEAST_HELD_OUT:
            return limit_for_escapes(self.good_scores, self.bad_scores, settings.escapes)
        return limit_for_false_rejects(self.good_scores, self.bad_scores, settings.false_rejects)

    def _logs(self, rows: Sequence[Values]) -> np.ndarray:
        table = np.array([[values[name] for name in self.names] for values in rows]).reshape(
            -1, len(self.names)
        )
        return np.log(np.maximum(table, 1e-6))
