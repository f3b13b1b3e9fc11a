"""Noticing that a part has come into view."""

import cv2
import numpy as np

from partsight.images import to_grey
from partsight.sense.resampling import resize
from partsight.station.cameras.feed import Pixels

_SIZE = (96, 72)
_CHANGED = 0.15  # of the belt's brightness
_LEAST_CHANGE = 8  # grey levels, which is above noise in a frame this small
_COMES, _GOES = 0.004, 0.002  # shares of the frame
_SETTLED = 10  # frames


class MotionTrigger:
    """The first frame shows the empty belt. Parts come one at a time, with the belt seen between them."""

    def __init__(self) -> None:
        self._belt: np.ndarray | None = None
        self._area, self._frames_since_best = 0.0, 0
        self._best: Pixels | None = None
        self.occupied = False

    def see(self, frames: Pixels) -> Pixels | None:
        """Return, once for each part, the first frames that show it clear of the edges, or else most of it.

        Only the first view is watched.
        """
        small = resize(to_grey(next(iter(frames.values()))), _SIZE).astype(np.float32)
        if self._belt is None:
            self._belt = small
        level = max(_LEAST_CHANGE, _CHANGED * float(self._belt.mean()))
        changed = cv2.absdiff(small, self._belt) > level
        if (area := float(changed.mean())) < _GOES:
            cv2.accumulateWeighted(small, self._belt, 0.05)  # daylight drifts
            fleeting, self._best, self.occupied = self._best, None, False
            return fleeting  # a part that was never seen whole still counts
        if not self.occupied and area >= _COMES:
            self.occupied, self._best, self._area = True, frames, 0.0
        if self._best is None:
            return None
        self._frames_since_best += 1
        if area > self._area:
            self._best, self._area, self._frames_since_best = frames, area, 0
        if changed[1:-1, 1:-1].sum() == changed.sum():
            self._best = frames
        elif self._frames_since_best < _SETTLED:
            return None
        chosen, self._best = self._best, None
        return chosen
