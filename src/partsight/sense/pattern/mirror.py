"""The pattern's mirror image, which is what a flat part shows when it is turned over."""

from dataclasses import dataclass

import numpy as np

from partsight.sense.pattern.cells import Cells, build_pyramid, cut_cells
from partsight.sense.pattern.poses import compose, inverse
from partsight.sense.pattern.voting import VotingTemplates

_CLOSE_FIT = 0.7
_CLEAR_LEAD = 0.15
_HALF_FIT = 0.35
_EVEN = 0.8  # a pattern that fits its mirror image this well has no wrong side
_MOST_MOVES = 8


@dataclass(frozen=True)
class Mirror:
    """The cells of the mirrored pattern, and where to try them."""

    pattern: Cells
    cells: Cells
    moves: np.ndarray  # from where the pattern half fits its mirror image, to where that image lies

    def fits_better(self, pyramid: list[np.ndarray], pose: np.ndarray) -> bool:
        """Return whether the mirror image fits closely and clearly better; shadows can favour either side."""
        if not len(self.moves):
            return False
        needed = max(_CLOSE_FIT, self.pattern.support(pyramid, pose) + _CLEAR_LEAD)
        if needed > 1:
            return False
        size = float(abs(pose[1]))
        poses, correlations = self.cells.fit(pyramid, compose(pose, self.moves), 4, (0.9 * size, 1.1 * size))
        return self.cells.support(pyramid, poses[(correlations @ self.cells.weights).argmax()]) > needed


def study_mirror(
    patch: np.ndarray,
    mask: np.ndarray,
    centre: complex,
    noise: float,
    templates: VotingTemplates,
    levels: list[Cells],
) -> Mirror:
    """Search the taught patch, upside down, with the pattern's own `levels`, coarsest first."""
    pyramid = build_pyramid(patch[::-1].copy(), round(np.log2(templates.shrink)))
    centre, whole = centre.conjugate() + 1j * (len(patch) - 1), levels[-1]
    poses = templates.propose(pyramid, 2, sectors=24)
    for cells in levels:
        poses, correlations = cells.fit(pyramid, poses, 4)
        scores = correlations @ cells.weights
        best = np.argsort(-scores, kind="stable")[: min(np.count_nonzero(scores > _HALF_FIT), _MOST_MOVES)]
        poses = poses[best]
    mirrored = cut_cells(pyramid, mask[::-1].copy(), centre, whole.level, noise)
    if not mirrored or scores.max(initial=0) > _EVEN:
        return Mirror(whole, whole, poses[:0])
    return Mirror(whole, mirrored, inverse(poses - [centre, 0]))
