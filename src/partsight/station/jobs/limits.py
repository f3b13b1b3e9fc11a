"""What a task's limit does to parts whose truth is known, and what another limit would do."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from partsight.evaluation.metrics import Rate
from partsight.jobs.snapshot import Snapshot
from partsight.result import Result, TaskResult
from partsight.station.jobs.active import ActiveJob
from partsight.station.jobs.lessons import settings_change
from partsight.station.jobs.preview import Preview, judge_again
from partsight.station.release.evidence import weigh
from partsight.station.release.known_parts import KnownPart, own_examples
from partsight.station.station import Station

_MOST_SCORED = _MOST_REJUDGED = 60


class Group(NamedTuple):
    """The scores of good or of bad parts, none of which the task had learned when it scored them."""

    is_good: bool
    scores: np.ndarray

    def errors(self, limit: float) -> Rate:
        """Return the false rejects of good parts, or the escapes of bad ones."""
        return Rate.of(self.scores > limit if self.is_good else self.scores <= limit)


class Groups(NamedTuple):
    """A task's examples, each scored as if it had been left out, and the known parts it was not taught."""

    good_examples: Group
    defects: Group
    known_good: Group
    known_bad: Group


@dataclass(frozen=True)
class Outlook:
    """What a revision would do in place of the one that judges parts now."""

    recent: Preview
    escapes: list[str]  # the names of the known bad parts and taught defects that the whole job would pass
    objection: str  # why the release would hold it back


def groups_of(snapshot: Snapshot, name: str, known: Sequence[KnownPart]) -> Groups:
    """Return the scores of a ready task. A known part that is stopped at any limit is left out."""
    task, added = snapshot.tasks[name].task, [part for part in known if not part.taught][-_MOST_SCORED:]
    scores: dict[bool, list[float]] = {True: [], False: []}
    for part, check in zip(added, weigh(snapshot, added).checks, strict=True):
        if not check.taught and (score := _deciding_score(snapshot.inspect(part.image), name)) is not None:
            scores[part.good].append(score)
    return Groups(
        Group(True, task.held_out_scores),
        Group(False, task.held_out_defect_scores),
        *(Group(is_good, np.array(scores[is_good])) for is_good in (True, False)),
    )


def outlook_of(station: Station, active: ActiveJob, name: str, false_rejects: float | None) -> Outlook:
    """Try the newest revision with another false reject rate for a task, or as it is. Nothing is kept."""
    in_force, newest = active.in_use.snapshot, active.newest
    proposed = newest
    if false_rejects:
        proposed = active.job.rehearse(settings_change(name, {"false_rejects": false_rejects}, "preview"))

    def may_differ(tasks: Sequence[TaskResult]) -> bool:
        """If only the limit moves, a score that is not between the two limits keeps its pass or fail."""
        if in_force is not newest:
            return True
        low, high = sorted(snapshot.tasks[name].task.limit_at() for snapshot in (in_force, proposed))
        own = (task for task in tasks if task.name == name)
        return any(task.verdict == "review" or low < (task.score or 0) <= high for task in own)

    history, known = (station.history, station.recorder), station.releases.known_parts(active.name)
    recent = judge_again(proposed, active.name, _MOST_REJUDGED, *history, in_force, may_differ)
    is_gated = station.settings.needs_release and station.releases.get(active.name)
    gate = weigh(proposed, known if is_gated else ())
    bad = {part.hash: part for part in (*own_examples(active.job, newest.contents), *known) if not part.good}
    judged = {check.hash for check in gate.checks}
    checks = *gate.checks, *weigh(proposed, [part for part in bad.values() if part.hash not in judged]).checks
    escapes = [check.name for check in checks if not check.good and check.verdict == "pass"]
    return Outlook(recent, escapes, gate.objection if is_gated else "")


def _deciding_score(result: Result, name: str) -> float | None:
    """Return a capture's highest score, or None if its verdict does not depend on the task's limit."""
    tasks = [task for part in result.parts for task in part.tasks]
    if any(task.unfit or (task.name != name and task.verdict != "pass") for task in tasks):
        return None
    return max((task.score for task in tasks if task.name == name and task.score is not None), default=None)
