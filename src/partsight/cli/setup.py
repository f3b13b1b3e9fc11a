"""The commands for a first look and for a PC without internet."""

from pathlib import Path
from typing import Annotated

import typer


def demo(
    parts: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Inspect this many in the terminal, and exit.")
    ] = None,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where to put its files.")] = Path(
        "partsight-demo"
    ),
    port: Annotated[int, typer.Option(min=0, max=65535, metavar="N", help="0 takes a free one.")] = 0,
    browser: Annotated[bool, typer.Option(help="Open the screen in a browser.")] = True,
) -> None:
    """Teach a job on simulated parts, start a simulated line and open its screen."""
    if parts:
        from partsight.demo.tour import run_demo

        run_demo(out, parts, typer.echo)
    else:
        from partsight.demo.live import run_live

        run_live(out, port, browser, typer.echo)


def weights(folder: Annotated[Path, typer.Argument(metavar="FOLDER", help="Where to put them.")]) -> None:
    """Fetch the backbones' weights into a folder, to carry to a PC without internet."""
    from partsight.sense.backbones.weights import FOLDER_VARIABLE, PINS, file_name, read_weights

    folder.mkdir(parents=True, exist_ok=True)
    for name in PINS:
        (folder / file_name(name)).write_bytes(read_weights(name, download=True))
    typer.echo(f"Copy {folder} to the other PC, and set {FOLDER_VARIABLE} to its path there.")
