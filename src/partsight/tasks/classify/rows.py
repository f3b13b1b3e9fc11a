"""The rows that an example gives the ridge: its vector, zoomed copies of that, or some of its fields."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from partsight.sense.features import features_named
from partsight.sense.resampling import coverage
from partsight.tasks.base import Example
from partsight.tasks.classify.classifier import TrainingSet

_FIELDS_AN_EXAMPLE = 20
Blocks = tuple[np.ndarray, ...]  # (rows, length) for each kind of features


@dataclass(frozen=True)
class FeatureSet:
    """One way to use an example's rows."""

    blocks: int  # the first this many kinds of features
    zoomed: bool = False
    must_gain: float = 1.0  # the share of the plainest set's held-out error that it has to get under

    def rows(self, blocks: Blocks, training: TrainingSet) -> np.ndarray:
        rows = np.concatenate(blocks[: self.blocks], axis=1)
        return rows if self.zoomed or training.settings.field else rows[:1]


def feature_sets(training: TrainingSet) -> list[FeatureSet]:
    """Return the choices, plainest first. The others cost more, so they have to be clearly better."""
    settings = training.settings
    if settings.chooses_features:
        return [FeatureSet(1), FeatureSet(2, must_gain=0.8)]
    plain = FeatureSet(len(settings.feature_names.split("+")))
    return [plain, FeatureSet(1, zoomed=True, must_gain=0.9)] if _can_zoom(training) else [plain]


def all_rows(training: TrainingSet, example: Example) -> Blocks:
    """Return all of an example's rows, for each kind of features."""
    if training.settings.field:
        return training.source.remember(
            ("fields", example.key, training.key), partial(_fields, training, example)
        )
    blocks = tuple(block[None] for block in training.blocks(example))
    if not _can_zoom(training):
        return blocks
    return (
        np.vstack(
            [
                blocks[0],
                training.source.remember(
                    ("zoomed", example.image, training.key), partial(_zoomed, training, example)
                ),
            ]
        ),
    )


def field_grid(pixels: np.ndarray, field: int, names: Sequence[str]) -> list[np.ndarray]:
    """Return a (rows, columns, length) array for each kind of features. Fields overlap by half."""
    rows, columns = (max(1, round(2 * side / field)) for side in pixels.shape[:2])
    return [features_named(name)[0].cells(pixels, rows, columns) for name in names]


def _can_zoom(training: TrainingSet) -> bool:
    """Return whether zoomed copies would differ, which needs features that keep the image's scale."""
    names = training.settings.feature_names
    return not training.settings.field and "+" not in names and hasattr(features_named(names)[0], "zoomed")


def _zoomed(training: TrainingSet, example: Example) -> np.ndarray:
    return features_named(training.settings.feature_names)[0].zoomed(training.view(example).pixels)  # type: ignore[attr-defined]


def _fields(training: TrainingSet, example: Example) -> Blocks:
    assert training.settings.field
    grids = field_grid(
        training.view(example).pixels, training.settings.field, training.settings.feature_names.split("+")
    )
    region, shape = training.source.region(example), grids[0].shape[:2]
    share = np.ones(shape) if region is None else coverage(region, (shape[0], shape[1]))
    inside = np.flatnonzero(share >= 0.9 * share.max())
    chosen = np.random.default_rng(0).permutation(inside)[:_FIELDS_AN_EXAMPLE]
    return tuple(grid.reshape(share.size, -1)[chosen] for grid in grids)
