"""How a revision does on parts that are known to be good or bad."""

from collections.abc import Sequence
from dataclasses import dataclass

from partsight.errors import ImageError
from partsight.evaluation.metrics import Rate
from partsight.images import page_numbers
from partsight.jobs.lessons import pixel_hash
from partsight.jobs.snapshot import Snapshot
from partsight.pipeline.capture import decode
from partsight.result import PartResult, Result, Verdict
from partsight.station.faults import StationError
from partsight.station.jobs.trays import part_at
from partsight.station.release.known_parts import KnownPart
from partsight.station.runtime.frames import Frames, as_file


@dataclass(frozen=True)
class Check:
    """The verdict on one known part."""

    hash: str
    name: str
    good: bool
    taught: bool  # the job has learned from it, which says less than a part it has not seen
    verdict: Verdict
    reason: str


@dataclass(frozen=True)
class Evidence:
    """All the checks of one revision, and whether they allow its release."""

    revision: int
    checks: tuple[Check, ...]
    summary: tuple[str, ...]
    objection: str  # why it cannot drive the gate; empty if it can
    has_met_bad_part: bool  # or else a release needs to be confirmed

    def require_releasable(self, subject: str, without_bad_parts: bool) -> None:
        """Raise unless this allows a release. The message begins with `subject`."""
        if self.objection:
            raise StationError(f"{subject} cannot be released: {self.objection}.")
        if not (self.has_met_bad_part or without_bad_parts):
            raise StationError(
                f"{subject} cannot be released: it has never met a bad part. Add one, or confirm "
                "that you release it without: --without-bad-parts, or without_bad_parts=true over HTTP."
            )


def weigh(snapshot: Snapshot, parts: Sequence[KnownPart]) -> Evidence:
    """Judge the known parts with a snapshot, and return what that shows."""
    checks, has_met_bad_part = [], False
    examples = {example.pixel_hash for example in snapshot.contents.examples}
    results: dict[object, Result] = {}  # the parts of one tray share an inspection
    for part in parts:
        key = tuple(part.image.items()) if isinstance(part.image, dict) else part.image
        if key not in results:
            results[key] = snapshot.inspect(part.image)
        judged = _what_counts(results[key], part)
        taught = part.taught or _is_among(part.image, examples)
        checks.append(Check(part.hash, part.name, part.good, taught, judged.verdict, judged.reason))
        has_met_bad_part |= not part.good and _was_judged(judged)
    good, bad = ([check for check in checks if check.good == side] for side in (True, False))
    escapes = [check.name for check in bad if check.verdict == "pass"]
    passed = sum(check.verdict == "pass" for check in good)
    summary = [f"{passed} of {len(good)} known good parts pass."]
    if bad:
        summary.append(f"{len(bad) - len(escapes)} of {len(bad)} known bad parts are stopped.")
    if not has_met_bad_part:
        summary.append("It has never met a bad part, so nothing shows that it would stop one.")
    if unseen := [check for check in bad if not check.taught]:
        rate = Rate(sum(check.verdict == "pass" for check in unseen), len(unseen))
        summary.append(f"Escapes among bad parts that were added as checks: {rate}.")
    elif bad:
        summary.append("It was taught all of those bad parts; add others as known parts to prove more.")
    objection = ""
    if escapes:
        objection = f"it passes {len(escapes)} of the known bad parts, such as {escapes[0]}"
    elif not passed:
        objection = "it passes no known good part" + (f" ({good[0].reason})" if good else "")
    return Evidence(snapshot.revision, tuple(checks), tuple(summary), objection, has_met_bad_part)


def _what_counts(result: Result, known: KnownPart) -> Result | PartResult:
    """A defect on a neighbour or in another view must not hide that this part's own would be passed."""
    own = known.centre and part_at(result, known.centre)
    if not known.view or result.verdict == "error":
        return own or result
    tasks = (result.of_part(own) if own else result).tasks_in(known.view)
    return PartResult.of(tasks) if tasks else result


def _was_judged(result: Result | PartResult) -> bool:
    """A black or damaged image is stopped too, but shows nothing about the job."""
    is_unfit = result.verdict == "error" or any(task.unfit for task in result.tasks)
    return result.verdict == "fail" or not is_unfit


def _is_among(frames: Frames, examples: set[str]) -> bool:
    files = map(as_file, frames.values() if isinstance(frames, dict) else [frames])
    try:
        return any(
            pixel_hash(decode(file, page)) in examples for file in files for page in page_numbers(file)
        )
    except ImageError:
        return False
