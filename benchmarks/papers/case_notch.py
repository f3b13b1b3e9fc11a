"""Case 2: where is a piston ring's notch? The rings are simulated."""

from collections.abc import Sequence

import numpy as np

from benchmarks.papers.case_common import CLASSIFY, IHDR_PIXELS, cost, row, tried
from partsight.act.collect import Band, landmark_bands
from partsight.jobs.lessons import Item
from partsight.simulator.line import ARC_OPTICS, SimulatedLine, rings

WHOLE_TURN = landmark_bands(visible_arc=55)
# The paper's twelve classes, which cover 165°: five bands of 5° with the notch, and seven of 20° without.
TWELVE = [band for band in WHOLE_TURN if abs(band.centre) <= 10] + [
    band for band in WHOLE_TURN if band.label.startswith("plain")
][1::2]


def views(bands: Sequence[Band], per_band: int, seed: int) -> list[Item]:
    """Return views of different rings, anywhere in their bands, so that some lie at a band's edge."""
    line = SimulatedLine(optics=ARC_OPTICS, scatter=0.1, seed=seed)
    rng, found = np.random.default_rng(seed), []
    for band, ring in zip(list(bands) * per_band, rings(seed), strict=False):
        line.put(ring, band.centre + band.width * rng.uniform(-0.5, 0.5))
        found.append(Item(line.capture(), band.label))
    return found


def simulated() -> None:
    for title, bands in (
        ("the paper's 12 classes", TWELVE),
        (f"{len(WHOLE_TURN)} classes, a whole turn", WHOLE_TURN),
    ):
        print(f"Notch, simulated, {title}")
        teach, test = views(bands, 30, seed=1), views(bands, 30, seed=2)
        for name, settings in (("default classifier", CLASSIFY), ("pixels and IHDR", IHDR_PIXELS)):
            evaluation = tried(teach, test, "notch", passing="all", **settings)
            errors = " / ".join(f"{error.value:.2%}" for error in evaluation.landmark_errors)
            paper = "0 / 0 / 3.45% / 5.86% implied" if settings is IHDR_PIXELS and bands is TWELVE else ""
            row(name, f"A/B/C/D {errors}; review {evaluation.review.value:.1%}; {cost(evaluation)}", paper)
