"""The demo's jobs: single plates, plates in a tray, and plates under two cameras."""

from collections.abc import Callable
from itertools import islice
from typing import Any

from partsight.jobs.job import Job
from partsight.jobs.lessons import Item
from partsight.simulator.line import SimulatedLine, plates
from partsight.simulator.parts import Plate
from partsight.simulator.scene import Shot, photograph
from partsight.simulator.tray import TRAY_OPTICS, tray_of_plates

Say = Callable[[str], None]
_AUTHOR = "demo"
_QUICK: dict[str, Any] = {"preset": "fast", "false_rejects": 0.01}


def teach_plate_job(job: Job, say: Say = lambda line: None) -> None:
    """Teach a job to find a simulated plate, tell its type, check its surface and measure its holes."""
    master = photograph(Plate())
    job.teach(master.image, "plate", kind="locate", view="top", by=_AUTHOR)
    say("  locate    the plate, from one image")
    # The master is one of them: it alone is not turned, so it is sharper than the others once they are.
    standard = [master.image, *(shot.image for shot in islice(SimulatedLine(plates(seed=4), seed=4), 15))]
    wide = [shot.image for shot in SimulatedLine((Plate(seed=seed, bore=18.0) for seed in range(8)), seed=2)]
    types = [Item(image, "standard") for image in standard] + [Item(image, "wide bore") for image in wide]
    x, y, reach = *map(round, master.landmarks["bore"]), round(_pixels(master, 11))
    bore = (x - reach, y - reach, 2 * reach, 2 * reach)
    job.teach_all(
        types,
        kind="classify",
        area=bore,
        features="efficientnet-b0",  # choosing among several would only make the demo slower
        by=_AUTHOR,
        passing="standard",
        bins={"standard": 1, "wide bore": 2},
    )
    say("  classify  16 standard plates, and 8 with a wide bore that go to bin 2")
    # Whatever the type: a flaw by the bore leaves that in doubt, and should be named all the same.
    job.teach_all([Item(image, "good") for image in standard], kind="defects", by=_AUTHOR)
    say("  defects   the same 16 good plates, and no bad one")
    holes = {
        name: {"circle": [round(value, 1) for value in master.landmarks[name]] + [_pixels(master, size)]}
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
        when={"type": "standard"},
        mm_per_pixel=1 / _pixels(master, 1),
        tolerance=0.2,
        landmarks=holes,
        checks=checks,
    )
    say("  measure   two holes and their spacing, to ±0.2 mm")


def teach_tray_job(job: Job, say: Say = lambda line: None) -> None:
    """Teach a job to check each of the twelve plates in a tray."""
    master = photograph(tray_of_plates(), optics=TRAY_OPTICS)
    box = master.places[0].box
    job.teach(master.image, "plate", kind="locate", box=box, count=12, view="top", by=_AUTHOR)
    say("  locate    12 plates, from a box around one")
    job.teach(master.image, "good", kind="defects", by=_AUTHOR, **_QUICK)
    say("  defects   the 12 good plates in the same image")


def teach_two_camera_job(job: Job, say: Say = lambda line: None) -> None:
    """Teach a job to check a plate from above and from the side."""
    line = SimulatedLine(islice(plates(seed=2), 10), seed=2)
    good = [{"top": shot.image, "side": line.shoot_side().image} for shot in line]
    for view in ("top", "side"):
        items = [Item(images[view], "good") for images in good]
        job.teach_all(items, task=f"{view}-surface", kind="defects", view=view, by=_AUTHOR, **_QUICK)
        say(f"  defects   {len(good)} good plates, in the view {view}")


def _pixels(master: Shot, millimetres: float) -> float:
    return millimetres * (master.landmarks["right"][0] - master.landmarks["left"][0]) / Plate().spacing
