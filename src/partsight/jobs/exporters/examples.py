"""A job's examples as folders again, or as COCO."""

import json
import re
from base64 import b64encode
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from partsight.errors import JobError
from partsight.images import SUFFIXES, encode_png, read_image
from partsight.jobs.exporters.coco import CocoWriter
from partsight.jobs.job import Job
from partsight.jobs.teaching.rasterising import Raster
from partsight.jobs.teaching.regions import loaded, united
from partsight.sense.resampling import box_slices
from partsight.tasks.base import Example
from partsight.tasks.labels import is_good


def export_examples(job: Job, folder: Path) -> int:
    """Into `folder/TASK/LABEL/`, as the original files, with each one's regions as a mask beside it.

    Regions that a mask cannot tell apart or name also go into a LabelMe file.
    Returns how many. If some images are lost, it raises once the rest are saved.
    """
    for example in (examples := job.examples):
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
    """Into `folder/TASK/`, laid out as CVAT's COCO export is. Otherwise like `export_examples`."""
    contents = job.contents
    for task in contents.settings.tasks:
        coco, home = CocoWriter("Examples of Partsight"), folder / _safe(task)
        for example in contents.examples_of(task):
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


def _save_image(job: Job, example: Example, home: Path) -> tuple[Path, list[Raster]]:
    name, data = Path(example.name or "example.png"), job.image_of(example)
    regions = [loaded(region, job.file) for region in example.regions]
    suffix = name.suffix if name.suffix.casefold() in SUFFIXES and not example.page else ".png"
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
