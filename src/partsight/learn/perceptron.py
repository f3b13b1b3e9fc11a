"""LIRA's output layer: a perceptron with a reserve, in integers, on sparse codes."""

from dataclasses import dataclass

import numpy as np
from numba import njit, uint64

from partsight.sense.lira.codes import Codes
from partsight.sense.simd import accumulate, load, read_only, repeat, store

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


class Perceptron:
    """Non-negative integer weights from units to classes."""

    def __init__(self, units: int, classes: int = 0) -> None:
        # Spare rows let a vector load run past the last unit's weights.
        self._padded: np.ndarray = np.zeros((units + _LANES, classes), np.uint32)

    @property
    def weights(self) -> np.ndarray:
        return self._padded[:-_LANES]

    def excitations(self, codes: Codes) -> np.ndarray:
        """Return each class's weights summed over each code's active units, as (codes, classes) int64."""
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
        labels = check_labels(labels, len(codes))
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


def winners(excitations: np.ndarray) -> np.ndarray:
    """Return the most excited class of each row (the first of equals), or UNKNOWN for a row of zeros."""
    return np.pad(excitations, ((0, 0), (1, 0))).argmax(axis=1) + UNKNOWN


def check_labels(labels: np.ndarray, count: int) -> np.ndarray:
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
