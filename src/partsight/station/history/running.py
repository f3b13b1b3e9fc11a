"""Whether a station is at work in a data folder."""

from pathlib import Path

from filelock import FileLock, Timeout

from partsight.station.settings import LOCK_FILE


def is_running(data: Path) -> bool:
    """Return whether any station, in this process or another, holds the folder's lock."""
    try:
        with FileLock(data / LOCK_FILE, timeout=0):
            return False
    except Timeout:
        return True
