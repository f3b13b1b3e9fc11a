"""The frame-quality check: whether a task can judge a frame, going by the task's examples."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from partsight.errors import JobError
from partsight.pipeline.fixture import Fixture
from partsight.pipeline.following import LocatedExamples
from partsight.pipeline.limits import TO_FAIL, TO_PASS, TO_TEACH, Limits, outliers
from partsight.pipeline.sizes import size_problem
from partsight.pipeline.statistics import VERSION, FrameStatistics
from partsight.result import TaskResult
from partsight.tasks.base import Example, ExampleSource, Frame, digest
from partsight.tasks.settings import TaskSettings


class QualityCheck:
    """One task's check. It looks at the fixture's area if there is one, or else at the whole frame."""

    def __init__(
        self,
        settings: TaskSettings,
        examples: Sequence[Example],
        source: ExampleSource,
        fixture: Fixture | None,
        previous: "QualityCheck | None" = None,
    ) -> None:
        self._settings, self._fixture = settings, fixture
        leader = fixture.leader if fixture else None
        self._source = LocatedExamples(source, [leader] if leader else [])
        self._key = digest(VERSION, source.key, fixture and fixture.key)
        # What a job teaches itself must not widen the limits, or they would follow a failing lamp.
        taught = [example for example in examples if not example.self_taught]
        if leader and not taught:
            taught = list(leader.examples)
        taught = taught if settings.checks_frame else []
        known = previous._measured if previous and previous._key == self._key else {}
        fresh = [example for example in taught if example.image not in known]
        self._measured: dict[str, FrameStatistics | None] = {
            example.image: known[example.image] for example in taught if example.image in known
        } | {example.image: self._measure(example) for example in source.progress(fresh, "Measuring")}
        by_label: dict[str, dict[str, FrameStatistics]] = defaultdict(dict)
        for example in taught:
            if statistics := self._measured[example.image]:
                by_label[example.label][example.image] = statistics
        self.left_out = {
            image: cause
            for label, group in by_label.items()
            if settings.passes(label) and not settings.searches_frame
            for image, cause in zip(group, outliers(list(group.values())), strict=True)
            if cause
        }
        kept = {
            label: [statistics for image, statistics in group.items() if image not in self.left_out]
            for label, group in by_label.items()
        }
        sound = [
            statistics for label, group in kept.items() if settings.passes(label) for statistics in group
        ]
        everything = [statistics for group in kept.values() for statistics in group]
        self._limits = Limits(sound or everything) if everything else None
        self._sizes = {statistics.size for statistics in everything}
        self._rejects = {label: Limits(group) for label, group in kept.items() if not settings.passes(label)}

    def applied(self, result: TaskResult, frame: Frame, is_framed: bool) -> TaskResult:
        """Return the result, or the same as `review` with the cause if the frame cannot bear it out."""
        if not (cause := self._leaders_cause(frame)):
            if not self._limits:
                return result
            window = self._fixture and self._fixture.place(frame)
            key = ("statistics", window and (window.to_image.tobytes(), window.size, window.problem))
            if not (statistics := frame.shared(key, lambda: self._statistics_of(frame))):
                return result
            cause = (
                self._rows_problem(self._limits, statistics, frame)
                or self._size_problem(statistics, result.verdict == "pass", is_framed)
                or self._picture_problem(self._limits, statistics, result)
            )
            is_doubt = result.verdict == "review" and not result.unfit
            if not cause and is_doubt and (hint := self._limits.problem(statistics, TO_PASS)):
                # A part of a new type may just be darker or smoother, so a person can still label it.
                return replace(result, reason=f"{result.reason}; {hint}")
        return replace(result, verdict="review", reason=cause, bin=None, unfit=True) if cause else result

    def _leaders_cause(self, frame: Frame) -> str:
        leaders = filter(None, map(frame.results.get, self._settings.leaders))
        return next((leader.reason for leader in leaders if leader.unfit), "")

    def _rows_problem(self, limits: Limits, statistics: FrameStatistics, frame: Frame) -> str:
        # Beside an area or a pattern, black rows hide nothing. A damaged file is never trusted.
        matters = frame.zero_tail or not (self._fixture or self._settings.searches_frame)
        return limits.rows_problem(statistics, frame.zero_tail) if matters else ""

    def _picture_problem(self, limits: Limits, statistics: FrameStatistics, result: TaskResult) -> str:
        passed = result.verdict == "pass"
        if self._settings.searches_frame or result.unfit:
            # The task has found the part, or has said why not. Poor light would be the likelier reason.
            return "" if passed else limits.light_problem(statistics, TO_FAIL, throughout=True)
        if result.verdict == "review":
            return limits.problem(statistics, TO_TEACH)
        # A rule may well be about brightness, so its rejects stand as long as a pass would.
        cause = limits.problem(statistics, TO_PASS if passed or result.route == "rule" else TO_FAIL)
        # A reject that was taught may itself be dark or featureless.
        alike = self._rejects.get(result.label or "") if cause and not passed else None
        return "" if alike and not alike.problem(statistics, TO_FAIL) else cause

    def _size_problem(self, statistics: FrameStatistics, passed: bool, is_framed: bool) -> str:
        settings = self._settings
        # Framing crops a window of so many pixels: around the part any size will do, but no other zoom.
        if not settings.depends_on_frame_size or (is_framed and passed and not settings.has_boxes):
            return ""
        may_scale = not (is_framed or settings.has_boxes)
        return size_problem(statistics.size, self._sizes, may_scale, settings.may_stretch)

    def _statistics_of(self, frame: Frame) -> FrameStatistics | None:
        """Return None if the part was not located."""
        if not (fixture := self._fixture):
            return FrameStatistics.of(frame.pixels)
        is_lost = fixture.leader and fixture.leader.name not in frame.placed
        return None if is_lost else FrameStatistics.of(frame.pixels, fixture.place(frame))

    def _measure(self, example: Example) -> FrameStatistics | None:
        with suppress(JobError):  # the learned state may outlive a lost image
            (statistics,) = self._source.remember(
                ("statistics", self._key, example.image),
                lambda: (self._statistics_of(self._source.frame(example)),),
                (FrameStatistics,),
            )
            return statistics
        return None
