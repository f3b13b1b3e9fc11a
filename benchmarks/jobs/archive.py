"""Memory, throughput and use of the cores in `partsight inspect` over an archive.

    python -m benchmarks.jobs.archive memory [--files 100000] [--overlays] [--parquet]
    PARTSIGHT_DATA=... python -m benchmarks.jobs.archive speed [--files 2000] [--set screw]

`memory` inspects hard links to small simulated images with a cheap job. `speed` inspects links to real
images with a default defects job, in one process and with workers, and compares every result.
"""

import argparse
import hashlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import psutil

from benchmarks.real_images import data_folder, drawn
from partsight import Job
from partsight.images import encode_png
from partsight.jobs.importers.folders import find_images
from partsight.jobs.lessons import Item
from partsight.simulator.finishes import draw_finish

FINISHES = ("polished", "turned", "milled")


@dataclass
class Measured:
    seconds: float
    cpu_seconds: float
    samples: list[tuple[int, int, float]]  # bytes of results so far, processes, and their megabytes
    results: Path

    def summary(self) -> str:
        count = self.results.read_bytes().count(b"\n")
        return (
            f"{count} results in {self.seconds:.1f} s: {count / self.seconds:.1f} a second, "
            f"{self.cpu_seconds / self.seconds:.2f} of {cv2.getNumberOfCPUs()} cores busy, "
            f"at most {max(megabytes for *_, megabytes in self.samples):.0f} MB"
        )

    def digest(self) -> str:
        """Of every result in order, but for its time."""
        lines = (json.loads(line) | {"ms": None} for line in self.results.read_text().splitlines())
        return hashlib.sha256(json.dumps(list(lines)).encode()).hexdigest()[:12]


def inspect(scratch: Path, *options: object) -> Measured:
    """Memory is the resident size of all the processes, so libraries that they share count for each."""
    command = [sys.executable, "-m", "partsight", "inspect", scratch / "job", scratch / "archive", "--json"]
    results, samples, cpu_seconds = scratch / "results.jsonl", [], {}
    began = time.perf_counter()
    with results.open("wb") as file:
        run = psutil.Popen([*command, *map(str, options)], stdout=file)
        while run.poll() is None:
            with suppress(psutil.NoSuchProcess):
                family = [run, *run.children(recursive=True)]
                cpu_seconds |= {process.pid: sum(process.cpu_times()[:2]) for process in family}
                megabytes = sum(process.memory_info().rss for process in family) / 1e6
                samples.append((results.stat().st_size, len(family), megabytes))
            with suppress(psutil.TimeoutExpired):
                run.wait(0.25)
    if run.returncode not in (0, 1):
        raise subprocess.CalledProcessError(run.returncode, command)
    return Measured(time.perf_counter() - began, sum(cpu_seconds.values()), samples, results)


def link_archive(scratch: Path, originals: list[Path], files: int) -> None:
    """One flat folder, the worst case for listing."""
    (folder := scratch / "archive").mkdir()
    for number in range(files):
        original = originals[number % len(originals)]
        os.link(original, folder / f"{number:07}{original.suffix}")


def memory(scratch: Path, arguments: argparse.Namespace) -> None:
    random = np.random.default_rng(0)
    with Job.create(scratch / "job") as job:
        items = [Item(draw_finish(name, random, (96, 96)), name) for name in FINISHES * 10]
        job.teach_all(items, features="pixels", passing="all")
    originals = [scratch / f"{number}.png" for number in range(99)]
    for number, path in enumerate(originals):
        path.write_bytes(encode_png(draw_finish(FINISHES[number % 3], random, (96, 96))))
    link_archive(scratch, originals, arguments.files or 100_000)
    options = ["--csv", scratch / "results.csv"]
    options += ["--overlays", scratch / "overlays"] * arguments.overlays
    options += ["--parquet", scratch / "parquet"] * arguments.parquet
    run = inspect(scratch, *options)
    print(run.summary(), "\n\n| share of the run | processes | most MB |\n| --- | --- | --- |")
    size = run.results.stat().st_size
    for tenth in range(10):
        if during := [sample for sample in run.samples if 10 * sample[0] // (size + 1) == tenth]:
            _, processes, megabytes = np.max(during, axis=0)
            print(f"| {10 * tenth} to {10 * tenth + 10}% | {processes:.0f} | {megabytes:.0f} |")


def speed(scratch: Path, arguments: argparse.Namespace) -> None:
    with Job.create(scratch / "job") as job:
        job.teach_all(drawn(arguments.set, 16))
    real = find_images([data_folder(arguments.set) / "test"])
    originals = [Path(shutil.copy(source, scratch / f"{n}{source.suffix}")) for n, source in enumerate(real)]
    link_archive(scratch, originals, arguments.files or 2000)
    for options in (["--workers", 1], [], ["--workers", max(2, cv2.getNumberOfCPUs())]):
        run = inspect(scratch, *options)
        print(f"{' '.join(map(str, options)) or 'default':<12} {run.summary()}; results {run.digest()}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=["memory", "speed"])
    parser.add_argument("--files", type=int)
    parser.add_argument("--set", default="screw")
    parser.add_argument("--overlays", action="store_true")
    parser.add_argument("--parquet", action="store_true")
    chosen = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        {"memory": memory, "speed": speed}[chosen.part](Path(temporary), chosen)
