"""Which of the labelled defects a job found, and whether it gave them their names."""

from collections import Counter
from collections.abc import Sequence
from typing import Literal, NamedTuple

from partsight.result import Box, Region

Outcome = Literal["found", "misnamed", "missed"]


class Defect(NamedTuple):
    name: str
    box: Box | None  # None if only the image is labelled


class Counts(NamedTuple):
    found: int
    misnamed: int
    missed: int


def outcome(defect: Defect, regions: Sequence[Region]) -> Outcome:
    """A region counts if its box overlaps the defect's. Any does if the defect has no box."""
    names = {region.label for region in regions if not defect.box or _overlap(region.box, defect.box)}
    if not names:
        return "missed"
    return "found" if any(f"{name}/".startswith(f"{defect.name}/") for name in names) else "misnamed"


def counts_by_name(outcomes: Sequence[tuple[str, Outcome]]) -> dict[str, Counts]:
    counted = Counter(outcomes)
    return {
        name: Counts(*(counted[name, kind] for kind in ("found", "misnamed", "missed")))
        for name in sorted({name for name, _ in outcomes}, key=str.casefold)
    }


def _overlap(one: Box, other: Box) -> bool:
    return all(one[at] < other[at] + other[at + 2] and other[at] < one[at] + one[at + 2] for at in (0, 1))
