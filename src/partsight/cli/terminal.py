"""What the commands share: arguments, and progress on standard error."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from partsight.jobs.job import Job
    from partsight.jobs.lessons import Lesson
    from partsight.jobs.snapshot import Snapshot

JobPath = Annotated[Path, typer.Argument(metavar="JOB", help="The job's folder.", show_default=False)]
TaskName = Annotated[
    str | None, typer.Option("--task", metavar="NAME", help="The task, if the job has several.")
]


def option(name: str, metavar: str, help: str) -> Any:
    """Return a command-line option with a placeholder for its value."""
    return typer.Option(name, metavar=metavar, help=help)


def change_job(
    path: Path, action: "Callable[[Job], Lesson | Iterator[Lesson]]", create: bool = False
) -> None:
    """Make one change or several, and say what came of each. Exit with 1 if images were skipped."""
    from partsight.jobs.job import Job
    from partsight.jobs.storage.untaught import removed_if_untaught

    lines, skipped = list[str](), list[str]()
    try:
        with (
            removed_if_untaught(path),
            progress_display() as progress,
            Job(path, create=create, progress=progress) as job,
        ):
            done = action(job)
            for lesson in done if isinstance(done, Iterator) else [done]:
                lines.append(f"Revision {lesson.revision}: {lesson.summary}.")
                lines += describe_task(job.snapshot(), lesson.task) if lesson.task else []
                lines += [f"Conflict: {conflict}" for conflict in lesson.conflicts]
                skipped += lesson.skipped
    finally:  # a change that was made is reported, even if the next one fails
        for line in lines:
            typer.echo(line)
    for reason in skipped:
        typer.echo(f"Skipped {reason}", err=True)
    if skipped:
        raise typer.Exit(1)


def describe_task(snapshot: "Snapshot", name: str) -> list[str]:
    """Return the lines that `teach` and `show` print for a task."""
    from partsight.jobs.lessons import counted

    task, contents = snapshot.tasks[name], snapshot.contents
    lines = snapshot.describe(name)
    if any(example.span for example in task.examples):
        black, white = contents.brightness[contents.view_of(name)].scale
        lines.append(f"16-bit images run from black at {black} to white at {white}")
    kind = contents.settings.tasks[name].kind
    return [
        f"Task {name} ({kind}): {counted(task.examples) or 'no examples'}",
        *(f"  {line}" for line in lines),
    ]


def parse_passing(labels: list[str] | None) -> str | list[str] | None:
    """Return the value of the key `pass` for repeated `--pass` options."""
    from partsight.tasks.labels import clean_name

    return labels and (
        "all" if "all" in map(str.casefold, labels) else [clean_name(label) for label in labels]
    )


def parse_box(text: str, option: str) -> tuple[int, int, int, int]:
    """Return the box that the text `X,Y,W,H` gives."""
    try:
        x, y, width, height = map(int, text.split(","))
    except ValueError:
        raise typer.BadParameter(f"{text!r} is not X,Y,W,H in whole pixels", param_hint=option) from None
    return x, y, width, height


@contextmanager
def progress_display() -> Iterator[Callable[[str, int, int], None]]:
    """Yield a function that shows progress: a bar on a terminal, or in a log a line every few seconds."""
    if not sys.stderr.isatty():
        shown = time.perf_counter()

        def log(doing: str, done: int, total: int) -> None:
            nonlocal shown
            if time.perf_counter() - shown > 3:
                shown = time.perf_counter()
                typer.echo(f"{doing} {done} of {total}", err=True)

        yield log
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        line = bar.add_task("Starting", total=None)
        yield lambda doing, done, total: bar.update(line, description=doing, completed=done, total=total)
