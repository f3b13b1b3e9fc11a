"""Training a counter: kernel ridge regression from backbone features to a bump on each thing's centre."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import scipy  # loads scipy.spatial on first use, which other kinds of task need not wait for

from partsight.learn.counting.augmentation import Scene, views_of
from partsight.learn.counting.counter import Counter, Kernel, zoomed
from partsight.learn.counting.peaks import Peaks, find_peaks, match
from partsight.sense.dense_features import STRIDE, dense_features
from partsight.sense.resampling import stretch, transform

THING_SIZE = 40  # pixels at the working scale: the side of a square with a typical box's area
MOST_PIXELS = 2.5e6  # of a frame at the working scale

_PITCH = 24  # pixels that the working scale leaves between close neighbours
_BUMP = 8  # pixels, the standard deviation of the target round a centre
_VIEWS, _FEWEST_VIEWS = 48, 3  # in all, and of each image
_PROTOTYPES = 384  # drawn at random, and as many again where the first fit errs
_BACKGROUND_ROWS = 5000
_PENALTY = 0.03
_FOLDS = 3
_CORRECTIONS = 3  # further fits that stress what is still wrong in the taught images
_THRESHOLDS = (0.3, 0.55)


@dataclass(frozen=True)
class Training:
    """A counter, and how many things it finds in each of its images."""

    counter: Counter
    missed: tuple[int, ...]
    false: tuple[int, ...]
    held_out_counts: tuple[int, ...]  # with each image left out; empty if too few images show a thing


@dataclass
class _Sample:
    """The features of a taught image or of a view of it, and what the regression is to give for them."""

    features: np.ndarray
    centres: np.ndarray
    fold: int
    is_taught: bool

    def __post_init__(self) -> None:
        self.targets = self.bumps(self.centres)
        self.emphasis = np.zeros_like(self.targets)  # each cell's weight in the fit

    def bumps(self, centres: np.ndarray) -> np.ndarray:
        cells = STRIDE * np.indices(self.features.shape[:2]).reshape(2, -1).T[:, ::-1]
        return np.exp(-((scipy.spatial.KDTree(centres).query(cells)[0] / _BUMP) ** 2) / 2).astype(np.float32)

    def heat(self, kernel: Kernel, weights: np.ndarray) -> np.ndarray:
        return kernel(kernel.normalised(self.features)) @ weights

    def peaks(self, kernel: Kernel, weights: np.ndarray, spacing: float) -> Peaks:
        return find_peaks(self.heat(kernel, weights).reshape(self.features.shape[:2]), spacing)


def working_zoom(boxes: Sequence[np.ndarray], frame_pixels: int) -> float:
    """Return the factor by which images are resized, given each image's (n, 4) boxes."""
    zoom = THING_SIZE / np.median(np.sqrt(np.vstack(boxes)[:, 2:].prod(axis=1)))
    zoom = np.clip(_PITCH / _closest(boxes), zoom, 2 * zoom)
    return float(min(zoom, (MOST_PIXELS / frame_pixels) ** 0.5))


def train(images: Iterable[np.ndarray], boxes: Sequence[np.ndarray], zoom: float) -> Training:
    """Learn from uint8 images and the (n, 4) boxes of all the things in each. One at least has a box."""
    rng, sizes = np.random.default_rng(0), np.vstack(boxes)[:, 2:]
    spacing = max(STRIDE, zoom * min(0.45 * np.median(sizes.min(axis=1)), 0.7 * _closest(boxes)))
    by_image = sum(map(bool, map(len, boxes))) > 1
    samples = _samples(images, boxes, zoom, by_image, rng)
    regression = _Regression(samples, rng)
    regression.add_hard_cells()
    held_out = regression.held_out_peaks(spacing)
    threshold = _threshold(samples, held_out)
    taught = [sample for sample in samples if sample.is_taught]
    for remaining in reversed(range(_CORRECTIONS + 1)):
        weights = regression.solve()
        mistakes = [
            _mistakes(sample, sample.peaks(regression.kernel, weights, spacing), threshold)
            for sample in taught
        ]
        if not (remaining and any(len(points) for pair in mistakes for points in pair)):
            break
        regression.stress(taught, [np.vstack(pair) for pair in mistakes])
    width, height = np.median(sizes, axis=0).tolist()
    counts = [
        len(peaks.above(threshold).scores)
        for sample, peaks in zip(samples, held_out, strict=True)
        if sample.is_taught
    ]
    return Training(
        Counter(zoom, (width, height), float(spacing), regression.kernel, weights, threshold),
        tuple(len(missed) for missed, _ in mistakes),
        tuple(len(false) for _, false in mistakes),
        tuple(counts) if by_image else (),
    )


