"""The commands that say how well a job does, and what teaching one will take."""

import json
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from partsight.cli.terminal import JobPath, TaskName, option, progress_display
from partsight.errors import JobError

if TYPE_CHECKING:
    from partsight.evaluation.plan import Variation
    from partsight.evaluation.summary import Evaluation

AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
_LISTED = 12


def evaluate(
    job: JobPath,
    path: Annotated[
        Path | None,
        typer.Argument(
            metavar="[PATH]", help="Labelled subfolders, or an export. Without it, cross-validation."
        ),
    ] = None,
    as_json: AsJson = False,
    report: Annotated[Path | None, option("--report", "FILE.html", "Write a page to print and sign.")] = None,
    task: TaskName = None,
    label: Annotated[str | None, option("--label", "LABEL", "The label of all these images.")] = None,
    folds: Annotated[int, typer.Option(metavar="N", min=2, help="The folds of cross-validation.")] = 5,
    part_name: Annotated[
        str | None, option("--part-name", "REGEX", "Finds a part's name in a file's, to tell repeats.")
    ] = None,
    landmark: Annotated[
        str | None, option("--landmark", "LABEL", "The superclass of views that show a landmark.")
    ] = None,
    accept: Annotated[
        str | None, option("--accept", "escapes=2%,false_rejects=5%", "Exit 1 unless the job is this good.")
    ] = None,
) -> None:
    """Measure false accepts and false rejects. The job is not changed."""
    from partsight.evaluation.acceptance import parse_criterion
    from partsight.evaluation.parts import REPEAT_NAME
    from partsight.evaluation.report import render_report
    from partsight.evaluation.runs import Options, cross_validate, labelled_dataset
    from partsight.evaluation.runs import evaluate as evaluate_on
    from partsight.jobs.job import Job

    if label and not path:
        raise JobError("--label goes with a PATH.")
    if report and (report.suffix.casefold() not in (".html", ".htm") or report.is_dir()):
        raise JobError(f"The report is an HTML file, so {report} cannot be its name.")
    criterion = {} if accept is None else parse_criterion(accept)
    if report:
        report.parent.mkdir(parents=True, exist_ok=True)
    with progress_display() as progress, Job.open(job, progress=progress) as opened:
        options = Options(task, part_name or REPEAT_NAME, landmark, bool(report), progress, criterion)
        if path:
            dataset = labelled_dataset(path, label)
            for note in dataset.notes:
                typer.echo(note, err=True)
            evaluation = evaluate_on(opened, dataset.items, options)
        else:
            evaluation = cross_validate(opened, folds, options)
    typer.echo(json.dumps(evaluation.to_dict()) if as_json else "\n".join(_lines(evaluation)))
    for reason in evaluation.skipped:
        typer.echo(f"Skipped {reason}", err=True)
    if report:
        report.write_text(render_report(evaluation), "utf-8", errors="replace")
        typer.echo(f"Wrote {report}.", err=True)
    raise typer.Exit(1 if not evaluation.is_complete or evaluation.is_accepted is False else 0)


