"""What a `defects` task has learned, and how one more good or bad example changes it."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from partsight.learn.patches.cells import Cells
from partsight.learn.patches.discriminant import Discriminant
from partsight.learn.patches.encoding import Encoding
from partsight.learn.patches.filters import Clutter, Paired
from partsight.learn.patches.memory import NO_GROUP, Matches, Memory, Probes
from partsight.learn.patches.places import Places
from partsight.learn.patches.shots import Shots
from partsight.sense.framing import Framing
from partsight.sense.likeness import contrast
from partsight.tasks.defects.reading import Reading

LEAST_GOOD = 8
_MOST_HELD_OUT = 64  # images
_LEAST_UNPICKED = 5  # of them, before a correction can be told from the rest
_PLAUSIBLE = 1.15  # times the highest novelty of those
_MOST_PROBES = 512  # cells of one held-out image
_MOST_LOOKS = 256
_MOST_DEFECTS = 1000
_CELLS_AT_ONCE = 512
_TINT_WEIGHT = 5
_CORRECTION_WORTH = 1.3  # its cells outlast others when the memory is full
_CORRECTION_ROOM = 0.7  # of the way from its cells to those of any other part
_SELF_TAUGHT = -2  # their group
_SELF_TAUGHT_SHARE = 0.85


@dataclass(frozen=True)
class Basis:
    """All that is fitted once on the first good examples, and then held still."""

    framing: Framing
    saliency: dict[str, np.ndarray] | None
    encoding: Encoding
    weights: np.ndarray  # turn the branches' distances into one novelty, about 1 on good cells
    cell_size: float
    aligned: bool

    def encode(self, reading: Reading) -> tuple[Cells, np.ndarray]:
        """Its cells and its overall look. Networks are trained to overlook a shade; a line must not."""
        cells, look = self.encoding.encode(reading.branches)
        return cells, np.concatenate([look, _TINT_WEIGHT * reading.tint])


@dataclass(frozen=True)
class HeldOut:
    """A good image that sets the limit. Of a tiled one, only the most novel cells are probes."""

    group: int
    novelty: np.ndarray  # (rows, columns), as when it was taught
    probed: np.ndarray
    factors: np.ndarray  # on the distance of each probe and branch: its suspicion, and what whitening hid
    look: np.ndarray
    corrects: bool


@dataclass(frozen=True)
class Defect:
    image: str
    label: str
    counts: tuple[
        int, ...
    ]  # of its probes: in the image, in a copy to learn from, in a copy to check against


@dataclass(frozen=True)
class Looks:
    """Whole images at a glance. They show what cells cannot: that something is missing."""

    vectors: np.ndarray
    groups: np.ndarray
    worth: np.ndarray

    def distances(self, looks: np.ndarray, groups: np.ndarray | None = None) -> np.ndarray:
        near = looks @ self.vectors.T - 0.5 * np.vecdot(self.vectors, self.vectors)
        if groups is not None:
            near[groups[:, None] == self.groups] = -np.inf
        return np.linalg.norm(looks - self.vectors[near.argmax(axis=1)], axis=1)

    def added(self, look: np.ndarray, group: int) -> "Looks":
        worth = np.append(self.worth, self.distances(look[None]))
        kept = np.sort(np.argsort(-worth, kind="stable")[:_MOST_LOOKS])
        return Looks(np.vstack([self.vectors, look])[kept], np.append(self.groups, group)[kept], worth[kept])


@dataclass(frozen=True)
class Knowledge:
    basis: Basis
    memory: Memory
    looks: Looks
    shots: Shots
    least_contrast: float
    good_probes: Probes
    defect_probes: Probes
    held_out: tuple[HeldOut, ...] = ()
    stride: int = 1  # every stride-th group is held out
    defects: tuple[Defect, ...] = ()
    clutter: Clutter | None = None
    scratches: Discriminant | None = None  # learned from drawn ones
    places: Places | None = None
    unusable: tuple[tuple[str, str], ...] = ()  # images, each with the reason

    @classmethod
    def of_first(cls, basis: Basis, shots: Shots, reading: Reading) -> "Knowledge":
        cells, look = basis.encode(reading)
        seed = cells[_chunks(reading)[0][:1]]
        memory = Memory(seed, np.zeros(1, int), np.ones(1, np.float32), np.zeros_like(seed.stretch))
        none = Probes(seed, memory.groups, memory.match(seed))[:0]
        looks = Looks(look[None], memory.groups, np.array([np.inf]))
        return cls(basis, memory, looks, shots, np.inf, none, none).with_good(reading, 0)

    def novelty(self, distances: np.ndarray) -> np.ndarray:
        return distances @ self.basis.weights

    def suspicion(self, cells: Cells) -> np.ndarray:
        """A factor on each cell's novelty: what is new counts for more if it also looks like a scratch."""
        return 1 + self.scratches.responses(cells) if self.scratches else np.ones(len(cells), np.float32)

    def places_for(self, reading: Reading) -> Places | None:
        return self.places if self.places and self.places.reach.shape == reading.shape else None

    def with_good(
        self,
        reading: Reading,
        group: int,
        corrects: bool = False,
        hold_out: bool = False,
        is_copy: bool = False,
    ) -> "Knowledge":
        cells, look = self.basis.encode(reading)
        known = self.holding_out(reading, group, corrects) if hold_out else self
        for rows in _chunks(reading):
            memory = known.memory
            lot, radii = cells[rows], np.zeros_like(cells.stretch[rows])
            # A large image teaches in lots; its first, sparse one would otherwise crowd out the rest.
            worth = np.minimum(self.novelty(memory.match(lot).distances), 2)
            if corrects:
                worth *= _CORRECTION_WORTH
                radii = _CORRECTION_ROOM * memory.match(lot, np.full(len(lot), group)).distances
            after, kept = memory.added(lot, group, worth, radii)
            known = replace(
                known,
                memory=after,
                good_probes=known.good_probes.following(memory, after, kept),
                defect_probes=known.defect_probes.following(memory, after, kept),
            )
        return replace(
            known,
            looks=self.looks.added(look, group),
            places=places.widened(cells, reading.watched)
            if (places := self.places_for(reading))
            else self.places,
            shots=self.shots if is_copy else self.shots.added(reading.grain, group),
            least_contrast=min(self.least_contrast, contrast(reading.grain)),
        )

    def with_own_good(self, reading: Reading) -> "Knowledge":
        """A self-taught part shows how the whole has drifted. Its most novel spots may be a young defect."""
        cells, _ = self.basis.encode(reading)
        novelty: np.ndarray = cv2.dilate(
            self.novelty(self.memory.match(cells).distances).reshape(reading.shape), np.ones((3, 3))
        ).ravel()
        ordinary = reading.watched & (novelty < np.quantile(novelty, _SELF_TAUGHT_SHARE))
        taught = self.with_good(replace(reading, watched=ordinary), _SELF_TAUGHT)
        return replace(taught, least_contrast=self.least_contrast)

    def holding_out(self, reading: Reading, group: int, corrects: bool, one_of: int = 0) -> "Knowledge":
        """`one_of` counts the groups that the encoding was fitted on, if this is among them."""
        if group % self.stride:
            return self
        known = self if len(self.held_out) < _MOST_HELD_OUT else self._thinned()
        cells, look = self.basis.encode(reading)
        groups = np.full(len(cells), group)
        probes = Probes(cells, groups, self.memory.match(cells, groups))
        flattery = np.ones_like(probes.matches.distances)
        if one_of:
            rows = enumerate(probes.matches.rows.T)
            residuals = [
                cells.values(branch) - self.memory.cells.values(branch, each) for branch, each in rows
            ]
            flattery = self.basis.encoding.flattery(cells, residuals, one_of)
        flattery *= self.suspicion(cells)[:, None]
        novelty = (self.novelty(probes.matches.distances * flattery) * reading.watched).reshape(reading.shape)
        if corrects and not self._is_fair_to_add(novelty):
            return self
        by_novelty = np.argsort(-cv2.dilate(novelty, np.ones((3, 3))).ravel(), kind="stable")
        probed = np.sort(by_novelty[reading.watched[by_novelty]][:_MOST_PROBES])
        held_out = (*known.held_out, HeldOut(group, novelty, probed, flattery[probed], look, corrects))
        return replace(known, held_out=held_out, good_probes=known.good_probes + probes[probed])

    def with_defect(self, defect: Defect, cells: Cells) -> "Knowledge":
        probes = self.defect_probes + Probes(cells, np.full(len(cells), NO_GROUP), self.memory.match(cells))
        defects = (*self.defects, defect)
        if len(defects) > _MOST_DEFECTS:
            defects, probes = defects[1:], probes[sum(defects[0].counts) :]
        return replace(self, defects=defects, defect_probes=probes)

    def paired(self, cells: Cells, matches: Matches) -> Paired:
        return self.memory.paired(cells, matches, self.basis.encoding.units)

    def by_held_out_image(self, of_probes: np.ndarray) -> list[np.ndarray]:
        return np.split(of_probes, np.cumsum([len(each.probed) for each in self.held_out])[:-1])

    def _is_fair_to_add(self, novelty: np.ndarray) -> bool:
        """Corrections are picked for their high scores. Bold or many, they would loosen the limit."""
        unpicked = [each.novelty.max() for each in self.held_out if not each.corrects]
        if len(unpicked) < _LEAST_UNPICKED:
            return True
        corrections = len(self.held_out) - len(unpicked) + 1
        return corrections <= len(self.held_out) / 8 and novelty.max() < _PLAUSIBLE * max(unpicked)

    def _thinned(self) -> "Knowledge":
        stride = 2 * self.stride
        held_out = tuple(each for each in self.held_out if each.group % stride == 0)
        probes = self.good_probes[self.good_probes.groups % stride == 0]
        return replace(self, stride=stride, held_out=held_out, good_probes=probes)


STORED = (
    Knowledge,
    Basis,
    HeldOut,
    Defect,
    Looks,
    Shots,
    Framing,
    Encoding,
    Clutter,
    Discriminant,
    Places,
    Memory,
    Probes,
    Matches,
    Cells,
)


def _chunks(reading: Reading) -> list[np.ndarray]:
    """The watched cells in lots that each spread over the whole image."""
    rows = np.flatnonzero(reading.watched)
    count = -(-len(rows) // _CELLS_AT_ONCE)
    return [rows[start::count] for start in range(count)]
