"""The pattern's mirror image, which is what a flat part shows when it is turned over."""

from dataclasses import dataclass

import numpy as np

from partsight.sense.pattern.cells import Cells
from partsight.sense.pattern.symmetry import compose

_CLOSE_FIT = 0.7
_CLEAR_LEAD = 0.15


@dataclass(frozen=True)
class Mirror:
    pattern: Cells
    cells: Cells
    moves: np.ndarray  # from where the pattern half fits its mirror image, to where that image lies

    def fits_better(self, pyramid: list[np.ndarray], pose: np.ndarray) -> bool:
        """Shadows can favour either side of an even part, so only a close fit with a clear lead counts."""
        needed = max(_CLOSE_FIT, self.pattern.support(pyramid, pose) + _CLEAR_LEAD)
        if needed > 1 or not len(self.moves):
            return False
        size = float(abs(pose[1]))
        poses, correlations = self.cells.fit(pyramid, compose(pose, self.moves), 4, (0.9 * size, 1.1 * size))
        return self.cells.support(pyramid, poses[(correlations @ self.cells.weights).argmax()]) > needed
