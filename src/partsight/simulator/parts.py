"""The simulated parts. Sizes are in millimetres from a part's centre; `seed` makes each piece's own marks."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple, Self

import numpy as np

from partsight.simulator.metal import Flaw, disc, filled, ground, noise, slab

_STEEL = 0.62


class Placed(NamedTuple):
    """A part, or None for a gap, with its centre in millimetres and its angle in degrees."""

    part: "Part | None"
    centre: complex
    angle: float


@dataclass(frozen=True, kw_only=True)
class Part(ABC):
    """A flat metal part as the top camera sees it. Only the side camera sees its `side_flaws`."""

    seed: int = 0
    flaws: tuple[Flaw, ...] = ()
    side_flaws: tuple[Flaw, ...] = ()

    most_turn: ClassVar[float] = 180.0  # the degrees from upright within which it arrives

    @property
    def label(self) -> str:
        return type(self).__name__.lower()

    @property
    @abstractmethod
    def extent(self) -> tuple[float, float]:
        """The width and height of the part when it is not turned."""

    @property
    def landmarks(self) -> dict[str, complex]:
        return {}

    @property
    def side(self) -> "Part":
        """The face that the side camera sees."""
        return SideFace(seed=self.seed + 11, width=self.extent[0], flaws=self.side_flaws)

    def contents(self) -> list[Placed]:
        """Return what lies on this part, relative to its centre. Only a tray holds anything."""
        return []

    def outline(self, at: np.ndarray) -> np.ndarray:
        """Return the signed distance to the nearest edge of the metal."""
        return slab(at, 0j, *self.extent)

    def finish(self, at: np.ndarray, pixel: float) -> np.ndarray:
        """Return the brightness of a sound piece, about 1."""
        return ground(at, self.seed)

    def reflectance(self, at: np.ndarray, pixel: float) -> np.ndarray:
        """Return the share of the light that the surface reflects, flaws included."""
        surface = self.finish(at, pixel)
        for flaw in self.flaws:
            flaw.mark(surface, at, pixel, self.seed + 7)
        return _STEEL * surface

    def flawed(self, kind: str, size: float = 6.0, strength: float = 1.0) -> Self:
        """Return this piece with one more flaw, at a place on the metal that its seed decides."""
        random = np.random.default_rng([self.seed, len(self.flaws)])
        places = random.uniform(-0.5, 0.5, (400, 2)) * self.extent @ np.array([1, 1j])
        depth = -self.outline(places)
        place = places[np.argmax(depth >= min(0.6 * size, 0.8 * depth.max()))]
        flaw = Flaw(kind, complex(place), size, random.uniform(0, 180), strength)
        return replace(self, flaws=(*self.flaws, flaw))

    def flawed_on_side(self, kind: str, size: float = 6.0, strength: float = 1.0) -> Self:
        """Return this piece with one more flaw that only the side camera sees."""
        return replace(self, side_flaws=self.side.flawed(kind, size, strength).flaws)


@dataclass(frozen=True, kw_only=True)
class SideFace(Part):
    """The side of a part, with a cross hole near its left end and a step at its right end."""

    width: float = 70.0

    @property
    def extent(self) -> tuple[float, float]:
        return self.width, 16.0

    def outline(self, at: np.ndarray) -> np.ndarray:
        shape = np.maximum(slab(at, 0j, *self.extent, 1), -slab(at, self.width / 2 - 8j, 20, 10))
        return np.maximum(shape, -disc(at, complex(-0.35 * self.width), 5))


class Rim(SideFace):
    """The side of a round part, which is a plain band."""

    def outline(self, at: np.ndarray) -> np.ndarray:
        return slab(at, 0j, *self.extent, 1)


@dataclass(frozen=True, kw_only=True)
class Ring(Part):
    """A piston ring, with a notch in its outer edge at three o'clock."""

    outer: float = 72.0
    inner: float = 58.0
    notch: float = 4.0
    """The notch's diameter; 0 leaves it out."""

    @property
    def extent(self) -> tuple[float, float]:
        return self.outer, self.outer

    @property
    def landmarks(self) -> dict[str, complex]:
        return {"centre": 0j} | ({"notch": complex(self.outer / 2)} if self.notch else {})

    @property
    def side(self) -> Part:
        return Rim(**vars(super().side))

    def outline(self, at: np.ndarray) -> np.ndarray:
        band = np.maximum(disc(at, 0j, self.outer), -disc(at, 0j, self.inner))
        return np.maximum(band, -disc(at, self.outer / 2, self.notch)) if self.notch else band

    def finish(self, at: np.ndarray, pixel: float) -> np.ndarray:
        # Turned on a lathe: the marks run round the ring, and are mirrored so that they have no seam.
        return ground(np.abs(np.angle(at)) * (self.outer / 8) + 1j * np.abs(at), self.seed)


