"""Attention against full tiling, through two jobs that differ in the key `attention` alone.

    python -m benchmarks.papers.ihdr_attention jobs [--frames 10] [--fields 4]
    python -m benchmarks.papers.ihdr_attention reach
    PARTSIGHT_DATA=... python -m benchmarks.papers.ihdr_attention real

`reach` and `real` leave the judge out, and ask only how soon a field holds the flaw.
"""

import argparse
from collections import defaultdict
from collections.abc import Iterable
from contextlib import ExitStack
from functools import reduce
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.papers.ihdr_surfaces import FLAW_SIDE, FLAWS, Plate
from benchmarks.real_images import data_folder
from partsight import Job, Result, read_image
from partsight.act.attention import choose_fields
from partsight.images import to_grey
from partsight.jobs.importers.folders import find_examples
from partsight.jobs.lessons import Item
from partsight.learn.saliency import CELL, Saliency
from partsight.sense.resampling import box_slices

FRAME = 3000, 4000
FIRST = (1, 4, 16)
REAL_SIDE = 64  # these images are small


def found(result: Result, x: int, y: int) -> bool:
    boxes = (region.box for task in result.tasks for region in task.regions)
    near = FLAW_SIDE
    return any(
        left - near < x < left + w + near and top - near < y < top + h + near for left, top, w, h in boxes
    )


def jobs(options: argparse.Namespace) -> None:
    rng = np.random.default_rng(2005)
    goods = [Item(Plate(rng, *FRAME).image, "good") for _ in range(8)]
    hits, rejects, times = defaultdict(list), defaultdict(list), defaultdict(list)
    with ExitStack() as stack:
        rivals = {}
        for fields in options.fields:
            job = rivals[fields] = stack.enter_context(Job.create(stack.enter_context(TemporaryDirectory())))
            job.teach_all(goods, preset=options.preset, smallest_defect=options.smallest, attention=fields)
        for _ in range(options.frames):
            plate = Plate(rng, *FRAME)
            flawed = {kind: plate.with_flaw(kind, 1.0) for kind in FLAWS}
            for fields, job in rivals.items():
                rejects[fields].append(job.inspect(plate.image).verdict != "pass")
                for kind, (image, x, y) in flawed.items():
                    result = job.inspect(image)
                    hits[fields, kind].append(found(result, x, y))
                    times[fields].append(result.ms)
    for fields, spent in times.items():
        kinds = ", ".join(f"{kind} {sum(hits[fields, kind])}" for kind in FLAWS)
        print(
            f"attention = {fields}: found {sum(sum(hits[fields, kind]) for kind in FLAWS)} of {len(spent)} "
            f"({kinds}), rejected {sum(rejects[fields])} of {options.frames} clean frames, "
            f"{np.median(spent):.0f} ms, {np.median(times[options.fields[0]]) / np.median(spent):.1f}× faster"
        )


def looks_to_reach(saliency: np.ndarray, mask: np.ndarray, side: int, pixels: int) -> float:
    """Return how many fields are visited until one holds `pixels` of the mask."""
    fields = choose_fields(saliency, mask.shape, side, FIRST[-1])
    return next((n for n, box in enumerate(fields, 1) if mask[box_slices(box)].sum() >= pixels), np.inf)


def taught(images: Iterable[np.ndarray]) -> Saliency:
    return reduce(Saliency.learn, images, Saliency())


def report(looks: dict[str, list[float]]) -> None:
    for name, counts in looks.items():
        shares = ", ".join(f"{first}: {np.mean(np.array(counts) <= first):.0%}" for first in FIRST)
        print(f"{name} ({len(counts)} flaws), reached within so many fields: {shares}")


def reach(options: argparse.Namespace) -> None:
    rng = np.random.default_rng(2005)
    attention, looks = taught(Plate(rng, *FRAME).image for _ in range(2)), defaultdict(list)
    for _ in range(options.frames):
        plate = Plate(rng, *FRAME)
        for strength in (1.0, 0.6):
            for kind in FLAWS * 2:
                image, x, y = plate.with_flaw(kind, strength)
                mask = np.zeros(image.shape, bool)
                mask[y - FLAW_SIDE // 2 :, x - FLAW_SIDE // 2 :][:FLAW_SIDE, :FLAW_SIDE] = True
                count = looks_to_reach(attention.map(image), mask, 256, FLAW_SIDE**2)
                for name in ("all", kind):
                    looks[f"strength {strength}, {name}"].append(count)
    report(looks)


def real(_: argparse.Namespace) -> None:
    rng, looks = np.random.default_rng(0), defaultdict(list)
    for name in ("kolektor", "magnetic-tile"):
        goods = find_examples([data_folder(name) / "teach" / "good"])[:16]
        attention = taught(to_grey(read_image(item.image)) for item in goods)
        for item in find_examples([data_folder(name) / "test"]):
            if item.mask and (mask := to_grey(read_image(item.mask)) > 127).any():
                image, pixels = to_grey(read_image(item.image)), min(mask.sum() // 2 + 1, 100)
                maps = {"learned": attention.map(image), "random": rng.random(np.array(mask.shape) // CELL)}
                for order, saliency in maps.items():
                    looks[f"{name}, {order}"].append(looks_to_reach(saliency, mask, REAL_SIDE, pixels))
    report(looks)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["jobs", "reach", "real"])
    parser.add_argument("--frames", type=int, default=10, help="pieces of metal to test on")
    parser.add_argument("--fields", type=int, nargs="+", default=[0, 2], help="0 tiles the whole frame")
    parser.add_argument("--smallest", type=float, default=FLAW_SIDE, help="the key smallest_defect")
    parser.add_argument("--preset", choices=["default", "fast"], default="fast")
    arguments = parser.parse_args()
    {"jobs": jobs, "reach": reach, "real": real}[arguments.what](arguments)
