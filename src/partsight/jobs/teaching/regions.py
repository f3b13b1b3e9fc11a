"""The regions of an example: storing them, and what a later lesson on the same image does to them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import reduce

import numpy as np

from partsight.errors import ImageError, JobError
from partsight.images import encode_png, read_image
from partsight.jobs.items import Annotation
from partsight.jobs.storage.store import Store
from partsight.jobs.teaching.rasterising import Raster
from partsight.sense.resampling import box_slices
from partsight.tasks.base import Example, MarkedRegion


def stored(raster: Raster, label: str, store: Store) -> MarkedRegion:
    """Save a region's mask, and return the region as an example holds it."""
    mask = None if raster.mask is None else store.add_file(encode_png(raster.mask))
    return MarkedRegion(label, raster.box, mask, raster.polygon)


def loaded(region: MarkedRegion, read_file: Callable[[str], bytes]) -> Raster:
    """Return a stored region with its mask read."""
    mask = read_image(read_file(region.mask)) if region.mask else None
    return Raster(region.label, region.box, mask, region.polygon)


def united(rasters: Iterable[Raster], shape: tuple[int, ...]) -> np.ndarray:
    """Return one mask of all the regions."""
    return reduce(np.maximum, (raster.filled(shape) for raster in rasters))


def as_one(rasters: Iterable[Raster], label: str, shape: tuple[int, ...]) -> list[Raster]:
    """Return at most one region: the union of those that are called `label`, or else of them all."""
    found = list(rasters)
    own = [raster for raster in found if (raster.label or "").casefold() == label.casefold()] or found
    return own if len(own) < 2 else [Raster(label, mask=united(own, shape))]


def parse_region(text: str, is_polygon: bool) -> Annotation:
    """Read `X,Y,W,H`, or a polygon's `X,Y,X,Y,X,Y...`, with or without `NAME=` before it."""
    name, _, digits = text.rpartition("=")
    try:
        numbers = [int(number) for number in digits.split(",")]
        if is_polygon:
            return Annotation(name or None, polygon=list(zip(numbers[::2], numbers[1::2], strict=True)))
        x, y, width, height = numbers
    except ValueError:
        form = "X,Y,X,Y,X,Y..." if is_polygon else "X,Y,W,H"
        raise ImageError(f"{text!r} is not [NAME=]{form} in whole pixels") from None
    return Annotation(name or None, (x, y, width, height))


def merged(old: Example, new: Example, store: Store) -> Example:
    """Return `new` with the regions of both. Each new one corrects the old one that it overlaps most."""
    regions, corrected = list(old.regions), set[int]()
    for region in new.regions:
        raster = loaded(region, store.file)
        overlaps = {
            index: _overlap(raster, loaded(earlier, store.file))
            for index, earlier in enumerate(old.regions)
            if index not in corrected
        }
        if any(overlaps.values()):
            corrected.add(best := max(overlaps, key=overlaps.__getitem__))
            regions[best] = region
        else:
            regions.append(region)
    return new.with_regions(regions, new.label if 0 in corrected or not old.regions else old.label)


def relabelled(old: Example, new: Example) -> Example:
    """Return `new` with the regions of `old`: a new label leaves the defects where they are."""
    if new.label == old.label or new.label in old.names:
        return new.with_regions(old.regions, new.label)
    before = old.label if old.label in old.names else old.names[0]
    return new.with_regions(
        [replace(region, label=new.label) if region.label == before else region for region in old.regions],
        new.label,
    )


def with_region_named(example: Example, number: int, label: str | None) -> Example:
    """Return the example with a region renamed, or removed if `label` is None. Regions count from 1."""
    regions = list(example.regions)
    if not 1 <= number <= len(regions):
        raise JobError(f"{example} has no region {number}; it has {len(regions) or 'none'}.")
    regions[number - 1 : number] = [] if label is None else [replace(regions[number - 1], label=label)]
    return example.with_regions(regions, _label_of(example, regions))


def _label_of(example: Example, regions: Sequence[MarkedRegion]) -> str:
    names = [region.label for region in regions]
    was_renamed = names and example.label in example.names and example.label not in names
    return names[0] if was_renamed else example.label


def _overlap(one: Raster, other: Raster) -> float:
    """Return the intersection over union."""
    boxes = np.array([one.bounds, other.bounds])
    starts, ends = boxes[:, :2], boxes[:, :2] + boxes[:, 2:]
    if (starts.max(axis=0) >= ends.min(axis=0)).any():
        return 0
    (x, y), (right, bottom) = starts.min(axis=0), ends.max(axis=0)
    window = box_slices((x, y, right - x, bottom - y))
    first, second = (raster.filled((bottom, right))[window] for raster in (one, other))
    return float(np.count_nonzero(first & second) / np.count_nonzero(first | second))
