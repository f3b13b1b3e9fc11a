"""A job's examples as folders again."""

import re
from pathlib import Path

from partsight.jobs.job import Job


def export_examples(job: Job, folder: Path) -> int:
    """Into `folder/TASK/LABEL/`, as the original files, each mask beside its image. Returns how many."""
    for example in (examples := job.examples):
        name = Path(example.name or "example.png")
        home = folder.joinpath(*map(_safe, [example.task, *example.label.split("/")]))
        home.mkdir(parents=True, exist_ok=True)
        stem = f"{example.id:05}_{_safe(name.stem)}"
        (home / f"{stem}.{_safe(name.suffix[1:] or 'png')}").write_bytes(job.file(example.file))
        if example.mask:
            (home / f"{stem}_mask.png").write_bytes(job.file(example.mask))
    return len(examples)


def _safe(name: str) -> str:
    return re.sub(r'[<>:"/\\|?*]|^\.|\.$', "_", name)
