"""What labels mean. In `good/30deg`, `good` is the superclass, and verdicts go by it."""

import re
import unicodedata
from collections.abc import Iterable, Mapping

from partsight.errors import JobError

UNKNOWN = "anomaly"  # the label of a defect that is like none that was taught
_LONGEST = 120


def superclass(label: str) -> str:
    """Return the part of a label before its first slash."""
    return label.partition("/")[0]


def is_good(label: str) -> bool:
    """Return whether a label is `good` or `ok`, or a subclass of one."""
    return superclass(label).casefold() in ("good", "ok")


class Spelling:
    """Gives a label the spelling that it had first, since labels that differ only in case are one."""

    def __init__(self, labels: Iterable[str]) -> None:
        self._exact = dict.fromkeys(labels)
        self._first: dict[str, str] = {}
        for label in self._exact:
            self._learn(label)
        self._exact |= dict.fromkeys(map(superclass, list(self._exact)))

    def __call__(self, label: str) -> str:
        # A job from an earlier version may hold both spellings, with different verdicts.
        label = clean_name(label)
        return label if label in self._exact else self._learn(label)

    def of_setting(self, label: str) -> str:
        """Return the spelling of a label that job.toml names, which may be one that is yet to be taught."""
        try:
            return self(label)
        except JobError:
            return label

    def _learn(self, label: str) -> str:
        spelled = ""
        for part in label.split("/"):
            path = f"{spelled}/{part}" if spelled else part
            spelled = self._first.setdefault(path.casefold(), path)
        return spelled


def split_angle(label: str) -> tuple[str, float | None]:
    """Return a label's family and angle: `ring/030deg` is the family `ring` at 30°."""
    match = re.fullmatch(r"(?:(.*)/)?(-?\d+(?:\.\d+)?)deg", label, re.ASCII)
    return (match[1] or "", float(match[2])) if match else (label, None)


def look_up(bins: Mapping[str, int], label: str) -> int | None:
    """Return the bin of a label, or else that of its superclass."""
    return bins.get(label, bins.get(superclass(label)))


def clean_name(text: str, what: str = "label") -> str:
    """Return a name trimmed and in one Unicode form, since macOS spells folders otherwise than keyboards."""
    if not isinstance(text, str):
        raise JobError(f"A {what} is text, not {type(text).__name__}.")
    categories = set(map(unicodedata.category, text))
    if "Cs" in categories:
        raise JobError(f"{text!r} cannot be a {what}: it is not UTF-8 text, so rename it.")
    parts = [part.strip() for part in unicodedata.normalize("NFC", text).split("/")]
    if "Cc" in categories or any(part in ("", ".", "..") for part in parts):
        raise JobError(f"{text!r} cannot be a {what}: use words, with `/` only between them.")
    if len(text) > _LONGEST:
        raise JobError(f"A {what} has at most {_LONGEST} characters.")
    return "/".join(parts)
