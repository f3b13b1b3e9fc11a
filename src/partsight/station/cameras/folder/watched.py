"""The files of a watched folder as arrivals: each once, and in the order in which they first appeared."""

import math
import queue
import sys
import time
from collections import deque
from collections.abc import Callable, Container, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice

from partsight.result import MAIN_VIEW
from partsight.station.cameras.folder.arrival import Arrival
from partsight.station.cameras.folder.backlog import Backlog
from partsight.station.cameras.folder.contents import Contents, stamp_of
from partsight.station.cameras.folder.events import Change, FolderEvents
from partsight.station.cameras.folder.layout import Layout
from partsight.station.cameras.folder.repeats import TELLING_BYTES, Repeats
from partsight.station.cameras.folder.settings import FolderSettings
from partsight.station.cameras.settings import JobSetup
from partsight.station.cameras.views import view_problem
from partsight.station.faults import Fault, PartFault, StorageError
from partsight.station.history.files import SeenFiles
from partsight.station.history.text import storable

_QUIET = 0.01  # seconds after a read, in which the event of a write that came before it would arrive
_VANISHED = 0.1  # seconds for the event of a move to arrive
_MOST_READ_AHEAD = 32
_MOST_CHANGES = 500  # in one update, so that a flood of them delays no part
_FLUSH_EVERY = 1.0
_TELLS_OF_CLOSING = sys.platform == "linux"
_OVERWRITTEN = "the file was overwritten before it could be read"


