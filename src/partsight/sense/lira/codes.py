"""Sparse codes, and a cache that moves them to disk when they outgrow memory."""

import tempfile
import weakref
from collections.abc import Sequence
from dataclasses import dataclass
from typing import IO, Any

import numpy as np

MEMORY_LIMIT = 1 << 30


@dataclass(frozen=True, eq=False)
class Codes:
    """Code i is `units[starts[i] : starts[i + 1]]`: its active units, ascending."""

    starts: np.ndarray  # int64
    units: np.ndarray  # uint32

    @classmethod
    def from_sizes(cls, sizes: np.ndarray, units: np.ndarray) -> "Codes":
        return cls(np.concatenate([[0], np.cumsum(sizes, dtype=np.int64)]), units)

    @classmethod
    def join(cls, parts: Sequence["Codes"]) -> "Codes":
        if len(parts) == 1:
            return parts[0]
        sizes = np.concatenate([np.empty(0, np.int64), *(part.sizes for part in parts)])
        return cls.from_sizes(
            sizes, np.concatenate([np.empty(0, np.uint32), *(part.units for part in parts)])
        )

    @property
    def sizes(self) -> np.ndarray:
        return np.diff(self.starts)

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __getitem__(self, index: int) -> np.ndarray:
        index = range(len(self))[index]
        return self.units[self.starts[index] : self.starts[index + 1]]


class CodeCache:
    """Codes in order of arrival. Past `memory_limit` bytes they live in a temporary file."""

    def __init__(self, memory_limit: int = MEMORY_LIMIT) -> None:
        self.memory_limit = memory_limit
        self._sizes = [np.empty(0, np.int64)]
        self._in_memory: list[np.ndarray] = [np.empty(0, np.uint32)]
        self._bytes = 0
        self._file: IO[bytes] | None = None

    def append(self, codes: Codes) -> None:
        self._sizes.append(codes.sizes)
        self._in_memory.append(codes.units)
        self._bytes += codes.units.nbytes
        if self._bytes > self.memory_limit:
            self._spill()

    def codes(self) -> Codes:
        """Everything appended so far; later appends leave it as it is."""
        if self._file is not None:
            units = np.asarray(np.memmap(self._file, np.uint32, "r", shape=self._bytes // 4))
        else:
            if len(self._in_memory) > 1:
                self._in_memory = [np.concatenate(self._in_memory)]
            units = self._in_memory[0]
        return Codes.from_sizes(np.concatenate(self._sizes), units)

    def _spill(self) -> None:
        if self._file is None:
            self._file = tempfile.TemporaryFile(prefix="partsight-codes-")  # noqa: SIM115
            weakref.finalize(self, self._file.close)
        self._file.seek(0, 2)
        self._file.writelines(units.data for units in self._in_memory)
        self._file.flush()
        self._in_memory = []

    def __getstate__(self) -> dict[str, Any]:
        return {"memory_limit": self.memory_limit, "codes": self.codes()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        CodeCache.__init__(self, state["memory_limit"])
        self.append(state["codes"])