@dataclass(frozen=True, kw_only=True)
class Plate(Part):
    """Two locating holes, a bore between them, a slot and one cut corner."""

    spacing: float = 50.0
    hole: float = 8.0
    bore: float = 14.0
    missing: tuple[str, ...] = ()
    """Which of `left`, `right` and `bore` were not drilled."""

    @property
    def extent(self) -> tuple[float, float]:
        return 70.0, 44.0

    @property
    def holes(self) -> dict[str, tuple[complex, float]]:
        """The centre and diameter of each hole that is there."""
        half = self.spacing / 2
        drawing = {
            "left": (-half + 10j, self.hole),
            "right": (half + 10j, self.hole),
            "bore": (-6 - 4j, self.bore),
        }
        return {name: hole for name, hole in drawing.items() if name not in self.missing}

    @property
    def landmarks(self) -> dict[str, complex]:
        return {name: centre for name, (centre, _) in self.holes.items()}

    def outline(self, at: np.ndarray) -> np.ndarray:
        shape = np.maximum(slab(at, 0j, *self.extent, 3), (at.real - at.imag - 47) * 0.5**0.5)
        shape = np.maximum(shape, -slab(at, 16 - 8j, 14, 4, 2))
        for centre, diameter in self.holes.values():
            shape = np.maximum(shape, -disc(at, centre, diameter))
        return shape


_BLOCK_SIZES = {"a": (52, 36, 26), "b": (46, 40, 24), "c": (58, 30, 28), "d": (44, 34, 30)}
BLOCK_KINDS = tuple(_BLOCK_SIZES)
# Each face has three features, no two faces the same three: drilled (o), milled (=) or counterbored (@).
_FEATURES = "o=@"
_SITES = (-0.28 - 0.2j, 0.27 - 0.17j, -0.05 + 0.22j)


@dataclass(frozen=True, kw_only=True)
class Block(Part):
    """One of four blocks, `a` to `d`, with one of its faces, 1 to 6, up. No face looks alike upside down."""

    kind: str = "a"
    face: int = 1

    def __post_init__(self) -> None:
        if self.kind not in _BLOCK_SIZES or self.face not in range(1, 7):
            raise ValueError(f"blocks are a to d, with faces 1 to 6, not {self.kind!r} and {self.face}")

    @property
    def label(self) -> str:
        return f"block-{self.kind}/face-{self.face}"

    @property
    def extent(self) -> tuple[float, float]:
        length, width, height = _BLOCK_SIZES[self.kind]
        return ((length, width), (length, height), (width, height))[(self.face - 1) // 2]

    def outline(self, at: np.ndarray) -> np.ndarray:
        return slab(at, 0j, *self.extent, 1.2)

    def finish(self, at: np.ndarray, pixel: float) -> np.ndarray:
        surface = ground(at if self.face % 2 else at * 1j, self.seed)
        surface *= 1 - 0.3 * filled(-self.outline(at) - 1, pixel)
        width, height = self.extent
        # Multiplying by a number prime to 27 spreads neighbouring faces over unlike sets of features.
        code = (6 * BLOCK_KINDS.index(self.kind) + self.face) * 14 % 27
        for index, site in enumerate(_SITES):
            centre, feature = complex(site.real * width, site.imag * height), _FEATURES[code // 3**index % 3]
            if feature == "=":
                surface *= 1 - 0.55 * filled(slab(at, centre, 11, 4.5, 2.2), pixel)
                continue
            if feature == "@":
                surface *= 1 - 0.4 * filled(disc(at, centre, 9.5), pixel)
            surface *= 1 - 0.85 * filled(disc(at, centre, 4.5 if feature == "@" else 6), pixel)
        return surface


@dataclass(frozen=True, kw_only=True)
class GroundSurface(Part):
    """A flat piece, ground along its width. Pieces differ in brightness and in the depth of their marks."""

    width: float = 80.0
    height: float = 60.0

    @property
    def label(self) -> str:
        return "ground"

    @property
    def extent(self) -> tuple[float, float]:
        return self.width, self.height

    def finish(self, at: np.ndarray, pixel: float) -> np.ndarray:
        return ground(at, self.seed, np.random.default_rng(self.seed).uniform(1.0, 1.4))

    def reflectance(self, at: np.ndarray, pixel: float) -> np.ndarray:
        return super().reflectance(at, pixel) * (1 + 0.03 * noise(at, 60, 60, self.seed + 5))


@dataclass(frozen=True, kw_only=True)
class Chessboard(Part):
    """A calibration target."""

    corners: tuple[int, int] = (13, 9)
    """Inner corners, across and down."""
    square: float = 7.5

    @property
    def extent(self) -> tuple[float, float]:
        return (self.corners[0] + 2.4) * self.square, (self.corners[1] + 2.4) * self.square

    def finish(self, at: np.ndarray, pixel: float) -> np.ndarray:
        def wave(place: np.ndarray, corners: int) -> np.ndarray:
            phase = (place + (corners + 1) * self.square / 2 + self.square / 2) % (2 * self.square)
            return 2 * filled(np.abs(phase - self.square) - self.square / 2, pixel) - 1

        squares = wave(at.real, self.corners[0]) * wave(at.imag, self.corners[1])
        printed = filled(slab(at, 0j, *((count + 0.9) * self.square for count in self.corners)), pixel)
        return 1.3 - 0.58 * printed * (1 + squares)