class WatchedFolder:
    """One thread calls `update` and takes the arrivals. Others run the scans of `watchers`, one a folder."""

    def __init__(
        self,
        cameras: Mapping[str, FolderSettings],
        seen: SeenFiles,
        job_views: Callable[[], Sequence[str]] = lambda: [MAIN_VIEW],
        deadline: float = math.inf,
        skips_waiting: bool = False,
    ) -> None:
        """With `skips_waiting`, files that came while nobody watched are kept apart, and are not read."""
        self.layout = Layout({view: camera.path for view, camera in cameras.items()}, job_views)
        self._seen, self._skips_waiting = seen, skips_waiting
        self._settle = max(camera.settle_ms for camera in cameras.values()) / 1000
        self.timeout = max(camera.timeout_ms for camera in cameras.values()) / 1000
        self._patience = min(self.timeout, deadline / 2)
        self.changes: queue.SimpleQueue[Change] = queue.SimpleQueue()
        self.watchers = [
            FolderEvents(root, prefix, seen, self.changes) for prefix, root in self.layout.roots.items()
        ]
        self._by_view: dict[str | None, Repeats] = {}
        self._queue: deque[Arrival] = deque()
        self._skipped = Backlog(self.layout)
        self._unfinished: dict[str, Arrival] = {}
        self._taken: list[Arrival] = []
        self._last_heard = self._next_flush = 0.0

    @property
    def views(self) -> Sequence[str]:
        """The views that its files can show."""
        return self.layout.views

    @property
    def problem(self) -> str:
        """Why a folder cannot be watched, or "" while all are."""
        return next((watcher.problem for watcher in self.watchers if watcher.problem), "")

    def problem_for(self, views: Sequence[str], setup: JobSetup) -> str:
        """Return why a job with these views gets no files."""
        return view_problem(self.views, views, setup) or self.problem

    @property
    def has_new_files(self) -> bool:
        """Whether files have appeared that are not taken yet."""
        return bool(self._queue)

    def update(self) -> None:
        """Wait briefly for changes, and look at the files that are under way."""
        changes, is_busy = self.changes, self._queue or self._taken or self._skipped
        with suppress(queue.Empty):
            self._apply(changes.get(timeout=_QUIET / 4 if is_busy else 0.1))
        heard_until = time.perf_counter()
        for _ in range(min(changes.qsize(), _MOST_CHANGES)):
            self._apply(changes.get())
        if changes.qsize() and self._queue:
            heard_until = self._last_heard
        for arrival in [*self._taken, *islice(self._queue, _MOST_READ_AHEAD)]:
            if not arrival.is_done:
                self._examine(arrival, heard_until)
        if heard_until > self._next_flush and not self.flush():
            self._next_flush = heard_until + _FLUSH_EVERY

    def bring_forward(self, parts: Container[str]) -> bool:
        """Put the first file that shows one of these parts at the head of the queue, if there is one."""
        if wanted := next((arrival for arrival in self._queue if arrival.part_name in parts), None):
            self._queue.remove(wanted)
            self._queue.appendleft(wanted)
        return wanted is not None

    def take(self, stalled_too: bool = False) -> Arrival | None:
        """Return the next file, which with `stalled_too` may not be whole yet. Give it back to `forget`."""
        if not self._queue or not (self._queue[0].is_done or (stalled_too and self._queue[0].is_stalled)):
            return None
        self._taken.append(arrival := self._queue.popleft())
        arrival.earlier, arrival.is_taken = self._repeats(arrival).earlier(arrival), True
        return arrival

    def take_skipped(self) -> Arrival | None:
        """Return a file that came while nobody watched, if no live part would have to wait for it."""
        if self._skipped and not self._queue:
            path, listed = self._skipped.pop()
            arrival = Arrival(path, now := time.perf_counter(), now, was_waiting=True)
            # One that is gone counts as seen too, as it may turn up in another subfolder.
            arrival.stamp = stamp_of(self.layout.locate(path)) or listed
            is_wanted = path not in self._unfinished and self.layout.is_image(path)
            if is_wanted and not self._repeats(arrival).is_old_by_stamp(arrival.name, arrival.stamp):
                self._seen.add(arrival.as_seen)
                return arrival
        return None

    def forget(self, arrival: Arrival) -> None:
        """Call this once the file is done and its result is recorded."""
        self._taken.remove(arrival)

    def flush(self) -> bool:
        """Write down a batch of the files that have been dealt with. Return whether more may be waiting."""
        under_way = (*self._taken, *islice(self._queue, _MOST_READ_AHEAD))
        with suppress(StorageError):  # the disk has its own alarm
            return self._seen.flush({arrival.as_seen.stamp for arrival in under_way})
        return False

    def close(self) -> None:
        """Stop watching, and write down all the files that have been dealt with."""
        for watcher in self.watchers:
            watcher.close()
        while self.flush():
            pass

    def _apply(self, change: Change) -> None:
        arrival, self._last_heard = self._unfinished.get(change.path), change.noticed
        if change.kind == "gone":
            # An unread file may be this one under a new name. The scans will report it again.
            if not (self._has_unread_files() or self.layout.exists(change.path)):
                self._seen.remove(change.path)
        elif change.kind == "touched":
            seen, stamp = self._seen.get(storable(change.path)), stamp_of(self.layout.locate(change.path))
            if not arrival and seen and stamp and stamp[0] == seen.size:
                self._seen.add(replace(seen, mtime_ns=stamp[1]))
        elif change.kind == "closed":
            if arrival:
                arrival.writer, arrival.closes = "closed", arrival.closes + 1
        elif change.kind == "waiting" and change.stamp and self._skips_waiting:
            self._skipped.add(change.path, change.stamp)
        elif change.kind == "found" and not stamp_of(self.layout.locate(change.path)):
            return  # it was moved on after the scan
        elif not (change.kind == "moved" and self._follow_move(change)):
            self._note_write(change, arrival)

    def _has_unread_files(self) -> bool:
        return bool(self._skipped) or not all(each.contents or each.is_done for each in self._queue)

    def _follow_move(self, change: Change) -> bool:
        """Return whether the file was known under its old name."""
        if arrival := self._unfinished.pop(change.old_path, None):
            if displaced := self._unfinished.get(change.path):
                self._supersede(displaced, change.noticed)
            arrival.path, self._unfinished[change.path] = change.path, arrival
            arrival.part_name = self.layout.view_and_part(change.path)[1]
            return True
        seen = self._seen.get(storable(change.old_path))
        if seen and stamp_of(self.layout.locate(change.path)) in (seen.stamp, None):
            self._seen.rename(seen, storable(change.path))
            return True
        return False

    def _note_write(self, change: Change, arrival: Arrival | None) -> None:
        if arrival and arrival.writer == "closed" and self._is_next_part(change, arrival):
            self._supersede(arrival, change.noticed)
            arrival = self._begin(change.path, change.noticed, change.earliest)
            arrival.is_successor = True
        elif not arrival:
            if not self.layout.is_image(change.path):
                return
            arrival = self._begin(change.path, change.noticed, change.earliest)
            arrival.was_waiting = change.kind == "waiting"
            if change.kind == "found":
                for watcher in self.watchers:
                    watcher.note_missed_event()
        if change.kind == "moved":
            arrival.writer, arrival.closes, arrival.was_written = "closed", 1, True
        elif change.kind == "written":
            arrival.writer, arrival.was_written = "open" if _TELLS_OF_CLOSING else "unknown", True
        if change.kind in ("moved", "written"):
            arrival.changed = change.noticed

    def _is_next_part(self, change: Change, arrival: Arrival) -> bool:
        """Return whether a write to a closed file is another part, and not the rest of this one."""
        if change.kind != "written":
            return change.kind == "moved"
        if (contents := arrival.contents) and change.noticed - arrival.read_at >= _QUIET:
            if not (contents.problem or contents.zeros or contents.may_gain_pages):
                return True
            if (contents.problem or contents.zeros) and contents.length >= TELLING_BYTES:
                return False  # what comes will show it
        return self._repeats(arrival).closes_once and self._repeats(arrival).earlier(arrival) is not None

    def _begin(self, path: str, noticed: float, earliest: float) -> Arrival:
        self._queue.append(arrival := Arrival(path, noticed, earliest, changed=noticed))
        arrival.part_name, self._unfinished[path] = self.layout.view_and_part(path)[1], arrival
        return arrival

    def _examine(self, arrival: Arrival, heard_until: float) -> None:
        now = time.perf_counter()
        if not (stamp := stamp_of(self.layout.locate(arrival.path))):
            if heard_until - arrival.changed > _VANISHED:
                self._give_up_missing(arrival)
            return
        if stamp != arrival.stamp:
            is_first_look = not (arrival.stamp or arrival.was_written or arrival.is_successor)
            is_skipped = not arrival.is_taken and self._skipped.follow(arrival.path, stamp)
            if is_skipped or (is_first_look and self._repeats(arrival).is_old_by_stamp(arrival.name, stamp)):
                self._drop(arrival)
                return
            if arrival.writer == "closed" and arrival.contents and arrival.changed <= arrival.read_at:
                arrival.writer = "unknown"  # it was opened again, and the events are yet to come
            arrival.stamp, arrival.changed = stamp, now
        contents, quiet = arrival.contents, now - arrival.changed
        # A file that is locked or incomplete may become readable without any sign of it.
        is_due = not contents or arrival.read_at < arrival.changed
        is_due |= bool(contents and contents.problem and now - arrival.read_at > max(self._settle, 0.1))
        is_overdue = now - arrival.noticed >= self._patience
        if is_due and (arrival.writer == "closed" or quiet >= _QUIET or (is_overdue and not contents)):
            self._read(arrival)
        elif contents and not is_due and heard_until - arrival.read_at >= _QUIET:
            if arrival.writer == "closed" or (arrival.writer == "unknown" and quiet >= self._settle):
                arrival.at_rest, arrival.rested = contents, now
            if self._is_complete(arrival, contents, now) or quiet >= self.timeout:
                self._finish(arrival)
            arrival.is_stalled |= quiet >= self._settle
        # Unread, a file with a known name may be only the rest of one that has had its result.
        arrival.is_stalled |= is_overdue and bool(
            arrival.contents or not self._repeats(arrival).earlier(arrival)
        )

    def _read(self, arrival: Arrival) -> None:
        assert arrival.stamp
        began = time.perf_counter()
        if not (contents := Contents.read(self.layout.locate(arrival.path), arrival.stamp)):
            return
        if self._is_replaced(arrival, contents):
            self._finish(arrival, PartFault(Fault.LOST, _OVERWRITTEN))
            successor = self._begin(arrival.path, arrival.changed, arrival.rested)
            successor.is_successor = True  # its writer stays unknown, as its events may be yet to come
            return
        arrival.contents, arrival.read_at = contents, began
        if not (contents.problem or contents.zeros or arrival.writer == "open"):
            arrival.at_rest, arrival.rested = contents, began
        if self._repeats(arrival).is_old(arrival, contents):
            seen = arrival.as_seen
            if arrival.is_taken:
                self._finish(arrival, PartFault(Fault.LOST, "the file is a copy of an earlier one"))
            else:
                self._drop(arrival)
            self._repeats(arrival).note_read(arrival, contents)
            self._seen.add(seen)

    def _is_replaced(self, arrival: Arrival, contents: Contents) -> bool:
        """Return whether the file now holds another image than it did while its writer was at rest."""
        if not (earlier := arrival.at_rest) or contents.begins_with(earlier):
            return False
        if earlier.may_gain_pages and not earlier.problem and contents.length > earlier.length:
            return False
        return arrival.writer == "closed" or not (contents.problem or contents.zeros)

    def _is_complete(self, arrival: Arrival, contents: Contents, now: float) -> bool:
        if contents.problem:
            return False
        # Zeros at the end are a black edge if the last file had them too, or if nothing more comes.
        if arrival.writer == "open" or contents.zeros > 2 * self._repeats(arrival).last_zeros:
            return now - arrival.changed >= self._patience
        if contents.is_finished or (arrival.writer == "closed" and not contents.may_gain_pages):
            return True
        return now - arrival.changed >= self._settle

    def _supersede(self, arrival: Arrival, at: float) -> None:
        """End a file that another has replaced. What was read of it counts only if that was well before."""
        is_safe = arrival.contents and arrival.changed <= arrival.read_at <= at - _QUIET
        self._finish(arrival, None if is_safe else PartFault(Fault.LOST, _OVERWRITTEN))

    def _give_up_missing(self, arrival: Arrival) -> None:
        contents = arrival.contents
        if contents and not (contents.problem or contents.zeros) and arrival.read_at >= arrival.changed:
            self._finish(arrival)
        elif not (arrival.was_written or arrival.is_taken) and self._seen.get(arrival.name):
            self._drop(arrival)
        else:
            self._finish(arrival, PartFault(Fault.LOST, "the file was removed before it could be read"))

    def _finish(self, arrival: Arrival, fault: PartFault | None = None) -> None:
        if fault:
            arrival.contents = arrival.stamp = None  # what was read may be of another part
        elif contents := arrival.contents:
            if contents.problem:
                fault = PartFault(Fault.INSPECTION, contents.problem)
            elif self._repeats(arrival).is_frozen(arrival, contents):
                fault = PartFault(Fault.FROZEN)
            self._repeats(arrival).note_part(arrival, contents)
        arrival.earlier = self._repeats(arrival).earlier(arrival)
        arrival.is_done, arrival.fault = True, fault
        self._seen.add(arrival.as_seen)
        del self._unfinished[arrival.path]

    def _drop(self, arrival: Arrival) -> None:
        self._queue.remove(arrival)
        del self._unfinished[arrival.path]

    def _repeats(self, arrival: Arrival) -> Repeats:
        if (view := self.layout.view_and_part(arrival.path)[0]) not in self._by_view:
            self._by_view[view] = Repeats(self.layout, view, self._seen, self._settle)
        return self._by_view[view]
