"""Giving each part exactly one result, which is on disk before anyone hears of it."""

import logging
import queue
import threading
import time
from collections import Counter
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from partsight import __version__
from partsight.jobs.snapshot import Snapshot
from partsight.pipeline.capture import images_by_view
from partsight.result import Result
from partsight.station.faults import Fault, NotFound, StorageError
from partsight.station.history.database import Database
from partsight.station.history.files import SeenFile, SeenFiles
from partsight.station.history.images import Images
from partsight.station.history.parts import History
from partsight.station.history.records import Record, cause_of, spots_of
from partsight.station.history.reserve import Reserve
from partsight.station.jobs.active import ActiveJob
from partsight.station.runtime.alarms import Alarms
from partsight.station.runtime.frames import Frames, as_file, frame_of, size_of
from partsight.station.runtime.observer import Observer
from partsight.station.settings import LineSettings

_MOST_RECENT, _MOST_RECENT_BYTES = 50, 200_000_000
_MOST_UPLOADED_BYTES = 50_000_000
_MOST_WAITING_FRAMES = 16


@dataclass(frozen=True)
class Inspected:
    """What a trigger comes to. `result` is of the whole capture, and `record` of its deciding part."""

    record: Record
    result: Result
    measurement_names: tuple[tuple[str, str], ...]
    records: tuple[Record, ...] = ()  # of all the parts, in the order of their places

    def to_dict(self) -> dict[str, Any]:
        """Return the JSON form: that of `record`, but with all the parts of a tray and the id of each."""
        if len(self.records) < 2:
            return self.record.to_dict()
        parts = [record.result["parts"][0] | {"id": record.id} for record in self.records]
        return self.record.to_dict() | {"serial": self.result.serial, "second_serial": None, "parts": parts}


@dataclass(eq=False)
class Part:
    """One capture on its way from the trigger to the result. It may show a whole tray."""

    source: str
    part_id: str | None
    active: ActiveJob | None  # fixed at the trigger, so that it finishes on the job it began with
    deadline: float  # seconds after the trigger
    triggered: float = field(default_factory=time.perf_counter)
    serial: str | None = None
    name: str | None = None
    number: int | None = None
    file: SeenFile | None = None
    frame: Frames | None = None
    outcome: Future[Inspected] = field(default_factory=Future)

    @property
    def age(self) -> float:
        """The seconds since its trigger."""
        return time.perf_counter() - self.triggered


@dataclass(frozen=True)
class Recent:
    """A capture whose frames are still in memory. The other fields are those of `Inspected`."""

    record: Record
    result: Result
    frame: Frames | None
    records: tuple[Record, ...] = ()


