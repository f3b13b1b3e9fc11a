"""Running a job's steps on a capture: once for the whole frames, and then once for each part."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from partsight.pipeline.conditions import unchecked_part
from partsight.pipeline.step import FURTHER_PART, Step
from partsight.pipeline.threads import in_parallel
from partsight.result import PartResult, TaskResult
from partsight.tasks.base import Frame, Leader

Results = dict[str, TaskResult]


class Pipeline:
    """The order in which a job's steps run. It is immutable, so any thread may use it."""

    def __init__(self, steps: Mapping[str, Step]) -> None:
        self._steps = steps
        self._by_part: list[Step] = []
        self._splitter = _splitter_among(list(steps.values()))
        self._chains: list[list[Step]] = []  # of the other steps; no chain needs another's results
        for step in steps.values():
            needs = step.needs
            if self._splitter and needs & {self._splitter.name, *(other.name for other in self._by_part)}:
                self._by_part.append(step)
            else:
                self._join_chain(step)
        self._has_further_part: Callable[[Frame], bool] = (
            self._splitter.watch_for_further_parts() if self._splitter and self._by_part else lambda _: False
        )

    def warm_up(self) -> None:
        """Load the tasks' networks, also for the threads that judge views or parts side by side."""
        for step in self._steps.values():
            step.task.warm_up()
        if self._by_part or len(self._chains) > 1:
            list(in_parallel(lambda step: step.task.warm_up(), list(self._steps.values())))

    def run(self, frames: Mapping[str, Frame]) -> list[PartResult]:
        """Return the verdict on each part in reading order, given a frame for each view."""
        shared: Results = {}
        for results in in_parallel(lambda chain: _run(chain, frames, {}), self._chains):
            shared |= results
        splitter = self._splitter
        if not splitter or not (located := shared.get(splitter.name)):
            results = _run(self._by_part, frames, shared)
            return [
                self._part(results, 0, next((result for result in results.values() if result.pose), None))
            ]
        places = splitter.split(located)
        judged = in_parallel(lambda own: _run(self._by_part, frames, shared | {own.name: own}), places)
        parts = [self._part(results, index, places[index]) for index, results in enumerate(judged)]
        if not located.unfit and self._has_further_part(frames[splitter.settings.view_name]):
            further = replace(
                located, verdict="review", reason=FURTHER_PART, label=None, bin=None, unfit=True
            )
            parts.append(PartResult.of([replace(further, pose=None, strokes=(), placements=())], len(parts)))
        return parts

    def _part(self, results: Results, index: int, located: TaskResult | None) -> PartResult:
        passes = all(result.verdict == "pass" for result in results.values())
        if passes and (stop := unchecked_part(self._steps, results)):
            results = results | {stop.name: stop}
        in_order = [results[name] for name in self._steps if name in results]
        return PartResult.of(in_order, index, located.pose if located else None)

    def _join_chain(self, step: Step) -> None:
        """Steps in one view share their features, so they stay together too."""
        joined = [
            chain
            for chain in self._chains
            if any(other.name in step.needs or other.settings.view == step.settings.view for other in chain)
        ]
        self._chains = [chain for chain in self._chains if chain not in joined]
        self._chains.append([*(other for chain in joined for other in chain), step])


def _splitter_among(steps: Sequence[Step]) -> Leader | None:
    """Return the task whose poses are the parts. Beside other tasks that do not follow it, it only counts."""
    for step in steps:
        is_followed = any(other.settings.follows == step.name for other in steps)
        if step.settings.finds_several and (is_followed or len(steps) == 1):
            assert isinstance(step.task, Leader)
            return step.task
    return None


def _run(steps: Sequence[Step], frames: Mapping[str, Frame], earlier: Results) -> Results:
    results = dict(earlier)
    for step in steps:
        if result := step.run(frames[step.settings.view_name].with_results(results)):
            results[step.name] = result
    return results
