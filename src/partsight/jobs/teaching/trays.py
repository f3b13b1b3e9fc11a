"""Teaching from an image of several parts: which of them a lesson is about."""

from collections.abc import Sequence
from dataclasses import replace

from partsight.errors import ImageError
from partsight.jobs.items import Item
from partsight.jobs.storage.store import Store
from partsight.jobs.teaching.regions import loaded
from partsight.result import TaskResult
from partsight.tasks.base import Example, Leader, MarkedRegion
from partsight.tasks.settings import TaskSettings


def split_into_parts(
    example: Example,
    item: Item,
    settings: TaskSettings,
    leader: Leader,
    known: Sequence[Example],
    store: Store,
) -> list[Example]:
    """Return an example for each part that the lesson names, marks, or else shows.

    `known` are the task's earlier examples from the same image, whose identity a part keeps.
    """
    located = leader.inspect(leader.source.frame(example))
    parts = {index: part for index, part in enumerate(leader.split(located)) if part.pose}
    if not parts:
        raise ImageError(f"{leader.name} found no part in it: {located.reason}")
    if item.part is not None and item.part not in parts:
        raise ImageError(f"it has no part at place {item.part + 1}")

    def index_at(point: Sequence[float]) -> int | None:
        pose = leader.part_near(located, point).pose
        return next((index for index, part in parts.items() if part.pose == pose), None)

    marked: dict[int, list[MarkedRegion]] = {}
    for region in example.regions:
        under = {index_at(centre) for centre, _ in loaded(region, store.file).pieces()} - {None}
        if not under or (item.part is not None and item.part not in under):
            place = "any part that was located" if item.part is None else f"the part at place {item.part + 1}"
            raise ImageError(f"its region {region.label!r} does not lie on {place}")
        for index in under if item.part is None else [item.part]:
            marked.setdefault(index or 0, []).append(region)
    if marked:
        # Files mark every defect in their image, so the other parts are good.
        is_complete = item.from_files and item.part is None and settings.names_regions
        chosen = {index: marked.get(index, []) for index in (parts if is_complete else marked)}
    elif item.part is None and len(parts) > 1 and _is_defect(example.label, settings):
        raise ImageError(f"it shows {len(parts)} parts; mark the defect with a box, or name the part's place")
    else:
        chosen = {index: [] for index in (parts if item.part is None else [item.part])}
    earlier = {index_at(other.centre): other for other in known if other.centre}
    examples = []
    for index, regions in sorted(chosen.items()):
        names = [region.label for region in regions]
        label = example.label if not marked or example.label in names else names[0] if names else "good"
        examples.append(
            _as_part(example.with_regions(regions, label), index, parts[index], earlier.get(index))
        )
    return examples


def _is_defect(label: str, settings: TaskSettings) -> bool:
    return settings.names_regions and not settings.sorts and not settings.passes(label)


def _as_part(example: Example, index: int, located: TaskResult, earlier: Example | None) -> Example:
    assert located.pose
    if earlier:
        return replace(example, image=earlier.image, part=index, centre=earlier.centre)
    x, y = round(located.pose.x), round(located.pose.y)
    return replace(example, image=f"{example.image}@{x},{y}", part=index, centre=(x, y))
