"""Ordinary jobs on real images: classes, strangers and lessons. `peers/compare.py` has the peers.

PARTSIGHT_DATA=... python -m benchmarks.jobs.classes classes|lessons
"""

import argparse
import resource
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from benchmarks.real_images import drawn, labelled
from partsight import Job, Result
from partsight.evaluation.metrics import auroc
from partsight.jobs.lessons import Item


@contextmanager
def taught(items: Sequence[Item], **settings: Any) -> Iterator[Job]:
    passing = {} if any(item.label == "good" for item in items) else {"passing": "all"}
    with tempfile.TemporaryDirectory() as folder, Job.create(folder) as job:
        job.teach_all(items, **settings, **passing)
        yield job


def row(*cells: object) -> None:
    print(
        "|",
        " | ".join(f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in cells),
        "|",
        flush=True,
    )


def inspected(job: Job, items: Sequence[Item]) -> list[Result]:
    return [job.inspect(item.image) for item in items]


def separation(items: Sequence[Item], scores: Sequence[Any]) -> float:
    good = np.array([item.label == "good" for item in items])
    return 100 * auroc(np.array(scores)[good], np.array(scores)[~good])


def defect_figures(job: Job, name: str) -> list[float]:
    results = inspected(job, items := labelled(name, "test"))
    passed, good = (
        np.array([result.verdict == "pass" for result in results]),
        np.array([item.label == "good" for item in items]),
    )
    return [
        separation(items, [result.tasks[0].score for result in results]),
        100 * (~passed[good]).mean(),
        100 * passed[~good].mean(),
    ]


def classes() -> None:
    row("set", "a class", "features", "right %", "review %", "of other sets, review %")
    names = ("neu-steel", "kth-tips", "coil20")
    runs = [(name, 10, features) for name in names[:2] for features in (None, "dense-lira")]
    for name, run, features in runs + [(name, None, None) for name in names]:
        items, figures = labelled(name, "test"), []
        strangers = [item for other in names if other != name for item in labelled(other, "test")[::5]]
        for draw in range(3 if run else 1):
            with taught(drawn(name, run, draw=draw), features=features) as job:
                results = inspected(job, items)
                right = [
                    result.tasks[0].label == item.label for result, item in zip(results, items, strict=True)
                ]
                reviews = (
                    [one.verdict == "review" for one in group]
                    for group in (results, inspected(job, strangers))
                )
                figures.append([100 * np.mean(flags) for flags in (right, *reviews)])
        row(name, run or "all", features or "default", *np.mean(figures, axis=0))


def lessons() -> None:
    row("job", "ms an inspection", "ms a lesson", "inspections a lesson")
    tiles = [
        item for part in ("teach", "test") for item in labelled("magnetic-tile", part) if item.label == "good"
    ]
    surfaces = tiles + [
        item for item in labelled("kolektor", "teach") + labelled("kolektor", "test") if item.label == "good"
    ]
    steel = [item for rank in range(100) for item in labelled("neu-steel", "teach")[rank::150]]
    for kind, items in (("defects", surfaces), ("classify", steel)):
        for size in (16, 500):
            with taught(items[:size]) as job:
                inspection, lesson = [], []
                for item in items[size : size + 21]:
                    inspection.append(job.inspect(item.image).ms)
                    began = time.perf_counter()
                    job.teach(item.image, item.label)
                    lesson.append(1000 * (time.perf_counter() - began))
            row(
                f"{kind}, {size} images",
                np.median(inspection),
                np.median(lesson),
                np.median(lesson) / np.median(inspection),
            )
    print(f"peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB")
    row("set", "AUROC, taught at once", "one by one")
    for name, bad in (("screw", 0), ("kolektor", 5)):
        items = sorted(drawn(name, 16, bad), key=lambda item: item.label != "good")
        with taught(items) as at_once, taught(items[:1]) as singly:
            for item in items[1:]:
                singly.teach(item.image, item.label)
            row(name, defect_figures(at_once, name)[0], defect_figures(singly, name)[0])


if __name__ == "__main__":
    studies = {mode.__name__: mode for mode in (classes, lessons)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=studies)
    studies[parser.parse_args().study]()
