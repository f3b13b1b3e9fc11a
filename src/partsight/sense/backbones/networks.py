"""The backbones as features of a whole image, or of each patch of a grid laid over it."""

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
    """EfficientNet-B0, which is quick, and sensitive to small marks and to colour."""

    def vector(self, pixels: np.ndarray) -> np.ndarray:
        """Return the mean and deviation of each channel over the whole image."""
        maps = self.maps(pixels, *grid_shape(pixels.shape, 144), stages=(1, 2, 4))
        return np.concatenate([_mean_and_deviation(stage.reshape(len(stage), -1)) for stage in maps])

    def cells(self, pixels: np.ndarray, rows: int, columns: int) -> np.ndarray:
        """Return the features of each patch, as a (rows, columns, channels) array."""
        return self.stages(pixels, rows, columns, (2, 4))

    def stages(self, pixels: np.ndarray, rows: int, columns: int, stages: tuple[int, ...]) -> np.ndarray:
        """Return the outputs of these stages side by side, as a (rows, columns, channels) array."""
        maps = (stage.transpose(1, 2, 0) for stage in self.maps(pixels, rows, columns, stages))
        return np.concatenate([cv2.resize(stage, (columns, rows)) for stage in maps], axis=2)

    def maps(self, pixels: np.ndarray, rows: int, columns: int, stages: tuple[int, ...]) -> list[np.ndarray]:
        """Return the output of each of these stages, as a (channels, rows, columns) array of its own size."""
        network = session("efficientnet", "efficientnet-b0", stages, provider=backbone_provider())
        return _run(network, resize(pixels, (16 * columns, 16 * rows)))


class Dinov2:
    """DINOv2-S, which is slower, and much steadier under changes of light and texture."""

    def vector(self, pixels: np.ndarray) -> np.ndarray:
        """Return the mean and deviation of each channel over the whole image."""
        tokens = self.cells(pixels, *grid_shape(pixels.shape, 196))
        return _mean_and_deviation(tokens.reshape(-1, tokens.shape[2]).T)

    def cells(self, pixels: np.ndarray, rows: int, columns: int) -> np.ndarray:
        """Return the features of each patch, as a (rows, columns, channels) array."""
        return self.tokens(pixels, rows, columns, (_DINOV2_BLOCKS,))[0][:-1].reshape(rows, columns, -1)

    def tokens(
        self, pixels: np.ndarray, rows: int, columns: int, blocks: tuple[int, ...]
    ) -> list[np.ndarray]:
        """Return the tokens after each of these blocks, in reading order and with the class token last."""
        provider = backbone_provider()
        network = session("dinov2", "dinov2-small", blocks, provider != CPU, provider=provider)
        return _run(network, resize(pixels, (14 * columns, 14 * rows)), positions=_positions(rows, columns))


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
    return [output[0] for output in network.run(None, {"image": image[None], **inputs})]
