"""Which past verdicts another snapshot would change."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from partsight.jobs.snapshot import Snapshot
from partsight.result import PartResult, Result, TaskResult, Verdict
from partsight.station.faults import NotFound
from partsight.station.history.parts import History
from partsight.station.history.records import Record
from partsight.station.jobs.trays import centre_of, part_at
from partsight.station.runtime.recorder import Recorder

_Outcome = Result | PartResult


@dataclass(frozen=True)
class Changed:
    """A past part that would get another verdict."""

    id: int
    part_id: str | None
    was: Verdict
    becomes: Verdict
    reason: str
    place: int | None = None


@dataclass(frozen=True)
class Preview:
    """How many past parts were judged again, and those whose verdict would change."""

    checked: int  # only parts whose image is at hand can be
    changed: tuple[Changed, ...]


def judge_again(
    snapshot: Snapshot,
    job: str,
    most: int,
    history: History,
    recorder: Recorder,
    against: Snapshot | None = None,
    may_differ: Callable[[Sequence[TaskResult]], bool] = lambda _: True,
) -> Preview:
    """Judge up to `most` of a job's newest parts with a snapshot. Each capture is inspected once.

    They are compared with their recorded verdicts, or with those that the snapshot `against` gives.
    `may_differ` is asked of those earlier results, to spare inspections.
    """

    def outcomes() -> Iterator[tuple[Record, _Outcome, _Outcome]]:
        for capture in recorder.ids_with_images(job, most):
            try:
                records, frames = history.capture(capture), recorder.frames(capture)
            except NotFound:
                continue
            # A late or dark part stays so, whatever the job learns.
            if records := [record for record in records if not record.fault]:
                before: Sequence[_Outcome] = [record.to_result() for record in records]
                if against and against.state != records[0].result["state"]:
                    before = _same_parts(records, against.inspect(frames))
                is_open = any(may_differ(outcome.tasks) for outcome in before)
                after = _same_parts(records, snapshot.inspect(frames)) if is_open else before
                yield from zip(records, before, after, strict=True)

    judged = list(islice(outcomes(), most))
    changed = [
        Changed(record.id or 0, record.part_id, was.verdict, now.verdict, now.reason, record.place)
        for record, was, now in judged
        if now.verdict != was.verdict
    ]
    return Preview(len(judged), tuple(changed))


def _same_parts(records: Sequence[Record], result: Result) -> list[_Outcome]:
    return [_same_part(record, result) or result for record in records]


def _same_part(record: Record, result: Result) -> PartResult | None:
    if not record.place:
        return None
    centre = centre_of(record.to_result().parts[0])
    in_its_place = result.parts[record.place - 1] if len(result.parts) == record.places else None
    return (centre and part_at(result, centre)) or in_its_place
