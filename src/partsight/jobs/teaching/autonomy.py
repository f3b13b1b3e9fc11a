"""What a job does by itself on a line: watch for drift, queue doubts and, if allowed, teach itself."""

import shutil
from collections import defaultdict, deque
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta

import numpy as np

from partsight.images import ImageSource, encode_png, read_bytes, read_image
from partsight.jobs.lessons import Draft, Item, Lesson, pixel_hash
from partsight.jobs.snapshot import Snapshot, decode
from partsight.jobs.storage import queue
from partsight.jobs.storage.repository import JobRepository
from partsight.learn.drift import WINDOW, DriftAlarm
from partsight.pipeline.step import Step
from partsight.result import Result, TaskResult
from partsight.tasks.base import SELF, Example
from partsight.tasks.settings import LearningSettings

_NEAR_LIMIT = 0.15  # of the way from a typical score to the limit
# Past revisions keep every image, so self-teaching is paced to keep it from filling the disk.
_MOST_DAILY_EXAMPLES, _MOST_DAILY_BYTES, _LEAST_FREE_BYTES = 1000, 100e6, 1e9


@dataclass(frozen=True)
class Observation:
    drift: bool = False  # recent parts no longer look like the examples
    lesson: Lesson | None = None
    queued: bool = False


class _Unsafe(Exception):
    pass


class Autonomy:
    def __init__(self, repository: JobRepository) -> None:
        self._repository = repository
        self._recent: dict[str, deque[float]] = defaultdict(lambda: deque(maxlen=WINDOW))
        self._alarms: dict[str, tuple[str, DriftAlarm]] = {}

    def observe(self, image: ImageSource, result: Result) -> Observation:
        with self._repository.lock:
            snapshot, lesson = self._repository.snapshot(), None
            judged = [
                (step, each)
                for each in result.tasks
                if (step := snapshot.tasks.get(each.name)) and isinstance(step.settings, LearningSettings)
            ]
            drift = any([self._drifts(step, each) for step, each in judged])  # noqa: C419 (each must be told)
            worth, task = max(((_doubt(each), each.name) for _, each in judged), default=(0, ""))
            if worth:
                pixels = decode(image, result.page)
                single = not isinstance(image, np.ndarray) and not result.page
                data = (
                    read_bytes(image) if not isinstance(image, np.ndarray) and single else encode_png(pixels)
                )
                queue.add(self._repository.store, pixel_hash(pixels), data, task, worth, result.to_dict())
            elif result.verdict != "error":
                for step, each in judged:
                    lesson = self._teach_itself(step, each, image, result) or lesson
            for step in snapshot.tasks.values():
                step.rest(60 * snapshot.contents.settings.idle_minutes)
                if not step.is_loaded:
                    self._repository.cache.save(step.name)
            return Observation(drift, lesson, bool(worth))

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
        if sure and (contents := self._repository.contents()).has_scale:
            sure = not contents.is_realigned(decode(image, result.page))  # it would change the whole scale
        stale = _stale(step.examples, settings)
        if not (sure or stale):
            return None

        def edit(draft: Draft) -> None:
            # A person's undo is meant for their own last lesson, and takes these with it.
            draft.task, draft.undoes_to = step.name, draft.base.revision.undoes_to
            draft.drop(aged := _stale(draft.base.examples_of(step.name), settings))
            draft.summary = f"aged out {len(aged)} self-taught examples"
            source = read_image(image, result.page) if result.page else image
            for example in draft.add(step.name, [Item(source, said.label)] if sure else [], strict=True):
                if (step.name, example.image) not in draft.examples:
                    draft.keep(replace(example, self_taught=True))
                    draft.summary = f"taught itself 1 {said.label}"

        def vet(snapshot: Snapshot) -> None:
            worries = _worries(snapshot.tasks[step.name], settings) if sure else set()
            if worries and worries - _worries(step, settings):
                raise _Unsafe

        with suppress(_Unsafe):
            lesson = self._repository.change(edit, SELF, vet)
            return lesson if lesson.added or lesson.removed else None
        return None


def _doubt(result: TaskResult) -> float:
    """How much a person's label would tell."""
    if result.unfit:
        return 0
    if result.verdict == "review":
        return 1 - (result.confidence or 0) / 2
    if result.kind != "defects" or result.score is None or not result.limit or result.limit <= 1:
        return 0
    return max(0, 1 - abs(result.score - result.limit) / (result.limit - 1) / _NEAR_LIMIT)


def _worries(step: Step, settings: LearningSettings) -> set[str]:
    """The rejects that a person taught which would pass, or whose like would."""
    rejects = [each for each in step.examples if not each.self_taught and not settings.passes(each.label)]
    passed = [each for each in map(step.tried_on, rejects) if each.answer and settings.passes(each.answer)]
    return {*step.conflicts(rejects), *(each.image for each in passed)}


def _stale(examples: Sequence[Example], settings: LearningSettings) -> list[Example]:
    """Several go at once, since dropping any means going through the rest again."""
    own = [each for each in examples if each.self_taught]
    if len(own) >= settings.self_taught_most:
        return own[: len(own) - settings.self_taught_most // 2]
    ages = [datetime.now(UTC) - datetime.fromisoformat(each.time) for each in own]
    limit = timedelta(days=min(settings.self_taught_days, 1e5))
    return [each for each, age in zip(own, ages, strict=True) if ages[0] > limit and age > 0.9 * limit]
