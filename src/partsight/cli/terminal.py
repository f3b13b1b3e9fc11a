"""What the commands share: arguments, and progress on standard error."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

JobPath = Annotated[Path, typer.Argument(metavar="JOB", help="The job's folder.", show_default=False)]
TaskName = Annotated[
    str | None, typer.Option("--task", metavar="NAME", help="The task, if the job has several.")
]


def parse_box(text: str, option: str) -> tuple[int, int, int, int]:
    try:
        x, y, width, height = map(int, text.split(","))
    except ValueError:
        raise typer.BadParameter(f"{text!r} is not X,Y,W,H in whole pixels", param_hint=option) from None
    return x, y, width, height


@contextmanager
def progress_display() -> Iterator[Callable[[str, int, int], None]]:
    """A bar on a terminal; in a log, a line every few seconds."""
    if not sys.stderr.isatty():
        shown = time.monotonic()

        def log(doing: str, done: int, total: int) -> None:
            nonlocal shown
            if time.monotonic() - shown > 3:
                shown = time.monotonic()
                typer.echo(f"{doing} {done} of {total}", err=True)

        yield log
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        line = bar.add_task("Starting", total=None)
        yield lambda doing, done, total: bar.update(line, description=doing, completed=done, total=total)
