"""Collect examples without a person: turn the part, capture, and label each frame by its band of angle."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from partsight.devices import Camera, Stage

_FINEST = 0.1  # degrees


@dataclass(frozen=True)
class Band:
    """Angles are in degrees, anticlockwise from where the part stands when collection begins."""

    label: str
    centre: float
    width: float


@dataclass(frozen=True)
class Sample:
    """A collected frame, with the label of its band."""

    image: np.ndarray
    label: str
    angle: float


def even_bands(width: float, label: str = "", period: float = 360.0) -> list[Band]:
    """Return bands centred on 0°, `width` and so on, named like `label/030deg`."""
    if not _FINEST <= width <= period <= 360 or not math.isclose(period / width, round(period / width)):
        raise ValueError(f"bands of {width}° do not divide {period}° evenly")
    return [_band(label, width * index, width) for index in range(round(period / width))]


def landmark_bands(
    visible_arc: float, fine: float = 5.0, coarse: float = 20.0, seen: str = "notch", unseen: str = "plain"
) -> list[Band]:
    """Return fine bands where a landmark that starts centred is in view, and `coarse` ones elsewhere."""
    if not (_FINEST <= fine <= visible_arc <= 360 - coarse and coarse > 0):
        raise ValueError("the visible arc must hold a fine band, and leave room for a coarse one")
    each_side = math.floor((visible_arc / fine - 1) / 2)
    count = round((360 - visible_arc) / coarse)
    width = (360 - visible_arc) / count
    near = [_band(seen, fine * index, fine) for index in range(-each_side, each_side + 1)]
    return near + [_band(unseen, visible_arc / 2 + width * (index + 0.5), width) for index in range(count)]


def collect(camera: Camera, stage: Stage, bands: Sequence[Band], per_band: int = 3) -> Iterator[Sample]:
    """Yield frames spread evenly over each band. The stage turns one way, and ends where it began."""
    if per_band < 1 or not bands:
        raise ValueError("collection needs at least one band, and one frame in each")
    places = [(index + 0.5) / per_band - 0.5 for index in range(per_band)]
    stops = sorted(
        (round(band.centre + band.width * place, 6) % 360, band.label) for band in bands for place in places
    )
    return _session(camera, stage, stops)


def _session(camera: Camera, stage: Stage, stops: list[tuple[float, str]]) -> Iterator[Sample]:
    position = 0.0
    for angle, label in stops:
        if angle != position:
            stage.turn(angle - position)
        position = angle
        yield Sample(camera.capture(), label, angle)
    if position:
        stage.turn(360 - position)


def _band(label: str, centre: float, width: float) -> Band:
    name = f"{centre % 360:06.2f}".rstrip("0").rstrip(".") + "deg"
    return Band(f"{label}/{name}" if label else name, centre, width)
