"""Which names a job's folder can have, on any system."""

import re
from collections.abc import Iterable
from itertools import count

from partsight.station.faults import StationError

_LONGEST = 64
_RESERVED_ON_WINDOWS = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)


def require_valid(name: str) -> None:
    if not re.fullmatch(r"\w([\w .-]*\w)?", name) or len(name) > _LONGEST:
        raise StationError(
            f"A job's name is a folder's: up to {_LONGEST} letters and digits, with - . or spaces between."
        )
    if _RESERVED_ON_WINDOWS.fullmatch(name):
        raise StationError(f"Windows keeps the name {name} for itself. Choose another.")


def free_name(wanted: str, taken: Iterable[str]) -> str:
    """Return the valid name that is nearest to any text, with a number at its end if it is taken."""
    stem = re.sub(r"[^\w .-]+", "-", wanted).strip(" .-") or "job"
    stem = f"job {stem}" if _RESERVED_ON_WINDOWS.fullmatch(stem) else stem
    endings = (f" {number}" if number > 1 else "" for number in count(1))
    names = (stem[: _LONGEST - len(ending)].rstrip(" .-") + ending for ending in endings)
    used = {name.casefold() for name in taken}
    return next(name for name in names if name.casefold() not in used)
