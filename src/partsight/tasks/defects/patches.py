"""The features of a grid of patches, laid over a whole view or over a mosaic of spots."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise, product

import cv2
import numpy as np

from partsight.errors import ImageError
from partsight.learn.patches.config import CONFIG
from partsight.sense.backbones.networks import Dinov2, EfficientNet
from partsight.sense.features import Features
from partsight.sense.resampling import coverage, grid_shape, resize, shift, stretch, warp

_PATCH_PIXELS = 16  # at which tiles and mosaics are cut
_MOST_PATCHES = 120_000


@dataclass(frozen=True)
class PatchGrid:
    """Equal blocks of patches. The whole view is one block, and so is each spot."""

    layers: tuple[np.ndarray, ...]  # (watched patches, length) for each layer of features
    watched: np.ndarray  # (blocks, rows, columns); false in an ignore box
    to_view: np.ndarray  # (blocks, 3, 3), from a patch's column and row to the view's pixels

    def __len__(self) -> int:
        return len(self.layers[0])

    def rows(self, rows: np.ndarray) -> tuple[np.ndarray, ...]:
        return tuple(layer[rows] for layer in self.layers)

    def as_type(self, dtype: type) -> "PatchGrid":
        return replace(self, layers=tuple(layer.astype(dtype) for layer in self.layers))

    def as_map(self, values: np.ndarray) -> np.ndarray:
        """Lay a value for each watched patch out as (blocks, rows, columns), with 0 for the rest."""
        laid_out = np.zeros(self.watched.shape, np.float32)
        laid_out[self.watched] = values
        return laid_out

    def near(self, outline: np.ndarray) -> np.ndarray:
        """Return the rows of the watched patches that touch the box around an outline in the view."""
        blocks, rows, columns = np.nonzero(self.watched)
        sides = self.to_view[blocks][:, [0, 1], [0, 1]]
        centres = sides * np.column_stack([columns, rows]) + self.to_view[blocks, :2, 2]
        touches = (centres + sides / 2 >= outline.min(axis=0)) & (centres - sides / 2 <= outline.max(axis=0))
        return np.flatnonzero(touches.all(axis=1))

    def coverage(self, mask: np.ndarray) -> np.ndarray:
        """Return the share of each watched patch that a 0/255 mask of the view covers."""
        shape = self.watched.shape[1], self.watched.shape[2]
        if len(self.watched) == 1:
            return coverage(mask, shape)[self.watched[0]]
        return np.stack([coverage(_cut(mask, matrix, shape), shape) for matrix in self.to_view])[self.watched]


def grid_over(shape: tuple[int, ...], smallest_defect: float | None, is_fast: bool) -> tuple[int, int]:
    """Return the rows and columns of patches for a view of this shape."""
    area, patches = shape[0] * shape[1], (CONFIG.fast_grid_side if is_fast else CONFIG.grid_side) ** 2
    if smallest_defect:
        patches = max(patches, round(area * (CONFIG.patches_per_defect / smallest_defect) ** 2))
    if patches > _MOST_PATCHES:
        least = int(CONFIG.patches_per_defect * (area / _MOST_PATCHES) ** 0.5) + 1
        raise ImageError(f"for an image this large, the smallest defect must be at least {least} px")
    return grid_shape(shape, patches)


def standardised_layers(features: Sequence[Features]) -> list[bool]:
    """Return, for each layer, whether its channels need to be brought to one size."""
    return [
        flag
        for block in features
        for flag in ([False] * len(CONFIG.dinov2_blocks) if isinstance(block, Dinov2) else [True])
    ]


def whole_view(
    view: np.ndarray, watched: np.ndarray, features: Sequence[Features]
) -> tuple[PatchGrid, np.ndarray]:
    """Return the patches of a view, and a unit vector that describes it as a whole."""
    shape = watched.shape[0], watched.shape[1]
    if watched.size < 1.5 * CONFIG.grid_side**2:
        layers, descriptor = _layers(view, shape, features)
    else:
        layers, descriptor = _tiled(view, shape, features)
    grid = PatchGrid(
        tuple(layer[watched] for layer in layers), watched[None], stretch(shape, view.shape)[None]
    )
    return grid, _unit(descriptor)


def spots(view: np.ndarray, centres: np.ndarray, side: int, features: Sequence[Features]) -> PatchGrid:
    """Return the patches around each centre. Spots of `side` pixels are laid side by side, as mosaics."""
    patches, across = CONFIG.spot_side, CONFIG.spots_a_side
    scaled = np.diag([side / patches] * 2 + [1]) @ shift(-(patches - 1) / 2, -(patches - 1) / 2)
    to_view = np.stack([shift(*centre) @ scaled for centre in centres])
    crops = np.stack([_cut(view, matrix, (patches, patches)) for matrix in to_view])
    found = []
    for sheet in crops.reshape(-1, across, across, *crops.shape[1:]):
        layers, _ = _layers(np.vstack([np.hstack(row) for row in sheet]), (across * patches,) * 2, features)
        by_spot = (layer.reshape(across, patches, across, patches, -1).swapaxes(1, 2) for layer in layers)
        found.append([layer[:, :, 1:-1, 1:-1].reshape(-1, layer.shape[-1]) for layer in by_spot])
    watched = np.ones((len(centres), patches - 2, patches - 2), bool)
    return PatchGrid(tuple(map(np.concatenate, zip(*found, strict=True))), watched, to_view @ shift(1, 1))


def _cut(view: np.ndarray, to_view: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """Return the pixels under a small block of patches, at one size whatever its own."""
    side = round(shape[0] * to_view[0, 0])
    crop = warp(view, to_view @ stretch((side, side), shape), (side, side))
    return resize(crop, (_PATCH_PIXELS * shape[1], _PATCH_PIXELS * shape[0]))


def _layers(
    pixels: np.ndarray, shape: tuple[int, int], features: Sequence[Features]
) -> tuple[list[np.ndarray], np.ndarray]:
    """Return (rows, columns, length) arrays, and DINOv2's class token or else the mean patch."""
    layers, class_token = [], None
    for block in features:
        if isinstance(block, Dinov2):
            blocks = [_unit(tokens) for tokens in block.tokens(pixels, *shape, CONFIG.dinov2_blocks)]
            layers += [tokens[:-1].reshape(*shape, -1) for tokens in blocks]
            class_token = blocks[-1][-1]
        elif isinstance(block, EfficientNet):
            layers.append(block.stages(pixels, *shape, CONFIG.efficientnet_stages))
        else:
            layers.append(block.cells(pixels, *shape))
    return layers, layers[0].mean(axis=(0, 1)) if class_token is None else class_token


