"""The command that writes pictures of simulated parts."""

import csv
from pathlib import Path
from typing import Annotated, Literal

import typer

from partsight.errors import JobError


def simulate(
    parts: Annotated[
        Literal["plates", "rings", "blocks", "ground", "trays", "two-views"],
        typer.Argument(help="What to draw."),
    ],
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty folder.")],
    count: Annotated[int, typer.Option(min=1, max=999, metavar="N", help="Images to teach a label.")] = 16,
    seed: Annotated[int, typer.Option(min=0, max=999, metavar="N", help="Gives other pieces.")] = 0,
) -> None:
    """Write labelled folders of simulated parts, to try the other commands on."""
    from partsight.images import encode_png
    from partsight.simulator.samples import sample_set

    if folder.exists() and any(folder.iterdir()):
        raise JobError(f"{folder} is not empty. Name a new folder.")
    written = 0
    places: list[tuple[object, ...]] = []
    for name, shot in sample_set(parts, count, seed):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / f"{name}.png").write_bytes(encode_png(shot.image))
        if shot.flaw_boxes:
            (folder / f"{name}_mask.png").write_bytes(encode_png(shot.flaw_mask.view("uint8") * 255))
        written += 1
        places += [
            (f"{name}.png", number, place.truth, *place.box) for number, place in enumerate(shot.places, 1)
        ]
    if places:
        with (folder / "places.csv").open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([("file", "place", "truth", "x", "y", "width", "height"), *places])
    names = ", ".join(path.name + "/" * path.is_dir() for path in sorted(folder.iterdir()))
    typer.echo(f"Wrote {written} simulated images to {folder}: {names}")
