"""A job's default classifier, kernel ridge, as the dense LIRA benchmarks use it."""

import numpy as np


def ridge_predict(taught: np.ndarray, labels: np.ndarray, tested: np.ndarray) -> np.ndarray:
    spread = taught.std(axis=0)
    rows = (np.vstack([taught, tested]) - taught.mean(axis=0)) / (spread + 0.1 * spread.mean())
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    among_taught, to_taught = np.split(np.exp(rows @ rows[: len(taught)].T - 1), [len(taught)])
    classes = np.unique(labels)
    targets = (labels[:, None] == classes) - 1 / len(classes)
    return classes[
        (to_taught @ np.linalg.solve(among_taught + 0.01 * np.eye(len(taught)), targets)).argmax(1)
    ]
