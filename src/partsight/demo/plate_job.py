"""The demo's job, which has all four kinds of task."""

from collections.abc import Callable
from itertools import islice

from partsight.jobs.job import Job
from partsight.jobs.lessons import Item
from partsight.simulator.line import SimulatedLine, plates
from partsight.simulator.parts import Plate
from partsight.simulator.scene import Shot, photograph

Say = Callable[[str], None]
_AUTHOR = "demo"


def teach_plate_job(job: Job, say: Say = lambda line: None) -> None:
    """A job that finds a simulated plate, tells its type, checks its surface and measures its holes."""
    master = photograph(Plate())
    job.teach(master.image, "plate", kind="locate", by=_AUTHOR)
    say("  locate    the plate, from one image")
    standard = [shot.image for shot in islice(SimulatedLine(plates(seed=1), seed=1), 16)]
    wide = [shot.image for shot in SimulatedLine((Plate(seed=seed, bore=18.0) for seed in range(8)), seed=2)]
    types = [*(Item(each, "standard") for each in standard), *(Item(each, "wide bore") for each in wide)]
    x, y, reach = *map(round, master.landmarks["bore"]), round(_pixels(master, 11))
    bore = (x - reach, y - reach, 2 * reach, 2 * reach)
    job.teach_all(
        types,
        kind="classify",
        area=bore,
        by=_AUTHOR,
        passing="standard",
        bins={"standard": 1, "wide bore": 2},
    )
    say("  classify  16 standard plates, and 8 with a wide bore that go to bin 2")
    only_standard = {"type": "standard"}
    job.teach_all([Item(each, "good") for each in standard], kind="defects", by=_AUTHOR, when=only_standard)
    say("  defects   the same 16 good plates, and no bad one")
    holes = {
        name: {"circle": [round(each, 1) for each in master.landmarks[name]] + [_pixels(master, size)]}
        for name, (_, size) in Plate().holes.items()
        if name != "bore"
    }
    checks = {
        "spacing": {"distance": ["left", "right"], "nominal": Plate().spacing},
        "left hole": {"diameter": "left", "nominal": Plate().hole},
        "right hole": {"diameter": "right", "nominal": Plate().hole},
    }
    job.configure(
        "size",
        kind="measure",
        by=_AUTHOR,
        when=only_standard,
        mm_per_pixel=1 / _pixels(master, 1),
        tolerance=0.2,
        landmarks=holes,
        checks=checks,
    )
    say("  measure   two holes and their spacing, to ±0.2 mm")


def _pixels(master: Shot, millimetres: float) -> float:
    return millimetres * (master.landmarks["right"][0] - master.landmarks["left"][0]) / Plate().spacing
