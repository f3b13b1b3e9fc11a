"""One picture of one part, with the truth about it."""

from dataclasses import dataclass

import cv2
import numpy as np

from partsight.result import Box
from partsight.sense.pose import Pose, wrap_angle
from partsight.simulator.metal import filled, noise
from partsight.simulator.optics import Light, Optics
from partsight.simulator.parts import GroundSurface, Part

_BELT = 0.14


@dataclass(frozen=True)
class Shot:
    image: np.ndarray
    part: Part | None
    pose: Pose | None
    """Of the part's centre, in pixels; the angle is the part's own, on the belt."""
    landmarks: dict[str, tuple[float, float]]
    flaw_mask: np.ndarray
    flaw_boxes: tuple[tuple[str, Box], ...]
    """The kind and the X, Y, W, H of each flaw in view."""
    gain: float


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
    """The part with its centre `place` millimetres from the stage's axis; None gives the empty belt."""
    optics, light = optics or Optics(), light or Light()
    random = np.random.default_rng([seed, frame])
    scene = _BELT * (1 + 0.07 * noise(optics.places, 0.9, 0.5, int(random.integers(2**31))))
    flaw_mask = np.zeros(scene.shape, bool)
    pose, landmarks, boxes = None, {}, []
    if part is not None:
        turn = Pose(0, 0, angle).turn
        window = _window(part, place, turn, optics)
        at = (optics.places[window] - complex(place)) / turn
        if at.size:
            pixel, outline = 1 / optics.pixels_per_mm, part.outline(at)
            scene[window] += (part.reflectance(at, pixel) - scene[window]) * filled(outline, pixel)
            boxes = _mark_flaws(part, at, outline, flaw_mask, window)
        pose = Pose(*_pair(optics.to_pixels(place)), wrap_angle(angle))
        landmarks = {
            name: _pair(optics.to_pixels(place + turn * spot)) for name, spot in part.landmarks.items()
        }
    gain = light.gain(frame, random)
    image = optics.expose(scene * gain * light.spread(optics.field), random)
    return Shot(image, part, pose, landmarks, flaw_mask, tuple(boxes), gain)


def ground_patch(
    angle: float,
    flaw: str | None = None,
    *,
    side: int = 64,
    seed: int = 0,
    strength: float = 1.0,
    light: Light | None = None,
) -> Shot:
    """A square of ground surface with its marks at `angle`, and perhaps a flaw wholly in view."""
    optics = Optics(side, side)
    span = side / optics.pixels_per_mm
    piece = GroundSurface(width=0.7 * span, height=0.7 * span, seed=seed)
    flaws = piece.flawed(flaw, 0.5 * span, strength).flaws if flaw else ()
    surface = GroundSurface(width=2 * span, height=2 * span, seed=seed, flaws=flaws)
    return photograph(surface, 0j, angle, optics=optics, light=light, seed=seed)


def _pair(point: np.ndarray) -> tuple[float, float]:
    return float(point.real), float(point.imag)


def _window(part: Part, place: complex, turn: complex, optics: Optics) -> tuple[slice, slice]:
    """The rows and columns that the part can reach; drawing only these is most of the simulator's speed."""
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
