"""Two routes to a verdict: a programmed-in rule, until the learner has earned the hand-over."""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from partsight.act.handover import RECENT, Decision, Trial, choose_route
from partsight.result import TaskResult, Verdict
from partsight.tasks.base import Example, Frame
from partsight.tasks.labels import look_up, superclass
from partsight.tasks.settings import LearningSettings

PythonRule = Callable[[np.ndarray], bool]  # given the task's uint8 pixels; True passes the part


def current_route(settings: LearningSettings, examples: Sequence[Example]) -> Decision:
    """Return who decides, going by what the learner said of each labelled part before it learned it."""

    def side(label: str) -> str:
        if settings.sorts:
            return superclass(label)
        # Which kind a defect is matters little; that it is caught is all.
        return "good" if settings.passes(label) else "defect"

    recent: dict[str, deque[Trial]] = {}
    decision, passing = choose_route("rule", [], []), set[str]()
    for example in examples:
        if example.tried and not example.self_taught:
            passing |= {
                side(label) for label in (example.label, example.answer) if label and settings.passes(label)
            }
            trial = Trial(side(example.label), example.answer and side(example.answer))
            recent.setdefault(trial.truth, deque(maxlen=RECENT)).append(trial)
            decision = choose_route(
                decision.route, [trial for trials in recent.values() for trial in trials], passing
            )
    return decision


def by_rule(
    result: TaskResult, settings: LearningSettings, frame: Frame, given: PythonRule | None
) -> TaskResult:
    """Return the learner's result with the rule's verdict."""
    if settings.rule == "python" or settings.rule is None:
        if given is None:
            return replace(
                result,
                verdict="review",
                reason="its rule must be given by Job.use_rule",
                bin=None,
                route="rule",
            )
        answer = given(frame.pixels)
        if not isinstance(answer, bool | np.bool_):
            raise TypeError(f"a rule returns True or False, not {answer!r}")
        allowed, reason = bool(answer), "rejected by the rule"
    else:
        rule = settings.rule.rule
        value = rule.value(frame.grey)
        allowed = rule.allows(value)
        side = "under" if value < rule.low else "over"
        reason = f"{rule.measure.replace('_', ' ')} is {side} the rule's limit: {value:.4g}"
    verdict: Verdict = "pass" if allowed else "fail"
    bin = result.bin if result.verdict == verdict else look_up(settings.bins, "good") if allowed else None
    return replace(result, verdict=verdict, reason="" if allowed else reason, bin=bin, route="rule")
