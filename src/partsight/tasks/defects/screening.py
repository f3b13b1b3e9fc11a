"""Picking the novel patches of a good example by comparing it with a few examples just before it.

This depends on no other example. So when an early one is forgotten, thousands need not be read again.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from partsight.learn.patches.config import CONFIG
from partsight.learn.patches.encoding import deviation_and_gain
from partsight.learn.patches.memory import pooled, worth_keeping
from partsight.sense.likeness import tint
from partsight.tasks.defects.extraction import PatchFeatures

_STEP = 1024  # patches at once


@dataclass(frozen=True)
class Screened:
    layers: tuple[np.ndarray, ...]  # of the patches that are worth keeping
    novelty: float
    grain: np.ndarray
    tint: np.ndarray
    problem: str


def screen(
    features: PatchFeatures, earlier: Sequence[PatchFeatures], grain: np.ndarray, standardised: Sequence[bool]
) -> Screened:
    grid, logs = features.grids[0], []
    for layer, by_channel in enumerate(standardised):
        parts = [taught.grids[0].layers[layer] for taught in earlier]
        known = np.concatenate(
            [part[:: -(-len(part) // CONFIG.base_patches)] for part in parts], dtype=np.float32
        )
        _, gain = deviation_and_gain(known, by_channel)
        logs.append(np.log(_nearest(grid.layers[layer] * gain, known * gain) + 1e-6))
    distances = np.exp(np.mean(logs, axis=0))
    rows = worth_keeping(distances / np.median(distances))
    return Screened(
        grid.rows(rows), pooled(distances), grain, tint(features.thumbnail), features.placement.problem
    )


def _nearest(queries: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Return each query's least squared distance."""
    halves = np.vecdot(known, known) / 2
    closeness = [
        (part @ known.T - halves).max(axis=1) for part in np.split(queries, range(_STEP, len(queries), _STEP))
    ]
    return np.maximum(np.vecdot(queries, queries) - 2 * np.concatenate(closeness), 0)
