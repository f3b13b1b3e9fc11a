"""What every importer makes of its files: a listing for each image."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from partsight.errors import ImageError, JobError
from partsight.jobs.items import Drawing, Item, Shape
from partsight.tasks.labels import clean_name, is_good, superclass

UNNAMED = "defect"  # the label of an image whose regions have no names


@dataclass(frozen=True)
class Listing:
    """What an annotation file says of one image, which has not been found yet."""

    file: Path  # that lists the image
    name: str  # of the image, as the file gives it
    image: Path | None  # None if it was not found
    drawing: Drawing | None = None
    tags: Sequence[str] = ()  # names given to the whole image
    split: str | None = None
    problem: str = ""

    @property
    def is_blank(self) -> bool:
        return not (self.tags or self.problem or (self.drawing and self.drawing.shapes))


@contextmanager
def reading(file: Path, format: str) -> Iterator[None]:
    """Turn whatever a malformed file raises into an error that names it."""
    try:
        yield
    except (ImageError, JobError):
        raise
    except (
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
        OverflowError,
        RecursionError,
        ElementTree.ParseError,
    ) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise ImageError(f"{file.name} is not a valid {format} file: {cause}") from error


def guarded(listing: Listing, format: str, read: Callable[[Listing], Listing]) -> Listing:
    """Return the listing as `read` completes it. A fault in one image's annotation spoils only that image."""
    try:
        with reading(listing.file, format):
            return read(listing)
    except ImageError as error:
        return replace(listing, problem=str(error))


def text_lines(file: Path) -> list[str]:
    """Return a text file's lines, trimmed."""
    try:
        return [line.strip() for line in file.read_text("utf-8-sig").splitlines()]
    except UnicodeDecodeError as error:
        raise ImageError(f"{file.name} is not UTF-8 text; save it as UTF-8") from error


def stated_size(width: float | str | None, height: float | str | None) -> tuple[int, int] | None:
    """Return the width and height that a file states, or None if it states none."""
    size = round(float(width or 0)), round(float(height or 0))
    return size if all(size) else None


def means_good(name: str) -> bool:
    """Return whether a label on a whole image says that it has no defect."""
    return is_good(name.strip()) or superclass(name).strip().casefold() == "normal"


def labelled(item: Item, listing: Listing) -> Item:
    """Return the item with the listing's regions. Unless it has a label, their first name becomes that."""
    if listing.problem:
        return replace(item, problem=listing.problem)
    drawn = listing.drawing.shapes if listing.drawing else ()
    try:
        tags = [clean_name(tag) for tag in listing.tags]
        shapes = [shape._replace(label=shape.label and clean_name(shape.label)) for shape in drawn]
    except JobError as error:
        return replace(item, problem=f"{listing.file.name}: {error}")
    defects = [shape for shape in shapes if not means_good(shape.label or "")]
    bad = [shape.label or UNNAMED for shape in defects] + [tag for tag in tags if not means_good(tag)]
    if defects and any(map(means_good, tags)):
        return replace(item, problem=f"{listing.file.name} calls it good, but marks {bad[0]} on it")
    names = [*tags, *(shape.label or "" for shape in shapes)]
    good = next((name for name in names if "/" in name and is_good(name)), "good")
    drawing = listing.drawing._replace(shapes=defects) if listing.drawing and defects else None
    label = item.label or (bad[0] if bad else good)
    return replace(item, label=label, drawing=drawing, mask=None if drawing else item.mask)


def turned(points: np.ndarray, centre: Sequence[float], degrees: float) -> list[list[float]]:
    """Return the points turned about a centre, clockwise on screen."""
    cosine, sine = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return ((points - centre) @ np.array([[cosine, sine], [-sine, cosine]]) + centre).tolist()


def rectangle(label: str, edges: Sequence[float], centre: Sequence[float], degrees: float) -> Shape:
    """Return the shape of a rectangle, which is a polygon if it is turned."""
    left, top, right, bottom = edges
    if not degrees:
        return Shape(label, "box", [(left, top), (right, bottom)])
    corners = np.array([(left, top), (right, top), (right, bottom), (left, bottom)])
    return Shape(label, "polygon", turned(corners, centre, degrees))


def ellipse(label: str | None, centre: Sequence[float], radii: Sequence[float], degrees: float = 0) -> Shape:
    """Return the shape of an ellipse as a polygon."""
    angles = np.linspace(0, 2 * np.pi, 48, endpoint=False)
    points = np.column_stack([np.cos(angles), np.sin(angles)]) * radii + centre
    return Shape(label, "polygon", turned(points, centre, degrees))


def pasted(patch: np.ndarray, left: int, top: int, width: int, height: int) -> np.ndarray:
    """Return a mask of the whole image, from one of a box in it."""
    if min(left, top) < 0 or left >= width or top >= height:
        raise ImageError(f"its mask lies outside the {width}×{height} px image")
    mask = np.zeros((height, width), np.uint8)
    window = mask[top : top + patch.shape[0], left : left + patch.shape[1]]
    window[:] = patch[: window.shape[0], : window.shape[1]] != 0
    return mask


def from_runs(runs: Sequence[int], rows: int, columns: int) -> np.ndarray:
    """Return a mask from the lengths of its runs, row by row, beginning with the background."""
    if sum(runs) != rows * columns or min(runs) < 0:
        raise ImageError(f"its run lengths do not add up to {rows * columns} pixels")
    return np.repeat((np.arange(len(runs)) % 2).astype(np.uint8), runs).reshape(rows, columns)
