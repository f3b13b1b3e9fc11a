"""The expected text as people at the line write it: with `*` and `?`, or as a /regular expression/."""

import re

_SPECIAL = r"\\.+*?()|\[\]{}^$"
_WILDCARDS = {"*": ".*", "?": "."}


def to_regex(pattern: str) -> str:
    """Return the regular expression for a pattern."""
    if len(pattern) > 2 and pattern[0] == pattern[-1] == "/":
        return pattern[1:-1]
    return re.sub(f"[{_SPECIAL}]", lambda sign: _WILDCARDS.get(sign[0], f"\\{sign[0]}"), pattern)


def from_regex(regex: str) -> str:
    """Return the pattern for a regular expression, with wildcards if they can say the same."""
    signs = {meaning: sign for sign, meaning in _WILDCARDS.items()}
    pattern = re.sub(r"\\(.)|\.\*?", lambda found: found[1] or signs[found[0]], regex)
    return pattern if to_regex(pattern) == regex else f"/{regex}/"


def exactly(text: str) -> str:
    """Return the regular expression that matches only this text."""
    return re.sub(f"[{_SPECIAL}]", r"\\\g<0>", text)
