"""IHDR on MNIST pixels, learned one by one, against scikit-learn's exact nearest neighbour.

PARTSIGHT_DATA=... python benchmarks/ihdr_mnist.py accuracy|speed
"""

import argparse
import gzip
import os
import time
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
from sklearn.neighbors import KNeighborsClassifier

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
    small, tree = ClassTree(), ClassTree()
    for row in range(SMALL):  # also loads the compiled code
        small.learn(x[row], labels[row])
    lessons = seconds_each(lambda row: tree.learn(x[row], labels[row]), range(len(x)))
    exact = KNeighborsClassifier(1, algorithm="brute").fit(x, labels)
    # In alternating rounds, so that a busy moment falls on all three alike.
    rounds = [
        [
            np.median(seconds_each(small.query, batch)),
            np.median(seconds_each(tree.query, batch)),
            np.median(seconds_each(exact.predict, batch[:5, None])),
        ]
        for batch in np.split(test_x, 10)
    ]
    small_query, query, exact_query = np.median(rounds, axis=0)
    lesson, copy = lessons[-5000:].mean(), np.median(seconds_each(ClassTree.copy, [tree] * 100))
    print(f"one exact query: {exact_query * 1e3:.1f} ms")
    print(f"one IHDR query: {query * 1e6:.0f} µs, {exact_query / query:.0f}x faster")
    print(f"query time from {SMALL} to {len(x)} samples: {query / small_query:.2f}x")
    print(f"a lesson, mean of the last 5000: {lesson * 1e6:.0f} µs, {exact_query / lesson:.0f}x faster")
    print(f"slowest lesson: {lessons.max() / exact_query:.1f} exact queries; a copy: {copy * 1e6:.1f} µs")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=["accuracy", "speed"])
    if parser.parse_args().measure == "accuracy":
        accuracy(*read_digits("train"), *read_digits("t10k"))
    else:
        speed(*read_digits("train"), read_digits("t10k")[0])
