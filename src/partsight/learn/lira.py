"""The LIRA classifier of Kussul, Baidyk and Makeyev: a perceptron with a reserve on sparse codes."""

import json
import zlib
from collections.abc import Iterator, Mapping
from copy import deepcopy
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
from numba import njit, uint64

from partsight.sense.lira.coder import encode_tiles
from partsight.sense.lira.codes import MEMORY_LIMIT, CodeCache, Codes
from partsight.sense.lira.distortions import Distortion, binarise, distortions
from partsight.sense.lira.mask import Wiring, check_images, draw_mask
from partsight.sense.lira.simd import accumulate, load, read_only, repeat, store

UNKNOWN = -1
_LANES = 8  # classes summed at once
_PER_MILLE = 1000  # the reserve's unit, which keeps training in integers


@dataclass(frozen=True)
class Training:
    """Training ends after `cycles`, or after a cycle with at most the share `stop_at` of errors."""

    reserve: float = 0.3
    cycles: int = 30
    stop_at: float = 0.01

    def __post_init__(self) -> None:
        if not (0 <= self.reserve < 1 and 0 <= self.stop_at < 1):
            raise ValueError(f"reserve and stop_at must be in [0, 1), not {self.reserve} and {self.stop_at}")
        if self.cycles < 1:
            raise ValueError(f"cycles must be at least 1, not {self.cycles}")


@dataclass(frozen=True)
class LiraSettings:
    """The defaults are the texture paper's."""

    wiring: Wiring = field(default_factory=Wiring)
    training: Training = field(default_factory=Training)
    train_shifts: int = 8
    skews: tuple[float, ...] = ()
    turns: tuple[float, ...] = ()
    recognition_shifts: int = 4
    seed: int = 0


class Perceptron:
    """Non-negative integer weights from units to classes."""

    def __init__(self, units: int, classes: int = 0) -> None:
        # Spare rows let a vector load run past the last unit's weights.
        self._padded = np.zeros((units + _LANES, classes), np.uint32)

    @property
    def weights(self) -> np.ndarray:
        return self._padded[:-_LANES]

    def excitations(self, codes: Codes) -> np.ndarray:
        """(codes, classes) int64: each class's weights, summed over a code's active units."""
        return _excitations(self._padded, codes.starts, self._checked_units(codes))

    def train(
        self,
        codes: Codes,
        labels: np.ndarray,
        training: Training,
        random: np.random.Generator,
        samples: np.ndarray | None = None,
    ) -> list[int]:
        """Go on learning from `samples` of the codes (default: all). Returns each cycle's errors."""
        labels = _check_labels(labels, len(codes))
        units = self._checked_units(codes)
        samples = np.arange(len(codes))[slice(None) if samples is None else samples]
        if (new_classes := labels.max(initial=-1) + 1 - self._padded.shape[1]) > 0:
            self._padded = np.pad(self._padded, ((0, 0), (0, new_classes)))
        kept = _PER_MILLE - round(training.reserve * _PER_MILLE)
        errors = []
        for _ in range(training.cycles):
            errors.append(
                _cycle(self._padded, codes.starts, units, labels, random.permutation(samples), kept)
            )
            if errors[-1] <= training.stop_at * len(samples):
                break
        return errors

    def _checked_units(self, codes: Codes) -> np.ndarray:
        # The kernels check no bounds.
        if codes.starts[0] != 0 or codes.starts[-1] != len(codes.units) or (codes.sizes < 0).any():
            raise ValueError("the codes' starts do not match their units")
        if codes.units.dtype != np.uint32 or codes.units.max(initial=0) >= len(self.weights):
            raise ValueError(f"codes must be uint32 units below {len(self.weights)}")
        return read_only(codes.units)


