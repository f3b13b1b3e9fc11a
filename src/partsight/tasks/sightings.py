"""Choosing a task's framing from its examples."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from partsight.sense.framing import Framing, Mode, Sighting, choose_framing, sight
from partsight.sense.outline import Outline
from partsight.tasks.base import Example, ExampleSource, digest


def framing_for(
    examples: Sequence[Example],
    labels: Sequence[str],
    mode: Mode,
    source: ExampleSource,
    prepare: Callable[[np.ndarray], np.ndarray] = np.asarray,
    preparation: object = None,
    may_turn: bool = True,
) -> Framing:
    """Return the framing that suits the examples. `preparation` names `prepare` in the cache."""

    def look(example: Example) -> Sighting:
        return sight(prepare(source.frame(example).pixels))

    sightings = [
        source.remember(("sighting", example.image, preparation), partial(look, example), (Sighting, Outline))
        for example in (examples if mode != "off" else [])
    ]
    return choose_framing(sightings, labels, mode, may_turn)


def framing_key(framing: Framing) -> str:
    """Return a hash of all that a framing's crops depend on."""
    references = None if framing.references is None else framing.references.tobytes()
    return digest(framing.window, references, framing.least_area)
