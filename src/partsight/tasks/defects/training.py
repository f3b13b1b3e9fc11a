"""Turning examples into a model: the first good ones are its base, and the rest add to it one by one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from partsight.learn.patches.config import CONFIG, Jitter
from partsight.learn.patches.encoding import Patches
from partsight.learn.patches.fusion import outlier_level
from partsight.learn.patches.memory import Candidates, PatchMemory, Probes, most_novel, pooled, worth_keeping
from partsight.learn.patches.position import PositionModel, worst_deviation
from partsight.learn.patches.shots import Shots
from partsight.sense.features import features_named
from partsight.sense.likeness import tint
from partsight.tasks.base import Example, ExampleSource
from partsight.tasks.defects.extraction import FeatureExtractor, PatchFeatures
from partsight.tasks.defects.model import LEAST_GOOD, STORED, AnomalyModel, Sample
from partsight.tasks.defects.patches import standardised_layers
from partsight.tasks.defects.scoring import Detector
from partsight.tasks.defects.screening import Screened, screen
from partsight.tasks.incremental import Checkpoint, fit_incrementally
from partsight.tasks.labels import is_good

_TRUSTED = 32  # good examples; so many are taken to show different parts, however alike they are
_SCREENED_FROM = 64  # good examples
_SCREENED_AGAINST = (4, 8, 12, 16)  # places back; the first few of a new look thus all count as novel


def first_goods(examples: Sequence[Example]) -> list[Example]:
    """Return the good examples that the base is fitted to."""
    goods = _goods(examples)
    return goods[: max((count for count in CONFIG.base_images if count <= len(goods)), default=0)]


def learn(
    extractor: FeatureExtractor,
    examples: Sequence[Example],
    source: ExampleSource,
    previous: Checkpoint[AnomalyModel] | None,
) -> Checkpoint[AnomalyModel]:
    """Return the model after all the examples, going on from `previous` where that still applies."""
    goods, first = _goods(examples), first_goods(examples)
    compared = goods[:_TRUSTED] if len(goods) >= _TRUSTED else first
    earlier = {
        goods[index].id: [goods[index - back] for back in _SCREENED_AGAINST]
        for index in range(_SCREENED_FROM, len(goods))
    }
    teacher = _Teacher(extractor, source, earlier)
    first_ids = {example.id for example in first}
    return fit_incrementally(
        (extractor.key, len(first), *(example.key for example in compared)),
        partial(teacher.start, first, compared),
        teacher.step,
        [example for example in examples if example.id not in first_ids],
        source,
        previous,
        STORED,
    )


def _goods(examples: Sequence[Example]) -> list[Example]:
    return [example for example in examples if is_good(example.label) and not example.self_taught]


@dataclass(frozen=True)
class _Teacher:
    """Features come from the cache again and again, so that large images are never all in memory."""

    extractor: FeatureExtractor
    source: ExampleSource
    earlier: dict[int, list[Example]]  # by id, the good examples that a late one is screened against

    def start(self, goods: Sequence[Example], compared: Sequence[Example]) -> AnomalyModel:
        problems = {
            example: self._features(example).placement.problem
            for example in self.source.progress(goods, "Reading")
        }
        usable = [example for example in goods if not problems[example]] or list(goods)
        grains = np.stack(
            [self._grain(example) for example in compared if not problems.get(example) or example in usable]
        )
        shots = Shots.suited_to(grains, LEAST_GOOD, trusted=len(compared) >= _TRUSTED)
        # A correction may be far from all else, and is learned with its jittered copies.
        base = [example for example in usable if not example.corrects] or usable
        model = self._base(base, shots)
        doubted = Detector(model, self.extractor.settings).outliers
        if sound := doubted and [example for example in base if example.image not in doubted]:
            model = self._base(base := sound, shots)
        for example, jitter in zip(base, CONFIG.base_jitters, strict=False):
            model = self._with_copy(model, example, jitter)
        for example in goods:
            model = model if example in base else self.step(model, example)
        return model

    def step(self, model: AnomalyModel, example: Example) -> AnomalyModel:
        if not is_good(example.label):
            return self._with_defect(model, example)
        if example.id in self.earlier and not example.corrects:
            return self._with_screened(model, example)
        return self._with_good(model, example)

    def _base(self, goods: Sequence[Example], no_shots: Shots) -> AnomalyModel:
        shots, groups, thumbnails, sampled = no_shots, [], [], []
        for example in goods:
            features, grain = self._features(example), self._grain(example)
            groups.append(shots.group_of(grain))
            shots = shots.added(grain, groups[-1])
            thumbnails.append(features.thumbnail)
            sampled.append([grid.rows(_evenly(len(grid))) for grid in features.grids])
        memories = tuple(
            PatchMemory.fit(images, groups, self._standardised) for images in zip(*sampled, strict=True)
        )
        model = AnomalyModel(memories, PositionModel.fit(thumbnails, groups), shots, no_shots, ())
        for example, group in self.source.progress(list(zip(goods, groups, strict=True)), "Learning"):
            features = self._features(example)
            measured = _measure(model, features, group)
            if shots.parts > 1 and group == len(model.held_out):
                model = replace(
                    model, held_out=(*model.held_out, _sample(model, example, group, features, measured))
                )
            if max(map(len, features.grids)) > CONFIG.base_patches:
                model = _offered(model, example, group, measured)
        levels = (
            outlier_level([pooled(sample.probes[grid].novelty) for sample in model.held_out])
            for grid in range(len(memories))
        )
        pairs = zip(model.memories, levels, strict=True)
        return replace(
            model, memories=tuple(replace(memory, outlier_novelty=level) for memory, level in pairs)
        )

    def _with_copy(self, model: AnomalyModel, example: Example, jitter: Jitter) -> AnomalyModel:
        """Learn what a change of light, place or noise does to this product, such as saturate a glint."""
        group = model.shots.group_of(self._grain(example))
        measured = _measure(model, self._features(example, jitter))
        kept = (patches[most_novel(novelty, CONFIG.jittered_patches)] for patches, novelty in measured)
        copies = (Candidates(example.image, group, patches, is_copy=True) for patches in kept)
        return replace(model, memories=tuple(map(PatchMemory.added, model.memories, copies)))

    def _with_good(self, model: AnomalyModel, example: Example, is_unusual: bool = False) -> AnomalyModel:
        features = self._features(example)
        if problem := features.placement.problem:
            return model if example.self_taught else _without(model, example, problem)
        grain = self._grain(example)
        group = model.shots.group_of(grain)
        measured = _measure(model, features, group)
        if example.self_taught:
            return _offered(model, example, group if group < model.shots.parts else _NO_PART, measured)
        sample = _sample(model, example, group, features, measured)
        if group == model.shots.parts and len(model.held_out) < CONFIG.held_out_parts:
            model = replace(model, held_out=(*model.held_out, sample))
        elif example.corrects or is_unusual or model.is_unusual(sample):
            model = replace(model, references=(*model.references, sample)[-CONFIG.most_references :])
        model = _offered(replace(model, shots=model.shots.added(grain, group)), example, group, measured)
        for jitter in CONFIG.correction_jitters if example.corrects else ():
            model = _offered(model, example, group, _measure(model, self._features(example, jitter), group))
        return model

    def _with_screened(self, model: AnomalyModel, example: Example) -> AnomalyModel:
        """Learn one of very many good examples from a few of its patches, unless it calls for more."""
        screened = self._screened(example)
        if screened.problem:
            return _without(model, example, screened.problem)
        group = model.shots.group_of(screened.grain)
        is_unusual = screened.novelty > outlier_level(model.recent_novelty) or model.is_new_shade(
            screened.tint
        )
        model = replace(model, recent_novelty=(*model.recent_novelty, screened.novelty)[-_SCREENED_FROM:])
        if is_unusual or (group == model.shots.parts and len(model.held_out) < CONFIG.held_out_parts):
            return self._with_good(model, example, is_unusual)
        memory, *others = model.memories
        memory = memory.added(Candidates(example.image, group, memory.encode(screened.layers)))
        return replace(model, memories=(memory, *others), shots=model.shots.added(screened.grain, group))

    def _with_defect(self, model: AnomalyModel, example: Example) -> AnomalyModel:
        features = self._features(example)
        if features.placement.problem:
            return model  # a part that cannot be framed never passes, so there is nothing to learn from it
        measured, marked = _measure(model, features), []
        for defect in example.by_region():
            region = self.source.region(defect)
            mask = None if region is None else features.placement.crop(region)
            if any(patches := _marked(features, measured, mask)):
                marked.append((defect.label, patches))
        if not marked:
            return _without(model, example, "its marked defect is ignored or out of frame")
        shots, grain = model.defective_shots, self._grain(example)
        group = shots.group_of(grain)
        sample = _sample(model, example, -1 - group, features, measured)
        sample = replace(sample, corrects=False, marked=tuple(marked))
        defects = (*model.defects, sample)[-CONFIG.most_defects :]
        return replace(model, defects=defects, defective_shots=shots.added(grain, group))

    def _screened(self, example: Example) -> Screened:
        earlier, extractor = self.earlier[example.id], replace(self.extractor, attention=None)

        def compute() -> Screened:
            features, *others = (extractor.of_example(taught, self.source) for taught in (example, *earlier))
            return screen(features, others, self._grain(example), self._standardised)

        key = ("screened", extractor.key, example.image, *(taught.image for taught in earlier))
        return self.source.remember(key, compute, (Screened,))

    def _features(self, example: Example, jitter: Jitter | None = None) -> PatchFeatures:
        return self.extractor.of_example(example, self.source, jitter)

    def _grain(self, example: Example) -> np.ndarray:
        return self.extractor.grain_of(example, self.source)

    @property
    def _standardised(self) -> list[bool]:
        return standardised_layers(features_named(self.extractor.settings.feature_names))


Measured = list[tuple[Patches, np.ndarray]]  # for each grid, its patches and their novelty in the base bank
_NO_PART = np.iinfo(np.int32).max


def _measure(model: AnomalyModel, features: PatchFeatures, group: int | None = None) -> Measured:
    measured = []
    for memory, grid in zip(model.memories, features.grids, strict=True):
        patches = memory.encode(grid.layers)
        novelty = memory.base.novelty(patches, None if group is None else np.full(len(patches), group))
        measured.append((patches, np.where(np.isinf(novelty), 1, novelty)))
    return measured


def _sample(
    model: AnomalyModel, example: Example, group: int, features: PatchFeatures, measured: Measured
) -> Sample:
    registered = model.position.register(features.thumbnail) if model.position else None
    position = (
        worst_deviation(model.position.deviations(registered, group)) if model.position and registered else 0
    )
    probes = tuple(Probes.of(patches, novelty) for patches, novelty in measured)
    return Sample(
        example.image,
        group,
        probes,
        features.descriptor,
        tint(features.thumbnail),
        registered,
        position,
        example.corrects,
    )


def _offered(model: AnomalyModel, example: Example, group: int, measured: Measured) -> AnomalyModel:
    memories = []
    for memory, (patches, novelty) in zip(model.memories, measured, strict=True):
        rows = worth_keeping(novelty)
        if example.corrects:  # its next shot must pass all over, not only where this one failed
            rows = most_novel(novelty, CONFIG.base_patches)
        elif example.self_taught:  # its most novel patches may be a young defect
            doubted = int(CONFIG.doubted_share * len(novelty))
            rows = most_novel(novelty, doubted + 2 * len(rows))[doubted:]
        memories.append(memory.added(Candidates(example.image, group, patches[rows], example.corrects)))
    return replace(model, memories=tuple(memories))


def _marked(features: PatchFeatures, measured: Measured, mask: np.ndarray | None) -> tuple[Patches, ...]:
    """Return, for each grid, the most novel patches under the mask, or else of the whole image."""
    marked = []
    for grid, (patches, novelty) in zip(features.grids, measured, strict=True):
        if mask is None:
            marked.append(patches[most_novel(novelty, CONFIG.pooled)])
            continue
        share = grid.coverage(mask)
        rows = np.flatnonzero(share > 0.25 * share.max())
        marked.append(patches[rows[most_novel(novelty[rows], CONFIG.marked_patches)]])
    return tuple(marked)


def _without(model: AnomalyModel, example: Example, cause: str) -> AnomalyModel:
    return replace(model, unusable=(*model.unusable, (example.image, cause)))


def _evenly(count: int) -> np.ndarray:
    return np.sort(np.random.default_rng(0).permutation(count)[: CONFIG.base_patches])