def plan(
    vary: Annotated[
        list[str],
        option(
            "--vary",
            "NAME=RANGE/STEP",
            "What varies, by how much, and the least step that matters. Repeatable.",
        ),
    ],
    classes: Annotated[int, typer.Option(metavar="N", min=1, help="The labels to tell apart.")] = 2,
    side: Annotated[int, typer.Option(metavar="PX", min=1, max=10_000, help="The side of a field.")] = 64,
    fields: Annotated[int, typer.Option(metavar="N", min=1, help="The fields in an image.")] = 1,
    looks: Annotated[int, typer.Option(metavar="N", min=1, help="The unlike forms of one class.")] = 1,
    as_json: AsJson = False,
) -> None:
    """Work out how many examples to collect, as in --vary angle=360/30 --vary light=0.4/0.1."""
    from partsight.evaluation import plan as planning

    variations = [_parse_variation(text) for text in vary]
    planned = planning.plan([variation for _, variation in variations], classes, side**2, fields, looks)
    if planned.prototypes > 10**15:
        raise JobError("That takes more examples than any line could give: widen the steps.")
    ms = 1000 * planning.seconds_an_image(planned, side**2, fields)
    if as_json:
        levels = [{"name": name, "levels": variation.levels} for name, variation in variations]
        typer.echo(json.dumps({"variations": levels, **planned._asdict(), "ms": round(ms, 3)}))
        return
    for name, variation in variations:
        count, step = variation.levels, variation.span / variation.levels
        places = [f"{variation.quantise(step * (level + 0.5)):.4g}" for level in range(min(count, _LISTED))]
        more = ", ..." * (count > _LISTED)
        typer.echo(f"{name}: {count} levels, at {', '.join(places)}{more} from the start of its range")
    typer.echo(
        f"Collect {planned.examples_per_class:,} examples of each class, {planned.examples:,} in all.\n"
        f"IHDR on {side}×{side} px fields would hold {planned.prototypes:,} prototypes in "
        f"{planned.memory_bytes / 1e6:,.1f} MB, and take about {ms:,.1f} ms an image on this PC.\n"
        "That covers every combination. The default learners may need fewer; `partsight evaluate` tells."
    )


def _parse_variation(text: str) -> "tuple[str, Variation]":
    from partsight.evaluation.plan import Variation

    name, _, numbers = text.rpartition("=")
    try:
        span, step = map(float, numbers.split("/"))
        variation = Variation(span, step)
        return name or numbers, variation
    except ValueError:
        raise typer.BadParameter(
            f"{text!r} is not NAME=RANGE/STEP with a step above 0, such as angle=360/30", param_hint="--vary"
        ) from None


def _lines(evaluation: "Evaluation") -> list[str]:
    from partsight.evaluation import wording

    lines = [f"Job {evaluation.job}, revision {evaluation.revision}. {wording.method(evaluation)}."]
    lines += [f"Caution: {caution}" for caution in evaluation.cautions]
    for title, rows in wording.sections(evaluation).items():
        lines += ["", title, *(f"  {name:<46}{value}" for name, value in rows.items())]
    if evaluation.defects:
        lines += [
            "",
            "Defects by name",
            f"  {'':<38}{'labelled':>10}{'found':>10}{'misnamed':>10}{'missed':>10}",
        ]
        for name, counts in evaluation.defects.items():
            lines.append(f"  {name:<38}{''.join(f'{count:>10}' for count in (sum(counts), *counts))}")
    if points := wording.tradeoff_rows(evaluation):
        lines += ["", "Trade-off", f"  {'limit':<16}{'false rejects':<24}escapes"]
        lines += [
            f"  {limit:<16}{point.false_rejects.briefly():<24}{point.escapes.briefly()}"
            for limit, point in points.items()
        ]
        lines.append(f"  {wording.tradeoff_note(evaluation)}")
    answers: dict[str, Counter[str]] = {}
    for trial in evaluation.trials:
        answers.setdefault(trial.truth, Counter())[trial.answer] += 1
    if len(answers) <= 2 * _LISTED:
        lines += ["", "Answers to each label"]
        for truth, given in answers.items():
            lines.append(
                f"  {truth:<45} {', '.join(f'{count} {name}' for name, count in given.most_common())}"
            )
    if mistakes := evaluation.mistakes:
        more = f", the first {_LISTED} of {len(mistakes)}; --report shows all" * (len(mistakes) > _LISTED)
        lines += ["", f"Mistakes{more}"]
        lines += [
            f"  {trial.mistake:<14}{trial.name}: {trial.verdict}, {trial.reason or trial.label}"
            for trial in mistakes[:_LISTED]
        ]
    if evaluation.acceptance:
        lines += ["", wording.decision(evaluation)]
        lines += [
            f"  {check.criterion:<46}{check.measured.count} of {check.measured.total}, {check.outcome}"
            for check in evaluation.acceptance
        ]
    return lines
