"""What a job does by itself on a line: watch for drift, queue doubts and, if allowed, teach itself."""

import shutil
from collections import defaultdict, deque
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta

from partsight.images import ImageSource, encode_png, pixels_or_bytes, read_image
from partsight.jobs.lessons import Item, Lesson, pixel_hash
from partsight.jobs.snapshot import Snapshot
from partsight.jobs.storage import queue
from partsight.jobs.storage.repository import JobRepository
from partsight.jobs.teaching.staging import StagedRevision
from partsight.learn.drift import WINDOW, DriftAlarm
from partsight.pipeline.capture import Images, decode, images_by_view
from partsight.pipeline.step import Step
from partsight.result import Result, TaskResult
from partsight.tasks.base import SELF, Example
from partsight.tasks.display import NEAR_LIMIT
from partsight.tasks.settings import LearningSettings

# Past revisions keep every image, so self-teaching is paced to keep it from filling the disk.
_MOST_DAILY_EXAMPLES, _MOST_DAILY_BYTES, _LEAST_FREE_BYTES = 1000, 100e6, 1e9


@dataclass(frozen=True)
class Observation:
    """What came of showing a result to its job."""

    drift: bool = False  # recent parts no longer look like the examples
    lesson: Lesson | None = None
    queued: bool = False


class _Unsafe(Exception):
    pass


class Autonomy:
    """Keeps a job's recent scores, and decides what to queue and what to learn."""

    def __init__(self, repository: JobRepository) -> None:
        self._repository = repository
        self._recent: dict[str, deque[float]] = defaultdict(lambda: deque(maxlen=WINDOW))
        self._alarms: dict[str, tuple[str, DriftAlarm]] = {}

    def observe(self, image: Images, result: Result) -> Observation:
        """Look at each part of a result: note its scores, and queue it or learn from it."""
        drift, lesson, queued = False, None, False
        with self._repository.lock:
            snapshot = self._repository.snapshot()
            for part in result.parts:
                judged = [
                    (step, said)
                    for said in part.tasks
                    if (step := snapshot.tasks.get(said.name)) and isinstance(step.settings, LearningSettings)
                ]
                drift |= any([self._drifts(step, said) for step, said in judged])  # noqa: C419 (all are told)
                worth, task = max(((_doubt(step, said), said.name) for step, said in judged), default=(0, ""))
                if worth:
                    own = images_by_view(image, snapshot.views)[snapshot.contents.view_of(task)]
                    self._queue(own, result.of_part(part), task, worth)
                    queued = True
                elif part.verdict != "error":
                    for step, said in judged:
                        own = images_by_view(image, snapshot.views)[step.settings.view_name]
                        lesson = self._teach_itself(step, said, own, result.of_part(part)) or lesson
        return Observation(drift, lesson, queued)

    def _queue(self, image: ImageSource, result: Result, task: str, worth: float) -> None:
        given, pixels = pixels_or_bytes(image), decode(image, result.page)
        data = given if isinstance(given, bytes) and not result.page else encode_png(pixels)
        key = queue.key_of(pixel_hash(pixels), result.parts[0].index)
        queue.add(self._repository.store, key, data, task, worth, result.to_dict())

    def _drifts(self, step: Step, result: TaskResult) -> bool:
        task = step.task
        if result.score is None or not task.ready or len(task.held_out_scores) < 3:
            return False
        if self._alarms.get(step.name, ("",))[0] != step.key:
            self._alarms[step.name] = step.key, DriftAlarm.from_held_out(task.held_out_scores)
        self._recent[step.name].append(result.score)
        return self._alarms[step.name][1].rings(list(self._recent[step.name]))

    def _has_room(self) -> bool:
        today = datetime.now(UTC)
        start, end = ((today + timedelta(days)).isoformat(timespec="seconds") for days in (-1, 1))
        count, size = self._repository.store.self_taught_between(start, end, 2 * _MOST_DAILY_EXAMPLES)
        free = shutil.disk_usage(self._repository.cache.folder.parent).free
        return count < _MOST_DAILY_EXAMPLES and size < _MOST_DAILY_BYTES and free > _LEAST_FREE_BYTES

    def _teach_itself(
        self, step: Step, said: TaskResult, image: ImageSource, result: Result
    ) -> Lesson | None:
        settings = step.settings
        assert isinstance(settings, LearningSettings)
        if not settings.self_teach:
            return None
        # A part that another task rejected is no example of a good one, and a rule may overrule the label.
        agreed = said.verdict == result.verdict == ("pass" if settings.passes(said.label or "") else "fail")
        sure = agreed and step.task.ready and step.task.worth_learning(said) and self._has_room()
        if sure and (brightness := self._repository.contents().brightness[settings.view_name]).is_known:
            sure = not brightness.is_realigned(decode(image, result.page))  # it would change the whole scale
        stale = _stale(step.examples, settings)
        if not (sure or stale):
            return None

        def edit(staged: StagedRevision) -> None:
            # A person's undo is meant for their own last lesson, and takes these with it.
            staged.task, staged.undoes_to = step.name, staged.base.revision.undoes_to
            staged.drop(aged := _stale(staged.base.examples_of(step.name), settings))
            staged.summary = f"aged out {len(aged)} self-taught examples"
            source = read_image(image, result.page) if result.page else image
            items = [Item(source, said.label, part=step.part_index(result.parts[0]))] if sure else []
            for example in staged.add(step.name, items, strict=True):
                if (step.name, example.image) not in staged.examples:
                    staged.keep(replace(example, self_taught=True))
                    staged.summary = f"taught itself 1 {said.label}"

        def vet(snapshot: Snapshot) -> None:
            worries = _worries(snapshot.tasks[step.name], settings) if sure else set()
            if worries and worries - _worries(step, settings):
                raise _Unsafe

        with suppress(_Unsafe):
            lesson = self._repository.change(edit, SELF, vet)
            return lesson if lesson.added or lesson.removed else None
        return None


def _doubt(step: Step, result: TaskResult) -> float:
    """Return how much a person's label would tell."""
    if result.unfit:
        return 0
    if result.verdict == "review":
        return 1 - (result.confidence or 0) / 2
    return max(0, 1 - abs(step.task.limit_ratio(result) - 1) / NEAR_LIMIT) if step.settings.has_limit else 0


def _worries(step: Step, settings: LearningSettings) -> set[str]:
    """The rejects that a person taught which would pass, or whose like would."""
    rejects = [
        example for example in step.examples if not example.self_taught and not settings.passes(example.label)
    ]
    passed = [
        tried for tried in map(step.tried_on, rejects) if tried.answer and settings.passes(tried.answer)
    ]
    return {*step.conflicts(rejects), *(example.image for example in passed)}


def _stale(examples: Sequence[Example], settings: LearningSettings) -> list[Example]:
    """Several go at once, since dropping any means going through the rest again."""
    own = [example for example in examples if example.self_taught]
    if len(own) >= settings.self_taught_most:
        return own[: len(own) - settings.self_taught_most // 2]
    ages = [datetime.now(UTC) - datetime.fromisoformat(example.time) for example in own]
    limit = timedelta(days=min(settings.self_taught_days, 1e5))
    return [example for example, age in zip(own, ages, strict=True) if ages[0] > limit and age > 0.9 * limit]
