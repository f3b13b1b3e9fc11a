"""Whether subclasses help IHDR on ground surfaces, with the paper's search of one leaf and with ours."""

from dataclasses import replace

import numpy as np

from benchmarks.papers.case_surfaces import TAUGHT, TESTED, Patch, patches, simulated_patch, tile_patches
from partsight.learn.ihdr import ClassTree, Settings
from partsight.sense.features import Fft
from partsight.tasks.labels import is_good, superclass

ORDERS = 3  # in which the same patches are taught
WIDTHS = (1, Settings().search_width)  # a width of 1 ends the search in the first leaf
# The paper drops the subclasses and lowers the clusters of a node at once, so each is also changed alone.
TREES = ((True, 17), (False, 2), (True, 2), (False, 17))


def vectors(patch: Patch, count: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    items = patches(patch, count, seed)
    return np.stack([Fft().vector(item.image) for item in items]), np.array([item.label for item in items])


def study(name: str, teaching: Patch, testing: Patch) -> None:
    (taught, labels), (tested, truth) = vectors(teaching, TAUGHT, 1), vectors(testing, TESTED, 2)
    good = np.array([is_good(label) for label in truth])
    print(f"{name}: error (its range), false accept and false reject in percent")
    for subclasses, clusters in TREES:
        wrong = np.empty((len(WIDTHS), ORDERS, len(tested)), bool)
        for order in range(ORDERS):
            tree = ClassTree(Settings(clusters))
            for index in np.random.default_rng(order).permutation(len(taught)):
                tree.learn(taught[index], labels[index] if subclasses else superclass(labels[index]))
            for row, width in enumerate(WIDTHS):
                tree.settings = replace(tree.settings, search_width=width)
                wrong[row, order] = [is_good(tree.query(vector).label) for vector in tested] != good
        for width, percent in zip(WIDTHS, 100.0 * wrong, strict=True):
            errors = percent.mean(axis=1)
            print(
                f"  subclasses {subclasses!s:5} clusters {clusters:2} width {width:3}: {errors.mean():.1f}"
                f" ({errors.min():.1f} to {errors.max():.1f}),"
                f" {percent[:, ~good].mean():.1f}, {percent[:, good].mean():.1f}",
                flush=True,
            )


if __name__ == "__main__":
    study("simulated", simulated_patch, simulated_patch)
    study("magnetic tile", tile_patches("teach"), tile_patches("test"))
