"""How much three browsers on the Line page slow inspection. Parts are simulated, and come back to back.

python -m benchmarks.screen.load [ROUNDS]

The browsers run on the station's own cores.
"""

import statistics
import sys
import tempfile
import time
from contextlib import suppress
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import psutil
from playwright.sync_api import sync_playwright

from benchmarks.screen.rig import chromium, signed_in, station
from benchmarks.station.rig import Web
from partsight.demo.jobs import teach_plate_job
from partsight.images import encode_png
from partsight.jobs.job import Job
from partsight.simulator.line import SimulatedLine, plates

SECONDS, SETTLING = 8, 2  # the second lets a browser finish loading or closing a page


def cpu_seconds() -> np.ndarray:
    """Return the CPU seconds of the station, and those of the browsers."""
    used = np.zeros(2)
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            if (is_browser := "chromium" in process.name()) or "partsight" in process.cmdline():
                used[int(is_browser)] += sum(process.cpu_times()[:2])
    return used


def main(folder: Path, rounds: int) -> None:
    with Job.create(folder / "jobs" / "plate") as job:
        teach_plate_job(job)
    (settings := folder / "station.toml").write_text('job = "plate"\n')
    files = cycle([encode_png(shot.image) for shot in islice(SimulatedLine(plates(0.1, 5), seed=5), 20)])
    with station(settings) as port, sync_playwright() as playwright:
        web, pages = Web(port), [signed_in(chromium(playwright), port) for _ in range(3)]

        def inspect_for_a_while() -> list[float]:
            times, end = [], time.perf_counter() + SECONDS
            while (began := time.perf_counter()) < end:
                web.call("POST", "/api/inspect", next(files))
                times.append(1000 * (time.perf_counter() - began))
            return times

        inspect_for_a_while()
        alone, watched, cpu = [], [], np.zeros((2, 2))
        for _ in range(rounds):
            cpu[0] -= cpu_seconds()
            alone += inspect_for_a_while()
            cpu[0] += cpu_seconds()
            for page in pages:
                page.goto("/")
                page.wait_for_function("window.did_handshake")
            time.sleep(SETTLING)
            before = pages[0].locator(".caption").inner_text()
            cpu[1] -= cpu_seconds()
            watched += inspect_for_a_while()
            cpu[1] += cpu_seconds()
            assert pages[0].locator(".caption").inner_text() != before, "the page stood still"
            for page in pages:
                page.goto("about:blank")
            time.sleep(SETTLING)
    for name, middle in (("median", statistics.median), ("mean", statistics.mean)):
        without, within = middle(alone), middle(watched)
        print(f"{name:<7}no browser {without:.1f} ms, three {within:.1f} ms: {within / without:.2f}×")
    print(f"the station's CPU time for a part: {cpu[1, 0] / len(watched) / (cpu[0, 0] / len(alone)):.2f}×")
    print(f"the browsers take {cpu[1, 1] / (rounds * SECONDS):.2f} of a core")
    print(f"{len(alone)} and {len(watched)} parts")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), int(sys.argv[1]) if len(sys.argv) > 1 else 5)
