"""The manual's pages and their code blocks."""

import re
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[2]
PAGES = [
    "README.md",
    *sorted(path.relative_to(ROOT).as_posix() for path in (ROOT / "docs").rglob("*.md")),
]
_BLOCK = re.compile(r"^(?:<!-- not run: (.+) -->\n)?```(\w*)\n((?s:.*?))^```$", re.MULTILINE)


class Block(NamedTuple):
    why_not_run: str
    language: str
    code: str


def text_of(page):
    return (ROOT / page).read_text("utf-8")


def blocks_of(page):
    return [Block(*found) for found in _BLOCK.findall(text_of(page))]


def prose_of(page):
    return _BLOCK.sub("", text_of(page))


def code_words(text):
    """The words that stand between backticks."""
    return set(re.findall(r"[\w-]+", " ".join(re.findall(r"`([^`]+)`", text))))
