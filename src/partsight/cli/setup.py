"""The commands for a first look and for a PC without internet."""

from pathlib import Path
from typing import Annotated

import typer


def demo(
    parts: Annotated[int, typer.Option(min=1, metavar="N", help="How many simulated parts to inspect.")] = 24,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where to put the job and overlays.")] = Path(
        "partsight-demo"
    ),
) -> None:
    """Teach a job on simulated parts, inspect some, and correct a mistake."""
    from partsight.demo import run_demo

    run_demo(out, parts, typer.echo)


def weights(folder: Annotated[Path, typer.Argument(metavar="FOLDER", help="Where to put them.")]) -> None:
    """Fetch the backbones' weights into a folder, to carry to a PC without internet."""
    from partsight.sense.backbones.weights import FOLDER_VARIABLE, PINS, file_name, read_weights

    folder.mkdir(parents=True, exist_ok=True)
    for name in PINS:
        (folder / file_name(name)).write_bytes(read_weights(name, download=True))
    typer.echo(f"Copy {folder} to the other PC, and set {FOLDER_VARIABLE} to its path there.")
