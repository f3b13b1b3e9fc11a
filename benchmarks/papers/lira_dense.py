"""Dense LIRA's accuracy on simulated finishes at any angle, and on simulated shafts."""

import argparse

import cv2
import numpy as np

from benchmarks.papers.lira_ridge import ridge_predict
from partsight.sense.lira.dense import DenseLira
from partsight.sense.lira.zones import heading, zones_along_axis
from partsight.simulator.finishes import FINISHES, draw_finish, draw_shaft

Classes = list[list[np.ndarray]]


def describe(dense: DenseLira, classes: Classes) -> tuple[np.ndarray, np.ndarray]:
    pairs = [(dense(image), label) for label, images in enumerate(classes) for image in images]
    vectors, labels = zip(*pairs, strict=True)
    return np.array(vectors), np.array(labels)


def accuracy(dense: DenseLira, draws: list[Classes], tested: Classes) -> str:
    vectors, truth = describe(dense, tested)
    return f"{100 * np.mean([ridge_predict(*describe(dense, d), vectors) == truth for d in draws]):.2f}"


def draws_of_ten(classes: Classes) -> list[Classes]:
    return [[images[first : first + 10] for images in classes] for first in (0, 10, 20)]


def turns() -> None:
    random = np.random.default_rng(0)
    taught, upright, turned = (
        [[draw_finish(finish, random, max_turn=turn) for _ in range(count)] for finish in FINISHES]
        for turn, count in ((20, 30), (20, 100), (180, 100))
    )
    print("| pooling | tested within ±20°, as taught | tested at any angle |")
    for pooling in ("none", "mirrors", "turns"):
        scores = [
            accuracy(DenseLira(pooling=pooling), draws_of_ten(taught), tested) for tested in (upright, turned)
        ]
        print("|", " | ".join([pooling, *scores]), "|")


def shafts(taught: int = 8, tested: int = 100) -> None:
    random, dense = np.random.default_rng(0), DenseLira(pooling="turns")
    angles = random.uniform(0, 360, taught + tested)
    drawn = [draw_shaft(random, angle) for angle in angles]
    grids = np.array([dense.fields(shaft.image, 48, 24) for shaft in drawn])
    cells = grids.shape[1:3]
    truth = np.array(
        [cv2.resize(s.zones.astype(np.int16), cells, interpolation=cv2.INTER_NEAREST_EXACT) for s in drawn]
    )
    kept = (truth[:taught] >= 0) | (random.random(truth[:taught].shape) < 0.2)  # the belt needs few examples
    maps = ridge_predict(grids[:taught][kept], truth[:taught][kept], grids[taught:].reshape(-1, dense.size))
    maps, truth = maps.reshape(-1, *cells), truth[taught:]
    found = np.array([heading(zones_along_axis(zones), [0, 1, 2]) for zones in maps], float)
    errors = np.abs((found - angles[taught:] + 180) % 360 - 180)
    print(f"fields on the shaft with the right finish: {np.mean((maps == truth)[truth >= 0]):.1%}")
    print(
        f"of {tested} shafts: {np.sum(errors < 90)} right way round, {np.sum(errors >= 90)} wrong, ", end=""
    )
    print(f"{np.isnan(errors).sum()} undecided; median error {np.nanmedian(errors):.1f}°")


if __name__ == "__main__":
    experiments = {experiment.__name__: experiment for experiment in (turns, shafts)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("experiment", choices=experiments)
    experiments[parser.parse_args().experiment]()
