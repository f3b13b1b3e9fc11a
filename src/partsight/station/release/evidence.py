"""How a revision does on parts that are known to be good or bad."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from partsight.errors import ImageError
from partsight.evaluation.metrics import Rate
from partsight.images import page_numbers, read_image
from partsight.jobs.job import Job
from partsight.jobs.lessons import pixel_hash
from partsight.jobs.snapshot import Snapshot
from partsight.jobs.storage.store import file_hash
from partsight.pipeline.capture import decode
from partsight.result import Result, Verdict
from partsight.station.history.text import storable
from partsight.tasks.base import Example
from partsight.tasks.settings import LearningSettings

# Every revision waits for these, so a large job is sampled.
_MOST_GOOD_EXAMPLES, _MOST_BAD_EXAMPLES = 8, 32


@dataclass(frozen=True)
class KnownPart:
    hash: str
    name: str
    good: bool
    taught: bool  # it was taken from the job's own examples, and not added by a person
    image: bytes

    @classmethod
    def added(cls, image: bytes, good: bool, title: str = "") -> "KnownPart":
        read_image(image)
        hash = file_hash(image)
        return cls(hash, storable(title) or f"part {hash[:8]}", good, False, image)


@dataclass(frozen=True)
class Check:
    hash: str
    name: str
    good: bool
    taught: bool  # the job has learned from it, which says less than a part it has not seen
    verdict: Verdict
    reason: str


@dataclass(frozen=True)
class Evidence:
    revision: int
    checks: tuple[Check, ...]
    summary: tuple[str, ...]
    objection: str  # why it cannot drive the gate; empty if it can
    has_met_bad_part: bool  # or else a release needs to be confirmed


def own_examples(job: Job, snapshot: Snapshot) -> Iterator[KnownPart]:
    tasks, examples = snapshot.contents.settings.tasks, snapshot.contents.examples
    bad = {
        each.image: each
        for each in examples
        if isinstance(task := tasks[each.task], LearningSettings) and not task.passes(each.label)
    }
    good = {each.image: each for each in examples if each.image not in bad}
    for group, most in ((bad, _MOST_BAD_EXAMPLES), (good, _MOST_GOOD_EXAMPLES)):
        for example in _newest_of_each_label(list(group.values()))[:most]:
            data = job.image_of(example)
            yield KnownPart(file_hash(data), f"{example.label}: {example}", group is good, True, data)


def _newest_of_each_label(examples: list[Example]) -> list[Example]:
    """Labels take turns, so that a sample leaves none out."""
    by_label: dict[str, list[Example]] = {}
    for example in reversed(examples):
        by_label.setdefault(example.label, []).append(example)
    turns = [(turn, each) for group in by_label.values() for turn, each in enumerate(group)]
    return [each for _, each in sorted(turns, key=lambda pair: pair[0])]


def weigh(snapshot: Snapshot, parts: Sequence[KnownPart]) -> Evidence:
    checks, has_met_bad_part = [], False
    examples = {example.image for example in snapshot.contents.examples}
    for part in parts:
        result = snapshot.inspect(part.image)
        taught = part.taught or _is_among(part.image, examples)
        checks.append(Check(part.hash, part.name, part.good, taught, result.verdict, result.reason))
        has_met_bad_part |= not part.good and _was_judged(result)
    good, bad = ([each for each in checks if each.good == side] for side in (True, False))
    escapes = [each.name for each in bad if each.verdict == "pass"]
    passed = sum(each.verdict == "pass" for each in good)
    summary = [f"{passed} of {len(good)} known good parts pass."]
    if bad:
        summary.append(f"{len(bad) - len(escapes)} of {len(bad)} known bad parts are stopped.")
    if not has_met_bad_part:
        summary.append("It has never met a bad part, so nothing shows that it would stop one.")
    if unseen := [each for each in bad if not each.taught]:
        rate = Rate(sum(each.verdict == "pass" for each in unseen), len(unseen))
        summary.append(f"Escapes among bad parts that were added as checks: {rate}.")
    elif bad:
        summary.append("It was taught all of those bad parts; add others as known parts to prove more.")
    objection = ""
    if escapes:
        objection = f"it passes {len(escapes)} of the known bad parts, such as {escapes[0]}"
    elif not passed:
        objection = "it passes no known good part" + (f" ({good[0].reason})" if good else "")
    return Evidence(snapshot.revision, tuple(checks), tuple(summary), objection, has_met_bad_part)


def _was_judged(result: Result) -> bool:
    """A black or damaged image is stopped too, but shows nothing about the job."""
    is_unfit = result.verdict == "error" or any(task.unfit for task in result.tasks)
    return result.verdict == "fail" or not is_unfit


def _is_among(image: bytes, examples: set[str]) -> bool:
    try:
        return any(pixel_hash(decode(image, page)) in examples for page in page_numbers(image))
    except ImageError:
        return False
