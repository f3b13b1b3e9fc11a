"""An image to teach or to evaluate, with what is known about it."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from partsight.images import ImageSource
from partsight.result import Box

Points = Sequence[Sequence[float]]


@dataclass(frozen=True)
class Annotation:
    """A region to teach: one of a box, a polygon and a mask. Without a label it takes that of its image."""

    label: str | None = None
    box: Box | None = None
    polygon: Points | None = None
    mask: ImageSource | None = None


class Shape(NamedTuple):
    """A region as an annotation file gives it. Its image has not been opened yet."""

    label: str | None
    kind: Literal["box", "polygon", "line", "mask"]
    points: Points = ()  # of a box, two opposite corners, on the edges of pixels
    decode: Callable[[int, int], np.ndarray] | None = None  # from the image's width and height to its mask


class Drawing(NamedTuple):
    """All that an annotation file marks on one image."""

    source: str  # the file's name
    shapes: Sequence[Shape]
    size: tuple[int, int] | None = None  # the width and height that the file states
    is_relative: bool = False  # points are shares of the width and height


@dataclass(frozen=True)
class Item:
    """An image to teach, for `Job.teach_all`. Its first fields are the parameters of `Job.teach`."""

    image: ImageSource
    label: str | None  # locate and measure tasks need none, nor does an image with named regions
    box: Box | None = None
    mask: ImageSource | None = None
    name: str = ""
    regions: Sequence[Annotation] = ()
    drawing: Drawing | None = None
    from_files: bool = False  # its files mark all its regions, which replace any that were taught before
    problem: str = ""  # why its annotation cannot be used
    part: int | None = None  # the index of the one part of a tray that it is about

    @property
    def names(self) -> list[str]:
        """The names that its regions bring with them, each once."""
        shapes = self.drawing.shapes if self.drawing else ()
        names = [region.label for region in self.regions] + [shape.label for shape in shapes]
        return list(dict.fromkeys(filter(None, names)))

    def __str__(self) -> str:
        return (
            os.fspath(self.image) if isinstance(self.image, str | os.PathLike) else self.name or "the image"
        )
