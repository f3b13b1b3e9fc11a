"""The `parts` mode of the latency benchmark: one part, a tray of 12 and two views, each by three routes.

Every view has the same job: a `locate` task, and a `defects` task that has been taught 12 simulated plates.
"""

import itertools
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from benchmarks.station.rig import MODBUS, Plc, Web, launch, ports_of, released, timed, write_video
from partsight.images import encode_png
from partsight.jobs.job import Job
from partsight.jobs.lessons import Item
from partsight.result import Box
from partsight.simulator.line import SimulatedLine
from partsight.simulator.tray import trays

CASES = {  # the rows and columns of a tray, and the views
    "one part": (1, 1, ("top",)),
    "tray of 12": (3, 4, ("top",)),
    "two views": (1, 1, ("top", "side")),
}
ROUTES = ("Python", "HTTP", "Modbus")
EXAMPLES, WARM_UP = 12, 2


def tray_files(rows: int, columns: int, count: int, seed: int) -> tuple[list[bytes], Box]:
    """Return images of full trays, and the box of the first part in the first one."""
    supply = list(itertools.islice(trays(0, seed, rows=rows, columns=columns), count))
    line, files = SimulatedLine(optics=(optics := supply[0].optics()), seed=seed), []
    for tray in supply:
        line.put(tray, 0, 0)
        files.append(encode_png(line.capture()))
    plate, centre, _ = supply[0].contents()[0]
    size = np.add(plate.extent, 4) * optics.pixels_per_mm
    middle = (
        np.array([optics.width, optics.height]) / 2
        + np.array([centre.real, centre.imag]) * optics.pixels_per_mm
    )
    return files, tuple(np.rint([*(middle - size / 2), *size]).astype(int).tolist())


def routes_of(
    case: str, preset: str, turns: int, folder: Path, stack: ExitStack
) -> list[Callable[[], float]]:
    """Start a case's station, and return a function for each route that times one capture."""
    rows, columns, views = CASES[case]
    places, images = rows * columns, {}
    job = stack.enter_context(Job.create(folder / "jobs" / "plate"))
    cameras = ""
    for seed, view in enumerate(views):
        (*examples, images[view]), box = tray_files(rows, columns, EXAMPLES // places + 1, seed)
        job.teach(examples[0], box=box, task=f"{view}-part", kind="locate", view=view, count=places)
        items = [Item(image, "good") for image in examples]
        job.teach_all(items, task=f"{view}-surface", follows=f"{view}-part", view=view, preset=preset)
        write_video(folder / f"{view}.avi", [images[view]] * (turns + 1))
        cameras += f'[cameras.{view}]\nkind = "video"\npath = "{view}.avi"\n'
    result = job.inspect(images)
    assert len(result.parts) == places and all(len(part.tasks) == 2 * len(views) for part in result.parts)
    settings = MODBUS.replace('[camera]\nkind = "video"\npath = "film.avi"\n', cameras)
    process = stack.enter_context(launch(released(folder, settings)))
    stack.callback(process.terminate)
    http_port, modbus_port = ports_of(process)
    part_ids: Iterator[int] = itertools.count(1)

    def over_http() -> float:
        return timed(Web(http_port).inspect_views, images)

    def over_modbus() -> float:
        (plc := Plc(modbus_port)).get_ready()
        verdicts: list[int] = []
        milliseconds = timed(lambda: verdicts.append(plc.inspect(next(part_ids))[1]))
        plc.acknowledge()
        assert verdicts != [4], "the capture was not judged"
        return milliseconds

    return [lambda: timed(job.inspect, images), over_http, over_modbus]


def compare_captures(preset: str, turns: int, folder: Path) -> None:
    """Print the median time of each case by each route. They take turns, so other load falls on all alike."""
    with ExitStack() as stack:
        cases = [routes_of(case, preset, WARM_UP + turns, folder / case, stack) for case in CASES]
        times = [[[route() for route in routes] for routes in cases] for _ in range(WARM_UP + turns)]
    medians = np.median(times[WARM_UP:], axis=0)
    for case, row in zip(CASES, medians, strict=True):
        cells = zip(ROUTES, row, row / medians[0], strict=True)
        print(f"{case}: " + ", ".join(f"{route} {ms:.0f} ms ({ratio:.1f}×)" for route, ms, ratio in cells))
