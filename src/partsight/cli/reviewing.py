"""The commands that say what a job knows, and what it is unsure of."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from partsight.cli.terminal import JobPath, change_job, describe_task, option, parse_box, progress_display
from partsight.errors import JobError

if TYPE_CHECKING:
    from partsight.tasks.base import Example

_RECENT = 10


def show(
    job: JobPath,
    examples: Annotated[bool, typer.Option("--examples", help="List every example and revision.")] = False,
    export: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Copy the examples into folders by label.")
    ] = None,
    format: Annotated[str | None, option("--format", "folders|coco", "The layout of --export.")] = None,
) -> None:
    """Show a job's tasks, examples and revisions."""
    from partsight.jobs.exporters.examples import export_coco, export_examples
    from partsight.jobs.job import Job

    write = {"folders": export_examples, "coco": export_coco}.get((format or "folders").casefold())
    if not write or (format and not export):
        raise typer.BadParameter("it is folders or coco, and goes with --export DIR", param_hint="--format")
    with progress_display() as progress, Job.open(job, progress=progress) as opened:
        if export:
            typer.echo(f"Copied {write(opened, export)} examples to {export}.")
            return
        snapshot = opened.snapshot()
        lines = [f"Job {job}, revision {snapshot.revision}"]
        for name, task in snapshot.tasks.items():
            lines += ["", *describe_task(snapshot, name)]
            lines += [line for example in task.examples if examples for line in _example_lines(example)]
        lines += [f"Conflict: {each}" for each in snapshot.conflicts()]
        lines += ["", "Revisions"]
        for each in opened.revisions(-1 if examples else _RECENT):
            lines.append(
                f"  {each.number:>4}  {each.time[:16].replace('T', ' ')} UTC  {each.author}  {each.summary}"
            )
    typer.echo("\n".join(lines))


def _example_lines(example: "Example") -> list[str]:
    from partsight.tasks.base import SELF

    place = "" if example.part is None else f", place {example.part + 1}"
    lines = [f"  #{example.id:<5} {example.label}  {SELF if example.self_taught else example.name}{place}"]
    for number, region in enumerate(example.regions, 1):
        shape = "polygon" if region.polygon else "mask" if region.mask else "box"
        numbers = ",".join(map(str, region.box or (region.polygon[0] if region.polygon else ())))
        lines.append(
            f"{'':9}region {number}: {region.label}, {shape} {numbers}{'...' * bool(region.polygon)}".rstrip()
        )
    return lines


def review(
    job: JobPath,
    part: Annotated[int | None, typer.Argument(metavar="[NUMBER]", help="A part in the queue.")] = None,
    label: Annotated[str | None, option("--label", "LABEL", "Teach the part with this label.")] = None,
    box: Annotated[str | None, option("--box", "X,Y,W,H", "Where its defect is.")] = None,
    dismiss: Annotated[bool, typer.Option("--dismiss", help="Drop the part without teaching it.")] = False,
    overlays: Annotated[
        Path | None, option("--overlays", "DIR", "Save a picture of each queued part.")
    ] = None,
) -> None:
    """List the doubtful parts that a running job has queued, or settle one."""
    from partsight.images import encode_png
    from partsight.jobs.job import Job
    from partsight.render.overlay import draw_overlay
    from partsight.result import MAIN_VIEW, Result

    if (part is not None) != (label is not None) + dismiss:
        raise JobError("To settle a part, give its number and either --label or --dismiss.")
    if part is not None and label is not None:
        change_job(
            job, lambda opened: opened.resolve(part, label, box=parse_box(box, "--box") if box else None)
        )
        return
    with Job.open(job) as opened:
        if part is not None:
            opened.dismiss(part)
        for each in (waiting := opened.queue()):
            said = f"{each.result['verdict']} {each.result['reason']}"
            typer.echo(f"{each.id:>5}  {each.time[:16]}  {each.task}: {said}")
            if overlays:
                data, snapshot = opened.queued_image(each.id), opened.snapshot()
                overlays.mkdir(parents=True, exist_ok=True)
                result = Result.from_dict(each.result)
                view = next(task.view for task in result.tasks if task.name == each.task) or MAIN_VIEW
                pixels = snapshot.pixels(data, view=view if view in snapshot.views else None)
                picture = draw_overlay({view: pixels}, result)
                (overlays / f"{each.id}.png").write_bytes(encode_png(picture))
    typer.echo(f"{len(waiting)} waiting.")
