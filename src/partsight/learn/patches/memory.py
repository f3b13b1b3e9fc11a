"""What good patches look like: all those of the first examples, and the most novel of the later ones."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from partsight.learn.patches.bank import MemoryBank
from partsight.learn.patches.config import CONFIG
from partsight.learn.patches.encoding import LayerEncoder, Patches, encode

_LEAST_SPARSITY = 0.3
_LONE_UNIT = 0.2  # a usual distance, for want of a second part to measure it on
_LEAST_UNIT = 1e-3


@dataclass(frozen=True)
class Probes:
    """The most novel patches of an image."""

    patches: Patches
    novelty: np.ndarray

    @classmethod
    def of(cls, patches: Patches, novelty: np.ndarray) -> "Probes":
        rows = probed(novelty)
        return cls(patches[rows], novelty[rows])


@dataclass(frozen=True)
class Candidates:
    """Patches of a later good example that may be worth a place in the bank."""

    image: str
    group: int
    patches: Patches
    corrects: bool = False
    is_copy: bool = False  # a jittered one, of an example that is not in doubt


@dataclass(frozen=True)
class PatchMemory:
    """The patches of good parts, from which the novelty of a new patch is measured."""

    encoders: tuple[LayerEncoder, ...]
    unit: float  # the median distance of a good patch to the nearest one of another part
    base: MemoryBank
    extra: MemoryBank
    worth: np.ndarray  # of each extra patch; the least goes when the bank is full
    outlier_novelty: float = np.inf  # a later example beyond this stays out, unless it is a correction
    outliers: tuple[str, ...] = ()  # the images of such examples
    pending: tuple[Candidates, ...] = ()

    @classmethod
    def fit(
        cls, images: Sequence[Sequence[np.ndarray]], groups: Sequence[int], standardised: Sequence[bool]
    ) -> "PatchMemory":
        """Start from the layers of features of some good images."""
        layers = [np.concatenate(layer) for layer in zip(*images, strict=True)]
        encoders = tuple(map(LayerEncoder.fit, layers, standardised))
        patches, parts = encode(encoders, layers), np.repeat(groups, [len(image[0]) for image in images])
        distances = MemoryBank.plain(patches, parts).novelty(patches, parts)
        distances[np.isinf(distances)] = _LONE_UNIT
        unit = max(float(np.median(distances)), _LEAST_UNIT)
        base = MemoryBank(patches, parts, unit * _sparsity(distances / unit, CONFIG.sparsity_power))
        return cls(encoders, unit, base, MemoryBank.plain(patches[:0], parts[:0]), np.zeros(0))

    def encode(self, layers: Sequence[np.ndarray]) -> Patches:
        return encode(self.encoders, layers)

    def novelty(self, patches: Patches) -> np.ndarray:
        """Return how far each patch is from the good ones; a typical good patch has about 1."""
        return np.minimum(self.base.novelty(patches), self.extra.novelty(patches))

    def added(self, candidates: Candidates) -> "PatchMemory":
        """Merge the pending examples at once, which is quicker and lets like ones bear each other out."""
        memory = replace(self, pending=(*self.pending, candidates))
        return memory.merged() if len(memory.pending) >= CONFIG.merged_at_once else memory

    def merged(self) -> "PatchMemory":
        """Return the memory with its pending patches in the extra bank."""
        if not self.pending:
            return self
        counts = [len(batch.patches) for batch in self.pending]
        new = Patches.joined([batch.patches for batch in self.pending])
        groups = np.repeat([batch.group for batch in self.pending], counts)
        corrects = np.repeat([batch.corrects for batch in self.pending], counts)
        patches, parts = (
            Patches.joined([self.extra.patches, new]),
            np.concatenate([self.extra.groups, groups]),
        )
        others = MemoryBank(patches, parts, np.concatenate([self.extra.units, np.full(len(new), self.unit)]))
        novelty = np.minimum(self.base.novelty(new, groups), others.novelty(new, groups))
        novelty[np.isinf(novelty)] = 1
        is_outlier = [
            not (batch.corrects or batch.is_copy) and pooled(values) > self.outlier_novelty
            for batch, values in zip(self.pending, np.split(novelty, np.cumsum(counts)[:-1]), strict=True)
        ]
        # A bold mark lands far even from itself when it shifts, so a correction gets more room.
        powers = np.where(corrects, CONFIG.corrected_sparsity_power, CONFIG.sparsity_power)
        units = np.concatenate([self.extra.units, self.unit * _sparsity(novelty, powers)])
        worth = np.concatenate(
            [self.worth, np.where(np.repeat(is_outlier, counts), -1, novelty * (1 + corrects))]
        )
        kept = np.sort(most_novel(worth, min(CONFIG.extra_patches, int((worth >= 0).sum()))))
        outliers = (batch.image for batch, is_out in zip(self.pending, is_outlier, strict=True) if is_out)
        return replace(
            self,
            extra=MemoryBank(patches[kept], parts[kept], units[kept]),
            worth=worth[kept],
            outliers=(*self.outliers, *outliers),
            pending=(),
        )


def most_novel(novelty: np.ndarray, count: int) -> np.ndarray:
    """Return the rows of the `count` highest values, highest first."""
    return np.argsort(-novelty, kind="stable")[:count]


def probed(novelty: np.ndarray) -> np.ndarray:
    """Return the rows of the most novel tenth of an image's patches, within bounds."""
    return most_novel(novelty, int(np.clip(len(novelty) // 10, *CONFIG.probes)))


def worth_keeping(novelty: np.ndarray) -> np.ndarray:
    """Return the rows of a later good example that are offered to the bank."""
    count = np.clip((novelty > CONFIG.novel_patch).sum(), len(probed(novelty)), CONFIG.base_patches)
    return most_novel(novelty, int(count))


def pooled(values: np.ndarray, count: int = CONFIG.pooled) -> float:
    """Return the mean of the `count` highest values."""
    return float(np.sort(values)[-count:].mean())


def _sparsity(novelty: np.ndarray, power: np.ndarray | float) -> np.ndarray:
    return (((novelty + _LEAST_SPARSITY) / (1 + _LEAST_SPARSITY)) ** power).astype(np.float32)
