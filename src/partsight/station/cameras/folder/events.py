"""Hearing of changes in a folder: by the system's file events, and by scans for those that send none."""

import logging
import os
import queue
import sys
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from watchdog import events
from watchdog.observers import Observer
from watchdog.observers.api import BaseObserver

from partsight.jobs.importers.folders import is_listed
from partsight.station.faults import Fault, PartFault
from partsight.station.history.files import SeenFiles, Stamp
from partsight.station.history.text import storable

if sys.platform == "linux":
    from watchdog.observers.inotify_move_event_grouper import InotifyMoveEventGrouper

    # After each move, all later events would wait half a second for its other half.
    InotifyMoveEventGrouper.delay = 0.005

Kind = Literal["created", "written", "closed", "moved", "touched", "found", "waiting", "gone"]
_KINDS: dict[type[events.FileSystemEvent], Kind] = {
    events.FileCreatedEvent: "created",
    events.FileModifiedEvent: "written",
    events.FileClosedEvent: "closed",
    events.FileMovedEvent: "moved",
    events.FileAttribEvent: "touched",
}
# The least pause between scans in seconds, and the pause as a multiple of a scan's own time.
_WITH_EVENTS, _WITHOUT_EVENTS = (1.0, 5), (0.03, 3)
_FILES_AT_ONCE, _BREAK = 100, 0.02  # while events come, so that a long scan slows no inspection
_PRUNE_EVERY = 1.0


@dataclass(frozen=True)
class Change:
    """A file event, or a file that a scan has `found` or seen `gone`. A `waiting` one came unwatched."""

    kind: Kind
    path: str  # from the watched folder
    noticed: float  # by the monotonic clock
    earliest: float  # when it can have happened
    old_path: str = ""
    stamp: Stamp | None = None  # as the scan saw it


class FolderEvents(events.FileSystemEventHandler):
    """Scans are rare while events come, and frequent on a network share, which may send none."""

    def __init__(
        self, folder: Path, prefix: str, seen: SeenFiles, changes: queue.SimpleQueue[Change]
    ) -> None:
        """`prefix` begins the path of each change, and is a view's name where there are several folders."""
        self._folder, self._prefix, self._seen, self._changes = folder, prefix, seen, changes
        self.view = prefix.removesuffix("/")
        self._subject = f"{self.view}: " * bool(prefix) + "the watched folder"
        self.problem = f"{self._subject} is being opened"
        self._observer: BaseObserver | None = None
        self._watched: tuple[int, int] | None = None
        self._hears_events = False
        self._stopping = threading.Event()
        self._listing: dict[str, Stamp] = {}
        self._missing: set[str] = set()
        self._device_with_files: int | None = None
        self._last_scan = self._last_pruned = self._scan_seconds = 0.0

    def on_any_event(self, event: events.FileSystemEvent) -> None:
        """Queue a file event of the system."""
        if not (kind := _KINDS.get(type(event))):
            self._hears_events = False  # some were lost
            return
        now, source = time.perf_counter(), self._relative(event.src_path)
        self._hears_events = True
        if kind == "moved":
            self._changes.put(Change(kind, self._relative(event.dest_path), now, now, source))
        else:
            self._changes.put(Change(kind, source, now, now))

    def scan_when_due(self, stopping: threading.Event) -> None:
        """Scan if it is time to, and then pause."""
        self._stopping = stopping
        least, factor = _WITH_EVENTS if self._hears_events else _WITHOUT_EVENTS
        if self.problem or time.perf_counter() > self._last_scan + max(
            least, (factor + 1) * self._scan_seconds
        ):
            self.scan()
        stopping.wait(0.1 if self._hears_events else 0.01)

    def scan(self) -> None:
        """Report the files that no event has told of, oldest first."""
        began, is_first = time.perf_counter(), bool(self.problem)
        try:
            root = self._folder.stat()
            self._watch((root.st_dev, root.st_ino))
            listing: dict[str, Stamp] = {}
            self._list("", listing, frozenset())
        except OSError as error:
            self.problem = f"{self._subject} cannot be read: {error}"
            raise PartFault(Fault.CAMERA, self.problem) from error
        before = self._listing or self._seen.stamps()
        changed = [path for path, stamp in listing.items() if before.get(path) != stamp]
        self._prune(listing, root.st_dev)
        self._scan_seconds = time.perf_counter() - began
        if changed and not is_first:
            time.sleep(0.2 if self._hears_events else 0.01)  # an event may be on its way, with the true time
        for path in sorted(changed, key=lambda path: (listing[path][1], path)):
            if not ((file := self._seen.get(storable(path))) and file.stamp == listing[path]):
                kind: Kind = "waiting" if is_first else "found"
                earliest = began if is_first else self._last_scan
                self._changes.put(Change(kind, path, time.perf_counter(), earliest, stamp=listing[path]))
        self._listing, self._last_scan, self.problem = listing, began, ""

    def note_missed_event(self) -> None:
        """Scan often until the next event comes."""
        self._hears_events = False

    def close(self) -> None:
        """Stop listening for events."""
        if observer := self._observer:
            self._observer = None
            observer.stop()
            observer.join(1)

    def _watch(self, identity: tuple[int, int]) -> None:
        """Begin anew if the folder has been replaced, or mounted again."""
        has_ended = self._observer and not all(emitter.is_alive() for emitter in self._observer.emitters)
        if identity == self._watched and not has_ended:
            return
        self.close()
        self._watched, self._hears_events, observer = identity, False, Observer()
        try:
            wanted = [*_KINDS, events.EventsLostEvent]
            observer.schedule(self, str(self._folder), recursive=True, event_filter=wanted)
            observer.start()
            self._observer = observer
        except OSError as error:
            logging.getLogger(__name__).warning(
                "%s is polled, for want of file events: %s", self._folder, error
            )

    def _list(self, prefix: str, listing: dict[str, Stamp], above: frozenset[Path]) -> None:
        if (real := (self._folder / prefix).resolve()) in above:
            return
        with os.scandir(self._folder / prefix) as entries:
            for entry in entries:
                with suppress(FileNotFoundError, NotADirectoryError):  # deleted meanwhile
                    if entry.is_symlink() and not Path(entry).exists():
                        continue
                    if not entry.is_dir():
                        status = entry.stat()
                        listing[self._prefix + prefix + entry.name] = status.st_size, status.st_mtime_ns
                        if len(listing) % _FILES_AT_ONCE == 0 and self._hears_events and not self.problem:
                            self._stopping.wait(_BREAK)
                    elif is_listed(Path(entry), is_folder=True):
                        self._list(f"{prefix}{entry.name}/", listing, above | {real})

    def _prune(self, listing: dict[str, Stamp], device: int) -> None:
        if listing:
            self._device_with_files = device
        # A share that is not mounted looks empty, and its files would all be new when it is back.
        if (
            device != self._device_with_files
            or (now := time.perf_counter()) < self._last_pruned + _PRUNE_EVERY
        ):
            return
        missing = {name for name in self._seen.stamps() if name.startswith(self._prefix)}
        missing.difference_update(map(storable, listing))
        for name in missing & self._missing:  # twice, as a scan can miss a file that is being moved
            self._changes.put(Change("gone", name, now, now))
        self._missing, self._last_pruned = missing, now

    def _relative(self, path: str | bytes) -> str:
        return self._prefix + Path(os.path.relpath(os.fsdecode(path), self._folder)).as_posix()
