"""Published LIRA's speed on simulated finishes, against plain NumPy in the same run. Best of 15 tries."""

import timeit
from collections.abc import Callable
from functools import partial

import numpy as np

from partsight.estimators import LIRAClassifier
from partsight.sense.lira.coder import encode
from partsight.sense.lira.dense import DenseLira
from partsight.sense.lira.distortions import distortions
from partsight.sense.lira.mask import Wiring, draw_mask
from partsight.simulator.finishes import FINISHES, draw_finish


def best_ms(work: Callable[[], object], tries: int = 15) -> float:
    return 1000 * min(timeit.repeat(work, number=1, repeat=tries))


def main() -> None:
    random = np.random.default_rng(0)
    images, labels = (
        np.array([draw_finish(finish, random) for finish in FINISHES * 20]),
        np.array(FINISHES * 20),
    )
    mask = draw_mask((220, 220), Wiring(), 0)

    def plain_numpy(image: np.ndarray) -> np.ndarray:
        seen = image.ravel()[mask.pixels]
        on, off = seen[:, :3] > mask.thresholds[:, :3], seen[:, 3:] < mask.thresholds[:, 3:]
        return np.flatnonzero(on.all(axis=1) & off.all(axis=1))

    def whole_run() -> None:
        LIRAClassifier(random_state=0).fit(images[:40], labels[:40]).predict(images[40:])

    assert np.array_equal(plain_numpy(images[7]), encode(mask, images)[7])
    plain = best_ms(lambda: plain_numpy(images[0]))
    print(f"plain NumPy: {plain:.1f} ms an image")
    batch = np.tile(images, (8, 1, 1))
    for title, coded, work in [
        ("a batch of 640", 640, lambda: encode(mask, batch)),
        ("the same on one thread", 640, lambda: encode(mask, batch, threads=1)),
        ("one image and its 4 shifts", 5, lambda: encode(mask, images[:1], distortions(4))),
        ("new mask, fit 40, predict 40", 560, whole_run),
    ]:
        ms = best_ms(work)
        print(f"{title}: {ms:.2f} ms, {plain * coded / ms:.0f}× NumPy coding {coded} images")

    image = images[0, :200, :200].copy()
    for pooling in ("none", "mirrors", "turns"):
        dense = DenseLira(pooling=pooling)
        whole, fields = (best_ms(partial(call, image), 200) for call in (dense, dense.fields))
        print(f"dense LIRA, 200×200, pooling {pooling}: {whole:.3f} ms, 6×6 fields {fields:.2f} ms")


if __name__ == "__main__":
    main()
