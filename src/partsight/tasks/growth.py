"""Learning one example after another, starting from the latest state that still applies."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Generic, TypeVar

from partsight.tasks.base import Example, Library, digest

State = TypeVar("State")

_SAVE_AFTER = 0.3  # seconds of learning that the next start would have to repeat


@dataclass(frozen=True)
class Grown(Generic[State]):
    key: str
    state: State
    unsaved: float


def grow(
    root: tuple[object, ...],
    start: Callable[[], State],
    step: Callable[[State, Example], State],
    examples: Sequence[Example],
    library: Library,
    previous: Grown[State] | None,
    classes: Sequence[type],
) -> Grown[State]:
    """`start()`, then `step` for each example. `root` holds all else that the two depend on."""
    keys = list(accumulate((each.key for each in examples), digest, initial=digest(library.key, *root)))
    began = time.perf_counter()
    for done in reversed(range(len(keys))):
        if previous and previous.key == keys[done]:
            state, began = previous.state, began - previous.unsaved
            break
        if (saved := library.load_state(keys[done], classes)) is not None:
            state, began = saved, time.perf_counter()
            break
    else:
        state = start()
    for example in library.progress(examples[done:], "Learning"):
        state = step(state, example)
    if (unsaved := time.perf_counter() - began) > _SAVE_AFTER:
        library.save_state(keys[-1], state)
        unsaved = 0
    return Grown(keys[-1], state, unsaved)
