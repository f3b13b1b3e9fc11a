"""How well the anomaly maps and the outlines match the labelled masks, pixel by pixel."""

from typing import NamedTuple

import numpy as np

from partsight.evaluation.metrics import weighted_auroc

# Scores that are not negative sort as their bits do. Without the last 14, they are binned to 0.2%.
_DROPPED_BITS = 14
_BINS = 2 ** (31 - _DROPPED_BITS)


class PixelScores(NamedTuple):
    """Figures over the pixels of all the good images, and of the bad ones that have masks."""

    auroc: float
    iou: float
    images: int


class PixelTally:
    """Histograms of the scores inside and outside the masks. Its size does not depend on the images."""

    def __init__(self) -> None:
        self._counts = np.zeros((2, _BINS), np.int64)
        self._intersection = self._union = self._images = 0

    def add(self, scores: np.ndarray, found: np.ndarray, truth: np.ndarray) -> None:
        """Count one image, given its float32 anomaly map and the bool masks of the job and of the labels."""
        bins = np.abs(scores).view(np.int32) >> _DROPPED_BITS
        inside = np.bincount(bins[truth], minlength=_BINS)
        self._counts += [np.bincount(bins.ravel(), minlength=_BINS) - inside, inside]
        self._intersection += int(np.count_nonzero(found & truth))
        self._union += int(np.count_nonzero(found | truth))
        self._images += 1

    def scores(self) -> PixelScores | None:
        """Return the figures, or None unless there were pixels both inside and outside a mask."""
        if not self._counts.any(axis=1).all():
            return None
        is_defect, bins = np.nonzero(self._counts)
        auroc = weighted_auroc(is_defect, bins, self._counts[is_defect, bins])
        return PixelScores(auroc, float(self._intersection / self._union), self._images)
