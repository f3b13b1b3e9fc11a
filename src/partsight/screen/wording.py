"""Keeping what is meant for a terminal off the screen."""

import re


def without_commands(message: str) -> str:
    """Return a message without its sentences that give a `partsight` command, unless those are all."""
    sentences = re.split(r"(?<=\.) ", message)
    return " ".join(sentence for sentence in sentences if "`partsight " not in sentence) or message
