"""Which past verdicts another snapshot would change."""

from dataclasses import dataclass

from partsight.jobs.snapshot import Snapshot
from partsight.result import Verdict
from partsight.station.faults import Fault, NotFound
from partsight.station.history.parts import History
from partsight.station.runtime.recorder import Recorder


@dataclass(frozen=True)
class Changed:
    id: int
    part_id: str | None
    was: Verdict
    becomes: Verdict
    reason: str


@dataclass(frozen=True)
class Preview:
    checked: int  # only parts whose image is at hand can be
    changed: tuple[Changed, ...]


def judge_again(snapshot: Snapshot, ids: list[int], history: History, recorder: Recorder) -> Preview:
    checked, changed = 0, []
    for id in ids:
        try:
            record, image = history.get(id), recorder.image(id)
        except NotFound:
            continue
        if record.fault == Fault.NONE:  # a late or dark part stays so, whatever the job learns
            checked += 1
            if (result := snapshot.inspect(image)).verdict != record.verdict:
                changed.append(Changed(id, record.part_id, record.verdict, result.verdict, result.reason))
    return Preview(checked, tuple(changed))
