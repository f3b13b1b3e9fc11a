"""The commands that turn a part in front of a camera."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from partsight.cli.terminal import JobPath, TaskName, change_job, option, parse_passing, progress_display
from partsight.errors import JobError

if TYPE_CHECKING:
    import numpy as np

    from partsight.act.collect import Band, Sample
    from partsight.jobs.lessons import Item
    from partsight.jobs.snapshot import Snapshot
    from partsight.tasks.base import Leader

CameraName = Annotated[
    str,
    option(
        "--camera",
        "CAMERA",
        "usb[:INDEX], basler[:SERIAL], genicam[:SERIAL], rtsp://..., STATION.toml[:VIEW], simulated:PART.",
    ),
]
StageCommand = Annotated[
    str | None, option("--stage", "COMMAND", "Turns the part by {degrees}. Without it, you turn it by hand.")
]
StageTimeout = Annotated[float, typer.Option(min=0.1, max=3600, metavar="S", help="For one move.")]
VisibleArc = Annotated[
    float | None, option("--arc", "DEGREES", "The range of angles over which a landmark is in view.")
]
Seed = Annotated[int, typer.Option(min=0, max=2**31 - 1, metavar="N", help="Which simulated piece.")]

_NOT_IN_FOLDER_NAMES = '<>:"\\|?*'


def collect(
    camera: CameraName,
    job: Annotated[Path | None, typer.Argument(metavar="[JOB]", help="The job to teach.")] = None,
    out: Annotated[Path | None, option("--out", "DIR", "Save the frames, in a folder a label.")] = None,
    label: Annotated[str | None, option("--label", "LABEL", "The part, as in LABEL/030deg.")] = None,
    band: Annotated[
        float | None, option("--band", "DEGREES", "A band's width; default 30, or 5 with --arc.")
    ] = None,
    period: Annotated[
        float | None, option("--period", "DEGREES", "After which the part looks the same; default 360.")
    ] = None,
    arc: VisibleArc = None,
    per_band: Annotated[int, typer.Option(min=1, max=100, metavar="N", help="Frames in each band.")] = 3,
    task: Annotated[str, option("--task", "NAME", "The task to teach.")] = "angle",
    passing: Annotated[
        list[str] | None, option("--pass", "LABEL|all", "A label that passes. Repeatable.")
    ] = None,
    preset: Annotated[str | None, option("--preset", "fast", "Trade some accuracy for speed.")] = None,
    stage: StageCommand = None,
    stage_timeout: StageTimeout = 60,
    seed: Seed = 0,
) -> None:
    """Turn a part through a circle, and label each frame by its angle from where the part began."""
    from partsight.act.collect import collect as turn_and_capture
    from partsight.cli.rig import open_rig, setup_of
    from partsight.tasks.labels import clean_name

    if not (job or out):
        raise JobError("Name a job to teach, a folder to save to with --out, or both.")
    label = "" if label is None else clean_name(label)
    if out and set(label) & set(_NOT_IN_FOLDER_NAMES):
        raise JobError(f"The label becomes a folder, so it cannot hold any of {_NOT_IN_FOLDER_NAMES}")
    with _explained():
        bands = _bands(label, band, period, arc)
    options = {
        "passing": parse_passing(passing),
        "period": period,
        "preset": preset,
    }
    settings: dict[str, Any] = {key: value for key, value in options.items() if value is not None}
    with open_rig(camera, stage, stage_timeout, setup_of(job), seed, angle=0) as rig:
        settings = _checked_settings(job, task, settings) if job else settings
        items = [_kept(sample, out) for sample in turn_and_capture(*rig, bands, per_band)]
    typer.echo(f"Took {len(items)} frames in {len(bands)} bands" + (f", saved in {out}." if out else "."))
    if job:
        change_job(job, lambda opened: opened.teach_all(items, task=task, **settings), create=True)


def align(
    job: JobPath,
    camera: CameraName,
    arc: VisibleArc = None,
    tolerance: Annotated[float, option("--tolerance", "DEGREES", "How close is close enough.")] = 0.5,
    task: TaskName = None,
    save: Annotated[Path | None, option("--save", "FILE.png", "Keep the last frame.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the outcome as JSON.")] = False,
    stage: StageCommand = None,
    stage_timeout: StageTimeout = 60,
    seed: Seed = 0,
) -> None:
    """Turn a part until it lies as it did when a locate task was taught. Exits 1 if it does not."""
    from partsight.act import search
    from partsight.cli.rig import open_rig, setup_of
    from partsight.images import encode_png
    from partsight.jobs.job import Job

    with progress_display() as progress, Job.open(job, progress=progress) as opened:
        snapshot = opened.snapshot()
        locating = _locate_task(snapshot, task)
    setup = setup_of(job)
    arc = setup.search_arc if arc is None else arc

    def look(frame: "np.ndarray") -> float | None:
        if save:
            save.write_bytes(encode_png(frame))
        return locating.angle_in(snapshot.pixels(frame))

    with open_rig(camera, stage, stage_timeout, setup, seed, angle=None) as rig, _explained():
        outcome = (
            search.align(*rig, look, tolerance)
            if arc is None
            else search.search_landmark(*rig, look, arc, tolerance)
        )
    said = f"Aligned, {outcome.offset:+.2f}° off" if outcome.centred else f"Not aligned: {outcome.reason}"
    effort = f"Looks: {outcome.looks}. Moves: {outcome.moves}. Turned: {outcome.turned:.1f}°."
    typer.echo(json.dumps(asdict(outcome)) if as_json else f"{said}. {effort}")
    raise typer.Exit(0 if outcome.centred else 1)


@contextmanager
def _explained() -> Iterator[None]:
    """The array functions check their own numbers."""
    try:
        yield
    except ValueError as error:
        raise typer.BadParameter(str(error)) from error


def _bands(label: str, width: float | None, period: float | None, arc: float | None) -> "list[Band]":
    from partsight.act.collect import even_bands, landmark_bands

    if arc is None:
        return even_bands(30 if width is None else width, label, 360 if period is None else period)
    if period is not None:
        raise ValueError("a landmark comes round once a turn, so --arc takes no --period")
    return landmark_bands(arc, 5 if width is None else width, seen=label or "notch")


def _checked_settings(path: Path, task: str, settings: dict[str, Any]) -> dict[str, Any]:
    """Tried before the first move, so that a mistake does not cost a whole collection."""
    from partsight.jobs.job import Job
    from partsight.jobs.storage.untaught import removed_if_untaught

    with removed_if_untaught(path), Job.create(path, exist_ok=True) as job:
        if task not in job.contents.settings.tasks:
            # Following a pose would turn every frame upright, and leave no angle to learn.
            settings = {"kind": "classify", "follows": None, **settings}
        job.rehearse(lambda trial: trial.configure(task, **settings))
    return settings


def _kept(sample: "Sample", folder: Path | None) -> "Item":
    from partsight.images import encode_png
    from partsight.jobs.lessons import Item, pixel_hash

    data, name = encode_png(sample.image), f"{sample.angle:06.2f}-{pixel_hash(sample.image)[:8]}.png"
    if folder:
        (folder / sample.label).mkdir(parents=True, exist_ok=True)
        (folder / sample.label / name).write_bytes(data)
    return Item(data, sample.label, name=name)


def _locate_task(snapshot: "Snapshot", name: str | None) -> "Leader":
    from partsight.tasks.base import Leader

    named = [step.task for own_name, step in snapshot.tasks.items() if name in (None, own_name)]
    taught = [task for task in named if isinstance(task, Leader) and task.examples]
    if len(taught) != 1:
        raise JobError("Name one taught locate task with --task; `partsight teach --kind locate` makes one.")
    return taught[0]
