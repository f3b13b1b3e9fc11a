"""How often real parts are taken for two, and whether two real frames side by side are stopped."""

import argparse
import time
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.real_images import drawn, labelled
from partsight import Job
from partsight.tasks.base import Frame
from partsight.tasks.locate.further_parts import FurtherParts
from partsight.tasks.locate.task import LocateTask

SETS = ["bottle", "capsule", "figurine", "juice-bottle", "metal-nut", "metal-plate", "screw", "transistor"]


def look(leader: LocateTask, further: FurtherParts, pixels: np.ndarray) -> tuple[bool, bool, float, float]:
    """Return whether the part was located and the frame stopped, and the milliseconds that each took."""
    frame, began = Frame(pixels), time.perf_counter()
    located, middle = leader.inspect(frame).verdict == "pass", time.perf_counter()
    return located, further.in_view(frame), 1000 * (middle - began), 1000 * (time.perf_counter() - middle)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", nargs="+", default=SETS)
    parser.add_argument("--images", type=int, default=20, help="of each side")
    options = parser.parse_args()
    print("| set | lone good parts stopped | pairs with a bad part stopped | locating, ms | this check, ms |")
    for name in options.sets:
        with TemporaryDirectory() as folder, Job.create(folder) as job:
            job.teach(drawn(name, 1)[0].image, kind="locate")
            snapshot, tests = job.snapshot(), labelled(name, "test")
            leader = snapshot.tasks["part"].task
            assert isinstance(leader, LocateTask)
            further = FurtherParts(leader)
            good = [snapshot.pixels(item.image) for item in tests if item.label == "good"][: options.images]
            bad = [item for item in tests if item.label != "good"]
            spread = (bad[index] for index in np.linspace(0, len(bad) - 1, len(good), dtype=int))
            pairs = [
                np.hstack([image, snapshot.pixels(item.image)])
                for image, item in zip(good, spread, strict=True)
            ]
            lone, paired = (
                np.reshape([row for image in images if (row := look(leader, further, image))[0]], (-1, 4))
                for images in (good, pairs)
            )
            counts = [f"{rows[:, 1].sum():.0f} of {len(rows)}" for rows in (lone, paired)]
            print(
                "|",
                " | ".join([name, *counts, *(f"{ms:.1f}" for ms in np.median(lone[:, 2:], axis=0))]),
                "|",
                flush=True,
            )


if __name__ == "__main__":
    main()
