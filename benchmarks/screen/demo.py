"""What a visitor of the demo sees: rings taught from 16 captures, and a new flaw before and after its cure.

python -m benchmarks.screen.demo [SEED ...]
"""

import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np

from partsight import Item, Job
from partsight.demo.belt import NEW_FLAW, Belt
from partsight.demo.jobs import teach_plate_job
from partsight.screen.session import Truth

Capture = dict[str, np.ndarray]


def capture(belt: Belt) -> Capture:
    belt.cameras["top"].next_part()
    return {view: camera.frames(1)[0] for view, camera in belt.cameras.items()}


def production(belt: Belt, job: Job) -> Iterator[tuple[Capture, Truth, bool]]:
    """Yield each part of the line with its truth, and whether it passed."""
    while True:
        belt.feed_line()
        images = capture(belt)
        truth = belt.truth_of(images["top"])
        assert truth
        judged = {view: images[view] for view in job.snapshot().views}
        yield images, truth, job.inspect(judged).verdict == "pass"


def teach_rings(belt: Belt, job: Job) -> None:
    belt.rings = True
    captures = [capture(belt) for _ in range(16)]
    for view in belt.cameras:
        items = [Item(images[view], "good") for images in captures]
        job.teach_all(items, task=f"{view}-surface", kind="defects", view=view)


def tally(counts: Counter[str], belt: Belt, job: Job, parts: int) -> None:
    for _, truth, passed in islice(production(belt, job), parts):
        if not truth.flaw:
            counts.update(good=1, stopped=not passed)
        elif truth.flaw == NEW_FLAW or not belt.new_flaw:
            counts.update(flawed=1, passed=passed)


def visit(product: str, seed: int, folder: Path, rows: dict[str, Counter[str]]) -> None:
    belt, surface = Belt(seed), "top-surface" if product == "rings" else "surface"
    with Job.create(folder) as job:
        teach_rings(belt, job) if product == "rings" else teach_plate_job(job)
        tally(rows[product], belt, job, 72)
        belt.new_flaw = True
        tally(rows[f"{product}, with New flaw"], belt, job, 32)
        parts = islice(production(belt, job), 64)
        missed = ((images, truth) for images, truth, passed in parts if passed and truth.flaw == NEW_FLAW)
        for images, truth in islice(missed, 3):
            job.teach(images["top"], "pit", task=surface, box=truth.box)
        tally(rows[f"{product}, after up to three missed pits were boxed"], belt, job, 32)


if __name__ == "__main__":
    table: dict[str, Counter[str]] = defaultdict(Counter)
    with tempfile.TemporaryDirectory() as temporary:
        for name in ("rings", "plates"):
            for number in map(int, sys.argv[1:] or range(12, 17)):
                visit(name, number, Path(temporary, f"{name}-{number}"), table)
    for name, row in table.items():
        print(f"| {name} | {row['passed']} of {row['flawed']} | {row['stopped']} of {row['good']} |")
