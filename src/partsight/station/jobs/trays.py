"""Finding the same part of a tray again, when another revision may number the parts differently."""

import math
from collections.abc import Sequence

import numpy as np

from partsight.result import PartResult, Result


def centre_of(part: PartResult) -> tuple[int, int] | None:
    """Return where a part lies in its image. An empty pocket lies nowhere."""
    return (round(part.pose.x), round(part.pose.y)) if part.pose else None


def part_at(result: Result, centre: Sequence[float]) -> PartResult | None:
    """Return the part of a fresh result that lies at a point, to within half its own width."""
    distances = {
        index: distance
        for index, part in enumerate(result.parts)
        for task in part.tasks
        if part.pose and task.pose == part.pose and task.strokes
        if (distance := math.dist(centre, (part.pose.x, part.pose.y))) < np.ptp(task.strokes[0], 0).min() / 2
    }
    return result.parts[min(distances, key=distances.__getitem__)] if distances else None
