"""The backbones as features of a whole image, or of each cell of a grid laid over it."""

from functools import lru_cache
from typing import Any

import cv2
import numpy as np

from partsight.sense.backbones.runtime import CPU, backbone_provider
from partsight.sense.backbones.sessions import session
from partsight.sense.resampling import grid_shape, resize

_DINOV2_BLOCKS = 7
_MEAN, _DEVIATION = (
    np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)[..., None, None] * 255
)


class EfficientNet:
    """Quick, and sharp on small marks and on colour."""

    whiten = True
    weight = 0.2

    def __init__(self, last_stage: int = 4) -> None:
        self._last_stage = last_stage

    def vector(self, pixels: np.ndarray) -> np.ndarray:
        maps = self._maps(pixels, *grid_shape(pixels.shape, 144))
        return np.concatenate([_mean_and_deviation(each.reshape(len(each), -1)) for each in maps])

    def cells(self, pixels: np.ndarray, rows: int, columns: int) -> np.ndarray:
        _, fine, coarse = self._maps(pixels, rows, columns)
        pooled = cv2.resize(np.ascontiguousarray(fine.transpose(1, 2, 0)), (columns, rows))
        return np.concatenate([pooled, coarse.transpose(1, 2, 0)], axis=2)

    def _maps(self, pixels: np.ndarray, rows: int, columns: int) -> list[np.ndarray]:
        network = session(
            "efficientnet", "efficientnet-b0", (1, 2, self._last_stage), provider=backbone_provider()
        )
        return _run(network, resize(pixels, (16 * columns, 16 * rows)))


class Dinov2:
    """Slower, and much steadier under changes of light and texture."""

    whiten = False  # its tokens are already layer-normalised; whitening only raises their noise
    weight = 1.0

    def vector(self, pixels: np.ndarray) -> np.ndarray:
        tokens = self.cells(pixels, *grid_shape(pixels.shape, 196))
        return _mean_and_deviation(tokens.reshape(-1, tokens.shape[2]).T)

    def cells(self, pixels: np.ndarray, rows: int, columns: int) -> np.ndarray:
        provider = backbone_provider()
        network = session("dinov2", "dinov2-small", _DINOV2_BLOCKS, provider != CPU, provider=provider)
        (tokens,) = _run(
            network, resize(pixels, (14 * columns, 14 * rows)), positions=_positions(rows, columns)
        )
        return tokens.reshape(rows, columns, -1)


def _mean_and_deviation(channels: np.ndarray) -> np.ndarray:
    mean = channels.mean(axis=1)
    centred = channels - mean[:, None]
    return np.concatenate([mean, np.sqrt(np.vecdot(centred, centred) / channels.shape[1])])


@lru_cache(maxsize=32)
def _positions(rows: int, columns: int) -> np.ndarray:
    sizes = {"rows": np.array([rows], np.int64), "columns": np.array([columns], np.int64)}
    return session("dinov2_positions", "dinov2-small").run(None, sizes)[0]


def _run(network: Any, pixels: np.ndarray, **inputs: np.ndarray) -> list[np.ndarray]:
    planes = pixels[None] if pixels.ndim == 2 else np.stack(cv2.split(pixels))
    image = planes.astype(np.float32) - _MEAN
    image *= 1 / _DEVIATION
    # One image a call: dynamic quantisation would make a score depend on the rest of its batch.
    return [each[0] for each in network.run(None, {"image": image[None], **inputs})]
