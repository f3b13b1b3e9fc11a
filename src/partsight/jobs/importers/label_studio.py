"""Label Studio's JSON export: a list of tasks, each with an image and its annotations."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np

from partsight.errors import ImageError
from partsight.jobs.importers.folders import is_picture
from partsight.jobs.importers.listing import Listing, ellipse, guarded, rectangle, stated_size
from partsight.jobs.importers.tree import Tree
from partsight.jobs.items import Drawing, Shape


def is_label_studio(document: Any) -> bool:
    first = document[0] if isinstance(document, list) and document else None
    return isinstance(first, dict) and {"data", "annotations"} <= first.keys()


def read(tasks: Sequence[dict[str, Any]], file: Path, tree: Tree) -> Iterator[Listing]:
    """Yield a listing for each task of a Label Studio export."""
    split = tree.split(file)
    for task in tasks:
        names = (_path_in(value) for value in task["data"].values() if isinstance(value, str))
        name = next((name for name in names if is_picture(Path(name))), f"task {task.get('id')}")
        # An uploaded file gets eight hexadecimal digits before its name.
        original = re.sub(r"(^|/)[0-9a-f]{8}-(?=[^/]*$)", r"\1", name)
        listing = Listing(file, name, tree.find(name, file, split) or tree.find(original, file, split))
        yield guarded(listing, "Label Studio", partial(_read_task, task))


def _path_in(address: str) -> str:
    """Local storage gives `/data/local-files/?d=PATH`, and cloud storage adds a signature after the path."""
    return unquote(address.rpartition("?d=")[2].partition("?")[0])


def _read_task(task: dict[str, Any], listing: Listing) -> Listing:
    done = [annotation for annotation in task["annotations"] if not annotation.get("was_cancelled")]
    if not done:
        return replace(listing, problem="it was skipped in Label Studio" if task["annotations"] else "")
    chosen = max(
        done,
        key=lambda annotation: (bool(annotation.get("ground_truth")), annotation.get("updated_at") or ""),
    )
    # A region's shape and its labels may be separate results with one id.
    regions: dict[object, dict[str, Any]] = defaultdict(dict)
    size = None
    for index, result in enumerate(chosen["result"]):
        regions[result.get("id") or index] |= result.get("value") or {}
        size = size or stated_size(result.get("original_width"), result.get("original_height"))
    shapes, tags = [], []
    for value in regions.values():
        names = [name for key in value if key.endswith("labels") for name in value[key]]
        names += value.get("choices", [])
        if not value.keys() & {"x", "points", "rle"}:
            tags += names
        elif size:
            shapes.append(_shape(value, np.array(size) / 100)._replace(label=next(iter(names), None)))
        else:
            raise ValueError("a region has no original_width and original_height")
    return replace(listing, drawing=Drawing(listing.file.name, shapes, size), tags=tags)


def _shape(value: dict[str, Any], percent: np.ndarray) -> Shape:
    if "rle" in value:
        return Shape(None, "mask", decode=partial(_brush_mask, bytes(value["rle"])))
    if "points" in value:
        return Shape(None, "polygon", (np.array(value["points"], float) * percent).tolist())
    place, degrees = np.array([value["x"], value["y"]], float) * percent, float(value.get("rotation") or 0)
    if "radiusX" in value:
        return ellipse(
            None, place.tolist(), (percent * (value["radiusX"], value["radiusY"])).tolist(), degrees
        )
    if "height" not in value:
        return Shape(None, "line", [place.tolist()])  # a key point
    corner = place + np.array([value["width"], value["height"]], float) * percent
    return rectangle("", [*place.tolist(), *corner.tolist()], place.tolist(), degrees)


def _brush_mask(packed: bytes, width: int, height: int) -> np.ndarray:
    """Decode the brush's bit-packed runs of RGBA values, and return the alpha."""
    bits, position = f"{int.from_bytes(packed):0{8 * len(packed)}b}", 0

    def take(count: int) -> int:
        nonlocal position
        position += count
        return int(bits[position - count : position], 2)

    if take(32) != 4 * width * height:
        raise ImageError(f"its brush mask is not {width}×{height} px")
    word, length_bits = take(5) + 1, [take(4) + 1 for _ in range(4)]
    values, start = np.zeros(4 * width * height, np.uint8), 0
    while start < len(values):
        is_run, length = take(1), take(length_bits[take(2)]) + 1
        values[start : start + length] = take(word) if is_run else [take(word) for _ in range(length)]
        start += length
    return values[3::4].reshape(height, width)
