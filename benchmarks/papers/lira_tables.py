"""The texture paper's Tables 1 to 3 and its sweep of the reserve, for published and dense LIRA.

Each run draws new units and a new split of 20 images a class. Within a run the rows share codes.
"""

import argparse
from collections import defaultdict
from functools import cache
from typing import NamedTuple

import cv2
import numpy as np

from benchmarks.papers.lira_ridge import ridge_predict
from benchmarks.real_images import read_classes
from partsight.learn.perceptron import Perceptron, Training, winners
from partsight.sense.lira.coder import encode
from partsight.sense.lira.codes import Codes
from partsight.sense.lira.dense import DenseLira
from partsight.sense.lira.distortions import distort, distortions
from partsight.sense.lira.mask import Wiring, draw_mask
from partsight.simulator.finishes import FINISHES, draw_finish

SETS = ("finishes", "neu-steel", "kth-tips")
PER_CLASS = 20
COPIES = distortions(8)  # the first five are those of recognition
UNITS_PER_DENSE_UNIT = 1000  # so that the two defaults stand side by side


class Row(NamedTuple):
    units: int = 512_000
    train_shifts: int = 8
    recognition_shifts: int = 4
    taught: int = 10
    reserve: float = 0.3


TABLES = {
    "units": {f"{units:,}": Row(units=units) for units in (64_000, 128_000, 256_000, 512_000)},
    "shifts in training, recognition": {
        f"{train}, {test}": Row(train_shifts=train, recognition_shifts=test)
        for train in (0, 8)
        for test in (0, 4)
    },
    "taught / tested": {f"{n} / {PER_CLASS - n}": Row(taught=n) for n in (2, 4, 6, 8, 10)},
    "reserve": {f"{reserve}": Row(reserve=reserve) for reserve in (0.0, 0.1, 0.2, 0.3, 0.4, 0.5)},
}


def load(name: str) -> np.ndarray:
    """Return a (classes, 20, height, width) array."""
    if name == "finishes":
        random = np.random.default_rng(0)
        return np.array([[draw_finish(finish, random) for _ in range(PER_CLASS)] for finish in FINISHES])
    return np.array(
        [[cv2.resize(i, (200, 200)) for i in images] for images in read_classes(name, "teach", PER_CLASS)]
    )


class Run:
    """One draw of units and of the split. Each method gives the labels of the tested images."""

    def __init__(self, classes: np.ndarray, seed: int) -> None:
        self.seed, self.images = seed, np.concatenate(classes)
        self.labels = np.arange(len(classes)).repeat(PER_CLASS)
        self.ranks = np.random.default_rng(seed).random(classes.shape[:2]).argsort(axis=1).ravel()
        self.codes, self.vectors = cache(self._codes), cache(self._vectors)
        self.vector_codes = cache(self._vector_codes)

    def published(self, row: Row) -> np.ndarray:
        return self._perceptron(self.codes(row.units), len(COPIES), row)

    def dense(self, row: Row) -> np.ndarray:
        """Test dense LIRA with kernel ridge. Sliding covers every shift, so only Table 2 adds copies."""
        return self._ridge(row, 1, 1)

    def dense_shifted(self, row: Row) -> np.ndarray:
        return self._ridge(row, row.train_shifts + 1, row.recognition_shifts + 1)

    def dense_with_reserve(self, row: Row) -> np.ndarray:
        """Test the reserve with LIRA's own units and rule on the dense features, as kernel ridge has none."""
        return self._perceptron(self.vector_codes(row.taught), 1, row)

    def _codes(self, units: int) -> Codes:
        return encode(draw_mask(self.images.shape[1:], Wiring(units), self.seed), self.images, COPIES)

    def _vectors(self, units: int, copy: int) -> np.ndarray:
        dense = DenseLira(units // UNITS_PER_DENSE_UNIT, seed=self.seed)
        return np.array([dense(distort(image, COPIES[copy])) for image in self.images])

    def _vector_codes(self, taught: int) -> Codes:
        vectors = self.vectors(Row().units, 0)
        known = vectors[self.ranks < taught]
        spread = known.std(axis=0)
        scores = (vectors - known.mean(axis=0)) / (spread + 0.1 * spread.mean())
        pictures = (96 + 64 * scores[:, None]).clip(0, 255).astype(np.uint8)
        return encode(draw_mask(pictures.shape[1:], Wiring(window=pictures.shape[1:]), self.seed), pictures)

    def _perceptron(self, codes: Codes, copies: int, row: Row) -> np.ndarray:
        taught, perceptron = self.ranks < row.taught, Perceptron(row.units)
        samples = np.arange(len(codes)).reshape(-1, copies)[taught, : row.train_shifts + 1].ravel()
        training, random = Training(row.reserve, stop_at=0), np.random.default_rng(self.seed)
        perceptron.train(codes, self.labels.repeat(copies), training, random, samples)
        excitations = perceptron.excitations(codes).reshape(len(taught), copies, -1)
        return winners(excitations[~taught, : row.recognition_shifts + 1].sum(axis=1))

    def _ridge(self, row: Row, train_copies: int, test_copies: int) -> np.ndarray:
        taught = self.ranks < row.taught
        return ridge_predict(
            np.vstack([self.vectors(row.units, copy)[taught] for copy in range(train_copies)]),
            np.tile(self.labels[taught], train_copies),
            np.mean([self.vectors(row.units, copy)[~taught] for copy in range(test_copies)], axis=0),
        )


DENSE_METHODS = (Run.dense, Run.dense_shifted, Run.dense, Run.dense_with_reserve)  # one for each table


def measure(name: str, runs: int) -> dict[tuple[str, str], list[float]]:
    """Return the percent correct of published and dense LIRA, for each table and row."""
    classes, correct, sizes = load(name), defaultdict(list), []
    confusions = np.zeros((len(classes),) * 2, int)
    for seed in range(runs):
        run = Run(classes, seed)
        published = cache(run.published)
        for (table, rows), dense in zip(TABLES.items(), DENSE_METHODS, strict=True):
            for title, row in rows.items():
                truth = run.labels[run.ranks >= row.taught]
                correct[table, title].append(
                    [np.mean(published(row) == truth), np.mean(dense(run, row) == truth)]
                )
        np.add.at(confusions, (run.labels[run.ranks >= Row().taught], run.dense(Row())), 1)
        sizes.append(run.codes(Row().units).sizes)
        run.codes.cache_clear()
    activity, empty = np.mean(sizes) / Row().units ** 0.5, np.mean(np.equal(sizes, 0))
    print(f"{name}: c = {activity:.2f}, {empty:.1%} empty codes")
    print(f"dense LIRA's confusions (a row for each true class):\n{confusions}", flush=True)
    return {key: list(100 * np.mean(pairs, axis=0)) for key, pairs in correct.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=50)
    parser.add_argument("--sets", nargs="+", choices=SETS, default=SETS)
    args = parser.parse_args()
    results = [measure(name, args.runs) for name in args.sets]
    for table, rows in TABLES.items():
        print(f"\n| {table} |", *(f"{name} | dense |" for name in args.sets))
        for title in rows:
            print(f"| {title} |", *(f"{score:.1f} |" for result in results for score in result[table, title]))


if __name__ == "__main__":
    main()
