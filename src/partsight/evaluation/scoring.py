"""Inspecting labelled captures, and marking the answer for each part and each pixel."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from io import BytesIO

import numpy as np
from PIL import Image

from partsight.evaluation.captures import Capture
from partsight.evaluation.defect_names import Defect
from partsight.evaluation.pixels import PixelTally
from partsight.evaluation.trays import Truth, part_at, truths
from partsight.evaluation.trials import Examiner, Trial
from partsight.jobs.job import Job
from partsight.jobs.snapshot import Snapshot
from partsight.jobs.teaching.rasterising import Raster
from partsight.jobs.teaching.regions import loaded, united
from partsight.pipeline.capture import decode
from partsight.render.overlay import draw_overlay
from partsight.result import Result
from partsight.tasks.base import Example

_PICTURE_SIDE = 480


class Scoring:
    """Turns captures into trials, and keeps the counts that belong to no one trial."""

    def __init__(self, examiner: Examiner, pictures: bool, has_masks: bool) -> None:
        self.examiner, self._pictures = examiner, pictures
        self._counts_pixels = has_masks and examiner.counts_defects
        self.pixels = PixelTally()
        self.whole_trays = 0  # bad trays that had to be counted as one part

    def of_capture(self, capture: Capture, snapshot: Snapshot) -> list[Trial]:
        """Return a trial for each part of a labelled capture."""
        result = snapshot.inspect(capture.images)
        known = truths(capture, result, snapshot, self.examiner)
        self.whole_trays += len(result.parts) > 1 and not known[0].part
        return self._trials(capture, result, known, snapshot)

    def of_examples(self, examples: Sequence[Example], job: Job, snapshot: Snapshot) -> list[Trial]:
        """Return a trial for each of the examples of one image, judged by its own part and view."""
        image, view, tray = job.image_of(examples[0]), self.examiner.view, self.examiner.tray
        result, known, rasters = snapshot.inspect(image), [], []
        for example in examples:
            rasters += (own := [loaded(region, job.file) for region in example.regions])
            part = part_at(example.centre, result, snapshot, tray) if tray and example.centre else None
            if example.centre and not part:
                lost = result.as_error("its part is no longer located").parts[0]
                part = replace(lost, index=example.part or 0, tasks=())
            known.append(
                Truth(example.label, [Defect(one.label or "", one.bounds, view) for one in own], part)
            )
        capture = Capture("", "", {view: image}, {view: decode(image)}, {view: rasters})
        trials = self._trials(capture, result, known, snapshot)
        return [replace(trial, name=str(example)) for trial, example in zip(trials, examples, strict=True)]

    def _trials(
        self, capture: Capture, result: Result, known: Sequence[Truth], snapshot: Snapshot
    ) -> list[Trial]:
        trials = []
        for label, defects, part in known:
            own = result.of_part(part) if part else result
            name = f"{capture.name}, place {part.index + 1}" if part else capture.name
            trial = replace(self.examiner.mark(name, label, own, defects), place=part.index if part else None)
            if self._pictures and trial.mistake and own.tasks:
                pixels = {view: snapshot.pixels(one, None, view) for view, one in capture.pixels.items()}
                trial = replace(trial, picture=_picture(pixels, own))
            trials.append(trial)
        rasters = [raster for own_rasters in capture.regions.values() for raster in own_rasters]
        is_marked = all(trial.good or truth.defects for trial, truth in zip(trials, known, strict=True))
        if self._counts_pixels and is_marked and all(raster.mask is not None for raster in rasters):
            self._count_pixels(capture, self._restricted(result, known))
        return trials

    def _restricted(self, result: Result, known: Sequence[Truth]) -> Result:
        """Return the result with only the parts whose truth is known, and the tasks that are tested."""
        parts = [
            replace(part, tasks=tuple(task for task in part.tasks if task.name in self.examiner.defect_tasks))
            for part in ([truth.part for truth in known if truth.part] or result.parts)
        ]
        return replace(result, parts=tuple(parts), tasks=parts[0].tasks)

    def _count_pixels(self, capture: Capture, result: Result) -> None:
        views = set(map(self.examiner.contents.view_of, self.examiner.defect_tasks))
        for view in views & capture.pixels.keys():
            shape = capture.pixels[view].shape[:2]
            truth = _mask_of(capture.regions[view], shape)
            if result.views:
                self.pixels.add(result.anomaly_map(view), result.mask(view), truth)
            else:  # the verdict is `error`, so nothing was found
                self.pixels.add(np.zeros(shape, np.float32), np.zeros(shape, bool), truth)


def _mask_of(rasters: Sequence[Raster], shape: tuple[int, ...]) -> np.ndarray:
    return united(rasters, shape) > 0 if rasters else np.zeros(shape, bool)


def _picture(pixels: Mapping[str, np.ndarray], result: Result) -> bytes:
    picture, file = Image.fromarray(draw_overlay(pixels, result)), BytesIO()
    picture.thumbnail((_PICTURE_SIDE * len(pixels), _PICTURE_SIDE))
    picture.save(file, "JPEG", quality=82)
    return file.getvalue()
