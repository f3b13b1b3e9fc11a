"""A memory bank of good patches, and the search for the nearest one in whole numbers."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from partsight.learn.patches.encoding import KEY_ZERO, Patches
from partsight.sense.backbones.sessions import session

_PAIRS_A_CALL = 900_000  # larger tables fall out of the cache, and grow the runtime's arena


@dataclass(frozen=True)
class MemoryBank:
    """Stored patches of good parts, searched for the nearest neighbour of a new one."""

    patches: Patches
    groups: np.ndarray  # the part that each patch came from
    units: np.ndarray  # for each patch, the distance from it that is a novelty of 1

    @classmethod
    def plain(cls, patches: Patches, groups: np.ndarray) -> "MemoryBank":
        """Return a bank whose novelty is the distance itself."""
        return cls(patches, groups, np.ones(len(patches), np.float32))

    def __len__(self) -> int:
        return len(self.groups)

    def novelty(self, queries: Patches, groups: np.ndarray | None = None) -> np.ndarray:
        """Return the geometric mean, over the layers, of each query's squared distance to the nearest patch.

        With `groups`, each query is matched as if the part that it came from had never been taught. Where
        that leaves nothing to match, the novelty is infinite.
        """
        if not len(self):
            return np.full(len(queries), np.inf, np.float32)
        logs = []
        for ours, theirs, searchable in zip(
            self.patches.layers, queries.layers, self._searchable, strict=True
        ):
            rows = self._nearest(searchable, theirs.keys, groups)
            difference = theirs.values() - ours.values(rows)
            logs.append(np.log((np.vecdot(difference, difference) + 1e-6) / self.units[rows]))
        novelty = np.exp(np.mean(logs, axis=0))
        return novelty if groups is None else np.where(self.groups[rows] == groups, np.inf, novelty)

    def _nearest(
        self, searchable: dict[str, np.ndarray], keys: np.ndarray, groups: np.ndarray | None
    ) -> np.ndarray:
        rows, step = np.empty(len(keys), np.intp), max(1, _PAIRS_A_CALL // len(self))
        for part in (slice(start, start + step) for start in range(0, len(keys), step)):
            (closeness,) = session("closeness", None, KEY_ZERO).run(
                None, searchable | {"queries": keys[part]}
            )
            if groups is not None:
                for group in np.unique(groups[part]):
                    closeness[np.ix_(groups[part] == group, self.groups == group)] = -np.inf
            rows[part] = closeness.argmax(axis=1)
        return rows

    @cached_property
    def _searchable(self) -> list[dict[str, np.ndarray]]:
        signed = (layer.keys.view(np.int8) - np.int8(KEY_ZERO) for layer in self.patches.layers)
        return [
            {"columns": cv2.transpose(keys), "offsets": -0.5 * np.square(keys, dtype=np.float32).sum(axis=1)}
            for keys in signed
        ]
