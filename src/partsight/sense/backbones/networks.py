"""The backbones as features of a whole image, or of each cell of a grid laid over it."""

from functools import cache
from typing import Any

import cv2
import numpy as np

from partsight.sense.backbones.runtime import start_session
from partsight.sense.backbones.weights import load_tensors
from partsight.sense.resampling import grid_shape, resize

_MEAN, _DEVIATION = (
    np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)[..., None, None] * 255
)


class EfficientNet:
    """Quick, and sharp on small marks and on colour."""

    whiten = True
    weight = 0.2

    def vector(self, pixels: np.ndarray) -> np.ndarray:
        rows, columns = grid_shape(pixels.shape, 144)
        maps = _run("efficientnet-b0", resize(pixels, (16 * columns, 16 * rows)))
        return np.concatenate([_mean_and_deviation(each.reshape(len(each), -1)) for each in maps])

    def cells(self, pixels: np.ndarray, rows: int, columns: int) -> np.ndarray:
        _, fine, coarse = _run("efficientnet-b0", resize(pixels, (16 * columns, 16 * rows)))
        pooled = cv2.resize(np.ascontiguousarray(fine.transpose(1, 2, 0)), (columns, rows))
        return np.concatenate([pooled, coarse.transpose(1, 2, 0)], axis=2)


class Dinov2:
    """Slower, and much steadier under changes of light and texture."""

    whiten = False  # its tokens are already layer-normalised; whitening only raises their noise
    weight = 1.0

    def vector(self, pixels: np.ndarray) -> np.ndarray:
        tokens = self.cells(pixels, *grid_shape(pixels.shape, 196))
        return _mean_and_deviation(tokens.reshape(-1, tokens.shape[2]).T)

    def cells(self, pixels: np.ndarray, rows: int, columns: int) -> np.ndarray:
        (tokens,) = _run("dinov2-small", resize(pixels, (14 * columns, 14 * rows)))
        return tokens.reshape(rows, columns, -1)


def _mean_and_deviation(channels: np.ndarray) -> np.ndarray:
    mean = channels.mean(axis=1)
    centred = channels - mean[:, None]
    return np.concatenate([mean, np.sqrt(np.vecdot(centred, centred) / channels.shape[1])])


def _run(name: str, pixels: np.ndarray) -> list[np.ndarray]:
    planes = pixels[None] if pixels.ndim == 2 else np.stack(cv2.split(pixels))
    image = (planes.astype(np.float32) - _MEAN) * (1 / _DEVIATION)
    # One image a call: dynamic quantisation would make a score depend on the rest of its batch.
    return [each[0] for each in _session(name).run(None, {"image": image[None]})]


@cache
def _session(name: str) -> Any:
    from partsight.sense.backbones.architectures import dinov2, efficientnet

    tensors = load_tensors(name)
    return start_session(dinov2(tensors, 8) if name == "dinov2-small" else efficientnet(tensors, (1, 2, 4)))