class LiraLearner:
    """Published LIRA on uint8 images of one shape. Classes are 0, 1, 2, ... and may be added at any time."""

    def __init__(
        self, shape: tuple[int, int], settings: LiraSettings | None = None, memory_limit: int = MEMORY_LIMIT
    ) -> None:
        self.settings = settings = settings or LiraSettings()
        self._training_copies = distortions(settings.train_shifts, settings.skews, settings.turns)
        self._recognition_copies = distortions(settings.recognition_shifts)
        self.mask = draw_mask((int(shape[0]), int(shape[1])), settings.wiring, settings.seed)
        self.perceptron = Perceptron(len(self.mask))
        self.cache = CodeCache(memory_limit)
        self.labels = np.empty(0, np.int64)  # one for each cached code

    def add(self, images: np.ndarray, labels: np.ndarray) -> list[int]:
        """Code the images, then go on training on all codes so far. Returns each cycle's errors."""
        labels = _check_labels(labels, len(check_images(images, self.mask.shape)))
        if not len(labels):
            return []
        for codes in self._encode(images, self._training_copies):
            self.cache.append(codes)
        self.labels = np.concatenate([self.labels, labels.repeat(len(self._training_copies))])
        random = np.random.default_rng([self.settings.seed, len(self.labels)])
        return self.perceptron.train(self.cache.codes(), self.labels, self.settings.training, random)

    def excitations(self, images: np.ndarray) -> np.ndarray:
        """(images, classes) int64, summed over each image and its shifts. All 0 means no evidence."""
        copies, classes = len(self._recognition_copies), self.perceptron.weights.shape[1]
        parts = [
            self.perceptron.excitations(codes) for codes in self._encode(images, self._recognition_copies)
        ]
        each_copy = np.concatenate([np.empty((0, classes), np.int64), *parts])
        return each_copy.reshape(len(images), copies, classes).sum(axis=1)

    def predict(self, images: np.ndarray) -> np.ndarray:
        """Each image's most excited class, or UNKNOWN where none is excited at all."""
        return winners(self.excitations(images))

    @property
    def activity(self) -> float:
        """The measured c in K = c·√N over the taught codes. The authors ask for 1 to 5."""
        return len(self.cache.codes().units) / max(len(self.labels), 1) / len(self.mask) ** 0.5

    def copy(self) -> "LiraLearner":
        """A learner that can be taught while this one goes on inspecting. They share the mask."""
        return deepcopy(self, {id(self.mask): self.mask})

    def state(self) -> dict[str, np.ndarray]:
        """Plain arrays for `np.savez`. The mask is left out: its seed gives it back."""
        codes, weights = self.cache.codes(), self.perceptron.weights
        taught = np.flatnonzero(weights)
        return {
            "settings": np.array(json.dumps(asdict(self.settings), default=np.generic.item)),
            "shape": np.array(self.mask.shape),
            "mask_checksum": np.array(self._mask_checksum()),
            "weight_indices": taught,
            "weight_values": weights.ravel()[taught],
            "code_starts": codes.starts,
            "code_units": codes.units,
            "labels": self.labels,
        }

    @classmethod
    def from_state(cls, state: Mapping[str, np.ndarray], memory_limit: int = MEMORY_LIMIT) -> "LiraLearner":
        try:
            plain = json.loads(str(state["settings"]), object_hook=_lists_to_tuples)
            parts = {"wiring": Wiring(**plain["wiring"]), "training": Training(**plain["training"])}
            learner = cls(tuple(state["shape"]), LiraSettings(**plain | parts), memory_limit)
            if learner._mask_checksum() != state["mask_checksum"]:
                raise ValueError(
                    "this NumPy draws another mask from the saved seed: teach the examples again"
                )
            learner.cache.append(Codes(state["code_starts"], state["code_units"]))
            learner.labels = _check_labels(state["labels"], len(state["code_starts"]) - 1)
            learner.perceptron = Perceptron(len(learner.mask), learner.labels.max(initial=-1) + 1)
            learner.perceptron.weights.put(state["weight_indices"], state["weight_values"])
        except (KeyError, IndexError, TypeError) as error:
            raise ValueError(f"not the state of a LIRA learner: {error}") from error
        return learner

    def _mask_checksum(self) -> int:
        return zlib.crc32(self.mask.pixels[::97].tobytes() + self.mask.thresholds[::97].tobytes())

    def _encode(self, images: np.ndarray, copies: tuple[Distortion, ...]) -> Iterator[Codes]:
        if self.settings.wiring.binary:
            return encode_tiles(self.mask, binarise(check_images(images)), copies, background=0)
        return encode_tiles(self.mask, images, copies)


def winners(excitations: np.ndarray) -> np.ndarray:
    """The most excited class of each row (the first of equals), or UNKNOWN for a row of zeros."""
    return np.pad(excitations, ((0, 0), (1, 0))).argmax(axis=1) + UNKNOWN


def _lists_to_tuples(plain: dict[str, Any]) -> dict[str, Any]:
    return {name: tuple(value) if isinstance(value, list) else value for name, value in plain.items()}


def _check_labels(labels: np.ndarray, count: int) -> np.ndarray:
    labels = np.asarray(labels)
    if labels.shape != (count,) or (count and (labels.dtype.kind not in "iu" or labels.min() < 0)):
        raise ValueError(f"expected {count} class numbers from 0 up, got {labels.dtype} of {labels.shape}")
    return labels.astype(np.int64)


@njit(inline="always")
def _excite(weights: np.ndarray, code: np.ndarray, out: np.ndarray) -> None:
    classes = uint64(weights.shape[1])
    for first in range(0, weights.shape[1], _LANES):
        sums = repeat(uint64(0), _LANES)
        for unit in code:
            sums = accumulate(sums, load(weights, unit * classes + uint64(first), _LANES))
        store(out, first, sums)


@njit(cache=True, nogil=True)
def _excitations(weights: np.ndarray, starts: np.ndarray, units: np.ndarray) -> np.ndarray:
    out = np.empty((len(starts) - 1, weights.shape[1] + _LANES), np.int64)
    for sample in range(len(out)):
        _excite(weights, units[starts[sample] : starts[sample + 1]], out[sample])
    return out[:, :-_LANES]


@njit(cache=True, nogil=True)
def _cycle(
    weights: np.ndarray,
    starts: np.ndarray,
    units: np.ndarray,
    labels: np.ndarray,
    order: np.ndarray,
    kept: int,
) -> int:
    classes = weights.shape[1]
    excitations = np.empty(classes + _LANES, np.int64)
    errors = 0
    for sample in order:
        code = units[starts[sample] : starts[sample + 1]]
        _excite(weights, code, excitations)
        truth = labels[sample]
        handicapped = excitations[truth] * kept
        excitations[truth] = -1
        rival = excitations[:classes].argmax()
        # A tie is an error, or nothing would be learned from weights that start at 0.
        if handicapped > max(excitations[rival], 0) * _PER_MILLE:
            continue
        errors += 1
        for unit in code:
            weights[unit, rival] -= min(weights[unit, rival], 1) * (rival != truth)
            weights[unit, truth] += 1
    return errors
