"""Telling a new part from a file that was only moved, copied, touched or finished late."""

import math
from collections import deque
from pathlib import PurePosixPath

from partsight.station.cameras.folder.arrival import Arrival
from partsight.station.cameras.folder.contents import Contents
from partsight.station.cameras.folder.layout import Layout
from partsight.station.history.files import SeenFile, SeenFiles, Stamp

TELLING_BYTES = 1024  # two images of one camera may share a shorter beginning
_MOST_REMEMBERED = 64


class Repeats:
    """Knows the habits of one view's camera: how it names, writes and closes its files."""

    def __init__(self, layout: Layout, view: str | None, seen: SeenFiles, settle: float) -> None:
        self._layout, self._view, self._seen, self._settle = layout, view, seen, settle
        self._last_digest = newest.digest if len(layout.views) == 1 and (newest := seen.newest()) else ""
        self._recent: dict[str, tuple[float, bool, int]] = {}  # when it was read, if it was closed, its ctime
        self._last_paths: deque[PurePosixPath] = deque(maxlen=2)
        self._reuses_names = False
        self.closes_once, self.last_zeros = False, 0  # as with the camera's last file

    def note_part(self, arrival: Arrival, contents: Contents) -> None:
        """Learn from a file that is a part. Call this before the file counts as seen."""
        self._reuses_names |= self.earlier(arrival) is not None
        self._last_paths.append(PurePosixPath(arrival.name))
        self.closes_once, self.last_zeros = arrival.closes == 1, contents.zeros
        self.note_read(arrival, contents)
        if not contents.problem:
            self._last_digest = contents.digest

    def note_read(self, arrival: Arrival, contents: Contents) -> None:
        """Remember the last state of a file, so that late events about that state make no part."""
        self._recent.pop(arrival.name, None)
        self._recent[arrival.name] = arrival.read_at, arrival.writer == "closed", contents.ctime_ns
        if len(self._recent) > _MOST_REMEMBERED:
            del self._recent[next(iter(self._recent))]

    def earlier(self, arrival: Arrival) -> SeenFile | None:
        """Return the file that had this name before. One that is taken or done may be on record itself."""
        return arrival.earlier if arrival.is_taken or arrival.is_done else self._seen.get(arrival.name)

    def is_frozen(self, arrival: Arrival, contents: Contents) -> bool:
        """Return whether a file repeats the camera's last image, or any of its images if that is unknown."""
        if self._last_digest:
            return contents.digest == self._last_digest
        others = (other.name for other in self._seen.with_digest(contents.digest))
        return any(name != arrival.name and self._is_own(name) for name in others)

    def is_old_by_stamp(self, name: str, stamp: Stamp) -> bool:
        """Return whether a file is unchanged, or has only been moved to another subfolder."""
        if (seen := self._seen.get(name)) and seen.stamp == stamp:
            return True
        for other in self._seen.with_stamp(stamp):
            if self._is_named_alike(other.name, name) and not self._layout.exists(other.name):
                self._seen.rename(other, name)
                return True
        return False

    def is_old(self, arrival: Arrival, contents: Contents) -> bool:
        """Return whether a file holds an image, or the rest of one, that has been a part already."""
        if arrival.is_successor:
            return False
        if seen := self.earlier(arrival):
            if (contents.length, contents.digest) == (seen.length, seen.digest):
                return not self._is_written_again(arrival, contents, seen.mtime_ns)
            if contents.begins_with(seen) and (seen.length >= TELLING_BYTES or not self._reuses_names):
                return True
        if contents.problem:
            return False
        is_copied = any(
            self._is_named_alike(other.name, arrival.name)
            for other in self._seen.with_digest(contents.digest)
        )
        return is_copied or any(
            other.digest in ("", contents.digest) and not self._layout.exists(other.name)
            for other in self._seen.with_stamp(contents.stamp)
        )

    def _is_written_again(self, arrival: Arrival, contents: Contents, last_written: int) -> bool:
        read_at, was_closed, ctime_ns = self._recent.get(arrival.name, (-math.inf, False, 0))
        if was_closed and arrival.was_written and arrival.closes and contents.ctime_ns != ctime_ns:
            return True
        # A writer may set the file's time just after it was read.
        is_later = arrival.earliest > read_at + self._settle and contents.stamp[1] > last_written
        return is_later and (arrival.was_written or contents.digest == self._last_digest)

    def _is_named_alike(self, old: str, new: str) -> bool:
        """A name tells nothing where the camera gives each part a folder, with the same name in each."""
        name = PurePosixPath(new).name
        is_fixed = len({path.parent for path in self._last_paths if path.name == name}) > 1
        is_own = self._view is None or self._is_own(old)  # a copy may have lost the folder of its view
        return old != new and PurePosixPath(old).name == name and not is_fixed and is_own

    def _is_own(self, name: str) -> bool:
        return self._layout.view_and_part(name)[0] == self._view
