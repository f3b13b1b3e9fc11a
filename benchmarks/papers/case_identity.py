"""Case 3: which part is this, and which way round?"""

from dataclasses import replace
from itertools import islice
from pathlib import Path

from benchmarks.papers.case_common import CLASSIFY, IHDR_PIXELS, cost, row, tried
from benchmarks.real_images import data_folder
from partsight.jobs.importers.folders import find_examples
from partsight.jobs.lessons import Item
from partsight.simulator.line import blocks
from partsight.simulator.scene import photograph

PLACES = (-22 - 16j, 22 - 16j, -22 + 16j, 22 + 16j)  # millimetres
PIPELINES = (("default classifier", CLASSIFY), ("pixels and IHDR", IHDR_PIXELS))


def views(number: int) -> list[Item]:
    """Return four blocks, on six faces and two ways round, at one place that has pieces of its own."""
    poses = [(block, angle) for block in islice(blocks(number), 24) for angle in (0, 180)]
    return [
        Item(
            photograph(block, PLACES[number], angle, seed=number, frame=n).image,
            f"{block.label}/{angle:03}deg",
        )
        for n, (block, angle) in enumerate(poses)
    ]


def simulated() -> None:
    print("Identity and orientation, simulated, 48 classes, each of four places left out in turn")
    places = [views(number) for number in range(len(PLACES))]
    for name, settings in PIPELINES:
        runs = [
            tried(
                [item for other in places if other is not test for item in other],
                test,
                passing="all",
                **settings,
            )
            for test in places
        ]
        trials = [trial for run in runs for trial in run.trials]
        wrong, review = (
            sum(trial.label != trial.truth for trial in trials),
            sum(run.review.count for run in runs),
        )
        figures = f"error {wrong / len(trials):.2%} of {len(trials)}; review {review / len(trials):.1%}"
        row(name, f"{figures}; {cost(runs[-1])}", "0%" if settings is IHDR_PIXELS else "")


def real() -> None:
    print("Identity and orientation, COIL-20, taught every 30° and asked the 5° steps between")
    teach, test = (
        [
            replace(item, label=f"{item.label}/{Path(item.image).stem}")
            for item in find_examples([data_folder("coil20") / half])
        ]
        for half in ("teach", "test")
    )
    for name, settings in PIPELINES:
        run = tried(teach, test, passing="all", **settings)
        angles = (
            f"angle off by {run.angle_errors['median']:.1f}° (median), {run.angle_errors['mean']:.1f}° (mean)"
        )
        row(
            name,
            f"wrong {1 - run.accuracy.value:.2%}; {angles}; review {run.review.value:.1%}; {cost(run)}",
        )
