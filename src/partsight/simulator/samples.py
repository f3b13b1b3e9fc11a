"""Ready-made uses of the simulator: labelled sets of pictures, and one part on the stage."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import count, product

from partsight.simulator.line import (
    ARC_OPTICS,
    PLATE_FAULTS,
    SIDE_FAULTS,
    SIDE_OPTICS,
    SimulatedLine,
    faulty_plate,
)
from partsight.simulator.metal import FLAW_KINDS
from partsight.simulator.optics import Optics
from partsight.simulator.parts import BLOCK_KINDS, Block, Chessboard, GroundSurface, Part, Plate, Ring
from partsight.simulator.scene import Shot, photograph
from partsight.simulator.tray import TRAY_FAULTS, TRAY_OPTICS, tray_of_plates

Maker = Callable[[int], Part]
"""A function that returns the piece for a seed."""

_CLOSE_UP = Optics(256, 256)
_FACES = [Block(kind=kind, face=face) for kind, face in product(BLOCK_KINDS, range(1, 7))]
_GROUND = GroundSurface(width=100, height=100)  # fills a close-up at any angle

STAGED: dict[str, tuple[Part, Optics]] = {
    "plate": (Plate(), Optics()),
    "ring": (Ring(), Optics()),
    "ring-arc": (Ring(), ARC_OPTICS),
    "ground": (_GROUND, _CLOSE_UP),
    **{face.label: (face, Optics()) for face in _FACES},
}
_MASTERS = STAGED | {"tray": (tray_of_plates(), TRAY_OPTICS), "side": (Plate().side, SIDE_OPTICS)}


def staged_line(name: str, seed: int = 0, angle: float | None = None) -> SimulatedLine:
    """Return a line with one of `STAGED` held near the stage's axis, at any angle unless one is given."""
    part, optics = STAGED[name]
    line = SimulatedLine(optics=optics, scatter=0.1, seed=seed)
    line.put(replace(part, seed=seed), angle)
    return line


def sample_set(name: str, per_label: int, seed: int = 0) -> Iterator[tuple[str, Shot]]:
    """Yield paths and shots: `per_label` pieces of each label to teach, and a quarter as many to test."""
    masters, taught, faults = _SETS[name]
    for path, master in masters.items():
        part, optics = _MASTERS[master]
        yield path, photograph(part, optics=optics)
    yield "empty", photograph(None)
    yield "chessboard", photograph(Chessboard())
    line = SimulatedLine(optics={"ground": _CLOSE_UP, "trays": TRAY_OPTICS}.get(name), seed=seed)
    pieces = count(1 + seed * 1_000_000)
    for half, makers, many in (("teach", taught, per_label), ("test", taught | faults, -(-per_label // 4))):
        for (label, make), number in product(makers.items(), range(1, many + 1)):
            line.put(make(next(pieces)))
            if name != "two-views":
                yield f"{half}/{label}/{number:03}", line.shoot()
                continue
            # A view is taught from a folder of its own, and a part's views are inspected side by side.
            for view, shot in (("top", line.shoot()), ("side", line.shoot_side())):
                path = f"{view}/{label}/{number:03}" if half == "teach" else f"{label}/{number:03}_{view}"
                yield f"{half}/{path}", shot


def _piece(part: Part, seed: int) -> Part:
    return replace(part, seed=seed)


def _flawed(part: Part, kind: str, seed: int) -> Part:
    return _piece(part, seed).flawed(kind)


def _faulty_tray(fault: str, seed: int) -> Part:
    return tray_of_plates({5 * seed % 12: fault}, seed)


def _flawed_ground(kind: str, seed: int) -> Part:
    in_view = GroundSurface(width=28, height=28, seed=seed).flawed(kind, 10)
    return replace(_GROUND, seed=seed, flaws=in_view.flaws)


# The upright masters, the labels to teach, and the faults that only the test half has.
_SETS: dict[str, tuple[dict[str, str], dict[str, Maker], dict[str, Maker]]] = {
    "plates": (
        {"master": "plate"},
        {"good": partial(_piece, Plate())},
        {fault: partial(faulty_plate, fault) for fault in PLATE_FAULTS},
    ),
    "rings": (
        {"master": "ring", "arc": "ring-arc"},
        {"good": partial(_piece, Ring())},
        {
            "no notch": partial(_piece, Ring(notch=0)),
            "wide bore": partial(_piece, Ring(inner=58.5)),
            "pit": partial(_flawed, Ring(), "pit"),
        },
    ),
    "blocks": (
        {f"masters/{face.label}": face.label for face in _FACES},
        {face.label: partial(_piece, face) for face in _FACES},
        {"scratch": partial(_flawed, Block(), "scratch")},
    ),
    "ground": (
        {"master": "ground"},
        {"good": partial(_piece, _GROUND)},
        {kind: partial(_flawed_ground, kind) for kind in FLAW_KINDS},
    ),
    "trays": (
        {"master": "tray"},
        {"good": partial(tray_of_plates, None)},
        {fault: partial(_faulty_tray, fault) for fault in TRAY_FAULTS},
    ),
    "two-views": (
        {"master_top": "plate", "master_side": "side"},
        {"good": partial(_piece, Plate())},
        {fault: partial(faulty_plate, fault) for fault in ("scratch", "pit", "stain", *SIDE_FAULTS)},
    ),
}
