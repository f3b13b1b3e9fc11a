"""One appearance of the pattern: all that is worked out from its patch before any search."""

import math
from dataclasses import replace

import numpy as np

from partsight.sense.pattern.cells import build_pyramid, cut_cells, cut_grain
from partsight.sense.pattern.lookalikes import find_twins, least_score, slides_freely, study_lookalikes
from partsight.sense.pattern.mirror import study_mirror
from partsight.sense.pattern.poses import SAME_POSE, Ruler
from partsight.sense.pattern.symmetry import ALIKE, ROUND, find_symmetry
from partsight.sense.pattern.voting import choose_voters

# The pattern's size in pixels at each vote, and whether contrast is evened. The first is the quick one.
_VOTES = ((20, True), (20, False), (34, True))
_SCORING_SIZE = 56  # the pattern is scored on the smallest level where it spans this many pixels


class View:
    def __init__(
        self, patch: np.ndarray, mask: np.ndarray, centre: complex, noise: float, scale_range: float
    ) -> None:
        self.lesson = (patch, mask, centre, noise, scale_range)
        self.size = math.sqrt(np.count_nonzero(mask))
        shrinks = [max(self.size / size, 1.0) for size, _ in _VOTES]
        self.depth = round(math.log2(shrinks[0]))
        # A little beyond the range, so that a part at its very end is still fitted freely.
        self.scales = (1 - 1.3 * scale_range, 1 + 1.3 * scale_range)
        pyramid, home = build_pyramid(patch, self.depth), np.array([centre, 1])

        cuts = [cut_cells(pyramid, mask, centre, level, noise) for level in range(self.depth, -1, -1)]
        scoring_level = int(math.log2(max(self.size / _SCORING_SIZE, 1)))
        self.coarse = [cells for cells in cuts if cells and cells.level >= scoring_level]
        self.fine = [cells for cells in cuts if cells and cells.level < scoring_level]
        if not self.coarse or self.coarse[-1].level != scoring_level:
            raise ValueError("the box shows nothing to locate by: draw it around edges, holes or marks")
        self.whole = self.coarse[-1]
        detail = self.fine[0] if self.fine else self.whole
        if slides_freely(self.whole, pyramid, home):
            raise ValueError(
                "the box shows only parallel edges, and could slide along them: include a corner or a mark"
            )
        self.same_pose = SAME_POSE * 2**scoring_level  # in full-size pixels
        radius = self.whole.radius * 2**scoring_level
        self.voters = [
            choose_voters(pyramid, mask, centre, shrink, evened, radius, scale_range)
            for shrink, (_, evened) in zip(shrinks, _VOTES, strict=True)
        ]

        twins, scores = find_twins(pyramid, home, self.voters[0], self.coarse)
        ruler = Ruler(np.linalg.inv(np.cov(np.nonzero(mask.T)) + np.eye(2)), radius)
        alike = ruler.distinct(twins, self.same_pose) & (scores >= ALIKE)
        self.symmetry = find_symmetry(pyramid, home, twins[alike], self.whole, detail)
        self.is_round = self.symmetry.order == ROUND
        self.ruler = replace(ruler, order=self.symmetry.order, pivot=self.symmetry.pivot)
        self.lookalikes = study_lookalikes(
            pyramid, home, twins, scores, self.coarse, detail, self.ruler, self.size
        )
        levels = (self.whole.level, detail.level) if self.lookalikes.deceptive else ()
        self.grain = [cells for level in levels if (cells := cut_grain(pyramid, mask, centre, level))]
        self.contrast = self.whole.contrast(pyramid, mask)
        self.mirror = study_mirror(patch, mask, centre, noise, self.voters[0], self.coarse)
        self.min_score = least_score(self.whole, pyramid, home, self.size, self.is_round)
