"""What is worked out from a taught patch before any search."""

import math
from dataclasses import replace

import cv2
import numpy as np

from partsight.sense.pattern.cells import Cells, build_pyramid, cut_cells, cut_grain
from partsight.sense.pattern.mirror import study_mirror
from partsight.sense.pattern.poses import SAME_POSE, PoseMetric, compose, inverse
from partsight.sense.pattern.self_similarity import (
    find_lookalikes,
    least_score,
    slides_freely,
    study_self_similarity,
)
from partsight.sense.pattern.symmetry import ALIKE, ROUND, find_symmetry
from partsight.sense.pattern.voting import make_voting_templates

# The pattern's size in pixels at each vote, and whether contrast is evened. The first is the quick one.
_VOTES = ((20, True), (20, False), (34, True))
_SCORING_SIZE = 56  # the pattern is scored on the smallest level where it spans this many pixels


class PatternModel:
    """The cells, voting templates, symmetry and default limit of one appearance of the pattern."""

    def __init__(
        self, patch: np.ndarray, mask: np.ndarray, centre: complex, noise: float, scale_range: float
    ) -> None:
        self.arguments = (patch, mask, centre, noise, scale_range)
        self.size = math.sqrt(np.count_nonzero(mask))
        shrinks = [max(self.size / size, 1.0) for size, _ in _VOTES]
        self.depth = round(math.log2(shrinks[0]))
        # A little beyond the range, so that a part at its very end is still fitted freely.
        self.scales = (1 - 1.3 * scale_range, 1 + 1.3 * scale_range)
        pyramid, home = build_pyramid(patch, self.depth), np.array([centre, 1])

        self.pyramid, self.home, self.mask = pyramid, home, mask
        self.hull = cv2.convexHull(cv2.findNonZero(mask))[:, 0] @ (1, 1j) - centre
        cuts = [cut_cells(pyramid, mask, centre, level, noise) for level in range(self.depth, -1, -1)]
        scoring_level = int(math.log2(max(self.size / _SCORING_SIZE, 1)))
        self.coarse = [cells for cells in cuts if cells and cells.level >= scoring_level]
        self.fine = [cells for cells in cuts if cells and cells.level < scoring_level]
        if not self.coarse or self.coarse[-1].level != scoring_level:
            raise ValueError("the box shows nothing to locate by: draw it around edges, holes or marks")
        self.whole = self.coarse[-1]
        alternate = np.arange(0, len(self.whole.weights), 2)
        self.sparse = self.whole.subset(alternate, self.whole.weights[alternate])  # for a first rough fit
        detail = self.fine[0] if self.fine else self.whole
        if slides_freely(self.whole, pyramid, home):
            raise ValueError(
                "the box shows only parallel edges, and could slide along them: include a corner or a mark"
            )
        self.same_pose = SAME_POSE * 2**scoring_level  # in full-size pixels
        radius = self.whole.radius * 2**scoring_level
        self.templates = [
            make_voting_templates(pyramid, mask, centre, shrink, evened, radius, scale_range)
            for shrink, (_, evened) in zip(shrinks, _VOTES, strict=True)
        ]

        lookalikes, scores = find_lookalikes(pyramid, home, self.templates[0], self.coarse)
        metric = PoseMetric(np.linalg.inv(np.cov(np.nonzero(mask.T)) + np.eye(2)), radius)
        alike = metric.distinct(lookalikes, self.same_pose) & (scores >= ALIKE)
        self.symmetry = find_symmetry(pyramid, home, lookalikes[alike], self.whole, detail)
        self.is_round = self.symmetry.order == ROUND
        self.metric = replace(metric, order=self.symmetry.order, pivot=self.symmetry.pivot)
        self.similarity = study_self_similarity(
            pyramid, home, lookalikes, scores, self.coarse, detail, self.metric, self.size
        )
        levels = (self.whole.level, detail.level) if self.similarity.ambiguous else ()
        self.grain = [cells for level in levels if (cells := cut_grain(pyramid, mask, centre, level))]
        self.contrast = self.whole.contrast(pyramid, mask[:: 2**scoring_level, :: 2**scoring_level].copy())
        self.mirror = study_mirror(patch, mask, centre, noise, self.templates[0], self.coarse)
        self.min_score = least_score(self.whole, pyramid, home, self.size, self.is_round)

    def explained(self, cells: Cells, poses: np.ndarray, parts: np.ndarray) -> np.ndarray:
        """Return the (poses, cells) correlations that copies of the pattern at `parts` would cause alone."""
        explained = np.zeros((len(poses), len(cells.weights)), np.float32)
        moves = compose(inverse(parts), poses[:, None])
        pose, part = np.nonzero(np.abs(moves[..., 0]) < 2 * np.abs(self.hull).max())
        if len(pose):
            taught = compose(self.home, moves[pose, part])
            at = taught[:, :1] + taught[:, 1:] * cells.centres
            rows, columns = np.clip([at.imag, at.real], 0, np.reshape(self.mask.shape, (2, 1, 1)) - 1).astype(
                int
            )
            np.maximum.at(
                explained, pose, cells.fit(self.pyramid, taught)[1] * (self.mask[rows, columns] > 0)
            )
        return explained
