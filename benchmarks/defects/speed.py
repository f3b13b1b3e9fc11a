"""The speed of the defects task, as ratios within one run.

PARTSIGHT_DATA=... python -m benchmarks.defects.speed sizes|pauses|lessons|forgetting
PARTSIGHT_DATA=... python -m benchmarks.defects.speed peers --peer-python PYTHON --out FOLDER
"""

import argparse
import resource
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from benchmarks.jobs.classes import row, taught
from benchmarks.peers import compare
from benchmarks.real_images import drawn, labelled
from partsight import read_image
from partsight.jobs.lessons import Item


def seconds(action: Callable[[], object]) -> float:
    began = time.perf_counter()
    action()
    return time.perf_counter() - began


def texture(seed: int, side: int) -> np.ndarray:
    """Return a simulated ground surface."""
    return cv2.blur(np.random.default_rng(seed).integers(40, 220, (side, side), np.uint8), (9, 3))


def peers(options: argparse.Namespace) -> None:
    """Time each method from file to verdict. Fresh processes take turns, so all meet the same noise."""
    methods, run = ("Partsight", "Partsight fast", "AnomalyDINO 252", "PatchCore"), compare.Run(options)
    row("set", *(f"{method}, ms" for method in methods), "peak MB of each")
    for name in ("bottle", "capsule"):
        files = compare.paths(labelled(name, "test")[::5][:12])
        with ExitStack() as stack:
            calls = [stack.enter_context(run.started(method)) for method in methods]
            times: list[list[float]] = [[] for _ in methods]
            for call in calls:
                call("teach", compare.lessons(drawn(name, 16)))
                call("judge", files[:1], False)
            for turn in range(3):
                for call, found in zip(calls, times, strict=True):
                    time.sleep(0.25)  # the threads of the one before spin for a while
                    found += [answer["ms"] for answer in call("judge", files[turn::3], False)]
            row(name, *np.median(times, axis=1), [round(call("peak_megabytes")) for call in calls])


def sizes(options: argparse.Namespace) -> None:
    row("megapixels", "ms", "times the first", "peak MB so far")
    times = []
    for side in (500, 1000, 2000, 4000):
        with taught([Item(texture(seed, side), "good") for seed in range(8)], preset=options.preset) as job:
            times.append(np.median([job.inspect(texture(seed, side)).ms for seed in range(20, 29)]))
        row(
            side**2 / 1e6,
            times[-1],
            times[-1] / times[0],
            resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024,
        )


def pauses(options: argparse.Namespace) -> None:
    """Time an inspection in a loop and after a pause, beside plain arithmetic that needs no memory."""
    image, block = read_image(labelled("bottle", "test")[0].image), np.ones(2048)
    row("work", "ms in a loop", "ms after a pause", "ratio")
    with taught(drawn("bottle", 16), preset=options.preset) as job:
        works = {
            "inspection": partial(job.inspect, image),
            "arithmetic": lambda: [np.sin(block) for _ in range(500)],
        }
        for name, work in works.items():
            looped, paused = [], []
            for _ in range(15):
                time.sleep(0.7)
                paused.append(seconds(work))
                looped.append([seconds(work) for _ in range(3)][-1])
            row(
                name,
                1000 * np.median(looped),
                1000 * np.median(paused),
                np.median(paused) / np.median(looped),
            )


def lessons(options: argparse.Namespace) -> None:
    row("examples", "lesson", "as many inspections")
    goods, bad = drawn("kolektor", None, 0), drawn("kolektor", 0, 10)
    for count in (16, 100):
        with taught(goods[:count], preset=options.preset) as job:
            inspection = np.median([job.inspect(item.image).ms for item in goods[-7:]]) / 1000
            marked = [
                Item(cv2.putText(read_image(item.image).copy(), letter, (60, 300), 0, 3, 255, 5), "good")
                for item, letter in zip(goods[-5:], "AX7o=", strict=True)
            ]
            for name, items in (("good", goods[count : count + 5]), ("bad", bad[:5]), ("correction", marked)):
                times = [seconds(partial(job.teach_all, [item])) for item in items]
                row(count, name, np.median(times) / inspection)


def forgetting(options: argparse.Namespace) -> None:
    items = [Item(texture(seed, 256), "good") for seed in range(options.examples)]
    began = time.perf_counter()
    with taught(items, preset=options.preset) as job:
        teaching = time.perf_counter() - began
        forgot = seconds(lambda: job.forget(job.examples[0]))
        relabelled = seconds(lambda: job.teach(items[1].image, "crack"))
    row("s to teach", "forgetting the first", "relabelling the first", "peak MB")
    row(
        teaching,
        forgot / teaching,
        relabelled / teaching,
        resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024,
    )


if __name__ == "__main__":
    studies = {study.__name__: study for study in (peers, sizes, pauses, lessons, forgetting)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=studies)
    parser.add_argument("--peer-python", help="one with anomalib")
    parser.add_argument("--out", type=Path, default=Path("results"), help="for the log of the peers")
    parser.add_argument("--examples", type=int, default=1600)
    parser.add_argument("--preset", choices=["default", "fast"], default="default")
    arguments = parser.parse_args()
    studies[arguments.study](arguments)
