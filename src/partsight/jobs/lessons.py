"""What goes into a lesson, and what it did."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from partsight.errors import ImageError
from partsight.images import page_numbers, read_bytes
from partsight.jobs.items import Item as Item
from partsight.pipeline.capture import decode
from partsight.tasks.base import Example


@dataclass(frozen=True)
class Lesson:
    """What a change did. Once you hold it, the change is on disk."""

    revision: int
    summary: str
    task: str | None = None
    added: tuple[Example, ...] = ()
    removed: tuple[Example, ...] = ()
    skipped: tuple[str, ...] = ()  # images that could not be used, each with the reason
    conflicts: tuple[str, ...] = ()  # examples that the job cannot honour

    @property
    def own_conflicts(self) -> list[str]:
        """The conflicts that are about what it added, and not about older examples."""
        return [conflict for conflict in self.conflicts if any(str(new) in conflict for new in self.added)]


def pixel_hash(pixels: np.ndarray) -> str:
    """Return a hash that is the same for a picture in any lossless format."""
    hasher = hashlib.sha256(f"{pixels.shape}{pixels.dtype}".encode())
    hasher.update(pixels.data)
    return hasher.hexdigest()[:32]


def counted(examples: Sequence[Example]) -> str:
    """Return how many examples have each label, as in `16 good, 5 crack`."""
    counts = Counter(example.label for example in examples)
    if len(counts) > 8:
        return f"{len(examples)} examples of {len(counts)} labels"
    return ", ".join(f"{count} {label}" for label, count in counts.items())


def pixel_hashes(path: Path) -> list[str]:
    """Return the hash of each page of a file, or none if it is not an image."""
    try:
        data = read_bytes(path)
        return [pixel_hash(decode(data, page)) for page in page_numbers(data)]
    except ImageError:
        return []
