"""A bounded memory of good cells, and probes whose distance to it is kept up to date."""

from dataclasses import dataclass

import numpy as np

from partsight.learn.patches.cells import Cells
from partsight.learn.patches.filters import Paired

CAPACITY = 8192
NO_GROUP = -1


@dataclass(frozen=True)
class Matches:
    """For each cell and branch, its nearest cell in the memory."""

    rows: np.ndarray
    closeness: np.ndarray
    distances: np.ndarray

    def __getitem__(self, rows: np.ndarray | slice) -> "Matches":
        return Matches(self.rows[rows], self.closeness[rows], self.distances[rows])

    def __add__(self, other: "Matches") -> "Matches":
        return Matches(
            *(np.concatenate(pair) for pair in zip(vars(self).values(), vars(other).values(), strict=True))
        )


@dataclass(frozen=True)
class Memory:
    cells: Cells
    groups: np.ndarray  # shots of one part share a group
    worth: np.ndarray  # how novel each cell was when it came
    radii: np.ndarray  # (cells, branches): around the cells of a correction, the room for its like; else 0

    def match(self, cells: Cells, groups: np.ndarray | None = None) -> Matches:
        """With `groups`, each cell is matched as if its own group had never been taught."""
        barred = None if groups is None else (groups, self.groups)
        found = [self.cells.nearest(cells, branch, barred) for branch in range(len(cells.codes))]
        rows, closeness = (np.stack(each, axis=1) for each in zip(*found, strict=True))
        distances = [self.distances(cells, slice(None), branch, each) for branch, each in enumerate(rows.T)]
        return Matches(rows, closeness, np.stack(distances, axis=1))

    def distances(self, cells: Cells, which: np.ndarray | slice, branch: int, rows: np.ndarray) -> np.ndarray:
        difference = cells.values(branch, which) - self.cells.values(branch, rows)
        return np.sqrt(np.vecdot(difference, difference))

    def forgiven(self, matches: Matches, units: np.ndarray) -> np.ndarray:
        """The distances, cut down near a correction: a bold mark, shifted, lands far even from itself."""
        radii = np.take_along_axis(self.radii, matches.rows, axis=0)
        cut_down = np.minimum(matches.distances, units * (matches.distances / np.maximum(radii, 1)) ** 3)
        return np.where(radii > 0, cut_down, matches.distances)

    def paired(self, cells: Cells, matches: Matches, units: np.ndarray) -> Paired:
        every = np.broadcast_to(np.arange(len(cells))[:, None], matches.rows.shape)
        return Paired(cells.side_by_side(every, units), self.cells.side_by_side(matches.rows, units))

    def added(
        self, cells: Cells, group: int, worth: np.ndarray, radii: np.ndarray
    ) -> tuple["Memory", np.ndarray]:
        """The memory with these cells, less the least novel if it overflows; and the old rows it kept."""
        everything = np.concatenate([self.worth, worth])
        kept = np.sort(np.argsort(-everything, kind="stable")[:CAPACITY])
        old, new = kept[kept < len(self.cells)], kept[kept >= len(self.cells)] - len(self.cells)
        if not len(new):
            return self, old
        groups = np.concatenate([self.groups[old], np.full(len(new), group)])
        return Memory(
            self.cells[old] + cells[new],
            groups,
            everything[kept],
            np.concatenate([self.radii[old], radii[new]]),
        ), old


@dataclass(frozen=True)
class Probes:
    """Cells of examples, matched outside their own group: held-out scores at every lesson."""

    cells: Cells
    groups: np.ndarray
    matches: Matches

    def __len__(self) -> int:
        return len(self.groups)

    def __getitem__(self, rows: np.ndarray | slice) -> "Probes":
        return Probes(self.cells[rows], self.groups[rows], self.matches[rows])

    def __add__(self, other: "Probes") -> "Probes":
        groups = np.concatenate([self.groups, other.groups])
        return Probes(self.cells + other.cells, groups, self.matches + other.matches)

    def following(self, before: Memory, after: Memory, kept: np.ndarray) -> "Probes":
        """After `Memory.added`. Only the new cells are searched, unless a probe's match was dropped."""
        if after is before or not len(self):
            return self
        moved = np.full(len(before.cells), -1)
        moved[kept] = np.arange(len(kept))
        rows, closeness = moved[self.matches.rows], self.matches.closeness.copy()
        distances = self.matches.distances.copy()
        new, outsiders = after.cells[len(kept) :], self.groups != after.groups[-1]
        for branch in range(len(self.cells.codes)):
            lost = rows[:, branch] < 0
            row, close = new.nearest(self.cells, branch)
            row += len(kept)
            if lost.any():
                row[lost], close[lost] = after.cells.nearest(
                    self.cells[lost], branch, (self.groups[lost], after.groups)
                )
            changed = np.flatnonzero(lost | (outsiders & (close > closeness[:, branch])))
            rows[changed, branch], closeness[changed, branch] = row[changed], close[changed]
            distances[changed, branch] = after.distances(self.cells, changed, branch, row[changed])
        return Probes(self.cells, self.groups, Matches(rows, closeness, distances))