class Recorder:
    """Writes each result to the history, counts it, and hands its images on to be kept."""

    def __init__(
        self,
        settings: LineSettings,
        database: Database,
        history: History,
        files: SeenFiles,
        reserve: Reserve,
        images: Images,
        observer: Observer,
        alarms: Alarms,
        has_camera: bool,
    ) -> None:
        """Without a camera, the uploads are the line."""
        self._settings, self._database, self._history, self._files = settings, database, history, files
        self._reserve, self._images, self._observer, self._alarms = reserve, images, observer, alarms
        self._off_line = {"backlog", "upload"} if has_camera else set()
        self._lock = history.settling
        self._to_keep: queue.Queue[Recent] = queue.Queue(_MOST_WAITING_FRAMES)
        self._rejects_in_a_row = 0
        self.recent: tuple[Recent, ...] = ()
        """The line's captures, newest first, with their frames, whether or not those are kept."""
        self._uploads: tuple[Recent, ...] = ()
        self.verdicts: Counter[str] = Counter()
        self.faults: Counter[str] = Counter()
        self.cycle_seconds = 0.0
        self.recorded = threading.Event()

    @property
    def disk_failing(self) -> bool:
        """Whether results are waiting for room on the disk."""
        return len(self._reserve) > 0

    def is_on_line(self, source: str) -> bool:
        """Return whether such parts count in the yield, show on the screen and may teach the job."""
        return source not in self._off_line

    def fail(self, part: Part, fault: Fault, reason: str = "") -> None:
        """End a part that has no result with the verdict `error`."""
        snapshot = part.active.in_use.snapshot if part.active else None
        revision, state = (snapshot.revision, snapshot.state) if snapshot else (0, "")
        result = Result(verdict="error", reason=reason or fault.text, revision=revision, state=state, ms=0.0)
        self.finish(part, result, fault)

    def finish(
        self, part: Part, result: Result, fault: Fault = Fault.NONE, snapshot: Snapshot | None = None
    ) -> None:
        """Record a result, and then give it to whoever waits. Only the first call for a part counts."""
        with self._lock:
            if part.outcome.done():
                return
            result = replace(result, image=part.name, serial=part.serial or result.serial)
            records, result = self._store(part, result, fault)
            record = next((record for record in records if record.verdict == result.verdict), records[0])
            recent = Recent(record, result, _as_judged(part.frame, result), records)
            if self.is_on_line(part.source):
                self._count(recent)
            elif part.frame is not None:
                self._uploads = _with_newest(recent, self._uploads, _MOST_UPLOADED_BYTES)
            part.frame = None
            names = snapshot.measurement_names if snapshot else ()
            part.outcome.set_result(Inspected(record, result, names, records))
        self.recorded.set()
        self._hand_on(part, recent)

    def frames(self, id: int) -> Frames:
        """Return all the views of the capture that a part was in. Raise if they were not kept."""
        capture = self._history.get(id).capture or 0
        for recent in (*self.recent, *self._uploads):
            if recent.record.capture == capture and recent.frame is not None:
                return recent.frame
        if (frames := self._images.get(capture)) is None:
            raise NotFound(f"The image of part {id} was not kept.")
        return frames

    def image(self, id: int, view: str | None = None) -> bytes:
        """Return a part's image in one view, by default the first, as a file. A tray is shown whole."""
        return as_file(frame_of(self.frames(id), view))

    def ids_with_images(self, job: str, most: int) -> list[int]:
        """Return the first id of each capture whose images are at hand, the newest first."""
        records = [recent.record for recent in (*self.recent, *self._uploads)]
        captures = [record.capture for record in records if record.job == job and record.capture]
        return sorted({*captures, *self._images.ids(job, most)}, reverse=True)[:most]

    def save_unsaved(self) -> None:
        """Move the parts that met a full disk into the history. Raise if there is still no room."""
        while len(self._reserve):
            with self._lock:
                self._reserve.save_some()

    def keep_images(self) -> None:
        """Store the images that wait."""
        with suppress(queue.Empty):
            while recent := self._to_keep.get(timeout=0.1):
                record = recent.record
                assert record.capture and recent.frame is not None
                try:
                    is_upload = not self.is_on_line(record.source)
                    self._images.add(record.capture, record.job, recent.frame, is_upload)
                except StorageError as error:
                    self._alarms.ring("images", str(error))

    def _store(self, part: Part, result: Result, fault: Fault) -> tuple[tuple[Record, ...], Result]:
        counts = self.is_on_line(part.source)
        stored: tuple[Record, ...] = ()
        try:
            if self.disk_failing:  # so that the history keeps its order
                raise StorageError("earlier results are still waiting for room on the disk")
            with self._database.writing():
                records = self._history.add_capture(self._rows(part, result, fault), spots_of(result), counts)
                if part.file:
                    self._files.store(part.file)
            stored = records
            if not fault and part.age > part.deadline:  # only now, as the disk may have taken its time
                result = result.as_error(Fault.LATE.text)
                records = self._rows(part, result, Fault.LATE, stored)
                self._history.amend(stored, records, counts)
        except StorageError as error:
            result = result.as_error(f"{Fault.DISK.text}: {error}")
            records = self._rows(part, result, Fault.DISK, stored)
            self._reserve.hold(records, counts and not stored, part.file)
            logging.getLogger(__name__).error(
                "Part %s of %s: %s", part.part_id, records[0].job, result.reason
            )
        return records, result

    def _rows(
        self, part: Part, result: Result, fault: Fault, stored: tuple[Record, ...] = ()
    ) -> tuple[Record, ...]:
        """Return a record for each part of a capture. Those that amend `stored` ones keep id and time."""
        age, places, records = part.age, len(result.parts), []
        triggered = stored[0].time if stored else time.time() - age
        for index, judged in enumerate(result.parts):
            own = result.of_part(judged) if places > 1 else result
            own_fault = fault if places == 1 or own.verdict == "error" else Fault.NONE
            record = Record(
                id=stored[index].id if stored else None,
                time=triggered,
                job=part.active.name if part.active else "",
                part_id=part.part_id,
                source=part.source,
                verdict=own.verdict,
                cause=cause_of(own, own_fault),
                fault=int(own_fault),
                cycle_ms=round(1000 * age, 3),
                shadow=self._settings.shadow,
                version=__version__,
                result=own.to_dict(),
                number=part.number,
                place=index + 1 if places > 1 else None,
                places=places,
                serial=own.serial,
                second_serial=next(iter({result.serial, judged.serial} - {own.serial, None}), None),
            )
            records.append(record)
        return tuple(records)

    def _count(self, recent: Recent) -> None:
        for record in recent.records:
            self.verdicts[record.verdict] += 1
            self.cycle_seconds += record.cycle_ms / 1000
            if record.fault:
                self.faults[Fault(record.fault).name.lower()] += 1
            if record.source != "upload":
                self._rejects_in_a_row = 0 if record.verdict == "pass" else self._rejects_in_a_row + 1
                if self._rejects_in_a_row >= self._settings.reject_run:
                    self._alarms.ring("rejects", f"{self._rejects_in_a_row} parts in a row did not pass")
        self.recent, record = _with_newest(recent, self.recent, _MOST_RECENT_BYTES), recent.record
        if record.fault == Fault.LOST:
            self._alarms.ring("lost part", f"Part {record.part_id}: {recent.result.reason}.")
        elif record.fault == Fault.FROZEN:
            self._alarms.ring("frozen camera", "The camera gave the same image twice running.")
        elif record.fault in (Fault.NONE, Fault.BAD_FRAME):
            self._alarms.clear("frozen camera")

    def _hand_on(self, part: Part, recent: Recent) -> None:
        if recent.frame is None or recent.record.capture is None:
            return
        if self._images.wants(recent.record.capture, recent.result):
            try:
                self._to_keep.put_nowait(recent)
            except queue.Full:
                self._alarms.ring("images", "Images come faster than they can be stored; some were not kept.")
        if part.active and not recent.record.fault and self.is_on_line(part.source):
            self._observer.offer(part.active, recent.frame, recent.result)


def _as_judged(frames: Frames | None, result: Result) -> Frames | None:
    """Return only the frames that were inspected, under the job's names for them and in its order."""
    if not (isinstance(frames, dict) and result.views):
        return frames
    by_view = images_by_view(frames, [view.name for view in result.views])
    return by_view if len(by_view) > 1 else frame_of(by_view)


def _with_newest(newest: Recent, others: tuple[Recent, ...], most_bytes: int) -> tuple[Recent, ...]:
    kept = [newest, *others[: _MOST_RECENT - 1]]
    while len(kept) > 1 and sum(size_of(recent.frame) for recent in kept) > most_bytes:
        kept.pop()
    return tuple(kept)
