"""One picture of a part or a tray, with the truth about it."""

from dataclasses import dataclass

import cv2
import numpy as np

from partsight.result import Box
from partsight.sense.pose import Pose, wrap_angle
from partsight.simulator.metal import filled, noise
from partsight.simulator.optics import Light, Optics
from partsight.simulator.parts import GroundSurface, Part, Placed
from partsight.simulator.tray import EMPTY

_BELT = 0.14


@dataclass(frozen=True)
class Place:
    """The truth about one place of a tray."""

    part: Part | None  # None if the pocket is empty
    pose: Pose  # in pixels, of the part's centre or of where it would be
    box: Box  # encloses the part
    flaw_boxes: tuple[tuple[str, Box], ...]

    @property
    def truth(self) -> str:
        """`good`, `empty pocket`, or the kind of the first flaw."""
        return EMPTY if self.part is None else self.flaw_boxes[0][0] if self.flaw_boxes else "good"


@dataclass(frozen=True)
class Shot:
    """A simulated frame, with the truth about it."""

    image: np.ndarray
    part: Part | None
    pose: Pose | None
    """Of the part's centre, in pixels; the angle is the part's own, on the belt."""
    landmarks: dict[str, tuple[float, float]]
    flaw_mask: np.ndarray
    flaw_boxes: tuple[tuple[str, Box], ...]
    """The kind and the X, Y, W, H of each flaw in view."""
    gain: float
    places: tuple[Place, ...] = ()
    """The places of a tray, in reading order."""


def photograph(
    part: Part | None,
    place: complex = 0j,
    angle: float = 0.0,
    *,
    optics: Optics | None = None,
    light: Light | None = None,
    seed: int = 0,
    frame: int = 0,
) -> Shot:
    """Return a shot of the part, centred `place` millimetres from the stage's axis, or of the empty belt."""
    optics, light = optics or Optics(), light or Light()
    random = np.random.default_rng([seed, frame])
    scene = _BELT * (1 + 0.07 * noise(optics.places, 0.9, 0.5, int(random.integers(2**31))))
    flaw_mask = np.zeros(scene.shape, bool)
    whole = _draw(Placed(part, place, angle), optics, scene, flaw_mask)
    turn = Pose(0, 0, angle).turn
    places = tuple(
        _draw(Placed(piece, place + turn * centre, angle + own_angle), optics, scene, flaw_mask)
        for piece, centre, own_angle in (part.contents() if part else ())
    )
    landmarks = {
        name: _pair(optics.to_pixels(place + turn * spot))
        for name, spot in (part.landmarks if part else {}).items()
    }
    boxes = tuple(box for drawn in (whole, *places) for box in drawn.flaw_boxes)
    gain = light.gain(frame, random)
    image = optics.expose(scene * gain * light.spread(optics.field), random)
    return Shot(image, part, whole.pose if part else None, landmarks, flaw_mask, boxes, gain, places)


def ground_patch(
    angle: float,
    flaw: str | None = None,
    *,
    side: int = 64,
    seed: int = 0,
    strength: float = 1.0,
    light: Light | None = None,
) -> Shot:
    """Return a square of ground surface with its marks at `angle`, and perhaps a flaw wholly in view."""
    optics = Optics(side, side)
    span = side / optics.pixels_per_mm
    piece = GroundSurface(width=0.7 * span, height=0.7 * span, seed=seed)
    flaws = piece.flawed(flaw, 0.5 * span, strength).flaws if flaw else ()
    surface = GroundSurface(width=2 * span, height=2 * span, seed=seed, flaws=flaws)
    return photograph(surface, 0j, angle, optics=optics, light=light, seed=seed)


def _draw(placed: Placed, optics: Optics, scene: np.ndarray, flaw_mask: np.ndarray) -> Place:
    """Paint a part into the scene and its flaws into the mask, and return the truth about it."""
    part, centre, angle = placed
    pose = Pose(*_pair(optics.to_pixels(centre)), wrap_angle(angle))
    if part is None:
        return Place(None, pose, (round(pose.x), round(pose.y), 0, 0), ())
    turn = Pose(0, 0, angle).turn
    rows, columns = window = _window(part, centre, turn, optics)
    at = (optics.places[window] - complex(centre)) / turn
    boxes = []
    if at.size:
        pixel, outline = 1 / optics.pixels_per_mm, part.outline(at)
        scene[window] += (part.reflectance(at, pixel) - scene[window]) * filled(outline, pixel)
        boxes = _mark_flaws(part, at, outline, flaw_mask, window)
    return Place(part, pose, (columns.start, rows.start, at.shape[1], at.shape[0]), tuple(boxes))


def _pair(point: np.ndarray) -> tuple[float, float]:
    return float(point.real), float(point.imag)


def _window(part: Part, place: complex, turn: complex, optics: Optics) -> tuple[slice, slice]:
    """Return the rows and columns that the part can reach. Drawing only these saves most of the time."""
    width, height = part.extent
    steps = np.linspace(-0.5, 0.5, 9)
    reach = optics.to_pixels(place + turn * (width * steps + 1j * height * steps[:, None]))
    rows, columns = (
        slice(max(int(values.min()) - 4, 0), max(int(values.max()) + 5, 0))
        for values in (reach.imag, reach.real)
    )
    return rows, columns


def _mark_flaws(
    part: Part, at: np.ndarray, outline: np.ndarray, mask: np.ndarray, window: tuple[slice, slice]
) -> list[tuple[str, Box]]:
    boxes = []
    for flaw in part.flaws:
        near = flaw.window(at)
        if near is None:
            continue
        inside = (flaw.distance(at[near]) < 0) & (outline[near] < 0)
        mask[window][near] |= inside
        x, y, width, height = cv2.boundingRect(inside.view(np.uint8))
        if width:
            left, top = x + near[1].start + window[1].start, y + near[0].start + window[0].start
            boxes.append((flaw.kind, (left, top, width, height)))
    return boxes
