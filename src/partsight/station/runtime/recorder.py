"""Giving each part exactly one result, which is on disk before anyone hears of it."""

import logging
import queue
import threading
import time
from collections import Counter
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field, replace

from partsight import __version__
from partsight.jobs.snapshot import Snapshot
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
from partsight.station.runtime.frames import Frame, as_file, size_of
from partsight.station.runtime.observer import Observer
from partsight.station.settings import LineSettings

_MOST_RECENT, _MOST_RECENT_BYTES = 50, 200_000_000
_MOST_UPLOADED_BYTES = 50_000_000
_MOST_WAITING_FRAMES = 16


@dataclass(frozen=True)
class Inspected:
    record: Record
    result: Result
    measurement_names: tuple[tuple[str, str], ...]


@dataclass(eq=False)
class Part:
    source: str
    part_id: str | None
    active: ActiveJob | None  # fixed at the trigger, so that it finishes on the job it began with
    deadline: float  # seconds after the trigger
    triggered: float = field(default_factory=time.monotonic)
    serial: str | None = None
    name: str | None = None
    number: int | None = None
    file: SeenFile | None = None
    frame: Frame | None = None
    outcome: Future[Inspected] = field(default_factory=Future)

    @property
    def age(self) -> float:
        return time.monotonic() - self.triggered


@dataclass(frozen=True)
class Recent:
    record: Record
    result: Result
    frame: Frame | None


