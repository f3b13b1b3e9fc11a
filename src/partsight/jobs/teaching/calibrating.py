"""Working out a `measure` task's millimetres."""

from typing import Any

from partsight.errors import JobError
from partsight.images import ImageSource, to_grey
from partsight.jobs.job import Job
from partsight.sense.gauging import Calibration
from partsight.tasks.measure.task import MeasureTask


def measure_task(job: Job, name: str | None) -> str:
    tasks = job.contents.settings.tasks
    names = [each for each, task in tasks.items() if task.kind == "measure" and name in (None, each)]
    if len(names) != 1:
        raise JobError("Name one measure task with --task; `partsight teach --kind measure` makes one.")
    return names[0]


def chessboard_calibration(
    job: Job, image: ImageSource, corners: tuple[int, int], square_mm: float
) -> dict[str, Any]:
    grey = to_grey(job.snapshot().pixels(image))
    try:
        return Calibration.from_chessboard(grey, corners, square_mm).as_settings()
    except ValueError as error:
        raise JobError(f"Cannot calibrate: {error}.") from error


def pixels_of(job: Job, task: str, check: str) -> float:
    """The length that a check has on the task's examples."""
    in_pixels = (
        job.rehearse(lambda each: each.configure(task, mm_per_pixel=None, calibration=None)).tasks[task].task
    )
    assert isinstance(in_pixels, MeasureTask)
    lengths = [name for name, each in in_pixels.settings.checks.items() if each.distance or each.diameter]
    if check not in lengths or not (value := in_pixels.taught_value(check)):
        raise JobError(f"--check takes a length that was measured on a taught part: {', '.join(lengths)}.")
    return value
