"""Which images show the same physical part."""

import re
from collections.abc import Sequence
from pathlib import PurePath

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from partsight.errors import JobError
from partsight.sense.likeness import likeness

REPEAT_NAME = r"^(.+?)[-_ ](?:trial|repeat|rep|shot)[-_ ]?\d+$"
MOST_COMPARED = 1000  # images; the time grows with their square
_ALIKE, _VERY_ALIKE = 0.8, 0.95
_FEWEST_PARTS = 3


def name_pattern(text: str) -> re.Pattern[str]:
    try:
        return re.compile(text, re.IGNORECASE)
    except re.error as error:
        raise JobError(f"{text!r} is not a regular expression: {error}.") from error


def part_name(file_name: str, pattern: re.Pattern[str]) -> str | None:
    """The pattern's first group, or all that it matches."""
    match = pattern.search(PurePath(file_name).stem)
    return match[min(pattern.groups, 1)] if match else None


def same_parts(
    labels: Sequence[str], names: Sequence[str | None], grains: Sequence[np.ndarray] = ()
) -> np.ndarray:
    """A number for each image, shared by those with one label and part name, and by near-duplicates."""
    firsts: dict[object, int] = {}
    keys = (
        (label, name) if name else index
        for index, (label, name) in enumerate(zip(labels, names, strict=True))
    )
    named = [(index, firsts.setdefault(key, index)) for index, key in enumerate(keys)]
    stacked = np.array(grains)
    alike = [likeness(stacked[index], stacked[:index]) for index in range(len(stacked))]

    def joined(threshold: float) -> np.ndarray:
        twins = [
            (index, int(other))
            for index, row in enumerate(alike)
            for other in np.flatnonzero(row > threshold)
        ]
        links = np.array(named + twins).T
        return connected_components(coo_array((np.ones(links.shape[1]), links), shape=(len(labels),) * 2))[1]

    loose, strict, of_label = joined(_ALIKE), joined(_VERY_ALIKE), np.array(labels)
    # Finely made parts all look alike; among them only much closer images count as one part.
    merged = any(
        len(set(loose[of_label == label])) < min(_FEWEST_PARTS, len(set(strict[of_label == label])))
        for label in set(labels)
    )
    return strict if merged else loose
