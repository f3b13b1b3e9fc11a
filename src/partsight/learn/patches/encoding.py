"""Patch features in a compact form: a byte for each value, and a short key to search by."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from partsight.learn.patches.config import CONFIG

KEY_ZERO = 64  # seven bits cannot overflow the 16-bit sums of CPUs without VNNI
_FITTED_PATCHES = 2600


@dataclass(frozen=True)
class Layer:
    """One layer of features of some patches. Over the good patches its variance is 1 in all."""

    codes: np.ndarray  # (patches, length) int8
    scales: np.ndarray  # (patches, 1): the value of one step of a code
    keys: np.ndarray  # (patches, key length) uint8

    def values(self, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        return self.codes[rows] * self.scales[rows]


@dataclass(frozen=True)
class Patches:
    """The encoded features of some patches, layer by layer."""

    layers: tuple[Layer, ...]

    @classmethod
    def joined(cls, parts: Sequence["Patches"]) -> "Patches":
        by_layer = zip(*(part.layers for part in parts), strict=True)
        return cls(
            tuple(
                Layer(
                    np.concatenate([layer.codes for layer in layers]),
                    np.concatenate([layer.scales for layer in layers]),
                    np.concatenate([layer.keys for layer in layers]),
                )
                for layers in by_layer
            )
        )

    def __len__(self) -> int:
        return len(self.layers[0].keys)

    def __getitem__(self, rows: np.ndarray | slice) -> "Patches":
        return Patches(
            tuple(Layer(layer.codes[rows], layer.scales[rows], layer.keys[rows]) for layer in self.layers)
        )


@dataclass(frozen=True)
class LayerEncoder:
    """Turns one layer's features into compact codes."""

    centre: np.ndarray
    gain: np.ndarray
    axes: np.ndarray  # the leading principal components, scaled so that good patches fill a key

    @classmethod
    def fit(cls, features: np.ndarray, by_channel: bool) -> "LayerEncoder":
        """Fit it to good patches. With `by_channel`, every channel is brought to the same size."""
        sample = features[:: -(-len(features) // _FITTED_PATCHES)].astype(np.float32)
        centre, (deviation, gain) = sample.mean(axis=0), deviation_and_gain(sample, by_channel)
        gain /= np.linalg.norm(gain * deviation)
        sample = (sample - centre) * gain
        axes = np.linalg.eigh(sample.T @ sample)[1][:, -CONFIG.key_length :]
        return cls(centre, gain, axes * (KEY_ZERO / max(float(np.abs(sample @ axes).max()), 1e-3)))

    def encode(self, features: np.ndarray) -> Layer:
        values = features - self.centre
        values *= self.gain
        keys = np.clip(values @ self.axes + (KEY_ZERO + 0.5), 1, 2 * KEY_ZERO - 1)
        scales = np.abs(values).max(axis=1, keepdims=True, initial=1e-6) / 127
        values /= scales
        return Layer(np.rint(values, out=values).astype(np.int8), scales, keys.astype(np.uint8))


def deviation_and_gain(features: np.ndarray, by_channel: bool) -> tuple[np.ndarray, np.ndarray]:
    """Return each channel's deviation, and the gain that evens them out, or 1 unless `by_channel`."""
    deviation = features.std(axis=0) + np.float32(1e-4)
    return deviation, 1 / (deviation + 0.05 * deviation.mean()) if by_channel else np.ones_like(deviation)


def encode(encoders: Sequence[LayerEncoder], layers: Sequence[np.ndarray]) -> Patches:
    return Patches(tuple(encoder.encode(layer) for encoder, layer in zip(encoders, layers, strict=True)))
