"""The command that says what a job knows."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from partsight.cli.terminal import JobPath, progress_display

if TYPE_CHECKING:
    from partsight.jobs.snapshot import Snapshot

_RECENT = 10


def show(
    job: JobPath,
    examples: Annotated[bool, typer.Option("--examples", help="List every example and revision.")] = False,
    export: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Copy the examples into folders by label.")
    ] = None,
) -> None:
    """Show a job's tasks, examples and revisions."""
    from partsight.jobs.export import export_examples
    from partsight.jobs.job import Job

    with progress_display() as progress, Job.open(job, progress=progress) as opened:
        if export:
            typer.echo(f"Copied {export_examples(opened, export)} examples to {export}.")
            return
        snapshot = opened.snapshot()
        lines = [f"Job {job}, revision {snapshot.revision}"]
        for name, task in snapshot.tasks.items():
            lines += ["", *describe_task(snapshot, name)]
            lines += [f"  #{each.id:<5} {each.label}  {each.name}" for each in task.examples if examples]
        lines += [f"Conflict: {each}" for each in snapshot.conflicts()]
        lines += ["", "Revisions"]
        for each in opened.revisions(-1 if examples else _RECENT):
            lines.append(
                f"  {each.number:>4}  {each.time[:16].replace('T', ' ')} UTC  {each.author}  {each.summary}"
            )
    typer.echo("\n".join(lines))


def describe_task(snapshot: "Snapshot", name: str) -> list[str]:
    from partsight.jobs.lessons import counted

    task, contents = snapshot.tasks[name], snapshot.contents
    lines = task.describe()
    if any(each.span for each in task.examples):
        lines.append(
            f"16-bit images run from black at {contents.scale.black} to white at {contents.scale.white}"
        )
    kind = contents.settings.tasks[name].kind
    return [
        f"Task {name} ({kind}): {counted(task.examples) or 'no examples'}",
        *(f"  {line}" for line in lines),
    ]
