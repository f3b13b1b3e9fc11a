"""What labels mean. In `good/30deg`, `good` is the superclass, and verdicts go by it."""

import re
import unicodedata
from collections.abc import Mapping

from partsight.errors import JobError

_LONGEST = 120


def superclass(label: str) -> str:
    return label.partition("/")[0]


def is_good(label: str) -> bool:
    return superclass(label).casefold() in ("good", "ok")


def split_angle(label: str) -> tuple[str, float | None]:
    """`ring/030deg` is the family `ring` at 30°."""
    match = re.fullmatch(r"(?:(.*)/)?(-?\d+(?:\.\d+)?)deg", label, re.ASCII)
    return (match[1] or "", float(match[2])) if match else (label, None)


def look_up(bins: Mapping[str, int], label: str) -> int | None:
    return bins.get(label, bins.get(superclass(label)))


def clean_name(text: str, what: str = "label") -> str:
    """Trimmed and in one Unicode form, since macOS spells folder names differently from keyboards."""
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
