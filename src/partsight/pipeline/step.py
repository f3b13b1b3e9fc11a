"""A task in its place in a job: when it runs, where it looks, and which route decides."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from partsight.act.handover import Decision
from partsight.pipeline.fixture import Fixture, in_the_image
from partsight.pipeline.following import CroppedExamples, LocatedExamples
from partsight.pipeline.quality import QualityCheck
from partsight.pipeline.routes import PythonRule, by_rule, current_route
from partsight.result import PartResult, TaskResult
from partsight.sense.framing import Placement
from partsight.tasks.base import Example, ExampleSource, Frame, Leader, Task, digest
from partsight.tasks.kinds import KINDS
from partsight.tasks.settings import LearningSettings, TaskSettings

FURTHER_PART = "a further part is in view, and would not be checked"


class Step:
    """One task with its frame-quality check, fixture and route. It is immutable, and learned when made.

    `earlier` are the job's steps before it, and `previous` is the same step one revision earlier.
    `rules` holds the functions of `Job.use_rule`, by task.
    """

    def __init__(
        self,
        name: str,
        settings: TaskSettings,
        examples: Sequence[Example],
        source: ExampleSource,
        earlier: Mapping[str, "Step"],
        previous: "Step | None",
        rules: Mapping[str, PythonRule],
    ) -> None:
        self.name, self.settings, self.examples, self._rules = name, settings, tuple(examples), rules
        self.needs = {*settings.leaders, *settings.when}
        self._conditions = [(earlier[task], labels) for task, labels in settings.when.items()]
        self._leaders = {
            leader: task for leader in settings.leaders if isinstance(task := earlier[leader].task, Leader)
        }
        self._further_parts = [
            leader.watch_for_further_parts()
            for leader in self._leaders.values()
            if not leader.settings.finds_several
        ]
        self.fixture = Fixture.of(settings, self._leaders.get(settings.follows or ""))
        self._check: QualityCheck = QualityCheck(
            settings, examples, source, self.fixture, previous._check if previous else None
        )
        self._source = LocatedExamples(source, list(self._leaders.values())) if self._leaders else source
        if self.fixture:
            self._source = CroppedExamples(source, self.fixture)
        self.route: Decision | None = None
        if isinstance(settings, LearningSettings) and settings.rule:
            self.route = current_route(settings, examples)
        self.key: str = digest(self._source.key, settings, self.route, *(example.key for example in examples))
        self._unmet = self._unmet_condition()
        self._misplaced: dict[str, str] = self._find_misplaced(previous)
        self._problems = self._misplaced | {
            image: cause for image, cause in self._check.left_out.items() if not self._misplaced.get(image)
        }
        is_same = previous and (previous.key, previous.examples) == (self.key, self.examples)
        self.task: Task = (
            previous.task if previous and is_same else self._learn(previous.task if previous else None)
        )
        self._is_framed = self.task.chosen_settings().get("framing") == "on"

    def run(self, frame: Frame) -> TaskResult | None:
        """Return the result, or None if the task is not for this part or the part was not located."""
        if not (result := self._judged(frame)):
            return None
        if result.verdict == "pass" and any(in_view(frame) for in_view in self._further_parts):
            result = replace(result, verdict="review", reason=FURTHER_PART, bin=None, unfit=True)
        result = self._check.applied(result, frame, self._is_framed)
        return replace(result, view=self.settings.view) if self.settings.view else result

    def is_called_for(self, results: Mapping[str, TaskResult]) -> bool:
        """Return whether the earlier results meet its `when`."""
        return all(step.gave(results.get(step.name), labels) for step, labels in self._conditions)

    def gave(self, result: TaskResult | None, labels: Sequence[str]) -> bool:
        """Return whether a result of this step is one of the labels that a later `when` names."""
        return bool(result and result.verdict != "review" and self.settings.gave(result, labels))

    def part_index(self, part: PartResult) -> int | None:
        """Return the `part=` that teaches it one part of a result, or None if it judges whole images."""
        return part.index if any(leader.settings.finds_several for leader in self._leaders.values()) else None

    def located(self, frame: Frame, near: Sequence[float] | None = None) -> Frame:
        """Return the frame with the poses that it follows. In a tray, the part `near` a point counts."""
        return LocatedExamples.located(frame, self._leaders.values(), near)

    def placement(self, frame: Frame) -> Placement:
        """Return the window that the task judges in a `located` frame."""
        if not self.fixture:
            return self.task.placement(frame.pixels)
        if (outer := self.fixture.place(frame)).problem:
            return outer
        inner = self.task.placement(outer.crop(frame.pixels))
        return Placement(outer.to_image @ inner.to_image, inner.size, inner.problem)

    def tried_on(self, example: Example) -> Example:
        """Return the example with the task's answer to it, if the task can give one."""
        ready = self.task.ready and not self._problem(example)
        return self.task.tried_on(example) if ready else example

    def conflicts(self, added: Sequence[Example]) -> list[str]:
        """Return a sentence for each example that was left out, or that the task cannot honour."""
        lost = [example for example in self.examples if self._problems.get(example.image)]
        usable = [example for example in added if not self._problems.get(example.image)]
        return [
            f"{example} was not learned: {self._problems[example.image]}." for example in lost
        ] + self.task.conflicts(usable)

    def describe(self) -> list[str]:
        """Return lines on its place in the job, and on what the task has learned."""
        settings = self.settings
        lines = [f"judges the view {settings.view}"] if settings.view else []
        if settings.when:
            conditions = [f"{name} gives {' or '.join(labels)}" for name, labels in settings.when.items()]
            lines += [f"runs when {' and '.join(conditions)}", *filter(None, [self._unmet])]
        if self.fixture:
            whose = (
                f" of the image taught to {settings.follows}, following its pose" if settings.follows else ""
            )
            lines.append(f"judges the area {','.join(map(str, self.fixture.area))}{whose}")
        elif settings.follows:
            lines.append(f"follows the pose of {settings.follows}")
        if self.route:
            lines.append(f"the {self.route.route} decides: {self.route.reason}")
        if count := sum(example.self_taught for example in self.examples):
            lines.append(f"{count} of its examples are self-taught")
        return lines + self.task.describe()

    def _judged(self, frame: Frame) -> TaskResult | None:
        settings = self.settings
        if self._unmet:
            return TaskResult(self.name, settings.kind, "review", self._unmet)
        if not self.is_called_for(frame.results):
            return None
        if settings.follows and not (leader := frame.results.get(settings.follows)):
            # A task with a condition of its own was meant to run; one without shares its leader's.
            reason = f"{settings.follows} did not run on this part"
            return TaskResult(self.name, settings.kind, "review", reason) if settings.when else None
        if settings.follows and leader and not leader.placements and (self.fixture or leader.poses):
            return None
        if not self.fixture:
            return self._decided(self.task.inspect(frame), frame)
        placement = self.fixture.place(frame)
        key = ("crop", placement.to_image.tobytes(), placement.size)
        crop = frame.shared(key, lambda: Frame(placement.crop(frame.pixels)))
        result = in_the_image(self._decided(self.task.inspect(crop), crop), placement, frame.pixels.shape)
        if placement.problem:
            return replace(result, verdict="review", reason=placement.problem, bin=None, unfit=True)
        return result

    def _decided(self, result: TaskResult, frame: Frame) -> TaskResult:
        if not isinstance(self.settings, LearningSettings):
            return result
        if self.route and self.route.route == "rule" and not result.unfit:
            return by_rule(result, self.settings, frame, self._rules.get(self.name))
        return replace(result, route="learner")

    def _unmet_condition(self) -> str:
        """A mistyped label would skip a check on every part, so it stops them all."""
        for step, labels in self._conditions:
            if unknown := [label for label in labels if not step.settings.can_give(label, step.examples)]:
                return f"it waits for the label {unknown[0]!r}, which {step.name} never gives"
            if not labels:
                return f"it waits for {step.name}, but names no label"
            if step.settings.sorts and step.route and step.route.route == "rule":
                return f"it waits for a label from {step.name}, whose rule gives none"
        return ""

    def _problem(self, example: Example) -> str:
        return self._source.problem(example) if isinstance(self._source, CroppedExamples) else ""

    def _find_misplaced(self, previous: "Step | None") -> dict[str, str]:
        if not self.fixture:
            return {}
        known = previous._misplaced if previous and previous._source.key == self._source.key else {}
        fresh = self._source.progress(
            [example for example in self.examples if example.image not in known], "Locating"
        )
        return known | {example.image: self._problem(example) for example in fresh}

    def _learn(self, before: Task | None) -> Task:
        kind = KINDS[self.settings.kind]
        settings = self.settings.inside(self.fixture.area) if self.fixture else self.settings
        usable = [example for example in self.examples if not self._problems.get(example.image)]
        return kind(self.name, settings, usable, self._source, before if type(before) is kind else None)
