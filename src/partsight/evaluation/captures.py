"""Labelled images as the captures that a job inspects: one image for each of its views."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from partsight.errors import ImageError
from partsight.evaluation.trials import Examiner
from partsight.images import encode_png, page_numbers, pixels_or_bytes, read_image
from partsight.jobs.importers.documents import with_sidecar
from partsight.jobs.importers.views import group_by_view, label_without_view, view_in
from partsight.jobs.items import Item
from partsight.jobs.teaching.rasterising import Raster, rasterise
from partsight.pipeline.capture import decode
from partsight.tasks.labels import is_good

ItemsByView = dict[str, Item]


@dataclass(frozen=True)
class Capture:
    """What one trigger gave, with the truth about it. The mappings are by view."""

    name: str
    label: str
    images: Mapping[str, bytes | np.ndarray]  # as stored, so that decoding is timed too
    pixels: Mapping[str, np.ndarray]
    regions: Mapping[str, Sequence[Raster]]
    part: int | None = None  # the one part of a tray that the label is about


def paired(items: Sequence[Item], views: Sequence[str]) -> list[ItemsByView]:
    """Return the items of each capture, with any view's folder taken out of their labels."""
    items = [with_sidecar(item) for item in items]
    captures = [{views[0]: item} for item in items] if len(views) == 1 else _by_file_names(items, views)
    return [
        {
            view: replace(item, label=label_without_view(item.label, view) or item.label)
            for view, item in capture.items()
        }
        for capture in captures
    ]


def read_pages(items: ItemsByView, examiner: Examiner) -> Iterator[Capture]:
    """Yield a capture for each page. Raise an ImageError if the files or their labels cannot be used."""
    for view, item in items.items():
        if item.problem and not (item.label and examiner.classifies):
            raise ImageError(item.problem)
        if item.label is None:
            raise ImageError("it has no label")
        if not view:
            raise ImageError(f"it names none of the views {', '.join(examiner.contents.settings.views)}")
    first = items.get(examiner.view, next(iter(items.values())))
    name, label = first.name or str(first), _label_of(first, items, examiner)
    data = {view: pixels_or_bytes(item.image) for view, item in items.items()}
    pages = [page for one in data.values() if isinstance(one, bytes) for page in page_numbers(one) if page]
    if pages and len(data) > 1:
        raise ImageError("a view is one image, not a file of several pages")
    for page in pages or (None,):
        pixels = {view: decode(one, page) for view, one in data.items()}
        regions = {
            view: _regions_of(item, data[view], page, pixels[view].shape, examiner)
            for view, item in items.items()
        }
        yield Capture(
            f"{name}, page {page}" if page else name,
            label,
            pixels if page else data,
            pixels,
            regions,
            first.part,
        )


def _by_file_names(items: Sequence[Item], views: Sequence[str]) -> list[ItemsByView]:
    paths, items_at = [Path(item.name or str(item)) for item in items], defaultdict(list)
    for path, item in zip(paths, items, strict=True):
        items_at[path].append(item)
    part_names = {path: view_in(path, views)[1].name for path in paths}
    uses = Counter((view_in(path, views)[0], part_names[path]) for path in paths)
    captures: dict[int | str, ItemsByView] = defaultdict(dict)
    for number, files in enumerate(group_by_view(paths, views)):
        # A part may be filed as good in one view and as bad in another. Then only its name pairs them.
        name = part_names[next(iter(files.values()))]
        is_stray = len(files) < len(views) and "" not in files and all(uses[view, name] < 2 for view in views)
        captures[name if is_stray else number] |= {
            view: items_at[path].pop(0) for view, path in files.items()
        }
    return list(captures.values())


def _label_of(first: Item, items: ItemsByView, examiner: Examiner) -> str:
    """A part is bad if any view shows it to be, unless only one task is being tested."""
    own = examiner.spelling(first.label or "")
    if examiner.alone or not examiner.passes(own):
        return own
    labels = (examiner.spelling(item.label or "") for item in items.values())
    return next((label for label in labels if not (examiner.passes(label) or is_good(label))), own)


def _regions_of(
    item: Item, data: bytes | np.ndarray, page: int | None, shape: tuple[int, ...], examiner: Examiner
) -> list[Raster]:
    """Return the regions that are marked on one page of an image, each with its name."""
    label = examiner.spelling(item.label or "")
    if not (examiner.counts_defects or examiner.tray):
        return []
    if examiner.passes(label) and not examiner.classifies:
        if item.drawing and item.from_files:
            raise ImageError(f"it is labelled {label}, but {item.drawing.source} marks a defect on it")
        return []
    if not (item.box or item.mask is not None or item.regions or item.drawing):
        return []
    file = data if isinstance(data, bytes) else encode_png(read_image(data))
    rasters = rasterise(item, file, page, shape)
    return [raster._replace(label=examiner.spelling(raster.label or label)) for raster in rasters]
