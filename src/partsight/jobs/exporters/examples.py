"""A job's examples as folders again, or as COCO."""

import json
import re
from base64 import b64encode
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from partsight.errors import JobError
from partsight.images import SUFFIXES, encode_png, read_image
from partsight.jobs.advice.nearest_good_example import located, pixels_of
from partsight.jobs.exporters.coco import CocoWriter
from partsight.jobs.job import Job
from partsight.jobs.teaching.rasterising import Raster
from partsight.jobs.teaching.regions import loaded, united
from partsight.sense.resampling import box_slices, corners, transform
from partsight.tasks.base import Example, Leader
from partsight.tasks.labels import is_good

_MARGIN = 9  # pixels around a part of a tray that are kept


def export_examples(job: Job, folder: Path) -> int:
    """Copy the original files into `folder/TASK/LABEL/`, with each one's regions as a mask beside it.

    Regions that a mask cannot tell apart or name also go into a LabelMe file.
    Returns how many. If some images are lost, it raises once the rest are saved.
    """
    for example in _one_for_each_file(job, examples := job.examples):
        with suppress(JobError):
            home = folder.joinpath(*map(_safe, [example.task, *example.label.split("/")]))
            file, regions = _save_image(job, example, home)
            if regions:
                shape = read_image(file, 1).shape
                file.with_name(f"{file.stem}_mask.png").write_bytes(encode_png(united(regions, shape)))
                if not example.is_plain:
                    file.with_suffix(".json").write_text(json.dumps(_as_labelme(file, shape, regions)))
    job.require_images()
    return len(examples)


def export_coco(job: Job, folder: Path) -> int:
    """Do as `export_examples` does, but lay `folder/TASK/` out as CVAT's COCO export is."""
    contents = job.contents
    for task in contents.settings.tasks:
        coco, home = CocoWriter("Examples of Partsight"), folder / _safe(task)
        for example in _one_for_each_file(job, contents.examples_of(task)):
            with suppress(JobError):
                file, regions = _save_image(job, example, home / "images" / "default")
                coco.add_image(file.name, read_image(file, 1).shape)
                for region in regions:
                    coco.add_region(region)
                if not regions and ("/" in example.label or not is_good(example.label)):
                    coco.add_image_label(example.label)
        coco.write(home / "annotations" / "instances_default.json")
    job.require_images()
    return len(contents.examples)


def _one_for_each_file(job: Job, examples: Sequence[Example]) -> Iterator[Example]:
    """Yield the examples, with a tray as one of them if teaching it again would give each part its label."""
    trays: dict[tuple[str, str], list[Example]] = {}
    for example in examples:
        trays.setdefault((example.task, example.pixel_hash), []).append(example)
    for parts in trays.values():
        marked = [part for part in parts if part.regions]
        plain = {part.label for part in parts if not part.regions}
        if len(parts) > 1 and (plain <= {"good"} if marked else len(plain) == 1) and _is_full(job, parts):
            regions = dict.fromkeys(region for part in marked for region in part.regions)
            yield replace(parts[0], part=None, centre=None).with_regions(
                [*regions], [*marked, *parts][0].label
            )
        else:
            yield from parts


def _is_full(job: Job, parts: Sequence[Example]) -> bool:
    snapshot = job.snapshot()
    frame = located(snapshot, parts[0].task, pixels_of(job, snapshot, parts[0]))
    return any(len(result.poses) == len(parts) for result in frame.results.values())


def _part_alone(job: Job, example: Example, pixels: np.ndarray) -> np.ndarray:
    """Return a tray's image with all but one part painted over, since a file has only one label."""
    snapshot = job.snapshot()
    frame = located(snapshot, example.task, pixels_of(job, snapshot, example), example.centre)
    others: np.ndarray = np.full(pixels.shape[:2], 255, np.uint8)
    for name, to_image in frame.placed.items():
        leader = snapshot.tasks[name].task
        assert isinstance(leader, Leader)
        cv2.fillConvexPoly(others, transform(to_image, corners(leader.part[0])).round().astype(np.int32), 0)
    others = cv2.erode(others, np.ones((_MARGIN, _MARGIN), np.uint8))
    return np.where(np.atleast_3d(others), np.median(pixels, axis=(0, 1)), np.atleast_3d(pixels)).astype(
        pixels.dtype
    )


def _save_image(job: Job, example: Example, home: Path) -> tuple[Path, list[Raster]]:
    name, data = Path(example.name or "example.png"), job.image_of(example)
    regions = [loaded(region, job.file) for region in example.regions]
    is_original = not (example.page or example.centre)
    if example.centre:
        data = encode_png(_part_alone(job, example, read_image(data)))
    suffix = name.suffix if name.suffix.casefold() in SUFFIXES and is_original else ".png"
    home.mkdir(parents=True, exist_ok=True)
    (file := home / f"{example.id:05}_{_safe(name.stem)[:60]}{suffix}").write_bytes(data)
    return file, regions


def _as_labelme(file: Path, shape: tuple[int, ...], regions: Sequence[Raster]) -> dict[str, Any]:
    return {
        "version": "5.4.1",
        "flags": {},
        "shapes": [
            {"label": region.label, "group_id": None, "flags": {}} | _shape(region) for region in regions
        ],
        "imagePath": file.name,
        "imageData": None,
        "imageHeight": shape[0],
        "imageWidth": shape[1],
    }


def _shape(region: Raster) -> dict[str, Any]:
    x, y, width, height = region.bounds
    if region.polygon:
        return {"shape_type": "polygon", "points": region.polygon}
    if region.mask is None:
        return {"shape_type": "rectangle", "points": [(x, y), (x + width, y + height)]}
    patch = b64encode(encode_png(region.mask[box_slices(region.bounds)])).decode()
    return {"shape_type": "mask", "points": [(x, y), (x + width - 1, y + height - 1)], "mask": patch}


def _safe(name: str) -> str:
    return re.sub(r'[<>:"/\\|?*]|^\.|\.$', "_", name)
