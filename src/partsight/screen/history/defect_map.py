"""Where each surface check's regions fell, drawn over a good example as that check sees it."""

from contextlib import suppress

import cv2
import numpy as np

from partsight.errors import PartsightError
from partsight.jobs.advice.nearest_good_example import pixels_of, placement_of
from partsight.jobs.snapshot import Snapshot
from partsight.screen.pictures import Shown, shown
from partsight.screen.session import PageSession
from partsight.sense.resampling import resize
from partsight.station.history.parts import Filter
from partsight.station.history.records import MAP_CELLS
from partsight.tasks.base import Example
from partsight.tasks.labels import is_good

_SIDE = 480


class DefectMaps:
    """Makes a page's maps, and keeps their backdrops while it is open."""

    def __init__(self, session: PageSession) -> None:
        self._session = session
        self._backdrops: dict[str, dict[str, np.ndarray]] = {}

    def of(self, job: str, filter: Filter) -> dict[str, Shown | None]:
        """Return a map for each of a job's surface checks, that with the most regions first."""
        if job not in self._backdrops:
            with suppress(PartsightError):  # the parts of a job that is gone are still listed
                self._backdrops[job] = self._backdrops_of(job)
        backdrops = self._backdrops.get(job, {})
        found = self._session.station.history.totals.defect_maps(
            job, filter.since, filter.until, filter.cause
        )
        grids = {task: np.zeros((MAP_CELLS, MAP_CELLS)) + found.get(task, 0) for task in backdrops}
        if grids and "" in found:  # regions that were recorded without their task
            grids[next(iter(grids))] += found[""]
        tasks = sorted(grids, key=lambda task: -grids[task].sum())
        return {task: _laid_over(backdrops[task], grids[task]) for task in tasks}

    def _backdrops_of(self, job: str) -> dict[str, np.ndarray]:
        snapshot = self._session.snapshot(job)
        goods = {
            name: next((example for example in step.task.examples if is_good(example.label)), None)
            for name, step in snapshot.tasks.items()
            if step.settings.has_limit
        }
        return {name: self._backdrop(job, snapshot, good) for name, good in goods.items() if good}

    def _backdrop(self, job: str, snapshot: Snapshot, good: Example) -> np.ndarray:
        with self._session.station.jobs.reading(job) as opened:
            pixels = pixels_of(opened, snapshot, good)
        view = placement_of(snapshot, good.task, pixels, good.centre).crop(pixels)
        height, width = (max(1, round(_SIDE * side / max(view.shape[:2]))) for side in view.shape[:2])
        return resize(view, (width, height))


def _laid_over(part: np.ndarray, grid: np.ndarray) -> Shown | None:
    heat = cv2.resize(cv2.GaussianBlur(grid.astype(np.float32), (0, 0), 0.8), part.shape[1::-1])
    share = np.sqrt(heat / max(float(heat.max()), 1e-9))[..., None]
    glow = np.array([255, 200, 40]) - share * np.array([0, 160, 10])
    cover = 0.65 * share  # the part shows through, also where defects fall all over it
    return shown((0.6 * np.atleast_3d(part) * (1 - cover) + glow * cover).astype(np.uint8))
