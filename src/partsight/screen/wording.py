"""Keeping what is meant for a terminal off the screen."""

import re

from partsight.tasks.labels import UNKNOWN

# Reasons are written for every interface, and some name a key or a command.
_ON_THE_SCREEN = {
    rf"^{UNKNOWN}(?= [\d.]+$|$)": "unknown defect",
    r": add one, or list it under `unchecked`.*": "; add one, or let it pass unchecked, under Setup",
    r"\. If it has \d+ bits: partsight set .*": "; teach it such an image under Setup",
    r"the job has a search_arc, but no locate task to search with": "the job turns parts, but locates none",
    r"the job has a search_arc": "the job turns parts into place",
    r"within twice skew_ms of the last": "too soon after the last",
    r"within skew_ms": "in time",
    r"the rtsp source cannot be opened": "its stream does not answer",
    r"the usb source cannot be opened": "it is not connected",
    r"set serial to that of one camera; found (.*)": r"it cannot be told among those that are connected: \1",
    r"has no \[cameras\.(.*)\]": "has no such camera",
    r"the job's setup\.toml has \[cameras\.(.*)\]": r"the job has camera settings for the view \1",
    r"internal error: .*": "the station's program failed on this part; its log says why",
}


def plain(reason: str) -> str:
    """Return a reason or a region's label in the screen's own terms."""
    for pattern, words in _ON_THE_SCREEN.items():
        reason = re.sub(pattern, words, reason)
    return without_commands(reason)


def without_commands(message: str) -> str:
    """Return a message without its sentences that give a `partsight` command, unless those are all."""
    sentences = re.split(r"(?<=\.) ", message)
    return " ".join(sentence for sentence in sentences if "`partsight " not in sentence) or message
