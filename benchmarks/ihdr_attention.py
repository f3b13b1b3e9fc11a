"""Does learned attention lead to the flaws, and how soon?

    python benchmarks/ihdr_attention.py simulated
    PARTSIGHT_DATA=... python benchmarks/ihdr_attention.py real

The scorer is the truth, so a miss is attention's alone: full tiling would find every flaw.
"""

import argparse
import os
from collections import defaultdict
from collections.abc import Iterable
from functools import reduce
from pathlib import Path

import cv2
import numpy as np
from ihdr_surfaces import FLAW_SIDE, FLAWS, Plate

from partsight.act.attention import attend
from partsight.learn.saliency import CELL, Saliency

FIRST = (1, 6, 32)
REAL_SIDE = 64  # these images are small


def looks_to_reach(saliency: np.ndarray, mask: np.ndarray, side: int, pixels: int) -> float:
    """How many fields are visited until one holds `pixels` of the mask."""
    looks = attend(
        saliency,
        mask.shape,
        lambda box: 2.0 * (mask[box[1] :, box[0] :][: box[3], : box[2]].sum() >= pixels),
        limit=1,
        side=side,
        patience=FIRST[-1],
    )
    return next((count for count, look in enumerate(looks, 1) if look.score), np.inf)


def taught(images: Iterable[np.ndarray]) -> Saliency:
    return reduce(Saliency.learn, images, Saliency())


def report(looks: dict[str, list[float]]) -> None:
    for name, counts in looks.items():
        shares = ", ".join(f"{first}: {np.mean(np.array(counts) <= first):.0%}" for first in FIRST)
        print(f"{name} ({len(counts)} flaws), reached within so many fields: {shares}")


def simulated() -> None:
    rng = np.random.default_rng(2005)
    attention, looks = taught(Plate(rng, 3000, 4000).image for _ in range(2)), defaultdict(list)
    for _ in range(8):
        plate = Plate(rng, 3000, 4000)
        for strength in (1.0, 0.6):
            for kind in FLAWS * 5:
                image, x, y = plate.with_flaw(kind, strength)
                mask = np.zeros(image.shape, bool)
                mask[y - FLAW_SIDE // 2 :, x - FLAW_SIDE // 2 :][:FLAW_SIDE, :FLAW_SIDE] = True
                count = looks_to_reach(attention.map(image), mask, 256, FLAW_SIDE**2)
                for name in ("all", kind):
                    looks[f"strength {strength}, {name}"].append(count)
    report(looks)


def real() -> None:
    rng, looks = np.random.default_rng(0), defaultdict(list)
    for name in ("kolektor", "magnetic-tile"):
        folder = Path(os.environ["PARTSIGHT_DATA"], name)
        attention = taught(map(read_grey, sorted(folder.glob("teach/good/*.jpg"))[:16]))
        for path in sorted(folder.glob("test/*/*_mask.png")):
            image, mask = (
                read_grey(path.with_name(path.name.replace("_mask.png", ".jpg"))),
                read_grey(path) > 127,
            )
            if mask.any():
                pixels = min(mask.sum() // 2 + 1, 100)
                maps = {"learned": attention.map(image), "random": rng.random(np.array(mask.shape) // CELL)}
                for order, saliency in maps.items():
                    looks[f"{name}, {order}"].append(looks_to_reach(saliency, mask, REAL_SIDE, pixels))
    report(looks)


def read_grey(path: Path) -> np.ndarray:
    return cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_GRAYSCALE)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images", choices=["simulated", "real"])
    {"simulated": simulated, "real": real}[parser.parse_args().images]()
