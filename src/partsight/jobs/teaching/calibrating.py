"""Working out a `measure` task's millimetres."""

from typing import Any

from partsight.errors import JobError
from partsight.images import ImageSource, to_grey
from partsight.jobs.job import Job
from partsight.jobs.lessons import Lesson
from partsight.sense.gauging import Calibration


def measure_task(job: Job, name: str | None) -> str:
    """Return the name of the one task that can be calibrated, among those that `name` allows."""
    tasks = job.contents.settings.tasks
    names = [own for own, task in tasks.items() if hasattr(task, "calibration") and name in (None, own)]
    if len(names) != 1:
        raise JobError("Name one measure task with --task; `partsight teach --kind measure` makes one.")
    return names[0]


def chessboard_calibration(
    job: Job, task: str, image: ImageSource, corners: tuple[int, int], square_mm: float
) -> dict[str, Any]:
    """Return the task's `calibration` key, from a chessboard in the task's view."""
    grey = to_grey(job.snapshot().pixels(image, None, job.contents.view_of(task)))
    try:
        return Calibration.from_chessboard(grey, corners, square_mm).as_settings()
    except ValueError as error:
        raise JobError(f"Cannot calibrate: {error}.") from error


def pixels_of(job: Job, task: str, check: str) -> float:
    """Return the length in pixels that a check has on the task's examples."""
    in_pixels = job.rehearse(lambda trial: trial.configure(task, mm_per_pixel=None, calibration=None))
    lengths = getattr(in_pixels.tasks[task].task, "taught_lengths", {})
    if check not in lengths:
        choices = ", ".join(lengths) or "there is none yet"
        raise JobError(f"Choose a length that was measured on a good example: {choices}.")
    return lengths[check]


def set_scale(job: Job, task: str, scale: float | dict[str, Any] | None, by: str | None = None) -> Lesson:
    """Give a task its millimetres for each pixel or a chessboard's calibration, or with None neither."""
    is_board = isinstance(scale, dict)
    return job.configure(
        task, by=by, mm_per_pixel=None if is_board else scale, calibration=scale if is_board else None
    )
