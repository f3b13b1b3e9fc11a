"""The command that gives measurements in millimetres."""

from pathlib import Path
from typing import Annotated

import typer

from partsight.cli.terminal import JobPath, TaskName, change_job, option
from partsight.errors import JobError


def calibrate(
    job: JobPath,
    mm: Annotated[float, option("--mm", "LENGTH", "The true length: of a square, a check, or the pixels.")],
    chessboard: Annotated[
        Path | None, option("--chessboard", "IMAGE", "A board at the height of the part's face.")
    ] = None,
    corners: Annotated[
        str, option("--corners", "AxB", "The board's inner corners, across and down.")
    ] = "9x6",
    check: Annotated[
        str | None, option("--check", "NAME", "A length that is measured on the taught parts.")
    ] = None,
    pixels: Annotated[float | None, option("--pixels", "PX", "A length in pixels.")] = None,
    task: TaskName = None,
) -> None:
    """Measure in millimetres, from a known length or from a chessboard, which also corrects the lens."""
    from partsight.jobs.job import Job
    from partsight.jobs.lessons import Lesson
    from partsight.jobs.teaching.calibrating import chessboard_calibration, measure_task, pixels_of, set_scale

    if (
        sum(given is not None for given in (chessboard, check, pixels)) != 1
        or mm <= 0
        or (pixels is not None and pixels <= 0)
    ):
        raise JobError("Give --mm above 0, and one of --chessboard, --check and --pixels.")
    across, _, down = corners.lower().partition("x")
    if not (across.isdecimal() and down.isdecimal()):
        raise typer.BadParameter(f"{corners!r} is not like 9x6", param_hint="--corners")

    def action(opened: Job) -> Lesson:
        name = measure_task(opened, task)
        if chessboard:
            board = chessboard_calibration(opened, name, chessboard, (int(across), int(down)), mm)
            return set_scale(opened, name, board)
        return set_scale(opened, name, mm / (pixels or pixels_of(opened, name, check or "")))

    change_job(job, action)
    typer.echo("Lengths are now in millimetres. Nominal values and tolerances in pixels were converted.")
