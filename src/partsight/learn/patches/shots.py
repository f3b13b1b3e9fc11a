"""Which images are shots of one part. They must be held out together, or the limit comes out too tight."""

from dataclasses import dataclass, replace

import numpy as np

from partsight.sense.likeness import likeness

_MOST_KEPT = 96  # images
_STANDS_OUT = 0.2  # above the likeness that nearly all pairs of images stay under
_NEAR_COPIES = (0.8, 0.95, 0.98)
_EXACT_COPIES = 0.9999


@dataclass(frozen=True)
class Shots:
    twin_likeness: float  # above this, two images show one part
    grains: np.ndarray  # of the first images
    groups: np.ndarray  # of those images; each part is a group
    parts: int = 0

    @classmethod
    def suited_to(cls, grains: np.ndarray, least_parts: int, trusted: bool) -> "Shots":
        """None yet, but with the loosest likeness that leaves `least_parts` among these.

        Finely made parts all look alike, so among them only much closer images count as one part. If even
        near copies would be too few, a `trusted` sample is taken to show different parts all the same.
        """
        table = np.stack([likeness(each, grains) for each in grains])
        usual = np.quantile(table[np.tril_indices(len(table), -1)], 0.85) if len(table) > 1 else 1
        # Another exposure or crop of a part is far less alike than a copy, but far more than another part.
        loosest = min(float(usual) + _STANDS_OUT, _NEAR_COPIES[1])
        ladder = (loosest, *(each for each in _NEAR_COPIES if each > loosest))
        enough = (each for each in ladder if (~np.tril(table > each, -1).any(axis=1)).sum() >= least_parts)
        return cls(next(enough, _EXACT_COPIES if trusted else _NEAR_COPIES[-1]), grains[:0], np.zeros(0, int))

    def group_of(self, grain: np.ndarray) -> int:
        """The group of an earlier shot of the same part, or else the next free one."""
        alike = likeness(grain, self.grains)
        return int(self.groups[alike.argmax()]) if (alike > self.twin_likeness).any() else self.parts

    def added(self, grain: np.ndarray, group: int) -> "Shots":
        counted = replace(self, parts=max(self.parts, group + 1))
        if group < 0 or len(self.grains) >= _MOST_KEPT:
            return counted
        return replace(
            counted, grains=np.vstack([self.grains, grain[None]]), groups=np.append(self.groups, group)
        )
