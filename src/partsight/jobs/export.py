"""A job's examples as folders again."""

import re
from contextlib import suppress
from pathlib import Path

import numpy as np

from partsight.errors import JobError
from partsight.images import SUFFIXES, encode_png, read_image
from partsight.jobs.job import Job
from partsight.sense.resampling import box_slices
from partsight.tasks.base import Example


def export_examples(job: Job, folder: Path) -> int:
    """Into `folder/TASK/LABEL/`, as the original files, each region as a mask beside its image.

    Returns how many. If some images are lost, it raises once the rest are saved.
    """
    for example in (examples := job.examples):
        with suppress(JobError):
            _export(job, example, folder.joinpath(*map(_safe, [example.task, *example.label.split("/")])))
    job.require_images()
    return len(examples)


def _export(job: Job, example: Example, home: Path) -> None:
    name, data = Path(example.name or "example.png"), job.image_of(example)
    mask = job.file(example.mask) if example.mask else None
    if example.box and not mask:
        drawn = np.zeros(read_image(data, 1).shape[:2], np.uint8)
        drawn[box_slices(example.box)] = 255
        mask = encode_png(drawn)
    suffix = name.suffix if name.suffix.casefold() in SUFFIXES and not example.page else ".png"
    stem = f"{example.id:05}_{_safe(name.stem)[:60]}"
    home.mkdir(parents=True, exist_ok=True)
    (home / f"{stem}{suffix}").write_bytes(data)
    if mask:
        (home / f"{stem}_mask.png").write_bytes(mask)


def _safe(name: str) -> str:
    return re.sub(r'[<>:"/\\|?*]|^\.|\.$', "_", name)