class Recorder:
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
        """The line's parts, newest first, with their frames, whether or not those are kept."""
        self._uploads: tuple[Recent, ...] = ()
        self.verdicts: Counter[str] = Counter()
        self.faults: Counter[str] = Counter()
        self.cycle_seconds = 0.0
        self.recorded = threading.Event()

    @property
    def disk_failing(self) -> bool:
        return len(self._reserve) > 0

    def is_on_line(self, source: str) -> bool:
        """Return whether such parts count in the yield, show on the screen and may teach the job."""
        return source not in self._off_line

    def fail(self, part: Part, fault: Fault, reason: str = "") -> None:
        snapshot = part.active.in_use.snapshot if part.active else None
        revision, state = (snapshot.revision, snapshot.state) if snapshot else (0, "")
        result = Result(verdict="error", reason=reason or fault.text, revision=revision, state=state, ms=0.0)
        self.finish(part, result, fault)

    def finish(
        self, part: Part, result: Result, fault: Fault = Fault.NONE, snapshot: Snapshot | None = None
    ) -> None:
        """Only the first call for a part counts."""
        with self._lock:
            if part.outcome.done():
                return
            record, result = self._store(part, replace(result, image=part.name), fault)
            recent = Recent(record, result, part.frame)
            if self.is_on_line(part.source):
                self._count(recent)
            elif part.frame is not None:
                self._uploads = _with_newest(recent, self._uploads, _MOST_UPLOADED_BYTES)
            part.frame = None
            part.outcome.set_result(Inspected(record, result, snapshot.measurement_names if snapshot else ()))
        self.recorded.set()
        self._hand_on(part, recent)

    def image(self, id: int) -> bytes:
        """A part's image as a file."""
        frame = next((each.frame for each in (*self.recent, *self._uploads) if each.record.id == id), None)
        if frame is not None:
            return as_file(frame)
        self._history.get(id)
        if (data := self._images.get(id)) is None:
            raise NotFound(f"The image of part {id} was not kept.")
        return data

    def ids_with_images(self, job: str, most: int) -> list[int]:
        """Newest first."""
        records = [each.record for each in (*self.recent, *self._uploads)]
        recent = [record.id for record in records if record.job == job and record.id]
        return sorted({*recent, *self._images.ids(job, most)}, reverse=True)[:most]

    def save_unsaved(self) -> None:
        """The parts that met a full disk join the history once there is room."""
        while len(self._reserve):
            with self._lock:
                self._reserve.save_some()

    def keep_images(self) -> None:
        """Store the images that wait."""
        with suppress(queue.Empty):
            while recent := self._to_keep.get(timeout=0.1):
                record = recent.record
                assert record.id and recent.frame is not None
                try:
                    self._images.add(record.id, record.job, recent.frame, not self.is_on_line(record.source))
                except StorageError as error:
                    self._alarms.ring("images", str(error))

    def _store(self, part: Part, result: Result, fault: Fault) -> tuple[Record, Result]:
        counts, id = self.is_on_line(part.source), None
        try:
            if self.disk_failing:  # so that the history keeps its order
                raise StorageError("earlier results are still waiting for room on the disk")
            with self._database.writing():
                record = self._history.add(self._record(part, result, fault), spots_of(result), counts)
                if part.file:
                    self._files.store(part.file)
            id = record.id
            if not fault and part.age > part.deadline:  # only now, as the disk may have taken its time
                result = as_error(result, Fault.LATE.text)
                late = replace(self._record(part, result, Fault.LATE), id=id, time=record.time)
                self._history.amend(record, late, counts)
                record = late
        except StorageError as error:
            result = as_error(result, f"{Fault.DISK.text}: {error}")
            record = replace(self._record(part, result, Fault.DISK), id=id)
            self._reserve.hold(record, counts and id is None, part.file)
            logging.getLogger(__name__).error("Part %s of %s: %s", part.part_id, record.job, result.reason)
        return record, result

    def _record(self, part: Part, result: Result, fault: Fault) -> Record:
        return Record(
            id=None,
            time=time.time() - part.age,
            job=part.active.name if part.active else "",
            part_id=part.part_id,
            source=part.source,
            verdict=result.verdict,
            cause=cause_of(result, fault),
            fault=int(fault),
            cycle_ms=round(1000 * part.age, 3),
            shadow=self._settings.shadow,
            version=__version__,
            result=result.to_dict(),
            number=part.number,
        )

    def _count(self, recent: Recent) -> None:
        record = recent.record
        self.verdicts[record.verdict] += 1
        self.cycle_seconds += record.cycle_ms / 1000
        if record.fault:
            self.faults[Fault(record.fault).name.lower()] += 1
        self.recent = _with_newest(recent, self.recent, _MOST_RECENT_BYTES)
        if record.fault == Fault.LOST:
            self._alarms.ring("lost part", f"Part {record.part_id}: {recent.result.reason}.")
        elif record.fault == Fault.FROZEN:
            self._alarms.ring("frozen camera", "The camera gave the same image twice running.")
        elif record.fault in (Fault.NONE, Fault.BAD_FRAME):
            self._alarms.clear("frozen camera")
        if record.source != "upload":
            self._rejects_in_a_row = 0 if record.verdict == "pass" else self._rejects_in_a_row + 1
            if self._rejects_in_a_row >= self._settings.reject_run:
                self._alarms.ring("rejects", f"{self._rejects_in_a_row} parts in a row did not pass")

    def _hand_on(self, part: Part, recent: Recent) -> None:
        if recent.frame is None or recent.record.id is None:
            return
        if self._images.wants(recent.record.id, recent.result):
            try:
                self._to_keep.put_nowait(recent)
            except queue.Full:
                self._alarms.ring("images", "Images come faster than they can be stored; some were not kept.")
        if part.active and not recent.record.fault and self.is_on_line(part.source):
            self._observer.offer(part.active, recent.frame, recent.result)


def _with_newest(newest: Recent, others: tuple[Recent, ...], most_bytes: int) -> tuple[Recent, ...]:
    kept = [newest, *others[: _MOST_RECENT - 1]]
    while len(kept) > 1 and sum(size_of(each.frame) for each in kept) > most_bytes:
        kept.pop()
    return tuple(kept)


def as_error(result: Result, reason: str) -> Result:
    return replace(result, verdict="error", reason=reason, bin=None)
