"""LIRA_binary on MNIST, with the authors' 16 training distortions.

The cached codes take about 6 GB of temporary disk space.
"""

import argparse
import gzip

import numpy as np

from benchmarks.real_images import data_folder
from partsight.learn.lira import LiraLearner, LiraSettings
from partsight.learn.perceptron import Training
from partsight.sense.lira.mask import Wiring


def read_digits(part: str) -> tuple[np.ndarray, np.ndarray]:
    def read(name: str, header: int) -> np.ndarray:
        packed = (data_folder("mnist") / f"{part}-{name}-ubyte.gz").read_bytes()
        return np.frombuffer(gzip.decompress(packed), np.uint8, offset=header)

    return read("images-idx3", 16).reshape(-1, 28, 28), read("labels-idx1", 8)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--units", type=int, default=512_000)
    parser.add_argument("--window", type=int, default=10)
    parser.add_argument("--cycles", type=int, default=40)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--turns", type=float, nargs="*", default=[], help="further distortions, in degrees")
    parser.add_argument("--hold-out", action="store_true", help="score on the last 10,000 training digits")
    args = parser.parse_args()

    images, labels = read_digits("train")
    if args.hold_out:
        images, labels, tested, truth = images[:-10_000], labels[:-10_000], images[-10_000:], labels[-10_000:]
    else:
        tested, truth = read_digits("t10k")
    settings = LiraSettings(
        Wiring(args.units, window=(args.window, args.window), binary=True),
        Training(reserve=0.1, cycles=args.cycles, stop_at=0),
        train_shifts=12,
        skews=(-26, -13, 13, 26),
        turns=tuple(args.turns),
        recognition_shifts=8,
        seed=args.seed,
    )
    learner = LiraLearner((28, 28), settings)
    errors = learner.add(images, labels)
    print(f"{len(learner.labels)} samples, c = {learner.activity:.2f}, errors by cycle: {errors}")
    print(f"error: {np.mean(learner.predict(tested) != truth):.2%} of {len(truth)} digits")


if __name__ == "__main__":
    main()
