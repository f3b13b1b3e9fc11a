"""From an image to a grid of cell features: ignore-regions, framing and attention."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import cv2
import numpy as np

from partsight.act.attention import choose_fields
from partsight.errors import ImageError
from partsight.images import to_grey
from partsight.result import Box
from partsight.sense.features import cell_features_named
from partsight.sense.framing import Framing, Placement
from partsight.sense.likeness import grain, tint
from partsight.sense.resampling import box_slices, shaken
from partsight.tasks.base import Example, Library, digest
from partsight.tasks.defects.layout import CELLS_PER_DEFECT, TILE_SIDE, Layout
from partsight.tasks.defects.settings import DefectsSettings
from partsight.tasks.sightings import framing_key

Shake = tuple[float, float]  # in cells


@dataclass(frozen=True)
class Reading:
    layout: Layout
    branches: tuple[np.ndarray, ...]  # (cells, length) for each kind of feature
    watched: np.ndarray  # false where a cell lies in an ignore-region
    grain: np.ndarray
    tint: np.ndarray
    placement: Placement

    @property
    def shape(self) -> tuple[int, int]:
        return self.layout.shape

    @property
    def problem(self) -> str:
        return self.placement.problem

    def as_type(self, dtype: type) -> "Reading":
        return replace(self, branches=tuple(each.astype(dtype) for each in self.branches))


def paint_over(pixels: np.ndarray, boxes: tuple[Box, ...]) -> np.ndarray:
    """Fill ignore-regions with the colour of the rest, so that nothing in them reaches any feature."""
    if not boxes:
        return pixels
    rest = _inside(boxes, pixels.shape) == 0
    sample = pixels[::4, ::4][rest[::4, ::4]]
    if not sample.size:
        raise ImageError("the ignore-regions cover the whole image")
    painted = pixels.copy()
    painted[~rest] = np.median(sample, axis=0)
    return painted


@dataclass(frozen=True)
class Reader:
    settings: DefectsSettings
    framing: Framing
    saliency: dict[str, np.ndarray] | None = None

    @cached_property
    def key(self) -> str:
        attention = self.saliency and [each.tobytes() for each in self.saliency.values()]
        return digest(self.settings.reading_key, framing_key(self.framing), attention)

    def view(self, pixels: np.ndarray) -> tuple[np.ndarray, Placement]:
        painted = paint_over(pixels, self.settings.ignore)
        placement = self.framing.place(painted)
        return placement.crop(painted), placement

    def read(self, pixels: np.ndarray, shake: Shake | None = None) -> Reading:
        view, placement = self.view(pixels)
        ignored = (
            placement.crop(_inside(self.settings.ignore, pixels.shape)) if self.settings.ignore else None
        )
        layout = self._layout(view, ignored)
        watched = layout.judged()
        if ignored is not None:
            covered = layout.coverage(ignored)
            # A still patch of paint is learned as normal; on a moving part its edge is always new.
            still = self.framing.window is None
            watched = watched & (covered < 0.9 if still else cv2.dilate(covered, np.ones((3, 3))) == 0)
            if not watched.any():
                raise ImageError("the ignore-regions cover the whole part")
        if shake:
            x, y = (round(each * layout.cell_size) for each in shake)
            view = shaken(view, x, y, seed=round(1000 + 100 * shake[0] + 500 * shake[1]))
        branches = layout.cells(view, cell_features_named(self.settings.feature_names))
        flat = tuple(each.reshape(watched.size, -1) for each in branches)
        return Reading(layout, flat, watched.ravel(), grain(view), tint(view), placement)

    def read_example(self, example: Example, library: Library, shake: Shake | None = None) -> Reading:
        compute = partial(self._halved, example, library, shake)
        stored = library.remember(
            ("cells", example.image, shake, self.key), compute, (Reading, Layout, Placement)
        )
        return stored.as_type(np.float32)

    def _halved(self, example: Example, library: Library, shake: Shake | None) -> Reading:
        return self.read(library.frame(example).pixels, shake).as_type(np.float16)

    def _layout(self, view: np.ndarray, ignored: np.ndarray | None) -> Layout:
        settings = self.settings
        side = round(TILE_SIDE * (settings.smallest_defect or 0) / CELLS_PER_DEFECT)
        # Attention pays only where tiling would cost more than its fields.
        if not self.saliency or view.shape[0] * view.shape[1] < (settings.attention + 3) * side**2:
            return Layout.whole(view.shape, settings.smallest_defect, settings.preset == "fast")
        from partsight.learn.saliency import Saliency

        saliency = Saliency.from_arrays(self.saliency).map(to_grey(view))
        if ignored is not None:
            saliency *= cv2.dilate(cv2.resize(ignored, saliency.shape[::-1]), np.ones((9, 9))) == 0
        fields = choose_fields(saliency, view.shape, side, settings.attention).tolist()
        overview = (0, 0, view.shape[1], view.shape[0])  # for flaws too broad to stand out anywhere
        return Layout((*map(tuple, fields), overview), (TILE_SIDE, TILE_SIDE))


def _inside(boxes: tuple[Box, ...], shape: tuple[int, ...]) -> np.ndarray:
    mask = np.zeros(shape[:2], np.uint8)
    for box in boxes:
        mask[box_slices(box)] = 255
    return mask
