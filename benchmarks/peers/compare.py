"""Partsight beside anomalib's PatchCore and AnomalyDINO, and beside ResNet-50, on the same files.

    PARTSIGHT_DATA=... python -m benchmarks.peers.compare OUT --peer-python PYTHON

That Python needs anomalib, openvino and onnx. OUT gets every figure as it is measured, so a run that was
stopped goes on from there, and then tables.md and accuracy-time.png.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from benchmarks.peers.compare_report import (
    CLASS_SETS,
    CLASSIFIERS,
    COUNTS,
    DEFECT_SETS,
    DETECTORS,
    TIMED_SET,
    report,
)
from benchmarks.real_images import drawn, labelled
from partsight import Job
from partsight.evaluation.metrics import auroc
from partsight.jobs.lessons import Item
from partsight.sense.resampling import box_slices

VALIDATION = 16  # further good images, from which a peer takes its limit
TURN, TURNS = 10, 5  # images at a time, while the methods take turns
Call = Callable[..., Any]


class Run:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options, self._file = options, options.out / "figures.jsonl"
        options.out.mkdir(parents=True, exist_ok=True)
        self._file.touch()

    def rows(self) -> list[dict[str, Any]]:
        return [json.loads(line) for line in self._file.read_text().splitlines()]

    def has(self, **key: object) -> bool:
        return any(key.items() <= row.items() for row in self.rows())

    def record(self, **row: object) -> None:
        with self._file.open("a") as file:
            print(json.dumps(row), file=file)
        print({key: value for key, value in row.items() if not isinstance(value, list)}, flush=True)

    def chosen(self, methods: tuple[str, ...]) -> list[str]:
        return [method for method in methods if method in (self.options.methods or methods)]

    @contextmanager
    def started(self, method: str, *flags: str) -> Iterator[Call]:
        def call(name: str, *arguments: object) -> Any:
            print(json.dumps({"call": name, "arguments": arguments}), file=process.stdin, flush=True)
            if not (line := process.stdout.readline()):
                raise SystemExit(f"{method} failed; see {log.name}")
            return json.loads(line)

        ours = method.startswith("Partsight")
        # Without the threshold, PatchCore's coreset step can take all of the machine's memory.
        limits = {"MALLOC_MMAP_THRESHOLD_": "4000000"} if method.startswith("PatchCore") else {}
        if "--untimed" in flags and "OpenVINO" not in method:  # keeping freed memory spares page faults
            limits = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**32)}
        environment = os.environ | limits | {"HF_HUB_DISABLE_TELEMETRY": "1", "TQDM_DISABLE": "1"}
        python, pipe = sys.executable if ours else self.options.peer_python, subprocess.PIPE
        command = [python, Path(__file__).with_name("contenders.py"), method, *flags]
        with (
            (self.options.out / "contenders.log").open("a") as log,
            subprocess.Popen(
                command, stdin=pipe, stdout=pipe, stderr=log, text=True, env=environment
            ) as process,
        ):
            yield call


def lessons(items: list[Item]) -> list[tuple[str, str | None]]:
    return [(str(item.image), item.label) for item in items]


def paths(items: list[Item]) -> list[str]:
    return [str(item.image) for item in items]


def teaching_sets(run: Run, method: str, name: str) -> list[tuple[int | None, int]]:
    """The counts and draws that are still to do. Exporting takes long, and only changes the arithmetic."""
    if method == "PatchCore OpenVINO":
        wanted = [(16, 0)]
    else:
        labels = len({item.label for item in drawn(name, None)})
        wanted = [
            (count, draw)
            for count in COUNTS
            for draw in range(run.options.draws if count else 1)
            if not count or len(drawn(name, count, draw=draw)) == count * labels
        ]
    return [
        request
        for request in wanted
        if not run.has(part="accuracy", method=method, set=name, count=request[0], draw=request[1])
    ]


def overlap(item: Item, boxes: list[list[int]]) -> tuple[bool, float]:
    """Whether the first region touches the mask, and the IoU of the regions with the boxes of its blobs."""
    mask = cv2.imread(str(item.mask), cv2.IMREAD_GRAYSCALE) > 0
    true, found = np.zeros_like(mask), np.zeros_like(mask)
    for box in cv2.connectedComponentsWithStats(mask.view(np.uint8))[2][1:, :4]:
        true[box_slices(box)] = True
    for box in boxes:
        found[box_slices(box)] = True
    return bool(boxes and mask[box_slices(boxes[0])].any()), (true & found).sum() / max(
        1, (true | found).sum()
    )


def defect_figures(call: Call, name: str, taught: list[Item], is_peer: bool) -> dict[str, float]:
    validation, items = drawn(name, None)[-VALIDATION:], labelled(name, "test")
    call("teach", lessons([example for example in taught if not (is_peer and example in validation)]))
    call("calibrate", paths(validation))
    good, bad = ([item for item in items if (item.label == "good") == kind] for kind in (True, False))
    on_good, on_bad = call("judge", paths(good), False), call("judge", paths(bad), True)
    hits, overlaps = zip(
        *(overlap(item, each["boxes"]) for item, each in zip(bad, on_bad, strict=True)), strict=True
    )
    return {
        "auroc": 100 * auroc(*([entry["score"] for entry in group] for group in (on_good, on_bad))),
        "false_rejects": 100 * np.mean([not answer["passed"] for answer in on_good]),
        "escapes": 100 * np.mean([answer["passed"] for answer in on_bad]),
        "hits": 100 * np.mean(hits),
        "overlap": 100 * np.mean(overlaps),
    }


def class_figures(call: Call, name: str, taught: list[Item], is_peer: bool) -> dict[str, float]:
    call("teach", lessons(taught))
    answers = call("judge", paths(items := labelled(name, "test")), False)
    return {
        "right": 100
        * np.mean([each["label"] == item.label for each, item in zip(answers, items, strict=True)])
    }


def accuracy(run: Run) -> None:
    for methods, names, figures in (
        (DETECTORS, DEFECT_SETS, defect_figures),
        (CLASSIFIERS, CLASS_SETS, class_figures),
    ):
        for method in run.chosen(methods):
            for name in (name for name in names if teaching_sets(run, method, name)):
                with run.started(method, "--untimed") as call:
                    for count, draw in teaching_sets(run, method, name):
                        found = figures(
                            call, name, drawn(name, count, draw=draw), not method.startswith("Partsight")
                        )
                        run.record(part="accuracy", method=method, set=name, count=count, draw=draw, **found)


def speed(run: Run) -> None:
    """Fresh processes take turns on the same files, so that all meet the same noise."""
    cases = [(DETECTORS, name, 16) for name in DEFECT_SETS] + [(CLASSIFIERS, name, 16) for name in CLASS_SETS]
    cases += [(DETECTORS, TIMED_SET, count) for count in COUNTS if count != 16]
    cases += [(CLASSIFIERS, CLASS_SETS[0], count) for count in COUNTS if count != 16]
    for methods, name, count in cases:
        if run.has(part="speed", set=name, count=count):
            continue
        items = labelled(name, "test")
        sample = paths([items[index] for index in np.linspace(0, len(items) - 1, TURN * TURNS).astype(int)])
        with ExitStack() as stack:
            calls, seconds = {}, {}
            for method in run.chosen(methods):
                calls[method] = stack.enter_context(run.started(method))
                seconds[method] = calls[method]("teach", lessons(drawn(name, count)))
                calls[method]("judge", sample[:3], False)
            times: dict[str, list[float]] = {method: [] for method in calls}
            for turn in range(TURNS):
                for method, call in calls.items():
                    time.sleep(0.25)  # the threads of the one before spin for a while
                    times[method] += [answer["ms"] for answer in call("judge", sample[turn::TURNS], False)]
            for method, call in calls.items():
                figures = {
                    "teach_s": seconds[method],
                    "ms": times[method],
                    "megabytes": call("peak_megabytes"),
                }
                run.record(part="speed", method=method, set=name, count=count, **figures)


def starts(run: Run) -> None:
    if run.has(part="start"):
        return
    command = [str(Path(sys.executable).with_name("partsight"))]
    with tempfile.TemporaryDirectory() as folder:
        with Job.create(folder) as job:
            job.teach_all(drawn(TIMED_SET, 16))
        commands = {
            "import anomalib.models": [run.options.peer_python, "-c", "import anomalib.models"],
            "partsight --help": [*command, "--help"],
            "partsight inspect, one image": [*command, "inspect", folder, *paths(drawn(TIMED_SET, 1))],
        }
        seconds: dict[str, list[float]] = {name: [] for name in commands}
        for _ in range(5):
            for name, words in commands.items():
                began = time.perf_counter()
                # In CI, OpenVINO sends no usage figures when anomalib imports it.
                subprocess.run(words, capture_output=True, check=True, env=os.environ | {"CI": "true"})
                seconds[name].append(time.perf_counter() - began)
    for name, times in seconds.items():
        run.record(part="start", command=name, seconds=statistics.median(times))


def installs(run: Run) -> None:
    for method, packages in (("Partsight", ["partsight"]), ("ResNet-50", ["anomalib"])):
        if not run.has(part="install", package=packages[0]):
            with run.started(method) as call:
                sizes = call("installed_megabytes", *packages)
            for_gpus = sum(
                size for name, size in sizes.items() if name.startswith(("nvidia", "cuda", "triton"))
            )
            run.record(part="install", package=packages[0], megabytes=sum(sizes.values()), for_gpus=for_gpus)


if __name__ == "__main__":
    parts = {stage.__name__: stage for stage in (speed, starts, installs, accuracy)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("out", type=Path)
    parser.add_argument("--peer-python", default="python")
    parser.add_argument("--draws", type=int, default=3, help="disjoint teaching sets")
    parser.add_argument("--parts", nargs="*", choices=parts, default=list(parts))
    parser.add_argument("--methods", nargs="+", choices=sorted({*DETECTORS, *CLASSIFIERS}))
    whole = Run(parser.parse_args())
    for part in whole.options.parts:
        parts[part](whole)
    report(whole.rows(), whole.options.out)
