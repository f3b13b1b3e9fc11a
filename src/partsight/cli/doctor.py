"""The command that checks a station."""

import os
from collections import Counter

import typer

from partsight.cli.station import Target


def doctor(target: Target) -> None:
    """Check a station's disk, clock, links, job, cameras, cycle time and weights. It may be running."""
    from partsight.station.accounts.access import TOKEN_VARIABLE
    from partsight.station.doctor.checkup import diagnose
    from partsight.station.settings import settings_for

    levels: Counter[str] = Counter()
    for diagnosis in diagnose(settings_for(target), os.environ.get(TOKEN_VARIABLE, "").strip()):
        levels[diagnosis.level] += 1
        typer.echo(f"{diagnosis.level:<8} {diagnosis.topic:<12} {diagnosis.text.rstrip('.')}.")
        for line in diagnosis.remedy.splitlines():
            typer.echo(f"{'':<22}{line}")
    typer.echo(f"Problems: {levels['problem']}. Warnings: {levels['warning']}.")
    if levels["problem"]:
        raise typer.Exit(1)
