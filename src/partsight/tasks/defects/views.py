"""What a defects task looks at: the framed part or the whole image, with its ignore boxes painted over."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import cv2
import numpy as np

from partsight.result import Box
from partsight.sense.framing import Framing, Placement, sight
from partsight.sense.masking import mask_of, paint_over, paint_under
from partsight.sense.resampling import corners, transform
from partsight.tasks.base import Example, ExampleSource, digest
from partsight.tasks.defects.settings import DefectsSettings
from partsight.tasks.sightings import framing_for, framing_key


@dataclass(frozen=True)
class View:
    pixels: np.ndarray
    placement: Placement
    ignored: np.ndarray | None  # 255 where nothing is judged


@dataclass(frozen=True)
class Viewer:
    """Frames the part in an image, and paints over what is to be ignored."""

    framing: Framing
    fixed_boxes: tuple[Box, ...] = ()  # in the image
    turning_boxes: tuple[np.ndarray, ...] = ()  # the corners of those that lie on a framed part, in its view

    @classmethod
    def fit(cls, settings: DefectsSettings, goods: Sequence[Example], source: ExampleSource) -> "Viewer":
        """Choose the framing from the good examples. Ignore boxes are in the pixels of the first."""

        def painting(boxes: tuple[Box, ...]) -> Viewer:
            # In an order of their own, so that forgetting the first seldom changes the pose of every crop.
            ordered, prepare = (
                sorted(goods, key=lambda example: example.image),
                partial(paint_over, boxes=boxes),
            )
            return cls(
                framing_for(ordered, ["good"] * len(goods), settings.framing, source, prepare, boxes), boxes
            )

        if not settings.ignore:
            return painting(())
        first = source.frame(goods[0]).pixels
        part = sight(first).part
        on_part = [
            box for box in settings.ignore if part and not part.cut_off and _is_inside(box, part.points)
        ]
        viewer = painting(tuple(box for box in settings.ignore if box not in on_part))
        if viewer.framing.window is None:
            return painting(settings.ignore)
        to_view = np.linalg.inv(viewer.view(first).placement.to_image)
        return replace(viewer, turning_boxes=tuple(transform(to_view, corners(box)) for box in on_part))

    @property
    def key(self) -> str:
        return digest(
            framing_key(self.framing), self.fixed_boxes, [points.tobytes() for points in self.turning_boxes]
        )

    def view(self, pixels: np.ndarray) -> View:
        """Return the part of an image that is judged."""
        painted = paint_over(pixels, self.fixed_boxes)
        placement = self.framing.place(painted)
        cropped = placement.crop(painted)
        if self.framing.window is None:
            return View(
                cropped, placement, mask_of(self.fixed_boxes, pixels.shape) if self.fixed_boxes else None
            )
        # A framed part that strays under a fixed box is judged with the paint on it, and so cannot pass.
        if not self.turning_boxes:
            return View(cropped, placement, None)
        ignored = np.zeros(cropped.shape[:2], np.uint8)
        for outline in self.turning_boxes:
            cv2.fillConvexPoly(ignored, outline.round().astype(np.int32), 255)
        return View(paint_under(cropped, ignored), placement, ignored)


def _is_inside(box: Box, outline: np.ndarray) -> bool:
    return cv2.pointPolygonTest(cv2.convexHull(outline), corners(box).mean(axis=0).tolist(), False) >= 0
