"""A task in its place in a job: when it runs, where it looks, and which route decides."""

import threading
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from partsight.act.handover import Decision
from partsight.pipeline.conditions import gave, unmet_condition
from partsight.pipeline.fixture import Fixture, in_the_image
from partsight.pipeline.following import CroppedExamples, LocatedExamples
from partsight.pipeline.further_parts import FURTHER_PART, FurtherParts
from partsight.pipeline.routes import PythonRule, by_rule, current_route
from partsight.result import TaskResult
from partsight.tasks.base import Example, ExampleSource, Frame, Task, digest
from partsight.tasks.kinds import KINDS
from partsight.tasks.locate import LocateTask
from partsight.tasks.settings import LearningSettings, TaskSettings


def fixture_of(settings: TaskSettings, earlier: Mapping[str, "Step"]) -> Fixture | None:
    """Return where a task looks, or None for the whole frame."""
    leader = earlier[settings.follows].task if settings.follows else None
    return Fixture.of(getattr(settings, "area", None), leader if isinstance(leader, LocateTask) else None)


class Step:
    def __init__(
        self,
        name: str,
        settings: TaskSettings,
        examples: Sequence[Example],
        source: ExampleSource,
        earlier: Mapping[str, "Step"],
        previous: "Step | None",
        left_out: Mapping[str, str],
    ) -> None:
        """`left_out` gives the cause for each image that the task is not to learn from."""
        self.name, self.settings, self.examples = name, settings, tuple(examples)
        self._leaders: list[LocateTask] = [
            task for each in settings.leaders if isinstance(task := earlier[each].task, LocateTask)
        ]
        self._further_parts = [
            FurtherParts(leader)
            for leader in self._leaders
            if leader.locator and leader.settings.exact is None
        ]
        self.fixture: Fixture | None = None
        self.route: Decision | None = None
        self._source: ExampleSource = LocatedExamples(source, self._leaders) if self._leaders else source
        if isinstance(settings, LearningSettings):
            self.fixture = fixture_of(settings, earlier)
            self._source = CroppedExamples(source, self.fixture) if self.fixture else source
            self.route = current_route(settings, examples) if settings.rule else None
        self.key: str = digest(self._source.key, settings, self.route, *(each.key for each in examples))
        self._unmet = unmet_condition(settings, earlier)
        self._misplaced = self._find_misplaced(previous)
        self._problems = self._misplaced | {
            image: cause for image, cause in left_out.items() if not self._misplaced.get(image)
        }
        self._lock, self._last_used = threading.Lock(), time.monotonic()
        before = previous._task if previous else None
        self._task: Task | None = (
            before
            if previous and (previous.key, previous.examples) == (self.key, self.examples)
            else self._learn(before)
        )

    @property
    def task(self) -> Task:
        with self._lock:
            self._task = self._task or self._learn(None)
            self._last_used = time.monotonic()
            return self._task

    @property
    def is_loaded(self) -> bool:
        return self._task is not None

    @property
    def is_framed(self) -> bool:
        """Whether the task finds the part and crops it by itself."""
        return self.task.chosen_settings().get("framing") == "on"

    def rest(self, idle_seconds: float) -> None:
        """Leave memory if the line has not called for this task lately. It comes back from the cache."""
        with self._lock:
            if self.settings.when and time.monotonic() - self._last_used > idle_seconds:
                self._task = None

    def run(self, frame: Frame, rule: PythonRule | None = None) -> TaskResult | None:
        """None if it is not for this part, or if the part has already failed to be located."""
        result = self._judged(frame, rule)
        if result and result.verdict == "pass" and any(parts.in_view(frame) for parts in self._further_parts):
            return replace(result, verdict="review", reason=FURTHER_PART, bin=None, unfit=True)
        return result

    def _judged(self, frame: Frame, rule: PythonRule | None) -> TaskResult | None:
        settings = self.settings
        if self._unmet:
            return TaskResult(self.name, settings.kind, "review", self._unmet)
        if not all(gave(frame.results.get(name), labels) for name, labels in settings.when.items()):
            return None
        if settings.follows and settings.follows not in frame.results:
            # A task with a condition of its own was meant to run; one without shares its leader's.
            reason = f"{settings.follows} did not run on this part"
            return TaskResult(self.name, settings.kind, "review", reason) if settings.when else None
        if not self.fixture:
            return self._decided(self.task.inspect(frame), frame, rule)
        if settings.follows and settings.follows not in frame.placed:
            return None
        placement = self.fixture.place(frame)
        view = frame.shared(
            (self.fixture.area, settings.follows), lambda: Frame(placement.crop(frame.pixels))
        )
        result = in_the_image(
            self._decided(self.task.inspect(view), view, rule), placement, frame.pixels.shape
        )
        if placement.problem:
            return replace(result, verdict="review", reason=placement.problem, bin=None, unfit=True)
        return result

    def tried_on(self, example: Example) -> Example:
        ready = self.task.ready and not self._problem(example)
        return self.task.tried_on(example) if ready else example

    def conflicts(self, added: Sequence[Example]) -> list[str]:
        lost = [each for each in self.examples if self._problems.get(each.image)]
        usable = [each for each in added if not self._problems.get(each.image)]
        return [
            f"{each} was not learned: {self._problems[each.image]}." for each in lost
        ] + self.task.conflicts(usable)

    def describe(self) -> list[str]:
        settings, lines = self.settings, []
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
        if count := sum(each.self_taught for each in self.examples):
            lines.append(f"{count} of its examples are self-taught")
        return lines + self.task.describe()

    def _decided(self, result: TaskResult, frame: Frame, rule: PythonRule | None) -> TaskResult:
        if not isinstance(self.settings, LearningSettings):
            return result
        if self.route and self.route.route == "rule" and not result.unfit:
            return by_rule(result, self.settings, frame, rule)
        return replace(result, route="learner")

    def _problem(self, example: Example) -> str:
        return self._source.problem(example) if isinstance(self._source, CroppedExamples) else ""

    def _find_misplaced(self, previous: "Step | None") -> dict[str, str]:
        if not self.fixture:
            return {}
        known = previous._misplaced if previous and previous._source.key == self._source.key else {}
        fresh = [each for each in self.examples if each.image not in known]
        return known | {each.image: self._problem(each) for each in self._source.progress(fresh, "Locating")}

    def _learn(self, before: Task | None) -> Task:
        kind, changes = KINDS[self.settings.kind], dict[str, Any]()
        if self.fixture and (ignore := getattr(self.settings, "ignore", ())):
            changes["ignore"] = self.fixture.inside(ignore)
        if self.fixture and self.settings.follows and getattr(self.settings, "framing", None) == "auto":
            changes["framing"] = "off"
        usable = [each for each in self.examples if not self._problems.get(each.image)]
        settings = self.settings.model_copy(update=changes)
        return kind(self.name, settings, usable, self._source, before if type(before) is kind else None)
