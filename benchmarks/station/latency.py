"""Trigger to result over Modbus, and POST /api/inspect, against `Job.inspect` on the same simulated parts.

python -m benchmarks.station.latency [default|fast] [PARTS]
python -m benchmarks.station.latency parts [default|fast] [TURNS]

The three take turns, so that other load falls on them alike. The camera is a video of the same parts.
With `parts`, it compares one part with a tray of 12 and with two views.
"""

import sys
import tempfile
import threading
from pathlib import Path

import numpy as np

from benchmarks.station.captures import compare_captures
from benchmarks.station.rig import Plc, Web, launch, plate_files, ports_of, prepare, timed
from partsight.jobs.job import Job
from partsight.simulator.optics import Optics

LESSON_EVERY = 2.0


def measure(job: Job, http_port: int, modbus_port: int, files: list[bytes], parts: int) -> None:
    """Print the times by each route, first on a quiet station and then while lessons arrive."""
    web, plc, fresh = Web(http_port), Plc(modbus_port), plate_files(60, 5, False, Optics())

    def through_station(number: int) -> tuple[float, float]:
        plc.get_ready()
        modbus = timed(plc.inspect, number)
        plc.acknowledge()
        return modbus, timed(web.call, "POST", "/api/inspect", files[number % len(files)])

    quiet = np.array([(timed(job.inspect, files[n % len(files)]), *through_station(n)) for n in range(parts)])
    done, lessons = threading.Event(), []

    def teach() -> None:
        for image in fresh:
            lessons.append(Web(http_port).call("POST", "/api/teach?label=good", image))
            if done.wait(LESSON_EVERY):
                return

    (teacher := threading.Thread(target=teach)).start()
    busy = np.array([through_station(number) for number in range(2 * parts)])
    done.set()
    teacher.join()
    own = np.median(quiet[5:, 0])
    print(
        f"Job.inspect: median {own:.1f} ms; allowed {1.2 * own + 5:.1f} ms, and {3 * own:.1f} ms in lessons"
    )
    for name, alone, taught in zip(("Modbus", "HTTP"), quiet[5:, 1:].T, busy.T, strict=True):
        median, tail = np.median(alone), np.percentile(taught, 99)
        print(f"{name}: median {median:.1f} ms ({median / own:.2f}×); ", end="")
        print(f"99th percentile during {len(lessons)} lessons {tail:.1f} ms ({tail / own:.2f}×)")


def main(preset: str, parts: int, folder: Path) -> None:
    files = plate_files(18, 3, False, Optics()) + plate_files(2, 4, True, Optics())
    examples = plate_files(16, 1, False, Optics()), plate_files(2, 2, True, Optics())
    settings = prepare(folder, *examples, files * (3 * parts // len(files) + 1), preset=preset)
    with launch(settings) as process, Job.open(folder / "jobs" / "plate") as job:
        try:
            job.snapshot()
            measure(job, *ports_of(process), files, parts)
        finally:
            process.terminate()


if __name__ == "__main__":
    given = [word for word in sys.argv[1:] if word != "parts"]
    run, defaults = (
        (compare_captures, ["default", "15"]) if "parts" in sys.argv else (main, ["default", "60"])
    )
    preset, count = [*given, *defaults[len(given) :]]
    with tempfile.TemporaryDirectory() as temporary:
        run(preset, int(count), Path(temporary))
