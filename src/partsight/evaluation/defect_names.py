"""Which of the labelled defects a job found, and whether it gave them their names."""

from collections import Counter
from collections.abc import Sequence
from typing import Literal, NamedTuple

from partsight.result import MAIN_VIEW, Box, TaskResult

Outcome = Literal["found", "misnamed", "missed"]


class Defect(NamedTuple):
    """A defect as the labels give it."""

    name: str
    box: Box | None  # None if only the image is labelled
    view: str = MAIN_VIEW


class Counts(NamedTuple):
    """How many defects of one name had each outcome."""

    found: int
    misnamed: int
    missed: int


def outcome(defect: Defect, tasks: Sequence[TaskResult]) -> Outcome:
    """Return what the tasks made of a defect. A region counts if its box overlaps the defect's, if any."""
    names = {
        region.label
        for task in tasks
        for region in task.regions
        if task.verdict != "pass"
        if not defect.box or ((task.view or MAIN_VIEW) == defect.view and _overlap(region.box, defect.box))
    }
    if not names:
        return "missed"
    return "found" if any(f"{name}/".startswith(f"{defect.name}/") for name in names) else "misnamed"


def counts_by_name(outcomes: Sequence[tuple[str, Outcome]]) -> dict[str, Counts]:
    """Return the counts for each name of a defect, in alphabetical order."""
    counted = Counter(outcomes)
    return {
        name: Counts(*(counted[name, kind] for kind in ("found", "misnamed", "missed")))
        for name in sorted({name for name, _ in outcomes}, key=str.casefold)
    }


def _overlap(one: Box, other: Box) -> bool:
    return all(one[at] < other[at] + other[at + 2] and other[at] < one[at] + one[at + 2] for at in (0, 1))
