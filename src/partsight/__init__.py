"""A visual inspection station that is taught by example."""

from importlib import import_module

from partsight.errors import ImageError, JobError, PartsightError, WeightsError

TYPE_CHECKING = False  # `typing` is slow to import, and until the command has started Ctrl-C is not caught
if TYPE_CHECKING:
    from typing import Any

    from partsight.evaluation.runs import evaluate
    from partsight.images import read_image
    from partsight.jobs.items import Annotation, Item
    from partsight.jobs.job import Job
    from partsight.jobs.lessons import Lesson
    from partsight.render.overlay import draw
    from partsight.result import Result

__version__ = "0.1.0"
__all__ = [
    "Annotation",
    "ImageError",
    "Item",
    "Job",
    "JobError",
    "Lesson",
    "PartsightError",
    "Result",
    "WeightsError",
    "draw",
    "evaluate",
    "read_image",
]

# Loaded on first use, so that `partsight --help` does not wait for NumPy and OpenCV.
_HOMES = {
    "Annotation": "jobs.items",
    "Item": "jobs.items",
    "Job": "jobs.job",
    "Lesson": "jobs.lessons",
    "Result": "result",
    "draw": "render.overlay",
    "evaluate": "evaluation.runs",
    "read_image": "images",
}


def __getattr__(name: str) -> "Any":
    if name == "estimators":
        return import_module("partsight.estimators")
    if name in _HOMES:
        return getattr(import_module(f"partsight.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'partsight' has no attribute {name!r}")
