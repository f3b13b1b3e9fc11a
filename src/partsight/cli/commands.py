"""The list of commands. Each imports what it needs, so that help is quick."""

from typing import Annotated

import typer

from partsight import __version__
from partsight.cli import (
    doctor,
    evaluating,
    gauging,
    init,
    inspecting,
    reviewing,
    setup,
    simulating,
    station,
    teaching,
    turning,
)

app = typer.Typer(
    add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None
)
for command in (
    setup.demo,
    teaching.teach,
    inspecting.inspect,
    evaluating.evaluate,
    reviewing.show,
    teaching.undo,
    teaching.forget,
    teaching.rename,
    teaching.set_,
    reviewing.review,
    evaluating.plan,
    gauging.calibrate,
    turning.collect,
    turning.align,
    simulating.simulate,
    init.init,
    *station.COMMANDS,
    doctor.doctor,
    setup.weights,
):
    app.command(command.__name__.rstrip("_"))(command)


def _show_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"partsight {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Visual inspection that is taught by example."""
