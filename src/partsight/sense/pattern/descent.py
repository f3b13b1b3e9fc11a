"""Fitting poses on ever finer levels of a frame, with fewer on each."""

from dataclasses import dataclass, replace

import numpy as np

from partsight.sense.pattern.cells import Cells, unexplained
from partsight.sense.pattern.model import PatternModel
from partsight.sense.pattern.poses import NO_POSES, SAME_POSE


@dataclass(frozen=True)
class Effort:
    """How many poses a search follows, and how far."""

    proposals: int
    finalists: int
    steps: int
    cut: float  # poses with less than this share of the leader's evidence are dropped
    nudged: bool = False


QUICK = Effort(proposals=40, finalists=4, steps=2, cut=0.5)
OUTLINE = Effort(proposals=12, finalists=4, steps=3, cut=0.3, nudged=True)
THOROUGH = Effort(proposals=64, finalists=10, steps=3, cut=0.3)
UTMOST = replace(THOROUGH, nudged=True)


def descend(
    model: PatternModel,
    pyramid: list[np.ndarray],
    poses: np.ndarray,
    levels: list[Cells],
    effort: Effort,
    parts: np.ndarray = NO_POSES,
) -> np.ndarray:
    """Return the finalists, best first. What the `parts` found so far explain does not count for a pose."""
    favour_best = model.similarity.favour_best
    for index, cells in enumerate(levels):
        steps = 8 if index == len(levels) - 1 else effort.steps
        poses, correlations = cells.fit(pyramid, poses, steps, model.scales, 0.03 if favour_best else 0.2)
        if len(parts):
            correlations = unexplained(correlations, model.explained(cells, poses, parts))
        evidence = cells.evidence(correlations, favour_best)
        hopeful = np.count_nonzero(evidence >= effort.cut * evidence.max(initial=0))
        poses = poses[np.argsort(-evidence, kind="stable")[:hopeful]]
        room = effort.finalists * 4 ** max(len(levels) - index - 2, 0)
        poses = poses[model.metric.distinct(poses, SAME_POSE / 2 * 2**cells.level)][:room]
    return poses
