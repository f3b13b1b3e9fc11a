"""How long each page takes to show, on a young station and on one with 1,000 examples and a million parts.

python -m benchmarks.screen.pages FOLDER

The first run fills FOLDER, which takes minutes and 1 GB. Images are simulated and the history is made up.
"""

import random
import statistics
import sys
import time
from contextlib import closing
from itertools import islice
from pathlib import Path

from playwright.sync_api import sync_playwright

from benchmarks.screen.rig import chromium, signed_in, station
from benchmarks.station.rig import Web
from partsight.images import encode_png
from partsight.jobs.job import Job
from partsight.jobs.lessons import Item
from partsight.simulator.line import SimulatedLine, faulty_plate, plates
from partsight.simulator.scene import photograph
from partsight.station.history.database import Database
from partsight.station.history.parts import History
from partsight.station.history.records import Record

SIZES = {"young": (30, 100), "old": (1000, 1_000_000)}
# Each page, and what shows that it is there.
PAGES = {
    "/": ".verdict",
    "/part?id={id}": ".now .badge",
    "/review": ".nothing, .now",
    "/examples": ".gallery img",
    "/limit": "canvas",
    "/history": "canvas",
    "/setup": ".picture image",
    "/jobs": ".pick",
    "/accounts": ".pick",
}
ROUNDS = 3


def prepare(folder: Path, examples: int, parts: int) -> None:
    with Job.create(folder / "jobs" / "plate") as job:
        shots = islice(SimulatedLine(plates(seed=1), seed=1), examples)
        job.teach_all([Item(encode_png(shot.image), "good") for shot in shots], preset="fast")
        result = job.inspect(photograph(faulty_plate("pit")).image).to_dict()
    with closing(Database(folder / "station-data" / "station.sqlite")) as database:
        history, chance, now = History(database), random.Random(0), time.time()
        with database.writing():
            for number in range(parts):
                cause = chance.choice(["scratch", "pit", "stain"]) if chance.random() < 0.05 else ""
                spots = [(cause, chance.randrange(32), chance.randrange(32))] if cause else []
                at, verdict = now - 2.5 * (parts - number), "fail" if cause else "pass"
                record = Record(
                    None, at, "plate", str(number), "plc", verdict, cause, 0, 20, False, "0", result
                )
                history.add(record, spots)
    (folder / "station.toml").write_text('job = "plate"\n')


def time_pages(folder: Path) -> dict[str, float]:
    times: dict[str, list[float]] = {}
    with station(folder / "station.toml") as port, sync_playwright() as playwright:
        part = Web(port).call("POST", "/api/inspect", encode_png(photograph(faulty_plate("pit")).image))
        page = signed_in(chromium(playwright), port)
        for _ in range(ROUNDS):
            for path, sign in PAGES.items():
                began = time.perf_counter()
                page.goto(path.format(id=part["id"]))
                page.locator(sign).first.wait_for()
                times.setdefault(path.partition("?")[0], []).append(time.perf_counter() - began)
                page.wait_for_function("window.did_handshake")
                if path == "/history":
                    page.get_by_label("Period").click()
                    old = page.locator("canvas").first.element_handle()
                    option = page.get_by_role("option", name="Last 30 days").element_handle()
                    option.wait_for_element_state("stable")
                    began = time.perf_counter()
                    option.click()
                    old.wait_for_element_state("hidden")
                    page.locator("canvas").first.wait_for()
                    times.setdefault("/history, to 30 days", []).append(time.perf_counter() - began)
    return {path: statistics.median(seconds) for path, seconds in times.items()}


def main(folder: Path) -> None:
    for name, size in SIZES.items():
        if not (folder / name / "station.toml").exists():
            prepare(folder / name, *size)
    young, old = (time_pages(folder / name) for name in SIZES)
    for path in young:
        print(
            f"{path:<22}young {young[path]:5.2f} s   old {old[path]:5.2f} s   {old[path] / young[path]:.2f}×"
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
