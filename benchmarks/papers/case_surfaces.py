"""Case 1: defects on ground metal, with 12 good and 5 defective bands of orientation (Table 4A)."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from benchmarks.papers.case_common import CLASSIFY, IHDR_FFT, cost, row, tried
from benchmarks.real_images import data_folder
from partsight import read_image
from partsight.act.collect import even_bands
from partsight.evaluation.metrics import sorting_rates
from partsight.evaluation.summary import Evaluation
from partsight.images import to_grey
from partsight.jobs.importers.folders import find_examples
from partsight.jobs.lessons import Item
from partsight.simulator.metal import FLAW_KINDS
from partsight.simulator.scene import ground_patch
from partsight.tasks.labels import is_good, superclass

SIDE = 64
BANDS = even_bands(15, "good", 180) + even_bands(36, "defect", 180)
TAUGHT, TESTED = 75, 30  # of each band
Patch = Callable[[np.random.Generator, float, bool], np.ndarray]  # from an angle, and whether it is sound


def patches(patch: Patch, count: int, seed: int) -> list[Item]:
    rng = np.random.default_rng(seed)
    return [
        Item(patch(rng, band.centre + band.width * rng.uniform(-0.5, 0.5), is_good(band.label)), band.label)
        for _ in range(count)
        for band in BANDS
    ]


def simulated_patch(rng: np.random.Generator, angle: float, sound: bool) -> np.ndarray:
    """Return a patch of a new piece."""
    flaw = None if sound else str(rng.choice(FLAW_KINDS))
    return ground_patch(angle, flaw, side=SIDE, seed=int(rng.integers(2**31))).image


def tile_patches(half: str) -> Patch:
    """Return a source of patches from anywhere on a good tile, or around a point of a defect."""
    tiles = find_examples([data_folder("magnetic-tile") / half])
    grey = cache(lambda path: to_grey(read_image(Path(path))))
    good = [tile for tile in tiles if tile.label == "good"]
    bad = [tile for tile in tiles if tile.label != "good" and tile.mask and grey(tile.mask).max() > 127]

    def patch(rng: np.random.Generator, angle: float, sound: bool) -> np.ndarray:
        pool = good if sound else bad
        tile = pool[rng.integers(len(pool))]
        image = grey(tile.image)
        y, x = rng.integers(image.shape) if sound else rng.choice(np.argwhere(grey(tile.mask) > 127))
        matrix = cv2.getRotationMatrix2D((float(x), float(y)), angle, 1)
        matrix[:, 2] += SIDE / 2 - np.array([x, y])
        return cv2.warpAffine(image, matrix, (SIDE, SIDE), borderMode=cv2.BORDER_REFLECT)

    return patch


def without_subclass(item: Item) -> Item:
    return replace(item, label=superclass(item.label))


def mean_only(item: Item) -> Item:
    """Return the item made flat, but for one grey level that carries the fraction of the mean."""
    level, rest = divmod(int(item.image.sum()), item.image.size)
    brighter = np.random.default_rng(0).permutation(item.image.size).reshape(item.image.shape) < rest
    return replace(item, image=(level + brighter).astype(np.uint8))


def equal_mean(item: Item) -> Item:
    return replace(item, image=(item.image + 128.0 - item.image.mean()).round().clip(0, 255).astype(np.uint8))


def errors(truth: list[str], answers: list[str]) -> str:
    rates = sorting_rates(truth, answers, {"good"})
    return (
        f"error {rates.error.value:6.2%}, false accept {rates.false_accept.value:6.2%}, "
        f"false reject {rates.false_reject.value:6.2%}"
    )


def figures(evaluation: Evaluation) -> str:
    """By the best label, since the paper's system has no `review`; then by the verdict."""
    trials, rates = evaluation.trials, evaluation.rates
    forced = errors([trial.truth for trial in trials], [trial.label or "" for trial in trials])
    by_verdict = f"{rates.error.value:.2%}, false accept {rates.false_accept.value:.2%}"
    return f"{forced}; with review as a reject {by_verdict}; {cost(evaluation)}"


def study(teach: list[Item], test: list[Item], detector: bool) -> None:
    row("default classifier", figures(tried(teach, test, **CLASSIFY)))
    for name, change, paper in (
        ("original", replace, "3.36%, 2.86%, 3.57%"),
        ("no subclasses", without_subclass, "8.00%, 21.43%, 2.38%"),
        ("mean only", mean_only, "13.50%, 4.29%, 19.64%"),
        ("equal means", equal_mean, "10.10%, 30.00%, 1.79%"),
    ):
        changed = [list(map(change, items)) for items in (teach, test)]
        row(f"FFT and IHDR, {name}", figures(tried(*changed, **IHDR_FFT)), paper)
    if detector:
        row("default detector, a fifth taught", figures(tried(teach[: len(teach) // 5], test)))


def simulated(detector: bool) -> None:
    print("Ground surfaces, simulated")
    study(patches(simulated_patch, TAUGHT, 1), patches(simulated_patch, TESTED, 2), detector)


def real(detector: bool) -> None:
    print("Ground surfaces, patches of magnetic tile")
    study(patches(tile_patches("teach"), TAUGHT, 1), patches(tile_patches("test"), TESTED, 2), detector)
