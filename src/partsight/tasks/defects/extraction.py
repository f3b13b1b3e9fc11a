"""From an image to all that the scorers read of it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import cv2
import numpy as np

from partsight.act.attention import choose_spots
from partsight.errors import ImageError
from partsight.images import to_grey
from partsight.learn.patches.config import CONFIG, Jitter
from partsight.learn.patches.position import thumbnail
from partsight.sense.features import features_named
from partsight.sense.framing import Placement
from partsight.sense.likeness import grain
from partsight.sense.resampling import coverage, jittered
from partsight.tasks.base import Example, ExampleSource, digest
from partsight.tasks.defects.patches import PatchGrid, grid_over, spots, whole_view
from partsight.tasks.defects.settings import DefectsSettings
from partsight.tasks.defects.views import View, Viewer

if TYPE_CHECKING:
    from partsight.learn.saliency import Saliency

_SPOTS_PER_FIELD = 4  # for the key `attention`


@dataclass(frozen=True)
class Attention:
    """Where and how closely the second look is taken."""

    saliency: dict[str, np.ndarray]
    spot_side: int  # pixels

    @cached_property
    def key(self) -> str:
        return digest(self.spot_side, *(array.tobytes() for array in self.saliency.values()))

    @cached_property
    def _saliency(self) -> "Saliency":
        from partsight.learn.saliency import Saliency  # Numba is slow to import

        return Saliency.from_arrays(self.saliency)

    def centres(self, view: View, count: int) -> np.ndarray:
        """Return the centres of the most salient spots of a view."""
        from partsight.learn.saliency import SMALLEST_SIDE

        grey = to_grey(view.pixels)
        saliency = self._saliency.map(grey) if min(grey.shape) >= SMALLEST_SIDE else np.zeros((1, 1))
        if view.ignored is not None:
            saliency[
                cv2.dilate(cv2.resize(view.ignored, saliency.shape[::-1]), np.ones((5, 5))) > 0
            ] = -np.inf
        judged_side = self.spot_side * (1 - 2 / CONFIG.spot_side)
        return choose_spots(saliency, grey.shape, judged_side / 2, count)


@dataclass(frozen=True)
class PatchFeatures:
    """All that the scorers need of one image."""

    grids: tuple[PatchGrid, ...]  # of the whole view, and then of the spots if there is a second look
    descriptor: np.ndarray  # of the whole view
    thumbnail: np.ndarray
    placement: Placement


@dataclass(frozen=True)
class FeatureExtractor:
    """Turns an image into patch features, the same way for examples and for parts."""

    settings: DefectsSettings
    viewer: Viewer
    attention: Attention | None = None

    @cached_property
    def key(self) -> str:
        return digest(self.settings.extraction_key, self.viewer.key, self.attention and self.attention.key)

    def grid_over(self, shape: tuple[int, ...]) -> tuple[int, int]:
        settings = self.settings
        return grid_over(
            shape, None if settings.attention else settings.smallest_defect, settings.preset == "fast"
        )

    def patch_size(self, shape: tuple[int, ...]) -> float:
        """Return the side of a patch, in the pixels of a view of this shape."""
        return float(np.sqrt(shape[0] * shape[1] / np.prod(self.grid_over(shape))))

    def extract(self, pixels: np.ndarray) -> PatchFeatures:
        """Return the features of an image."""
        view = self.viewer.view(pixels)
        features = self._whole(view)
        return replace(features, grids=(*features.grids, self._spots(view))) if self.attention else features

    def of_example(
        self, example: Example, source: ExampleSource, jitter: Jitter | None = None
    ) -> PatchFeatures:
        """Return the same as `extract` but for rounding, from the cache if it is there."""

        def view() -> View:
            return self._view(source.frame(example).pixels, jitter)

        def whole() -> PatchFeatures:
            features = self._whole(view())
            return replace(features, grids=(features.grids[0].as_type(np.float16),))

        key = (example.image, jitter, self.settings.extraction_key, self.viewer.key)
        features = source.remember(("patches", *key), whole, (PatchFeatures, PatchGrid, Placement))
        if not self.attention:
            return features
        grid = source.remember(
            ("spots", *key, self.attention.key), lambda: self._spots(view()).as_type(np.float16), (PatchGrid,)
        )
        return replace(features, grids=(*features.grids, grid))

    def grain_of(self, example: Example, source: ExampleSource) -> np.ndarray:
        """Return the fine detail that tells one part from another."""
        return source.remember(
            ("grain", example.image, self.viewer.key),
            lambda: grain(self.viewer.view(source.frame(example).pixels).pixels),
        )

    def _view(self, pixels: np.ndarray, jitter: Jitter | None) -> View:
        view = self.viewer.view(pixels)
        if not jitter:
            return view
        size = self.patch_size(view.pixels.shape)
        return replace(
            view, pixels=jittered(view.pixels, jitter.x * size, jitter.y * size, jitter.gain, jitter.noise)
        )

    def _whole(self, view: View) -> PatchFeatures:
        shape = self.grid_over(view.pixels.shape)
        watched = np.ones(shape, bool) if view.ignored is None else coverage(view.ignored, shape) < 0.9
        if not watched.any():
            raise ImageError("the ignored areas cover the whole part")
        grid, descriptor = whole_view(view.pixels, watched, features_named(self.settings.feature_names))
        return PatchFeatures((grid,), descriptor, thumbnail(view.pixels), view.placement)

    def _spots(self, view: View) -> PatchGrid:
        assert self.attention
        mosaic = CONFIG.spots_a_side**2
        count = mosaic * max(1, -(-_SPOTS_PER_FIELD * self.settings.attention // mosaic))
        centres = self.attention.centres(view, count)
        return spots(
            view.pixels, centres, self.attention.spot_side, features_named(self.settings.feature_names)
        )
