"""From raw cell features to codes in which distance means novelty."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from partsight.learn.patches.cells import LEVELS, Cells

_SHRINKAGE = 0.03


@dataclass(frozen=True)
class Encoding:
    maps: tuple[np.ndarray, ...]  # for each branch a whitening matrix, or a plain gain
    gains: tuple[float, ...]  # code levels to a deviation
    units: np.ndarray  # for each branch the usual distance between good cells, in code levels

    @classmethod
    def fit(cls, images: Sequence[Sequence[np.ndarray]], whiten: Sequence[bool]) -> "Encoding":
        """From a sample of each good image's cells, (cells, length) for each branch."""
        samples = [
            np.concatenate([_centred(image[branch]) for image in images]) for branch in range(len(whiten))
        ]
        maps, gains = zip(*map(_fit_map, samples, whiten), strict=True)
        cells = Cells.encode([_apply(each, sample) for each, sample in zip(maps, samples, strict=True)])
        first, second = cells[: len(cells) // 2], cells[len(cells) // 2 :: 4]
        units = []
        for branch in range(len(maps)):
            partners = first.values(branch, first.nearest(second, branch)[0])
            units.append(max(2, np.median(np.linalg.norm(second.values(branch) - partners, axis=1))))
        return cls(maps, gains, np.array(units, np.float32))

    @property
    def plain_branch(self) -> int | None:
        """The first that is not whitened. Whitened cells have tails too heavy for a kernel."""
        return next((branch for branch, each in enumerate(self.maps) if each.ndim == 1), None)

    def encode(self, branches: Sequence[np.ndarray]) -> tuple[Cells, np.ndarray]:
        """An image's cells less their mean, which light changes most; and its overall look, in units."""
        values = [_apply(each, _centred(raw)) for each, raw in zip(self.maps, branches, strict=True)]
        look = [
            np.concatenate([_apply(each, raw.mean(axis=0)), np.sqrt(np.square(cells).mean(axis=0))]) / unit
            for each, raw, cells, unit in zip(self.maps, branches, values, self.units, strict=True)
        ]
        # A whitened mean jumps at a little noise or a change of light, so it counts for less.
        whitened = 0.6 if all(each.ndim == 2 for each in self.maps) else 0.3
        shares = [whitened if each.ndim == 2 else 1 for each in self.maps]
        return Cells.encode(values), np.concatenate(
            [share * each for share, each in zip(shares, look, strict=True)]
        )

    def flattery(self, cells: Cells, residuals: Sequence[np.ndarray], images: int) -> np.ndarray:
        """(cells, branches): how much longer an image's residuals would be had whitening not seen it.

        It was one of `images`. Whitening shrinks most what is rare, and that is just what sets the score.
        """
        factors = np.ones((len(cells), len(self.maps)), np.float32)
        for branch, (mapping, gain, each) in enumerate(zip(self.maps, self.gains, residuals, strict=True)):
            if mapping.ndim == 2:
                values = cells.values(branch) / gain
                shares, axes = np.linalg.eigh(values.T @ values / (len(values) * images))
                along = np.square(each @ axes)
                without = along @ ((1 - 1 / images) / np.maximum(1 - shares, 0.05))
                factors[:, branch] = np.sqrt((without + 1e-6) / (along.sum(axis=1) + 1e-6))
        return factors


def whitening(covariance: np.ndarray, shrinkage: float) -> np.ndarray:
    """W such that x @ W has nearly unit covariance."""
    deviation = np.sqrt(np.diag(covariance))
    deviation = deviation + 0.01 * deviation.mean() + 1e-6
    correlation = covariance / np.outer(deviation, deviation) + shrinkage * np.eye(len(deviation))
    return (np.linalg.inv(np.linalg.cholesky(correlation)).T / deviation[:, None]).astype(np.float32)


def _centred(raw: np.ndarray) -> np.ndarray:
    return raw - raw.mean(axis=0)


def _apply(mapping: np.ndarray, values: np.ndarray) -> np.ndarray:
    return values @ mapping if mapping.ndim == 2 else values * mapping


def _fit_map(sample: np.ndarray, whiten: bool) -> tuple[np.ndarray, float]:
    mapping = whitening(sample.T @ sample / len(sample), _SHRINKAGE) if whiten else np.ones(1, np.float32)
    reach = np.quantile(np.abs(_apply(mapping, sample)).max(axis=1), 0.98)
    gain = float(LEVELS / max(reach, 1e-3))
    return mapping * gain, gain
