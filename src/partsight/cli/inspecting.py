"""The command that inspects files."""

import json
from collections import Counter
from contextlib import ExitStack
from itertools import chain, count
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from partsight.cli.terminal import JobPath, progress_display
from partsight.errors import JobError

if TYPE_CHECKING:
    from partsight.jobs.snapshot import Snapshot
    from partsight.result import Result

_SUFFIX = ".overlay.png"
_COLOURS = {"pass": "green", "fail": "red", "review": "yellow", "error": "magenta"}


def inspect(
    job: JobPath,
    paths: Annotated[list[Path], typer.Argument(metavar="PATH...", help="Images, or folders of them.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object an image.")] = False,
    csv: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write a spreadsheet.")] = None,
    overlays: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Save pictures of the results.")
    ] = None,
    learn: Annotated[
        bool, typer.Option("--learn", help="Treat the images as a running line: see self_teach.")
    ] = False,
) -> None:
    """Inspect images. Exits 0 if every part passed, 1 if not, and 2 if it could not run."""
    from partsight.jobs.folders import find_images
    from partsight.jobs.job import Job
    from partsight.render.spreadsheet import result_sheet

    own = overlays.resolve() if overlays else None
    # Overlays inside an inspected folder are not parts.
    images = (
        each
        for each in find_images(paths)
        if not (own and each.name.endswith(_SUFFIX) and each.resolve().parent == own)
    )
    if (first := next(images, None)) is None:
        raise JobError(f"There are no images in {', '.join(map(str, paths))}.")
    verdicts: Counter[str] = Counter()
    used: set[str] = set()
    with ExitStack() as stack:
        with progress_display() as progress:
            opened = stack.enter_context(Job.open(job, progress=progress))
            snapshot = opened.snapshot()
        if not snapshot.tasks:
            raise JobError(f"{job} has not been taught anything yet.")
        sheet = stack.enter_context(result_sheet(csv, snapshot)) if csv else None
        if overlays:
            overlays.mkdir(parents=True, exist_ok=True)
        if not as_json:
            typer.secho(f"{'verdict':<8}{'bin':>4}{'ms':>7}  {'result':<44}  image", bold=True)
        for path in chain([first], images):
            for result in snapshot.inspect_pages(path):
                verdicts[result.verdict] += 1
                typer.echo(json.dumps(result.to_dict()) if as_json else _row(result))
                if sheet:
                    sheet.add(result)
                if overlays and result.tasks:
                    _save_overlay(snapshot, path, result, overlays, used)
                if learn and opened.observe(path, result).drift:
                    typer.echo(f"Drift at {path}: parts no longer look like the examples.", err=True)
            snapshot = opened.snapshot() if learn else snapshot
    if not as_json:
        counts = ", ".join(f"{verdicts[each]} {each}" for each in _COLOURS if verdicts[each])
        typer.echo(f"{verdicts.total()} inspected: {counts}")
    raise typer.Exit(0 if verdicts.keys() == {"pass"} else 1)


def _row(result: "Result") -> str:
    from partsight.render.overlay import summary

    gists = [summary(task) for task in result.tasks]
    reason = "" if any(gist.startswith(result.reason) for gist in gists) else result.reason
    text = "; ".join(filter(None, [reason, *gists]))
    verdict = typer.style(f"{result.verdict:<8}", fg=_COLOURS[result.verdict], bold=True)
    page = f", page {result.page}" if result.page else ""
    return f"{verdict}{result.bin or '':>4}{result.ms:>7.1f}  {text:<44}  {result.image}{page}"


def _save_overlay(snapshot: "Snapshot", path: Path, result: "Result", folder: Path, used: set[str]) -> None:
    from partsight.images import encode_png
    from partsight.render.overlay import draw_overlay

    stem = path.stem[:200] + (f"-page{result.page}" if result.page else "")
    names = chain([stem, f"{path.parent.name}-{stem}"], (f"{stem}-{number}" for number in count(2)))
    name = next(each for each in names if each.casefold() not in used)
    used.add(name.casefold())
    (folder / f"{name}{_SUFFIX}").write_bytes(
        encode_png(draw_overlay(snapshot.pixels(path, result.page), result))
    )
