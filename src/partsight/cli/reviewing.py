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
        lines += [f"Conflict: {conflict}" for conflict in snapshot.conflicts()]
        lines += ["", "Revisions"]
        for revision in opened.revisions(-1 if examples else _RECENT):
            time = revision.time[:16].replace("T", " ")
            lines.append(f"  {revision.number:>4}  {time} UTC  {revision.author}  {revision.summary}")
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
        for doubt in (waiting := opened.queue()):
            said = f"{doubt.result['verdict']} {doubt.result['reason']}"
            typer.echo(f"{doubt.id:>5}  {doubt.time[:16]}  {doubt.task}: {said}")
            if overlays:
                data, snapshot = opened.queued_image(doubt.id), opened.snapshot()
                overlays.mkdir(parents=True, exist_ok=True)
                result = Result.from_dict(doubt.result)
                view = next(task.view for task in result.tasks if task.name == doubt.task) or MAIN_VIEW
                pixels = snapshot.pixels(data, view=view if view in snapshot.views else None)
                picture = draw_overlay({view: pixels}, result)
                (overlays / f"{doubt.id}.png").write_bytes(encode_png(picture))
    typer.echo(f"{len(waiting)} waiting.")
