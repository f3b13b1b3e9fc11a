"""Which images show the same physical part."""

import re
from collections.abc import Sequence
from pathlib import PurePath
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from partsight.errors import JobError
from partsight.pipeline.capture import serial_from_name
from partsight.sense.likeness import NEAR_COPIES, likeness_table, same_part_threshold

REPEAT_NAME = r"^(.+?)[-_ ](?:trial|repeat|rep|shot)[-_ ]?\d+$"
MOST_COMPARED = 1000  # images; the time grows with their square
_FEWEST_PARTS = 3


class Shot(NamedTuple):
    """What tells which part an image shows."""

    label: str
    name: str | None  # of the part, from that of the file
    grain: np.ndarray | None  # its fine detail, if it is to be compared


class Groups(NamedTuple):
    """A number for each image, which is shared by the images of one part."""

    likely: np.ndarray  # enough to keep them in one fold, as the defects task does when it sets its limit
    certain: np.ndarray  # by name or as near copies: enough to report them as repeats


def name_pattern(text: str) -> re.Pattern[str]:
    """Return the compiled `--part-name`, or raise a JobError."""
    try:
        return re.compile(text, re.IGNORECASE)
    except re.error as error:
        raise JobError(f"{text!r} is not a regular expression: {error}.") from error


def part_name(file_name: str, pattern: re.Pattern[str], view: str) -> str | None:
    """Return the pattern's first group in a file's name without its view, or else all that it matches."""
    match = pattern.search(serial_from_name(file_name, view) or PurePath(file_name).stem)
    return match[min(pattern.groups, 1)] if match else None


def same_parts(shots: Sequence[Shot], trusted: bool = False) -> Groups:
    """Return which images show one part, by their label and part name or by `same_part_threshold`."""
    firsts: dict[object, int] = {}
    named = [
        (index, firsts.setdefault((shot.label, shot.name) if shot.name else index, index))
        for index, shot in enumerate(shots)
    ]
    compared = [index for index, shot in enumerate(shots) if shot.grain is not None]
    table = likeness_table(np.array([shots[index].grain for index in compared]))
    labels, thresholds = np.array([shots[index].label for index in compared]), np.empty(len(compared))
    for label in set(labels):
        own = labels == label
        thresholds[own] = same_part_threshold(table[np.ix_(own, own)], _FEWEST_PARTS, trusted)

    def joined(least: float) -> np.ndarray:
        twins = np.where(table > np.maximum.outer(thresholds, thresholds).clip(least), table, 0)
        links = [(compared[row], compared[twins[row].argmax()]) for row in np.flatnonzero(twins.any(axis=1))]
        graph = coo_array((np.ones(len(named + links)), np.array(named + links).T), shape=(len(shots),) * 2)
        return connected_components(graph)[1]

    return Groups(joined(0), joined(NEAR_COPIES[0]))
