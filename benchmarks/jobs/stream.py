"""A job on a line that changes: left frozen, corrected after each mistake, or teaching itself.

    PARTSIGHT_DATA=... python -m benchmarks.jobs.stream ballscrew
    python -m benchmarks.jobs.stream light

Each part is judged before anything is learned from it, and `review` counts as wrong.
"""

import argparse
import csv
from collections import Counter
from collections.abc import Sequence
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.real_images import data_folder
from partsight import Job
from partsight.jobs.importers.folders import mask_beside
from partsight.jobs.lessons import Item
from partsight.simulator.metal import FLAW_KINDS
from partsight.simulator.optics import Light, Optics
from partsight.simulator.parts import GroundSurface
from partsight.simulator.scene import photograph

TAUGHT = 20
WAYS = ("frozen", "corrected", "self-taught", "corrected+self-taught")


def ballscrew(masks: bool) -> list[Item]:
    folder = data_folder("ballscrew-stream")
    with (folder / "labels.csv").open(encoding="utf-8") as file:
        rows = [(folder / row["image"], row["label"]) for row in csv.DictReader(file)]
    return [Item(path, label, mask=mask_beside(path) if masks else None) for path, label in rows]


def falling_light(masks: bool, count: int = 300, last_level: float = 0.4) -> list[Item]:
    """Simulated ground metal under a lamp that fades once teaching is over. One part in ten is flawed."""
    items, optics = [], Optics(256, 256)
    for number, level in enumerate([*[1] * TAUGHT, *np.geomspace(1, last_level, count)]):
        part = GroundSurface(width=44, height=44, seed=number)
        flawed = number >= TAUGHT and number % 10 == 9
        flaws = part.flawed(FLAW_KINDS[number // 10 % len(FLAW_KINDS)]).flaws if flawed else ()
        surface = GroundSurface(seed=number, flaws=flaws)
        shot = photograph(surface, optics=optics, light=Light(level), frame=number)
        items.append(Item(shot.image, "flaw" if flawed else "good", mask=shot.flaw_mask if masks else None))
    return items


def run(items: Sequence[Item], way: str, **settings: object) -> str:
    parts, wrong, first_alarm, history = Counter(), Counter(), None, ""
    with TemporaryDirectory() as folder, Job.create(folder) as job:
        job.teach_all(items[:TAUGHT], self_teach="self-taught" in way, **settings)
        for number, item in enumerate(items[TAUGHT:], TAUGHT):
            result, good = job.inspect(item.image), item.label == "good"
            mistaken = result.verdict != ("pass" if good else "fail")
            parts[good] += 1
            wrong[good] += mistaken
            history += ".-Rx"[2 * mistaken + (not good)]
            if mistaken and "corrected" in way:
                job.teach_all([item])
            elif job.observe(item.image, result).drift:
                first_alarm = first_alarm or number
        own = sum(example.self_taught for example in job.examples)
    return (
        f"{way}: {wrong.total() / parts.total():.1%} wrong, "
        f"{wrong[True]} of {parts[True]} good parts rejected, "
        f"{wrong[False]} of {parts[False]} bad ones not failed; "
        f"first drift alarm at part {first_alarm}; {own} self-taught examples at the end\n{history}"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stream", choices=["ballscrew", "light"])
    parser.add_argument("--ways", nargs="+", choices=WAYS, default=WAYS)
    parser.add_argument("--preset", choices=["default", "fast"], default="default")
    parser.add_argument("--masks", action="store_true", help="a correction also marks the defect")
    parser.add_argument("--smallest", type=float, help="the key smallest_defect")
    options = parser.parse_args()
    stream = {"ballscrew": ballscrew, "light": falling_light}[options.stream](options.masks)
    print("Part by part: . passed good, - failed bad, R false reject, x missed defect")
    for way in options.ways:
        print(run(stream, way, preset=options.preset, smallest_defect=options.smallest), flush=True)
