"""One labelled part put to a job, and whether the answer was right."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from partsight.errors import JobError
from partsight.evaluation.defect_names import Defect, Outcome, outcome
from partsight.jobs.default_task import likely_tasks, only_task
from partsight.jobs.snapshot import Contents
from partsight.result import Measurement, Result, TaskResult, Verdict
from partsight.sense.pose import wrap_angle
from partsight.tasks.labels import Spelling, is_good, split_angle, superclass
from partsight.tasks.settings import TaskSettings


@dataclass(frozen=True)
class Trial:
    """The truth about one part in one image, and what the job said of it."""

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
    part: int = 0  # shared by images of one physical part or tray
    picture: bytes | None = None  # a JPEG, for mistakes
    defects: tuple[tuple[str, Outcome], ...] = ()  # what came of each labelled one, by name
    image: int = 0  # the number of its capture, which the parts of a tray share
    place: int | None = None  # its index in a tray
    measurements: Mapping[tuple[str, str], Measurement] = field(default_factory=dict)  # by task and check

    @property
    def passed(self) -> bool:
        return self.verdict == "pass"

    @property
    def mistake(self) -> str:
        """The kind of mistake that the job made, or an empty string."""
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
        """Return the examiner of a named task, or else of the whole job and the labels' likely task."""
        tasks = contents.settings.tasks
        if not contents.examples:
            raise JobError("The job has not been taught anything yet.")
        if task is not None:
            if task not in tasks:
                raise JobError(f"There is no task {task!r}; this job has {', '.join(tasks)}.")
            return cls(contents, task, True)
        names = [name for name in likely_tasks(contents, labels) if _judges_labels(tasks[name])]
        # Good and bad mean the same to all the tasks that look for defects, so they can be tested together.
        together = len(names) > 1 and not any(tasks[name].sorts for name in names)
        return cls(contents, None if together else only_task(names), False)

    @cached_property
    def settings(self) -> TaskSettings | None:
        """The settings of the task, if it is one that learns from labels."""
        settings = self.contents.settings.tasks.get(self.task or "")
        return settings if settings and _judges_labels(settings) else None

    @property
    def classifies(self) -> bool:
        """Whether the labels name types of part, and not just good and bad ones."""
        return self.settings is not None and self.settings.sorts

    @property
    def view(self) -> str:
        """The view of the task, or else the job's first."""
        return self.contents.view_of(self.task) if self.task else self.contents.settings.views[0]

    @cached_property
    def tray(self) -> str | None:
        """The task that locates several parts in a frame, if the tested tasks judge each of them."""
        tasks = self.contents.settings.tasks
        tested = [tasks[self.task]] if self.task and (self.alone or self.classifies) else tasks.values()
        return next(
            (task.follows for task in tested if task.follows and tasks[task.follows].finds_several), None
        )

    @cached_property
    def known(self) -> set[str]:
        """The classes that the task was taught."""
        return {_class_of(example.label) for example in self.contents.examples_of(self.task or "")}

    @cached_property
    def spelling(self) -> Spelling:
        return self.contents.spelling(self.task or "")

    @cached_property
    def defect_tasks(self) -> list[str]:
        """The tested tasks that find defects."""
        tasks = self.contents.settings.tasks
        return [name for name, task in tasks.items() if task.has_limit and self.task in (None, name)]

    @property
    def counts_defects(self) -> bool:
        """Whether the labels name defects, which the job's regions are compared with."""
        return bool(self.defect_tasks)

    def is_stranger(self, label: str) -> bool:
        """Return whether a label is of a class that the task was never taught."""
        return self.classifies and _class_of(label) not in self.known

    def passes(self, label: str) -> bool:
        """Return whether a part with this label should pass."""
        if self.settings is None:
            return is_good(label)
        return self.settings.passes(label) and not self.is_stranger(label)

    def mark(self, name: str, truth: str, result: Result, defects: Sequence[Defect] = ()) -> Trial:
        """Return the trial of a part that has the label `truth` and these defects, and got this result."""
        own = [task for part in result.parts for task in part.tasks if task.name == self.task]
        said = max(
            own, key=lambda task: (task.verdict != "pass", task.score or 0), default=None
        )  # a tray's worst
        decider = said if said and self.alone else result
        verdict, label = decider.verdict, said.label if said and not said.unfit else None
        if not self.classifies:
            # Only a `classify` task tells one kind of good part from another.
            truth = "good" if is_good(truth) else truth
            label = "good" if verdict == "pass" else label
        answer = label if label and self.passes(label) == (verdict == "pass") else f"({verdict})"
        trial = Trial(name, truth, self.passes(truth), verdict, decider.reason, label, answer, result.ms)
        tested = [
            task for part in result.parts for task in part.tasks if not self.alone or task.name == self.task
        ]
        finders = [task for task in tested if task.name in self.defect_tasks]
        labelled = () if trial.good or not self.counts_defects else defects or [Defect(truth, None)]
        trial = replace(
            trial,
            misnamed=self.classifies
            and not self.is_stranger(truth)
            and _class_of(label or "") != _class_of(truth),
            defects=tuple((defect.name, outcome(defect, finders)) for defect in labelled),
            measurements={
                (task.name, check.name): replace(check, strokes=())
                for task in tested
                for check in task.measurements
            },
        )
        if not said:
            ratios = [task.score / task.limit for task in finders if task.score is not None and task.limit]
            return replace(trial, score=max(ratios), limit=1.0) if ratios else trial
        angle, period = split_angle(truth)[1], getattr(self.settings, "period", 360)
        return replace(
            trial,
            score=said.score,
            limit=said.limit,
            confidence=said.confidence,
            angle_error=None
            if angle is None or said.angle is None
            else abs(wrap_angle(said.angle - angle, period)),
            limit_decides=self._limit_decides(said, result),
        )

    def _limit_decides(self, said: TaskResult, result: Result) -> bool:
        if said.route != "learner" or said.unfit or said.confidence is not None:
            return False
        if said.score is None or not said.limit:
            return False
        others_pass = self.alone or all(task.verdict == "pass" for task in result.tasks if task is not said)
        return others_pass and said.verdict == ("fail" if said.score > said.limit else "pass")


def _judges_labels(settings: TaskSettings) -> bool:
    return settings.sorts or settings.has_limit


def _class_of(label: str) -> str:
    """Bands of angle such as `030deg` are all of one class."""
    return split_angle(superclass(label))[0]
