"""The command that inspects files."""

import json
import sys
from contextlib import ExitStack, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from partsight.cli.terminal import JobPath, option, progress_display
from partsight.errors import JobError

if TYPE_CHECKING:
    from partsight.result import Result

_COLOURS = {"pass": "green", "fail": "red", "review": "yellow", "error": "magenta"}


def inspect(
    job: JobPath,
    paths: Annotated[list[Path], typer.Argument(metavar="PATH...", help="Images, or folders of them.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object an image.")] = False,
    csv: Annotated[Path | None, option("--csv", "FILE", "Also write a spreadsheet.")] = None,
    coco: Annotated[Path | None, option("--coco", "FILE.json", "Also write the findings as COCO.")] = None,
    overlays: Annotated[Path | None, option("--overlays", "DIR", "Save pictures of the results.")] = None,
    parquet: Annotated[
        Path | None, option("--parquet", "DIR", "Also write Parquet, and skip the images already in it.")
    ] = None,
    workers: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="Processes. By default 1, or one a core in a long run."),
    ] = None,
    ray: Annotated[str | None, option("--ray", "ADDRESS", "Run on a Ray cluster: HOST:PORT or auto.")] = None,
    revision: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Use this revision instead of the newest.")
    ] = None,
    learn: Annotated[
        bool, typer.Option("--learn", help="Treat the images as a running line: see self_teach.")
    ] = False,
) -> None:
    """Inspect images. Exits 0 if every part passed, 1 if not, and 2 if it could not run."""
    from partsight.archive.run import Options, Run
    from partsight.jobs.job import Job

    if learn and (parquet or revision or ray is not None or (workers or 1) > 1):
        raise typer.BadParameter(
            "it takes one image after another, without --workers, --ray, --parquet or --revision",
            param_hint="--learn",
        )
    if workers and ray is not None:
        raise typer.BadParameter("a cluster runs one worker on each of its CPUs", param_hint="--workers")
    run = Run(paths, Options(csv, overlays, parquet, workers, ray, learn, coco))
    with ExitStack() as stack:
        with progress_display() as progress:
            opened = stack.enter_context(Job.open(job, progress=progress))
            snapshot = opened.snapshot_at(revision) if revision else opened.snapshot()
        if not snapshot.tasks:
            raise JobError(f"{job} has not been taught anything yet.")
        out = None
        if ray:  # it prints the cluster's news on standard output, which is for results alone
            out = sys.stdout
            stack.enter_context(redirect_stdout(sys.stderr))

        def show(result: "Result") -> None:
            if not as_json and run.verdicts.total() == 1:
                typer.secho(f"{'verdict':<8}{'bin':>4}{'ms':>7}  {'result':<44}  image", out, bold=True)
            typer.echo(json.dumps(result.to_dict()) if as_json else _row(result), out)
            files = {view.name: view.image for view in result.views}
            if learn and files and opened.observe(files, result).drift:
                typer.echo(f"Drift at {result.image}: parts no longer look like the examples.", err=True)

        run.inspect(opened, snapshot, show)
    verdicts = run.verdicts + run.earlier
    if run.coco and run.coco.left_out:
        typer.echo(f"Not in {coco}, being unreadable or one of several pages: {run.coco.left_out}.", err=True)
    if run.earlier:
        typer.echo(f"Resumed: {run.earlier.total()} were already in {parquet}.", err=True)
    if not as_json:
        counts = ", ".join(f"{verdicts[verdict]} {verdict}" for verdict in _COLOURS if verdicts[verdict])
        typer.echo(f"{verdicts.total()} inspected: {counts}")
    raise typer.Exit(0 if verdicts.keys() == {"pass"} else 1)


def _row(result: "Result") -> str:
    from partsight.render.overlay import parts_summary, summary
    from partsight.result import MAIN_VIEW

    gists = [f"{task.view or MAIN_VIEW}: " * (len(result.views) > 1) + summary(task) for task in result.tasks]
    gists = [parts_summary(result)] if len(result.parts) > 1 else gists
    reason = "" if any(gist.startswith(result.reason) for gist in gists) else result.reason
    text = "; ".join(filter(None, [reason, *gists]))
    verdict = typer.style(f"{result.verdict:<8}", fg=_COLOURS[result.verdict], bold=True)
    page = f", page {result.page}" if result.page else ""
    return f"{verdict}{result.bin or '':>4}{result.ms:>7.1f}  {text:<44}  {result.image}{page}"
