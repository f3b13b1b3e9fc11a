"""All that a defects task has learned from its examples."""

from dataclasses import dataclass

import numpy as np

from partsight.learn.patches.bank import MemoryBank
from partsight.learn.patches.encoding import Layer, LayerEncoder, Patches
from partsight.learn.patches.memory import Candidates, PatchMemory, Probes, pooled
from partsight.learn.patches.position import PositionModel, Registered
from partsight.learn.patches.shots import Shots

LEAST_GOOD = 8  # distinct parts, before there are verdicts
_DISPLACED = 1.5  # times the usual deviation
_NEW_SHADE = 0.05


@dataclass(frozen=True)
class Sample:
    """What it takes to score an example again, as if its part had never been taught."""

    image: str
    group: int  # shots of one part share a group; those of defective parts are negative
    probes: tuple[Probes, ...]  # for each grid, with their novelty in the base bank
    descriptor: np.ndarray
    tint: np.ndarray
    registered: Registered | None
    position: float  # its worst deviation from the first examples
    corrects: bool = False
    marked: tuple[tuple[str, tuple[Patches, ...]], ...] = ()  # each defect's name, and its patches by grid


@dataclass(frozen=True)
class AnomalyModel:
    """All that a `defects` task has learned. A lesson returns a new one."""

    memories: tuple[PatchMemory, ...]  # for each grid
    position: PositionModel | None
    shots: Shots
    defective_shots: Shots
    held_out: tuple[Sample, ...]  # of the first good parts, one each; the limit comes from these
    references: tuple[Sample, ...] = ()  # later corrections and unusual good examples
    defects: tuple[Sample, ...] = ()
    recent_novelty: tuple[float, ...] = ()  # of the last good examples, against those just before them
    unusable: tuple[tuple[str, str], ...] = ()  # images that were not learned, and why

    def is_unusual(self, sample: Sample) -> bool:
        """Return whether a good example shows something that the scorers need to keep it for."""
        is_novel = pooled(sample.probes[0].novelty) > self.memories[0].outlier_novelty
        return is_novel or self.is_new_shade(sample.tint) or self.is_displaced(sample)

    def is_new_shade(self, tint: np.ndarray) -> bool:
        known = (sample.tint for sample in (*self.held_out, *self.references))
        return all(np.linalg.norm(tint - shade) > _NEW_SHADE for shade in known)

    def is_displaced(self, sample: Sample) -> bool:
        """Return whether something lies elsewhere on this part than on the usual good one."""
        usual = np.median([sample.position for sample in self.held_out] or np.inf)
        return bool(sample.position > _DISPLACED * usual)


STORED = (
    AnomalyModel,
    Candidates,
    Layer,
    LayerEncoder,
    MemoryBank,
    Patches,
    PatchMemory,
    PositionModel,
    Probes,
    Registered,
    Sample,
    Shots,
)
