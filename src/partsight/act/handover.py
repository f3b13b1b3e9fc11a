"""Which route decides: the programmed-in rule, or the learner once it has earned it.

The learner is judged class by class, because where 2% of parts are bad, always saying "good" is 98% right.
"""

from collections import defaultdict, deque
from collections.abc import Collection, Iterable
from typing import Literal, NamedTuple

RECENT = 20  # trials of each class that count
FEWEST = 10
TAKE_OVER_AT = 0.95
HAND_BACK_BELOW = 0.85

Route = Literal["rule", "learner"]


class Trial(NamedTuple):
    """A part that a person labelled, and what the learner said before it was taught that part."""

    truth: str
    answer: str | None  # None if it did not know


class Decision(NamedTuple):
    """Which route gives the verdict, and why."""

    route: Route
    reason: str


def choose_route(current: Route, record: Iterable[Trial], passing: Collection[str]) -> Decision:
    """Return the route after the trials in `record`, oldest first. `passing` holds the labels that pass."""
    recent: dict[str, deque[str | None]] = defaultdict(lambda: deque(maxlen=RECENT))
    for truth, answer in record:
        recent[truth].append(answer)
    if len(recent) < 2:
        return Decision("rule", "the learner has been tried on fewer than two classes")
    for label, answers in recent.items():
        if label not in passing and any(answer in passing for answer in answers):
            return Decision("rule", f"the learner would have passed a recent '{label}'")
    needed = HAND_BACK_BELOW if current == "learner" else TAKE_OVER_AT
    for label, answers in recent.items():
        tried, right = len(answers), answers.count(label)
        if current != "learner" and tried < FEWEST:
            return Decision("rule", f"the learner has been tried on {tried} '{label}' and needs {FEWEST}")
        # Nobody can name the first part of a new class, so trials still to come count as right.
        to_come = max(FEWEST - tried, 0)
        if (right + to_come) / (tried + to_come) < needed:
            return Decision("rule", f"the learner was right on {right} of the last {tried} '{label}'")
    return Decision("learner", "the learner has been reliable on every class")
