"""A simulated tray, with a part in each of its pockets."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from partsight.simulator.metal import filled, noise, slab
from partsight.simulator.optics import Optics
from partsight.simulator.parts import Part, Placed, Plate

EMPTY = "empty pocket"
TRAY_FAULTS = ("scratch", "pit", "stain", EMPTY)

_POCKET = (75.0, 49.0)
_PITCH = (80.0, 54.0)
_RIM = 4.0
_MARGIN = 16.0  # of belt around the tray in the frame, so that a shifted tray stays in view
_PLAY_MM, _PLAY_DEGREES = 1.0, 1.5  # of a part in its pocket


@dataclass(frozen=True, kw_only=True)
class Tray(Part):
    """A dark tray whose pockets fit a `Plate`. `parts` are in reading order, and None is an empty pocket."""

    parts: tuple[Part | None, ...]
    columns: int = 4

    most_turn = 2.0

    def __post_init__(self) -> None:
        if not self.parts or self.columns < 1 or len(self.parts) % self.columns:
            raise ValueError(f"{len(self.parts)} places do not make whole rows of {self.columns}")

    @property
    def rows(self) -> int:
        return len(self.parts) // self.columns

    @property
    def extent(self) -> tuple[float, float]:
        return self.columns * _PITCH[0] + 2 * _RIM, self.rows * _PITCH[1] + 2 * _RIM

    def optics(self, pixels_per_mm: float = 3.0) -> Optics:
        """Return a camera that sees the whole tray."""
        width, height = (round((side + 2 * _MARGIN) * pixels_per_mm) for side in self.extent)
        return Optics(width, height, pixels_per_mm)

    def contents(self) -> list[Placed]:
        play = np.random.default_rng(self.seed).uniform(-1, 1, (len(self.parts), 3))
        return [
            Placed(part, centre + _PLAY_MM * complex(x, y), _PLAY_DEGREES * turn)
            for part, centre, (x, y, turn) in zip(self.parts, self._pockets(), play.tolist(), strict=True)
        ]

    def finish(self, at: np.ndarray, pixel: float) -> np.ndarray:
        # The pockets repeat, so every point is folded into the first one.
        offset = at - self._pockets()[0]
        column = np.clip(np.rint(offset.real / _PITCH[0]), 0, self.columns - 1)
        row = np.clip(np.rint(offset.imag / _PITCH[1]), 0, self.rows - 1)
        pocket = slab(offset - (column * _PITCH[0] + 1j * row * _PITCH[1]), 0j, *_POCKET, 4)
        return (0.32 - 0.1 * filled(pocket, pixel)) * (1 + 0.03 * noise(at, 1.5, 1.5, self.seed))

    def _pockets(self) -> list[complex]:
        return [
            complex((column - (self.columns - 1) / 2) * _PITCH[0], (row - (self.rows - 1) / 2) * _PITCH[1])
            for row in range(self.rows)
            for column in range(self.columns)
        ]


def tray_of_plates(
    faults: Mapping[int, str] | None = None, seed: int = 0, *, rows: int = 3, columns: int = 4
) -> Tray:
    """Return a tray of plates. `faults` gives `EMPTY` or a kind of flaw for some places, counted from 0."""
    faults, places = faults or {}, range(rows * columns)
    if outside := set(faults) - set(places):
        raise ValueError(f"a tray of {len(places)} has no place with the index {min(outside)}")
    seeds = np.random.default_rng(seed).integers(2**31, size=len(places)).tolist()
    parts = (_plate(faults.get(index), seeds[index]) for index in places)
    return Tray(parts=tuple(parts), columns=columns, seed=seed)


def trays(fault_rate: float = 0.0, seed: int = 0, *, rows: int = 3, columns: int = 4) -> Iterator[Tray]:
    """Yield trays without end. About `fault_rate` of their places have one of `TRAY_FAULTS`."""
    random = np.random.default_rng(seed)
    while True:
        faulty = np.flatnonzero(random.random(rows * columns) < fault_rate).tolist()
        faults = {index: str(random.choice(TRAY_FAULTS)) for index in faulty}
        yield tray_of_plates(faults, int(random.integers(2**31)), rows=rows, columns=columns)


def _plate(fault: str | None, seed: int) -> Part | None:
    if fault == EMPTY:
        return None
    return Plate(seed=seed).flawed(fault, 14.0 if fault == "scratch" else 8.0) if fault else Plate(seed=seed)


TRAY_OPTICS = tray_of_plates().optics()
"""A view of the usual tray of 12, at 3 px/mm."""
