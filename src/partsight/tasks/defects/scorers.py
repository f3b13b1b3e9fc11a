"""The scorers of a defects task. Each gives an image one positive value, which is higher for a worse part."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from partsight.learn.patches.config import CONFIG
from partsight.learn.patches.discriminant import Discriminant
from partsight.learn.patches.encoding import Patches
from partsight.learn.patches.fusion import outlier_level
from partsight.learn.patches.memory import PatchMemory, pooled, probed
from partsight.learn.patches.position import worst_deviation
from partsight.sense.likeness import tint
from partsight.sense.resampling import stretch
from partsight.tasks.defects.extraction import PatchFeatures
from partsight.tasks.defects.model import AnomalyModel, Sample
from partsight.tasks.defects.settings import DefectsSettings

Values = dict[str, float]  # by scorer

_LEAST_DISTANCE = 1e-3  # between descriptors


@dataclass(frozen=True)
class AnomalyMap:
    values: np.ndarray  # (blocks, rows, columns), on the scale of its scorer
    to_view: np.ndarray  # (blocks, 3, 3)


@dataclass(frozen=True)
class Evidence:
    """What each scorer makes of one image."""

    values: Values
    maps: dict[str, AnomalyMap]  # of the scorers that can say where
    patches: tuple[tuple[Patches, np.ndarray], ...]  # for each grid, with their novelty


class Scorers:
    """They leave out the good examples that stand far out, until a person confirms them."""

    def __init__(self, model: AnomalyModel, settings: DefectsSettings) -> None:
        self._memories = [memory.merged() for memory in model.memories]
        self._position, self._has_class_token = model.position, "dinov2-small" in settings.feature_names
        # The smallest defect of a tiled view covers about one patch, and more would only dilute it.
        self._pooled = 1 if settings.smallest_defect and not settings.attention else CONFIG.pooled
        self._goods, self.defects = [*model.held_out, *model.references], model.defects
        self.discriminants: list[Discriminant | None] = [None] * len(self._memories)
        samples = [*self._goods, *self.defects]
        self._novelty = [_updated(samples, grid, memory) for grid, memory in enumerate(self._memories)]
        self._positions = {sample.image: sample.position for sample in samples}
        displaced = self._compare_displaced(model)
        self.outliers = self._find_outliers(model.held_out)
        self._goods = [sample for sample in self._goods if sample.image not in self.outliers]
        self.held_out = [sample for sample in model.held_out if sample.image not in self.outliers]
        if self._position:
            sound = [sample for sample in displaced if sample.image not in self.outliers]
            self._position = self._position.widened(*_references(sound))
        if self._goods:
            self.discriminants = [self._fit_discriminant(grid) for grid in range(len(self._memories))]

    def measure(self, features: PatchFeatures) -> Evidence:
        """Return what each scorer makes of an image."""
        values: Values = {}
        maps: dict[str, AnomalyMap] = {}
        encoded = []
        for index, (memory, grid) in enumerate(zip(self._memories, features.grids, strict=True)):
            patches = memory.encode(grid.layers)
            novelty = memory.novelty(patches)
            encoded.append((patches, novelty))
            probes, boosted = probed(novelty), novelty.copy()
            if discriminant := self.discriminants[index]:
                boosted[probes] *= _boost(discriminant.responses(patches[probes]))
            values |= self._patch_values(index, novelty[probes], boosted[probes])
            named = {"second_look": boosted} if index else {"novelty": novelty, "known_defect": boosted}
            maps |= {name: AnomalyMap(grid.as_map(samples), grid.to_view) for name, samples in named.items()}
        values |= self._whole_values(features.descriptor, tint(features.thumbnail))
        if self._position:
            registered = self._position.register(features.thumbnail)
            deviations = self._position.deviations(registered)
            to_view = (
                stretch(features.thumbnail.shape, features.placement.size[::-1]) @ registered.to_thumbnail
            )
            values["position"] = worst_deviation(deviations)
            maps["position"] = AnomalyMap(deviations[None], to_view[None])
        return Evidence(values, maps, tuple(encoded))

    def of_samples(self, samples: Sequence[Sample], held_out: bool = True) -> list[Values]:
        """Return the values of examples: each as if its part had never been taught, unless not `held_out`."""
        found = [self._sample_values(sample) for sample in samples]
        for grid, discriminant in enumerate(self.discriminants if samples else ()):
            counts = [len(sample.probes[grid].patches) for sample in samples]
            boosts = np.ones(sum(counts))
            if discriminant:
                patches = Patches.joined([sample.probes[grid].patches for sample in samples])
                groups = np.repeat([sample.group for sample in samples], counts)
                boosts = _boost(
                    discriminant.held_out(patches, groups) if held_out else discriminant.responses(patches)
                )
            for values, sample, boost in zip(
                found, samples, np.split(boosts, np.cumsum(counts)[:-1]), strict=True
            ):
                novelty = self._novelty[grid][sample.image]
                values |= self._patch_values(grid, novelty, novelty * boost)
        return found

    def is_foreign(self, values: Values) -> bool:
        """Return whether an image shows another product, however much the examples vary."""
        return self._has_class_token and values.get("whole_image", 0) > CONFIG.foreign_distance

    def _patch_values(self, grid: int, novelty: np.ndarray, boosted: np.ndarray) -> Values:
        if grid:
            return {"second_look": float(boosted.max())}
        known = {"known_defect": pooled(boosted, max(1, self._pooled - 1))} if self.discriminants[0] else {}
        return {"novelty": pooled(novelty, self._pooled)} | known

    def _sample_values(self, sample: Sample) -> Values:
        position = {"position": self._positions[sample.image]} if self._position else {}
        return position | self._whole_values(sample.descriptor, sample.tint, sample.group)

    def _whole_values(self, descriptor: np.ndarray, shade: np.ndarray, without: int | None = None) -> Values:
        if not (others := [sample for sample in self._goods if sample.group != without]):
            return {}
        likeness = float((np.array([sample.descriptor for sample in others]) @ descriptor).max())
        difference = float(np.linalg.norm(np.array([sample.tint for sample in others]) - shade, axis=1).min())
        return {"whole_image": max(1 - likeness, _LEAST_DISTANCE), "colour": difference + CONFIG.least_tint}

    def _compare_displaced(self, model: AnomalyModel) -> list[Sample]:
        """Return the later examples that widen the position model, after comparing each with the others."""
        if not self._position:
            return []
        later = [
            sample for sample in self._goods if sample.group not in self._position.groups or sample.corrects
        ]
        displaced = [sample for sample in later if sample.corrects or model.is_displaced(sample)]
        displaced = displaced[-CONFIG.most_references :]
        widened = self._position.widened(*_references(displaced))
        for sample in displaced:
            if sample.registered and not sample.corrects:
                self._positions[sample.image] = worst_deviation(
                    widened.deviations(sample.registered, sample.group)
                )
        return displaced

    def _find_outliers(self, held_out: Sequence[Sample]) -> set[str]:
        values = self.of_samples(self._goods)
        usual = values[: len(held_out)]
        levels = {
            scorer.name: outlier_level([sample[scorer.name] for sample in usual], scorer.least_outlier)
            for scorer in CONFIG.scorers
            if usual and scorer.name in usual[0]
        }
        return {image for memory in self._memories for image in memory.outliers} | {
            sample.image
            for sample, scores in zip(self._goods, values, strict=True)
            if not sample.corrects and any(scores[name] > level for name, level in levels.items())
        }

    def _fit_discriminant(self, grid: int) -> Discriminant | None:
        defects = [
            (patches[grid], sample.group, label)
            for sample in self.defects
            for label, patches in sample.marked
            if len(patches[grid])
        ][-CONFIG.defect_patches :]
        if not defects:
            return None
        marked, good = CONFIG.defect_patches // len(defects), CONFIG.good_patches // len(self._goods)
        return Discriminant(
            [(patches[:marked], group, label) for patches, group, label in defects]
            + [(sample.probes[grid].patches[:good], sample.group, None) for sample in self._goods]
        )


def _updated(samples: Sequence[Sample], grid: int, memory: PatchMemory) -> dict[str, np.ndarray]:
    """Return the novelty of each sample's probes, by image, with the later examples taken into account."""
    if not samples:
        return {}
    probes = [sample.probes[grid] for sample in samples]
    counts = [len(probe.patches) for probe in probes]
    groups = np.repeat([sample.group for sample in samples], counts)
    later = memory.extra.novelty(Patches.joined([probe.patches for probe in probes]), groups)
    novelty = np.minimum(np.concatenate([probe.novelty for probe in probes]), later)
    return dict(
        zip((sample.image for sample in samples), np.split(novelty, np.cumsum(counts)[:-1]), strict=True)
    )


def _references(samples: Sequence[Sample]) -> tuple[list[np.ndarray], list[int]]:
    return [sample.registered.pixels for sample in samples if sample.registered], [
        sample.group for sample in samples
    ]


def _boost(responses: np.ndarray) -> np.ndarray:
    return np.exp(CONFIG.defect_boost * responses.sum(axis=1))
