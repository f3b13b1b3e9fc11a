"""The command that writes the files to start a station from."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    pass

_SHORT_HASH = 12

Target = Annotated[
    Path, typer.Argument(metavar="JOB|STATION.toml", help="A job's folder, or a station's settings.")
]


def init(
    path: Annotated[Path, typer.Argument(metavar="FILE", help="Where to write it.")] = Path("station.toml"),
) -> None:
    """Write a commented station.toml to start from."""
    from partsight.station.faults import StationError
    from partsight.station.settings import TEMPLATE

    if path.exists():
        raise StationError(f"{path} exists already.")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(TEMPLATE.read_bytes())
    typer.echo(f"Wrote {path}. Set its camera and job, then: partsight run {path}")