def _tiled(
    view: np.ndarray, shape: tuple[int, int], features: Sequence[Features]
) -> tuple[list[np.ndarray], np.ndarray]:
    """Each tile has a ring of patches around it that is only context, mirrored at the edge of the view."""
    side = _PATCH_PIXELS
    whole = cv2.copyMakeBorder(
        resize(view, (side * shape[1], side * shape[0])), side, side, side, side, cv2.BORDER_REFLECT
    )
    layers: list[np.ndarray] = []
    descriptors = []
    for (top, bottom), (left, right) in product(_spans(shape[0]), _spans(shape[1])):
        tile = whole[side * top : side * (bottom + 2), side * left : side * (right + 2)]
        found, descriptor = _layers(tile, (bottom - top + 2, right - left + 2), features)
        descriptors.append(descriptor)
        layers = layers or [np.empty((*shape, block.shape[2]), np.float16) for block in found]
        for layer, part in zip(layers, found, strict=True):
            layer[top:bottom, left:right] = part[1:-1, 1:-1]
    return layers, np.mean(descriptors, axis=0)


def _spans(patches: int) -> Iterator[tuple[int, int]]:
    """Yield the start and end of each tile along one axis."""
    count = -(-patches // (CONFIG.grid_side - 2))
    return pairwise(np.linspace(0, patches, count + 1).round().astype(int).tolist())


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.sqrt(np.vecdot(vectors, vectors) + 1e-12)[..., None]
