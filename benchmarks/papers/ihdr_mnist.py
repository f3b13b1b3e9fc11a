"""IHDR on MNIST pixels, learned one by one, against scikit-learn's exact nearest neighbour.

PARTSIGHT_DATA=... python -m benchmarks.papers.ihdr_mnist accuracy|speed
"""

import argparse
import gzip
import os
import time
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
from sklearn.neighbors import KNeighborsClassifier
from threadpoolctl import threadpool_limits

from partsight.estimators import IHDRClassifier
from partsight.learn.ihdr import ClassTree

SMALL = 600


def read_digits(split: str) -> tuple[np.ndarray, np.ndarray]:
    def read(name: str, header: int) -> np.ndarray:
        path = Path(os.environ["PARTSIGHT_DATA"], "mnist", f"{split}-{name}-ubyte.gz")
        return np.frombuffer(gzip.decompress(path.read_bytes()), np.uint8, offset=header)

    return read("images-idx3", 16).reshape(-1, 784).astype(np.float32), read("labels-idx1", 8).astype(str)


def seconds_each(call: Callable, inputs: Iterable) -> np.ndarray:
    stamps = [time.perf_counter()]
    for item in inputs:
        call(item)
        stamps.append(time.perf_counter())
    return np.diff(stamps)


def exact_seconds(exact: KNeighborsClassifier, queries: np.ndarray, threads: int | None) -> float:
    with threadpool_limits(threads):
        return np.median(seconds_each(exact.predict, queries[:, None]))


def accuracy(x: np.ndarray, labels: np.ndarray, test_x: np.ndarray, test_labels: np.ndarray) -> None:
    exact = KNeighborsClassifier(1, algorithm="brute").fit(x, labels)
    print(f"exact nearest neighbour: {exact.score(test_x, test_labels):.2%}")
    for name, order in [("as published", range(len(x))), ("sorted by class", labels.argsort(kind="stable"))]:
        tree = ClassTree()
        for row in order:
            tree.learn(x[row], labels[row])
        right = np.mean([tree.query(row).label for row in test_x] == test_labels)
        recall = np.mean([tree.query(row).distance == 0 for row in x])
        print(f"IHDR, {name}: {right:.2%}; depth {tree.depth}; taught samples found again: {recall:.2%}")


def speed(x: np.ndarray, labels: np.ndarray, test_x: np.ndarray) -> None:
    small, large = IHDRClassifier().fit(x[:SMALL], labels[:SMALL]), IHDRClassifier()
    batches = zip(np.split(x, 12), np.split(labels, 12), strict=True)
    lesson = seconds_each(lambda batch: large.partial_fit(*batch), batches)[-1] / (len(x) / 12)
    exact = KNeighborsClassifier(1, algorithm="brute").fit(x, labels)
    # Each is given its best round, so that a busy moment counts against none.
    rounds = [
        [
            *(np.median(seconds_each(model.tree_.query, batch)) for model in (small, large)),
            *(np.median(seconds_each(model.predict, batch[:, None])) for model in (small, large)),
            min(exact_seconds(exact, batch[:3], threads) for threads in (1, None)),
        ]
        for batch in np.split(test_x[:4000], 8)
    ]
    *ours, peer = np.min(rounds, axis=0)
    print(f"one exact query: {peer * 1e3:.1f} ms")
    for name, (few, many) in [("ClassTree.query", ours[:2]), ("IHDRClassifier.predict", ours[2:])]:
        print(
            f"{name}: {many * 1e6:.0f} µs, {peer / many:.0f}x faster; {many / few:.1f}x its time at {SMALL}"
        )
    print(f"a lesson, mean of the last 5000: {lesson * 1e6:.0f} µs, {peer / lesson:.0f}x faster")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=["accuracy", "speed"])
    if parser.parse_args().measure == "accuracy":
        accuracy(*read_digits("train"), *read_digits("t10k"))
    else:
        speed(*read_digits("train"), read_digits("t10k")[0])
