"""Every command and interface with default settings, from small to large, on simulated textures.

    python -m benchmarks.jobs.sizes [pixels] [examples] [classes]

Commands are whole processes, so they are cold. Python, HTTP and the PLC are warm medians.
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import cv2
import numpy as np

from benchmarks.jobs.classes import row
from benchmarks.station.rig import Plc, Web, film_station, launch, ports_of
from partsight import Job

SIDE = (480, 640)
# The image's shape, the examples, and their labels: one label makes a defects job.
STUDIES = {
    "pixels": [(shape, 16, labels) for labels in (1, 2) for shape in ((64, 64), (1200, 1600), (4096, 6144))],
    "examples": [(SIDE, count, labels) for labels in (1, 2) for count in (labels, 16, 500, 5000)],
    "classes": [(SIDE, 5 * labels, labels) for labels in (20, 200)],
}
# A child's peak memory starts from its parent's, so each command gets a small parent.
LAUNCHER = """
import resource, subprocess, sys, time
began = time.perf_counter()
code = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL)
print(code, time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""
MOST_RELEARNED = 500  # forgetting an old example takes as long as teaching the later ones again


def texture(shape: tuple[int, int], label: int, seed: int) -> bytes:
    """A grey JPEG of noise that each label smears in its own way, under a sensor's noise."""
    smear = np.random.default_rng(label).normal(size=(7, 7)).astype(np.float32)
    small = [min(side, most) for side, most in zip(shape, (240, 320), strict=True)]
    noise = np.random.default_rng([label, seed]).standard_normal(small, np.float32)
    picture = cv2.resize(
        (128 + 4 * cv2.filter2D(noise, -1, smear)).clip(0, 245).astype(np.uint8), shape[::-1]
    )
    return cv2.imencode(".jpg", picture + cv2.randu(np.empty_like(picture), 0, 8))[1].tobytes()


def save(folder: Path, shape: tuple[int, int], count: int, labels: int, first_seed: int) -> list[Path]:
    paths = []
    for index in range(count):
        name = f"type-{index % labels}" if labels > 1 else "good"
        (folder / name).mkdir(parents=True, exist_ok=True)
        paths.append(folder / name / f"{first_seed + index:05}.jpg")
        paths[-1].write_bytes(texture(shape, index % labels, first_seed + index))
    return paths


def command(*words: object) -> tuple[float, float]:
    """Its seconds and its peak megabytes."""
    line = [sys.executable, "-c", LAUNCHER, sys.executable, "-m", "partsight", *map(str, words)]
    done = subprocess.run(line, capture_output=True, text=True, check=True)
    code, seconds, kilobytes = map(float, done.stdout.split())
    if code not in (0, 1):
        raise SystemExit(done.stderr)
    return seconds, kilobytes / 1024


def median_ms(
    work: Callable[..., object], arguments: Sequence[object], before: Callable[[], None] = lambda: None
) -> float:
    times = []
    for argument in arguments:
        before()
        began = time.perf_counter()
        work(argument)
        times.append(1000 * (time.perf_counter() - began))
    return float(np.median(times[1:]))


def through_station(folder: Path, files: list[bytes]) -> list[float]:
    """Milliseconds over HTTP and over Modbus."""
    with launch(film_station(folder, files * 2)) as process:
        try:
            http, modbus = ports_of(process)
            web, plc = Web(http), Plc(modbus)
            return [
                median_ms(lambda data: web.call("POST", "/api/inspect", data), files),
                median_ms(plc.inspect, range(len(files)), lambda: (plc.acknowledge(), plc.get_ready())),
            ]
        finally:
            process.terminate()


def measure(folder: Path, shape: tuple[int, int], count: int, labels: int) -> None:
    job, taught = folder / "jobs" / "plate", save(folder / "teach", shape, count, labels, 0)
    parts = save(folder / "test", shape, 12, labels, count)
    seconds, megabytes = command("teach", job, folder / "teach", *(["--pass", "all"] if labels > 1 else []))
    cold = [
        command(*words)[0]
        for words in (
            ("inspect", job, parts[0]),
            ("show", job),
            ("teach", job, parts[0], "--label", parts[0].parent.name),
            ("undo", job),
            ("set", job, "idle_minutes=60"),
            ("evaluate", job, folder / "test"),
        )
    ]
    files = [part.read_bytes() for part in parts]
    # A job that passes nothing yet cannot be released to a line.
    station = through_station(folder, files) if count > labels else ["", ""]
    with Job.open(job) as opened:
        inspection = median_ms(opened.inspect, files)
        lesson = median_ms(lambda path: opened.teach(path, path.parent.name), parts[1:8])
    forget = command("forget", job, taught[0])[0] if count <= MOST_RELEARNED else ""
    kind = f"{labels} classes" if labels > 1 else "defects"
    row(
        kind,
        f"{shape[1]}×{shape[0]}",
        count,
        seconds,
        round(megabytes),
        *cold,
        forget,
        inspection,
        *station,
        lesson,
    )


if __name__ == "__main__":
    commands = ("inspect", "show", "teach one", "undo", "set", "evaluate 12", "forget")
    row(
        "job",
        "px",
        "examples",
        "teach s",
        "MB",
        *(f"{words} s" for words in commands),
        "Python ms",
        "HTTP ms",
        "PLC ms",
        "lesson ms",
    )
    for study in sys.argv[1:] or STUDIES:
        for case in STUDIES[study]:
            with tempfile.TemporaryDirectory() as scratch:
                measure(Path(scratch), *case)
