"""Choosing from the examples how a task's images are framed, and whether they get a second look."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial, reduce

import cv2
import numpy as np

from partsight.images import to_grey
from partsight.learn.patches.config import CONFIG
from partsight.sense.framing import Framing
from partsight.tasks.base import Example, ExampleSource
from partsight.tasks.defects.extraction import Attention, FeatureExtractor
from partsight.tasks.defects.settings import DefectsSettings
from partsight.tasks.defects.views import Viewer

_LEAST_SPOT_SIDE = 32  # pixels
_NATIVE_SPOT_SIDE = 14 * CONFIG.spot_side  # at which the backbone sees every pixel
_SMALL_DEFECT = 0.4  # of a patch


def fit_extractor(
    settings: DefectsSettings, goods: Sequence[Example], defects: Sequence[Example], source: ExampleSource
) -> tuple[FeatureExtractor, float]:
    """Return the extractor, and the size in pixels under which a defect can be missed."""

    def fit_viewer() -> tuple[Viewer, tuple[int, ...]]:
        viewer = Viewer.fit(settings, goods, source)
        return viewer, viewer.view(source.frame(goods[0]).pixels).pixels.shape

    key = ("viewer", settings.extraction_key, *(example.image for example in goods))
    viewer, shape = source.remember(key, fit_viewer, (Viewer, Framing))
    extractor = FeatureExtractor(settings, viewer)
    patch_size = extractor.patch_size(shape)
    marked = (defect for example in defects if example.regions for defect in example.by_region())
    sizes = [
        source.remember(("extent", example.key), partial(_extent, example, source)) for example in marked
    ]
    side = _spot_side(settings, patch_size, min(filter(None, sizes), default=np.inf))
    if side and (saliency := _saliency(viewer, goods[: CONFIG.saliency_images], source)):
        extractor, patch_size = (
            replace(extractor, attention=Attention(saliency, side)),
            side / CONFIG.spot_side,
        )
    return extractor, CONFIG.patches_per_defect * patch_size


def _spot_side(settings: DefectsSettings, patch_size: float, smallest_taught: float) -> int | None:
    """Return the side of a spot in pixels, or None if the patches of the whole view are fine enough."""
    if settings.smallest_defect:
        wanted = CONFIG.spot_side * settings.smallest_defect / CONFIG.patches_per_defect
        return round(wanted) if settings.attention and wanted < CONFIG.spot_side * patch_size else None
    is_coarse = patch_size > CONFIG.coarse_patch * (1.3 if settings.preset == "fast" else 1)
    side = max(_NATIVE_SPOT_SIDE, patch_size / 2) if is_coarse else CONFIG.spot_side * patch_size
    # By halves, so that one more taught defect seldom changes the scale and with it every spot.
    while smallest_taught < _SMALL_DEFECT * side / CONFIG.spot_side and side >= 2 * _LEAST_SPOT_SIDE:
        side /= 2
    return round(side) if side < CONFIG.spot_side * patch_size else None


def _extent(example: Example, source: ExampleSource) -> int:
    region = source.region(example)
    return 0 if region is None else max(cv2.boundingRect(region)[2:])


def _saliency(viewer: Viewer, goods: Sequence[Example], source: ExampleSource) -> dict[str, np.ndarray]:
    def learn() -> dict[str, np.ndarray]:
        from partsight.learn.saliency import SMALLEST_SIDE, Saliency  # Numba is slow to import

        views = (to_grey(viewer.view(source.frame(example).pixels).pixels) for example in goods)
        saliency = reduce(
            Saliency.learn, (view for view in views if min(view.shape) >= SMALLEST_SIDE), Saliency()
        )
        return saliency.to_arrays() if saliency.layers else {}

    return source.remember(("saliency", viewer.key, *(example.image for example in goods)), learn)