def _centres(boxes: np.ndarray) -> np.ndarray:
    return boxes[:, :2] + (boxes[:, 2:] - 1) / 2


def _closest(boxes: Sequence[np.ndarray]) -> float:
    """Return the distance between close neighbours. A quantile, so that one stray box does not set it."""
    gaps = [
        scipy.spatial.KDTree(centres).query(centres, [2])[0]
        for centres in map(_centres, boxes)
        if len(centres) > 1
    ]
    return max(1.0, float(np.quantile(np.vstack(gaps), 0.2))) if gaps else np.inf


def _samples(
    images: Iterable[np.ndarray],
    boxes: Sequence[np.ndarray],
    zoom: float,
    by_image: bool,
    rng: np.random.Generator,
) -> list[_Sample]:
    """With `by_image`, a fold holds whole images. Otherwise the views are dealt out among the folds."""
    samples = []
    ranks = np.argsort(np.argsort([-len(own) for own in boxes], kind="stable"))
    for image, own, rank in zip(images, boxes, ranks, strict=True):
        pixels = zoomed(image, zoom)
        scene = Scene(pixels, transform(stretch(image.shape, pixels.shape), _centres(own)))
        views = views_of(scene, own[:, 2:] * zoom, max(_FEWEST_VIEWS, _VIEWS // len(boxes)), rng)
        for index, view in enumerate([scene, *views]):
            features = dense_features(view.pixels).astype(np.float16)
            samples.append(
                _Sample(features, view.centres, (rank if by_image else index) % _FOLDS, index == 0)
            )
    return samples


class _Regression:
    """Ridge regression on a few hundred prototypes (the Nyström method), and on the cells that matter."""

    def __init__(self, samples: Sequence[_Sample], rng: np.random.Generator) -> None:
        self._samples, self._rng = samples, rng
        share = _BACKGROUND_ROWS / sum(len(sample.targets) for sample in samples)
        for sample in samples:
            sample.emphasis[(sample.targets > 0.02) | (rng.random(len(sample.targets)) < share)] = 1
        features = np.vstack([self._cells(sample, sample.emphasis > 0) for sample in samples]).astype(
            np.float32
        )
        self.kernel = Kernel(features.mean(axis=0), 1 / (features.std(axis=0) + 1e-3), features[:0])
        self._prototype_folds = np.empty(0, int)
        self._add_prototypes([sample.emphasis * (sample.targets + 0.1) for sample in samples], _PROTOTYPES)

    def solve(self, without: int | None = None) -> np.ndarray:
        """Return the prototypes' weights. A fold that is left out gives neither cells nor prototypes."""
        used, sums = (
            self._prototype_folds != without,
            [pair for fold, pair in self._sums.items() if fold != without],
        )
        gram, moments = (np.sum(terms, axis=0) for terms in zip(*sums, strict=True))
        gram += _PENALTY * self.kernel(self.kernel.prototypes)
        gram = gram[np.ix_(used, used)] + 1e-4 * np.eye(used.sum())
        weights = np.zeros(len(used), np.float32)
        weights[used] = np.linalg.solve(gram, moments[used])
        return weights

    def add_hard_cells(self) -> None:
        """Take in the cells on which the present fit errs, which are mostly lookalikes."""
        weights = self.solve()
        errors = [abs(sample.heat(self.kernel, weights).clip(0) - sample.targets) for sample in self._samples]
        for sample, error in zip(self._samples, errors, strict=True):
            sample.emphasis[error > 0.05] = 1
        self._add_prototypes([error**2 for error in errors], _PROTOTYPES)

    def stress(self, taught: Sequence[_Sample], places: Sequence[np.ndarray]) -> None:
        """Give more weight to the cells round these places of each taught image, and make them prototypes."""
        near = {id(sample): sample.bumps(points) > 0.3 for sample, points in zip(taught, places, strict=True)}
        for sample in taught:
            sample.emphasis[near[id(sample)]] = 5 * np.maximum(sample.emphasis[near[id(sample)]], 1)
        self._add_prototypes([near.get(id(sample), 0 * sample.targets) for sample in self._samples], 48)

    def held_out_peaks(self, spacing: float) -> list[Peaks]:
        """Return each sample's peaks under the fit that leaves its fold out."""
        weights = {fold: self.solve(fold) for fold in self._sums}
        return [sample.peaks(self.kernel, weights[sample.fold], spacing) for sample in self._samples]

    def _cells(self, sample: _Sample, chosen: np.ndarray) -> np.ndarray:
        return sample.features.reshape(len(chosen), -1)[chosen]

    def _add_prototypes(self, odds: Sequence[np.ndarray], count: int) -> None:
        """Draw cells by their odds, and sum the normal equations of each fold afresh."""
        chances = np.concatenate(odds).astype(float)
        drawn = np.zeros(len(chances), bool)
        drawn[
            self._rng.choice(
                len(chances), min(count, int(np.count_nonzero(chances))), False, chances / chances.sum()
            )
        ] = True
        by_sample = list(
            zip(self._samples, np.split(drawn, np.cumsum(list(map(len, odds)))[:-1]), strict=True)
        )
        rows = self.kernel.normalised(np.vstack([self._cells(*pair) for pair in by_sample]))
        self.kernel = replace(self.kernel, prototypes=np.vstack([self.kernel.prototypes, rows]))
        folds = [np.full(own.sum(), sample.fold) for sample, own in by_sample]
        self._prototype_folds = np.concatenate([self._prototype_folds, *folds])
        self._sums: dict[int, tuple[np.ndarray, np.ndarray]] = {}
        for sample in self._samples:
            used = sample.emphasis > 0
            roots = np.sqrt(sample.emphasis[used].astype(float))
            values = self.kernel(self.kernel.normalised(self._cells(sample, used))) * roots[:, None]
            gram, moments = self._sums.get(sample.fold, (0, 0))
            self._sums[sample.fold] = (
                gram + values.T @ values,
                moments + values.T @ (roots * sample.targets[used]),
            )


def _threshold(samples: Sequence[_Sample], held_out: Sequence[Peaks]) -> float:
    """Return the middle between the weak true peaks and the strong false ones, leaving out a few of each."""
    true: list[float] = []
    false: list[float] = []
    for sample, peaks in zip(samples, held_out, strict=True):
        scores, rest = match(peaks, sample.centres)
        # A thing that the edge of a view cuts may be found or not.
        low, high = 2 * STRIDE, STRIDE * (np.array(sample.features.shape[1::-1]) - 3)
        for found, points, values in ((true, sample.centres, scores), (false, *rest)):
            found += values[sample.is_taught | ((points >= low) & (points <= high)).all(axis=1)].tolist()
    skipped = len(true) // 10
    weak, strong = sorted(true)[skipped], sorted(false + [0.0] * (skipped + 1))[-skipped - 1]
    # The examples cannot show every lookalike, so half of a usual peak is asked for in any case.
    return float(np.clip(np.maximum(weak + strong, np.median(true)) / 2, *_THRESHOLDS))


def _mistakes(sample: _Sample, peaks: Peaks, threshold: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the places of the things that are missed, and of the false ones."""
    scores, false = match(peaks.above(threshold), sample.centres)
    return sample.centres[scores == 0], false.points
