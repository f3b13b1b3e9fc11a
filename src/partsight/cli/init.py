"""The command that writes the files to start a station from."""

from pathlib import Path
from typing import Annotated, Literal

import typer


def init(
    path: Annotated[Path, typer.Argument(metavar="FILE", help="Where to write it.")] = Path("station.toml"),
    plc: Annotated[
        Literal["logix", "s7"] | None,
        typer.Option(
            case_sensitive=False,
            help="Also write the data types and the routine to import into this controller. "
            "If FILE exists, only they are written.",
        ),
    ] = None,
) -> None:
    """Write a commented station.toml to start from."""
    from partsight.station.faults import StationError
    from partsight.station.links.programs import FILE_NAMES, plc_program
    from partsight.station.links.settings import DEFAULT_TAG
    from partsight.station.settings import TEMPLATE, settings_for

    if (wanted := path.parent / FILE_NAMES[plc] if plc else path).exists():
        raise StationError(f"{wanted} exists already.")
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(TEMPLATE.read_bytes())
        typer.echo(f"Wrote {path}. Set its camera and job, then: partsight run {path}")
    if plc:
        logix = settings_for(path).logix
        wanted.write_text(plc_program(plc, logix.tag if logix else DEFAULT_TAG), "ascii", newline="\r\n")
        typer.echo(f"Wrote {wanted}. Import it into the PLC's project, and fill in [{plc}] in {path}.")
        typer.echo("It has not met a real controller, so prove it with bad parts before it drives a gate.")
