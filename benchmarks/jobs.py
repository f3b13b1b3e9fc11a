"""Accuracy, speed and memory of ordinary jobs on real images.

PARTSIGHT_DATA=... python benchmarks/jobs.py defects|classes|lessons
PARTSIGHT_DATA=... python benchmarks/jobs.py speed|patchcore --peer-python PYTHON_WITH_ANOMALIB
"""

import argparse
import json
import os
import resource
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from real_images import drawn, labelled

from partsight import Job, Result
from partsight.evaluation.metrics import auroc
from partsight.jobs.lessons import Item

DEFECT_SETS = ("screw", "kolektor", "magnetic-tile", "bottle")
Peer = Callable[..., dict[str, list[float]]]


@contextmanager
def taught(items: Sequence[Item], **settings: Any) -> Iterator[Job]:
    passing = {} if any(each.label == "good" for each in items) else {"passing": "all"}
    with tempfile.TemporaryDirectory() as folder, Job.create(folder) as job:
        job.teach_all(items, **settings, **passing)
        yield job


@contextmanager
def peers(python: str) -> Iterator[Peer]:
    # Without the threshold, PatchCore's coreset step can take all of the machine's memory.
    environment = os.environ | {"MALLOC_MMAP_THRESHOLD_": "4000000", "HF_HUB_DISABLE_TELEMETRY": "1"}
    command = [python, str(Path(__file__).with_name("peers.py"))]

    def ask(test: Sequence[Item], peer: str = "", teach: Sequence[Item] = ()) -> dict[str, list[float]]:
        lesson = {"peer": peer, "teach": [str(each) for each in teach]} if peer else {}
        print(json.dumps(lesson | {"test": [str(each) for each in test]}), file=process.stdin, flush=True)
        return json.loads(process.stdout.readline())

    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, env=environment) as process:
        yield ask


def row(*cells: object) -> None:
    print(
        "|",
        " | ".join(f"{each:.2f}" if isinstance(each, float) else str(each) for each in cells),
        "|",
        flush=True,
    )


def inspected(job: Job, items: Sequence[Item]) -> list[Result]:
    return [job.inspect(each.image) for each in items]


def separation(items: Sequence[Item], scores: Sequence[Any]) -> float:
    good = np.array([each.label == "good" for each in items])
    return 100 * auroc(np.array(scores)[good], np.array(scores)[~good])


def defect_figures(job: Job, name: str) -> list[float]:
    results = inspected(job, items := labelled(name, "test"))
    passed, good = (
        np.array([each.verdict == "pass" for each in results]),
        np.array([each.label == "good" for each in items]),
    )
    return [
        separation(items, [each.tasks[0].score for each in results]),
        100 * (~passed[good]).mean(),
        100 * passed[~good].mean(),
    ]


def defects(options: argparse.Namespace) -> None:
    row("set", "taught", "AUROC", "false rejects %", "escapes %")
    runs: list[tuple[str, int, bool, str]] = [
        (name, 0, True, preset) for preset in ("default", "fast") for name in DEFECT_SETS
    ]
    runs += [
        ("kolektor", 5, True, "default"),
        ("kolektor", 5, False, "default"),
        ("kolektor", 5, True, "fast"),
    ]
    for name, bad, masks, preset in runs:
        figures = []
        for draw in range(options.draws):
            items = [each if masks else replace(each, mask=None) for each in drawn(name, 16, bad, draw)]
            with taught(items, preset=preset) as job:
                figures.append(defect_figures(job, name))
        row(
            name,
            f"16 good, {bad} bad{'' if masks else ' without masks'}, {preset}",
            *np.mean(figures, axis=0),
        )


def classes(options: argparse.Namespace) -> None:
    row("set", "a class", "features", "right %", "review %", "of other sets, review %")
    names = ("neu-steel", "kth-tips", "coil20")
    runs = [(name, 10, features) for name in names[:2] for features in (None, "dense-lira")]
    for name, each, features in runs + [(name, None, None) for name in names]:
        items, figures = labelled(name, "test"), []
        strangers = [item for other in names if other != name for item in labelled(other, "test")[::5]]
        for draw in range(3 if each else 1):
            with taught(drawn(name, each, draw=draw), features=features) as job:
                results = inspected(job, items)
                right = [
                    result.tasks[0].label == item.label for result, item in zip(results, items, strict=True)
                ]
                reviews = (
                    [one.verdict == "review" for one in group]
                    for group in (results, inspected(job, strangers))
                )
                figures.append([100 * np.mean(flags) for flags in (right, *reviews)])
        row(name, each or "all", features or "default", *np.mean(figures, axis=0))


def lessons(options: argparse.Namespace) -> None:
    row("job", "ms an inspection", "ms a lesson", "inspections a lesson")
    tiles = [
        each for part in ("teach", "test") for each in labelled("magnetic-tile", part) if each.label == "good"
    ]
    surfaces = tiles + [
        each for each in labelled("kolektor", "teach") + labelled("kolektor", "test") if each.label == "good"
    ]
    steel = [each for rank in range(100) for each in labelled("neu-steel", "teach")[rank::150]]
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
        items = sorted(drawn(name, 16, bad), key=lambda each: each.label != "good")
        with taught(items) as at_once, taught(items[:1]) as singly:
            for item in items[1:]:
                singly.teach(item.image, item.label)
            row(name, defect_figures(at_once, name)[0], defect_figures(singly, name)[0])


def speed(options: argparse.Namespace) -> None:
    """The two sides take turns on the same files, so that both meet the same noise."""
    row("set", "settings", "ms", "peer's ms", "times faster")
    runs = [(name, "patchcore", 16, [{}, {"preset": "fast"}]) for name in DEFECT_SETS]
    runs += [(name, "resnet50", 10, [{}, {"features": "dense-lira"}]) for name in ("neu-steel", "kth-tips")]
    with peers(options.peer_python) as ask:
        for name, peer, each, choices in runs:
            items, lesson = labelled(name, "test"), drawn(name, each)
            sample = items[:: len(items) // 30][:30]
            ask(sample[:2], peer, lesson)
            for settings in choices:
                ours, theirs = [], []
                with taught(lesson, **settings) as job:
                    for start in range(0, 30, 10):
                        theirs += ask(sample[start : start + 10])["ms"]
                        time.sleep(0.2)  # the peer's threads spin for a while
                        ours += [result.ms for result in inspected(job, sample[start : start + 10])]
                row(
                    name,
                    settings or "default",
                    np.median(ours),
                    np.median(theirs),
                    np.median(theirs) / np.median(ours),
                )


def patchcore(options: argparse.Namespace) -> None:
    row("set", "PatchCore's AUROC")
    with peers(options.peer_python) as ask:
        for name in DEFECT_SETS:
            items = labelled(name, "test")
            row(name, separation(items, ask(items, "patchcore", drawn(name, 16))["scores"]))


if __name__ == "__main__":
    studies = {each.__name__: each for each in (defects, classes, lessons, speed, patchcore)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("study", choices=studies)
    parser.add_argument("--draws", type=int, default=1, help="disjoint teaching sets for `defects`")
    parser.add_argument("--peer-python", default="python")
    arguments = parser.parse_args()
    studies[arguments.study](arguments)
