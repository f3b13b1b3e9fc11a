"""The commands that change a job."""

import tomllib
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from partsight.cli.reviewing import describe_task
from partsight.cli.terminal import JobPath, TaskName, parse_box, progress_display
from partsight.errors import JobError

if TYPE_CHECKING:
    from partsight.jobs.job import Job
    from partsight.jobs.lessons import Lesson
    from partsight.tasks.base import Example


def _text(name: str, metavar: str, help: str) -> Any:
    return typer.Option(name, metavar=metavar, help=help)


def teach(
    job: JobPath,
    paths: Annotated[list[Path], typer.Argument(metavar="PATH...", help="Images, or folders of them.")],
    task: TaskName = None,
    kind: Annotated[
        str | None, _text("--kind", "KIND", "defects or classify; by default the labels decide.")
    ] = None,
    label: Annotated[str | None, _text("--label", "LABEL", "The label of all these images.")] = None,
    box: Annotated[str | None, _text("--box", "X,Y,W,H", "Where the defect is.")] = None,
    passing: Annotated[
        list[str] | None, _text("--pass", "LABEL|all", "A label that passes. Repeatable.")
    ] = None,
    bins: Annotated[list[str] | None, _text("--bin", "LABEL=N", "A label's sorting bin. Repeatable.")] = None,
    false_rejects: Annotated[
        float | None, _text("--false-rejects", "RATE", "Good parts to reject; default 0.05.")
    ] = None,
    ignore: Annotated[
        list[str] | None, _text("--ignore", "X,Y,W,H", "A region to ignore. Repeatable.")
    ] = None,
    smallest_defect: Annotated[
        float | None, _text("--smallest-defect", "PX", "Tile large images to keep this.")
    ] = None,
    preset: Annotated[str | None, _text("--preset", "fast", "Trade some accuracy for speed.")] = None,
    features: Annotated[str | None, _text("--features", "NAME", "Other features than the default.")] = None,
    learner: Annotated[str | None, _text("--learner", "NAME", "Another learner than the default.")] = None,
) -> None:
    """Teach a job, making it if need be. A folder's subfolders are its labels."""
    from partsight.jobs.folders import find_examples
    from partsight.jobs.job import Job

    found = find_examples(paths, label)
    items = (
        [replace(each, box=parse_box(box, "--box"), mask=None) for each in found.items]
        if box
        else found.items
    )
    options = {
        "passing": "all" if passing and "all" in passing else passing,
        "bins": dict(map(_parse_bin, bins)) if bins else None,
        "false_rejects": false_rejects,
        "ignore": [parse_box(each, "--ignore") for each in ignore] if ignore else None,
        "smallest_defect": smallest_defect,
        "preset": preset,
        "features": features,
        "learner": learner,
    }
    settings: dict[str, Any] = {key: value for key, value in options.items() if value is not None}
    with progress_display() as progress, Job.create(job, exist_ok=True, progress=progress) as opened:
        lesson = opened.teach_all(items, task=task, kind=kind, **settings)
        report = _report(opened, lesson)
    typer.echo(report)
    for reason in (skipped := [*found.skipped, *lesson.skipped]):
        typer.echo(f"Skipped {reason}", err=True)
    raise typer.Exit(1 if skipped else 0)


def undo(
    job: JobPath,
    to: Annotated[int | None, _text("--to", "REVISION", "Go back to this revision instead.")] = None,
) -> None:
    """Take back the last change. Repeat it to go further back."""
    _change(job, lambda opened: opened.undo(to))


def forget(
    job: JobPath,
    examples: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[EXAMPLE]...",
            help="Images or folders that were taught, or numbers from `show --examples`.",
        ),
    ] = None,
    label: Annotated[str | None, _text("--label", "LABEL", "Every example with this label.")] = None,
    task: TaskName = None,
    everything: Annotated[bool, typer.Option("--all", help="The whole task.")] = False,
) -> None:
    """Remove examples, a label or a task. `undo` brings them back."""
    if sum(map(bool, (examples, label, everything))) != 1:
        raise JobError("Say what to forget: some examples, or --label LABEL, or --all.")
    if everything:
        _change(job, lambda opened: opened.forget_task(task))
    else:
        _change(job, lambda opened: opened.forget(*_choose(opened, examples or [], label, task)))


def set_(
    job: JobPath,
    pairs: Annotated[
        list[str], typer.Argument(metavar="KEY=VALUE...", help="Keys of job.toml; `KEY=` restores a default.")
    ],
    task: TaskName = None,
) -> None:
    """Change a task's settings."""
    _change(job, lambda opened: opened.configure(task, **dict(map(_parse_setting, pairs))))


def _change(job: Path, action: "Callable[[Job], Lesson]") -> None:
    from partsight.jobs.job import Job

    with progress_display() as progress, Job.open(job, progress=progress) as opened:
        report = _report(opened, action(opened))
    typer.echo(report)


def _report(job: "Job", lesson: "Lesson") -> str:
    lines = [f"Revision {lesson.revision}: {lesson.summary}."]
    if lesson.task:
        lines += describe_task(job.snapshot(), lesson.task)
    return "\n".join([*lines, *(f"Conflict: {each}" for each in lesson.conflicts)])


def _choose(job: "Job", names: list[str], label: str | None, task: str | None) -> "list[Example]":
    from partsight.jobs.folders import find_images
    from partsight.jobs.lessons import pixel_hashes
    from partsight.tasks.labels import clean_name, superclass

    pool = [each for each in job.examples if task in (None, each.task)]
    chosen = []
    for name in names or [clean_name(label or "")]:
        if label:
            matches = [each for each in pool if name in (each.label, superclass(each.label))]
        elif name.lstrip("#").isdecimal():
            matches = [each for each in pool if each.id == int(name.lstrip("#"))]
        elif Path(name).exists():
            hashes = {each for path in find_images([Path(name)]) for each in pixel_hashes(path)}
            matches = [each for each in pool if each.image in hashes]
        else:
            matches = [each for each in pool if each.name == name]
            if len({each.image for each in matches}) > 1:
                raise JobError(
                    f"Several examples are called {name}; give a number: {', '.join(map(str, matches))}."
                )
        if not matches:
            raise JobError(f"No example matches {name!r}. `partsight show JOB --examples` lists them.")
        chosen += matches
    return chosen


def _parse_bin(text: str) -> tuple[str, int]:
    label, _, number = text.rpartition("=")
    if not label or not number.isdecimal():
        raise typer.BadParameter(f"{text!r} is not LABEL=N", param_hint="--bin")
    return label, int(number)


def _parse_setting(text: str) -> tuple[str, Any]:
    key, equals, value = text.partition("=")
    if not equals or key in ("task", "by"):
        raise typer.BadParameter(f"{text!r} is not KEY=VALUE with a key of job.toml")
    try:
        return key, tomllib.loads(f"value = {value}")["value"]
    except tomllib.TOMLDecodeError:
        return key, value or None  # a bare word, as in framing=off
