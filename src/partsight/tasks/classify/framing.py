"""Choosing a `classify` task's framing, so that it refuses few of the task's own examples."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from partsight.sense.framing import Framing, Mode
from partsight.tasks.base import Example, ExampleSource, digest
from partsight.tasks.sightings import framing_for, framing_key

# Examples of each label to fit the window on. The fewer, the more seldom a lesson changes the crop.
_SAMPLES = (3, 12, 48)
_MOST_REFUSED = 0.05


@dataclass(frozen=True)
class FramingTrial:
    """A framing, and whether it refuses each example's image."""

    framing: Framing = field(default_factory=Framing)
    outcomes: Mapping[str, bool] = field(default_factory=dict)

    @property
    def refused(self) -> frozenset[str]:
        return frozenset(image for image, is_refused in self.outcomes.items() if is_refused)


def try_framings(
    examples: Sequence[Example],
    mode: Mode,
    may_turn: bool,
    source: ExampleSource,
    earlier: Mapping[str, FramingTrial],
) -> dict[str, FramingTrial]:
    """Return the trials by key, the chosen one last. `earlier` ones only save time."""
    taught, trials = [example for example in examples if not example.self_taught], {}
    for size in _SAMPLES:
        sample = _first_of_each_label(taught, size)
        key = digest(mode, may_turn, source.key, *(example.key for example in sample))
        if not (trial := earlier.get(key)):
            labels = [example.label for example in sample]
            trial = FramingTrial(framing_for(sample, labels, mode, source, may_turn=may_turn))
        trial = trials[key] = _extended(trial, taught, source)
        if len(trial.refused) <= _MOST_REFUSED * len(taught):
            return trials
    return trials | {"off": FramingTrial()} if mode == "auto" else trials


def refuses(framing: Framing, example: Example, source: ExampleSource) -> bool:
    """Return whether the framing would send a part like the example to review."""
    if not (framing.window or framing.least_area):
        return False
    key = ("refused", example.image, framing_key(framing))
    return source.remember(key, lambda: bool(framing.place(source.frame(example).pixels).problem))


def _first_of_each_label(examples: Sequence[Example], most: int) -> list[Example]:
    seen: Counter[str] = Counter()
    sample = []
    for example in examples:
        seen[example.label] += 1
        if seen[example.label] <= most:
            sample.append(example)
    return sample


def _extended(trial: FramingTrial, examples: Sequence[Example], source: ExampleSource) -> FramingTrial:
    outcomes = {
        example.image: trial.outcomes[example.image]
        if example.image in trial.outcomes
        else refuses(trial.framing, example, source)
        for example in examples
    }
    return FramingTrial(trial.framing, outcomes)
