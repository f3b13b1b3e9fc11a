"""One labelled image put to a job, and whether the answer was right."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from io import BytesIO

import numpy as np
from PIL import Image

from partsight.errors import JobError
from partsight.evaluation.defect_names import Defect, Outcome, outcome
from partsight.jobs.snapshot import Contents
from partsight.render.overlay import draw_overlay
from partsight.result import Result, TaskResult, Verdict
from partsight.sense.pose import wrap_angle
from partsight.tasks.labels import Spelling, is_good, split_angle, superclass
from partsight.tasks.settings import LearningSettings

_PICTURE_SIDE = 480


@dataclass(frozen=True)
class Trial:
    name: str
    truth: str
    good: bool  # the part should pass
    verdict: Verdict
    reason: str
    label: str | None  # the task's best, however unsure; None if the frame could not be judged
    answer: str  # that label if the verdict bears it out, or else the verdict in brackets
    ms: float
    score: float | None = None
    limit: float | None = None
    confidence: float | None = None
    angle_error: float | None = None
    misnamed: bool = False  # a `classify` task gave another superclass
    limit_decides: bool = False  # another limit could give the part another verdict
    taught: bool = False  # the image is one of the job's examples
    part: int = 0  # shared by images of one physical part
    picture: bytes | None = None  # a JPEG, for mistakes
    defects: tuple[tuple[str, Outcome], ...] = ()  # what came of each labelled one, by name

    @property
    def passed(self) -> bool:
        return self.verdict == "pass"

    @property
    def mistake(self) -> str:
        if self.passed != self.good:
            return "false reject" if self.good else "false accept"
        return "wrong label" if self.misnamed else ""


@dataclass(frozen=True)
class Examiner:
    """Knows which task the labels are meant for, and which of them should pass."""

    contents: Contents
    task: str | None  # None if no task learns from labels
    alone: bool  # the task's verdict counts, not the whole job's

    @classmethod
    def of(cls, contents: Contents, task: str | None, labels: Collection[str]) -> "Examiner":
        tasks = contents.settings.tasks
        if not contents.examples:
            raise JobError("The job has not been taught anything yet.")
        if task is not None:
            if task not in tasks:
                raise JobError(f"There is no task {task!r}; this job has {', '.join(tasks)}.")
            return cls(contents, task, True)
        learning = [name for name, each in tasks.items() if isinstance(each, LearningSettings)]
        knowing = [name for name in learning if cls(contents, name, False).knows_any(labels)] or learning
        if len(knowing) > 1 and any(tasks[name].kind != "defects" for name in knowing):
            raise JobError(f"Name the task with --task; it could be {' or '.join(knowing)}.")
        return cls(contents, knowing[0] if len(knowing) == 1 else None, False)

    @cached_property
    def settings(self) -> LearningSettings | None:
        settings = self.contents.settings.tasks.get(self.task or "")
        return settings if isinstance(settings, LearningSettings) else None

    @property
    def classifies(self) -> bool:
        return self.settings is not None and self.settings.kind == "classify"

    @cached_property
    def known(self) -> set[str]:
        return {_kind(each.label) for each in self.contents.examples_of(self.task or "")}

    @cached_property
    def spelling(self) -> Spelling:
        return self.contents.spelling(self.task or "")

    @property
    def counts_defects(self) -> bool:
        """Whether the labels name defects, which the job's regions are compared with."""
        tasks = [self.settings] if self.settings else self.contents.settings.tasks.values()
        return not self.classifies and any(task.names_regions for task in tasks)

    def knows_any(self, labels: Collection[str]) -> bool:
        return any(_kind(self.spelling(label)) in self.known for label in labels)

    def is_stranger(self, label: str) -> bool:
        return self.classifies and _kind(label) not in self.known

    def passes(self, label: str) -> bool:
        if self.settings is None:
            return is_good(label)
        return self.settings.passes(label) and not self.is_stranger(label)

    def mark(self, name: str, truth: str, result: Result, defects: Sequence[Defect] = ()) -> Trial:
        said = next((each for each in result.tasks if each.name == self.task), None)
        decider = said if said and self.alone else result
        verdict, label = decider.verdict, said.label if said and not said.unfit else None
        if not self.classifies:
            # Only a `classify` task tells one kind of good part from another.
            truth = "good" if is_good(truth) else truth
            label = "good" if verdict == "pass" else label
        answer = label if label and self.passes(label) == (verdict == "pass") else f"({verdict})"
        trial = Trial(name, truth, self.passes(truth), verdict, decider.reason, label, answer, result.ms)
        if self.counts_defects and not trial.good:
            tasks = [said] if said else result.tasks
            regions = [region for task in tasks if task.verdict != "pass" for region in task.regions]
            labelled = defects or [Defect(truth, None)]
            trial = replace(trial, defects=tuple((each.name, outcome(each, regions)) for each in labelled))
        misnamed = (
            self.classifies and not self.is_stranger(truth) and (not label or _kind(label) != _kind(truth))
        )
        if not said:
            return replace(trial, misnamed=misnamed)
        angle, period = split_angle(truth)[1], getattr(self.settings, "period", 360)
        return replace(
            trial,
            score=said.score,
            limit=said.limit,
            confidence=said.confidence,
            angle_error=None
            if angle is None or said.angle is None
            else abs(wrap_angle(said.angle - angle, period)),
            misnamed=misnamed,
            limit_decides=self._limit_decides(said, result),
        )

    def _limit_decides(self, said: TaskResult, result: Result) -> bool:
        if said.route != "learner" or said.unfit or said.confidence is not None:
            return False
        if said.score is None or not said.limit:
            return False
        others_pass = self.alone or all(task.verdict == "pass" for task in result.tasks if task is not said)
        return others_pass and said.verdict == ("fail" if said.score > said.limit else "pass")


def with_picture(trial: Trial, pixels: np.ndarray, result: Result) -> Trial:
    picture, file = Image.fromarray(draw_overlay(pixels, result)), BytesIO()
    picture.thumbnail((_PICTURE_SIDE, _PICTURE_SIDE))
    picture.save(file, "JPEG", quality=82)
    return replace(trial, picture=file.getvalue())


def _kind(label: str) -> str:
    """Bands of angle such as `030deg` are all of one kind."""
    return split_angle(superclass(label))[0]
