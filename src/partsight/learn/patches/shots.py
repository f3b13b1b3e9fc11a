"""Which images are shots of one part. They must be held out together, or the limit comes out too tight."""

from dataclasses import dataclass, replace

import numpy as np

from partsight.sense.likeness import likeness, likeness_table, same_part_threshold

_MOST_KEPT = 96  # images


@dataclass(frozen=True)
class Shots:
    """The images seen so far, in one group for each physical part."""

    twin_likeness: float  # above this, two images show one part
    grains: np.ndarray  # of the first images
    groups: np.ndarray  # of those images; each part is a group
    parts: int = 0

    @classmethod
    def suited_to(cls, grains: np.ndarray, least_parts: int, trusted: bool) -> "Shots":
        """Return an empty collection, with the `same_part_threshold` for images like these."""
        return cls(
            same_part_threshold(likeness_table(grains), least_parts, trusted), grains[:0], np.zeros(0, int)
        )

    def group_of(self, grain: np.ndarray) -> int:
        """Return the group of an earlier shot of the same part, or else the next free one."""
        alike = likeness(grain, self.grains)
        return int(self.groups[alike.argmax()]) if (alike > self.twin_likeness).any() else self.parts

    def added(self, grain: np.ndarray, group: int) -> "Shots":
        """Return the collection with one more image. A group below 0 is no part, and is not kept."""
        counted = replace(self, parts=max(self.parts, group + 1))
        if group < 0 or len(self.grains) >= _MOST_KEPT:
            return counted
        return replace(
            counted, grains=np.vstack([self.grains, grain[None]]), groups=np.append(self.groups, group)
        )
