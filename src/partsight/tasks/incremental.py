"""Learning one example after another, starting from the latest state that still applies."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from typing import Any, Generic, TypeVar

from partsight.tasks.base import Example, ExampleSource, digest

State = TypeVar("State")

# Seconds of learning that the next start would have to repeat.
_SAVE_NOW, _SAVE_ON_CLOSING = 2.0, 0.05


@dataclass(frozen=True)
class Checkpoint(Generic[State]):
    """A learned state, with the key of the examples that led to it."""

    key: str
    state: State
    unsaved: float


def _same(state: Any) -> Any:
    return state


def fit_incrementally(
    root: tuple[object, ...],
    start: Callable[[], State],
    step: Callable[[State, Example], State],
    examples: Sequence[Example],
    source: ExampleSource,
    previous: Checkpoint[State] | None,
    classes: Sequence[type] = (),
    stored: tuple[Callable[[State], Any], Callable[[Any], State]] = (_same, _same),
) -> Checkpoint[State]:
    """Call `start()`, and then `step` for each example. `root` holds all else that the two depend on.

    The state is dataclasses among `classes`, or `stored` turns it into plain arrays and back.
    """
    keys = list(accumulate((example.key for example in examples), digest, initial=digest(source.key, *root)))
    began = time.perf_counter()
    for done in reversed(range(len(keys))):
        if previous and previous.key == keys[done]:
            state, began = previous.state, began - previous.unsaved
            break
        if (saved := source.load_state(keys[done], classes)) is not None:
            state, began = stored[1](saved), time.perf_counter()
            break
    else:
        state = start()
    for example in source.progress(examples[done:], "Learning"):
        state = step(state, example)
    if (unsaved := time.perf_counter() - began) > _SAVE_ON_CLOSING:
        source.save_state(keys[-1], partial(stored[0], state), now=unsaved > _SAVE_NOW)
    return Checkpoint(keys[-1], state, 0 if unsaved > _SAVE_NOW else unsaved)
