"""Fitting poses on ever finer levels of a frame, with fewer on each."""

from dataclasses import dataclass, replace

import numpy as np

from partsight.sense.pattern.cells import Cells
from partsight.sense.pattern.poses import SAME_POSE
from partsight.sense.pattern.view import View


@dataclass(frozen=True)
class Effort:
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
    view: View,
    pyramid: list[np.ndarray],
    poses: np.ndarray,
    levels: list[Cells],
    effort: Effort,
    count: int = 1,
) -> np.ndarray:
    """The finalists for `count` copies, best first."""
    favour_best = view.lookalikes.favour_best
    for index, cells in enumerate(levels):
        steps = 8 if index == len(levels) - 1 else effort.steps
        poses, correlations = cells.fit(pyramid, poses, steps, view.scales, 0.03 if favour_best else 0.2)
        evidence = cells.evidence(correlations, favour_best)
        # Only a single part has a leader to compare with: further copies may be much fainter.
        hopeful = np.count_nonzero(evidence >= (count == 1) * effort.cut * evidence.max(initial=0))
        poses = poses[np.argsort(-evidence, kind="stable")[:hopeful]]
        room = (effort.finalists + 2 * (count - 1)) * 4 ** max(len(levels) - index - 2, 0)
        poses = poses[view.ruler.distinct(poses, SAME_POSE / 2 * 2**cells.level)][:room]
    return poses
