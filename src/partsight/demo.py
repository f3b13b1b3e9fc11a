"""A first look: teach a job on simulated parts, inspect some, and save overlays."""

from collections.abc import Callable
from itertools import islice
from pathlib import Path

from partsight.images import encode_png
from partsight.jobs.job import Job
from partsight.jobs.lessons import Item
from partsight.render.overlay import draw_overlay
from partsight.simulator.line import SimulatedLine, plates


def run_demo(folder: Path, parts: int, say: Callable[[str], None]) -> None:
    with Job.create(folder / "job", exist_ok=True) as job:
        job.teach_all(Item(shot.image, "good") for shot in islice(SimulatedLine(plates()), 16))
        for number, shot in enumerate(islice(SimulatedLine(plates(0.3, seed=1), seed=1), parts), 1):
            result = job.inspect(shot.image)
            say(f"{number:>3} {result.verdict} {result.reason}")
            (folder / f"{number:03}.png").write_bytes(encode_png(draw_overlay(shot.image, result)))
