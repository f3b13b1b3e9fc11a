"""The outcome of one check."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Diagnosis:
    """A `problem` keeps the station from judging parts in time, and a `warning` may come to."""

    level: Literal["ok", "warning", "problem"]
    topic: str
    text: str
    remedy: str = ""
