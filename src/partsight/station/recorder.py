"""Giving each part exactly one result, which is on disk before anyone hears of it."""

import logging
import queue
import threading
import time
from collections import Counter, deque
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field, replace

from partsight import __version__
from partsight.jobs.snapshot import Snapshot
from partsight.result import Result
from partsight.station.active import ActiveJob
from partsight.station.alarms import Alarms
from partsight.station.database import Database
from partsight.station.faults import Fault, NotFound, StorageError
from partsight.station.frames import Frame, as_file, size_of
from partsight.station.history.images import Images
from partsight.station.history.parts import History
from partsight.station.history.records import Record, cause_of, spots_of
from partsight.station.observer import Observer
from partsight.station.settings import LineSettings

_MOST_RECENT, _MOST_RECENT_BYTES = 50, 200_000_000
_MOST_WAITING_FRAMES = 16
_MOST_UNSAVED = 10_000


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
    name: str | None = None
    stamp: str | None = None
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
        images: Images,
        observer: Observer,
        alarms: Alarms,
    ) -> None:
        self._settings, self._database, self._history = settings, database, history
        self._images, self._observer, self._alarms = images, observer, alarms
        self._lock = threading.RLock()
        self._unsaved: deque[tuple[Record, str | None]] = deque(maxlen=_MOST_UNSAVED)
        self._to_keep: queue.Queue[Recent] = queue.Queue(_MOST_WAITING_FRAMES)
        self._rejects_in_a_row = 0
        self.recent: tuple[Recent, ...] = ()
        """Newest first, with their frames, whether or not those are kept."""
        self.verdicts: Counter[str] = Counter()
        self.faults: Counter[str] = Counter()
        self.cycle_seconds = 0.0
        self.recorded = threading.Event()

    @property
    def disk_failing(self) -> bool:
        return bool(self._unsaved)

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
            result = replace(result, image=part.name)
            try:
                with self._database.writing():  # lateness is judged after any wait for the disk
                    if not fault and part.age > part.deadline:
                        result, fault = as_error(result, Fault.LATE.text), Fault.LATE
                    record = self._history.add(
                        self._record(part, result, fault), spots_of(result), part.stamp
                    )
            except StorageError as error:
                result, fault = as_error(result, f"{Fault.DISK.text}: {error}"), Fault.DISK
                record = self._record(part, result, fault)
                self._unsaved.append((record, part.stamp))
                logging.getLogger(__name__).error(
                    "Part %s of %s: %s", part.part_id, record.job, result.reason
                )
            recent = Recent(record, result, part.frame)
            self._count(recent)
            part.frame = None
            part.outcome.set_result(Inspected(record, result, snapshot.measurement_names if snapshot else ()))
        self.recorded.set()
        self._hand_on(part, recent)

    def image(self, id: int) -> bytes:
        """A part's image as a file."""
        frame = next((each.frame for each in self.recent if each.record.id == id), None)
        if frame is not None:
            return as_file(frame)
        self._history.get(id)
        if (data := self._images.get(id)) is None:
            raise NotFound(f"The image of part {id} was not kept.")
        return data

    def ids_with_images(self, job: str, most: int) -> list[int]:
        """Newest first."""
        recent = [id for each in self.recent if each.record.job == job and (id := each.record.id)]
        return sorted({*recent, *self._images.ids(job, most)}, reverse=True)[:most]

    def save_unsaved(self) -> None:
        """The parts that met a full disk join the history once there is room."""
        while self._unsaved:
            with self._lock:
                record, stamp = self._unsaved[0]
                self._history.add(record, (), stamp)
                self._unsaved.popleft()

    def keep_images(self) -> None:
        with suppress(queue.Empty):
            while recent := self._to_keep.get(timeout=0.1):
                assert recent.record.id and recent.frame is not None
                try:
                    self._images.add(recent.record.id, recent.record.job, recent.frame)
                except StorageError as error:
                    self._alarms.ring("images", str(error))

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
        )

    def _count(self, recent: Recent) -> None:
        record = recent.record
        self.verdicts[record.verdict] += 1
        self.cycle_seconds += record.cycle_ms / 1000
        if record.fault:
            self.faults[Fault(record.fault).name.lower()] += 1
        kept = [recent, *self.recent[: _MOST_RECENT - 1]]
        while len(kept) > 1 and sum(size_of(each.frame) for each in kept) > _MOST_RECENT_BYTES:
            kept.pop()
        self.recent = tuple(kept)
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
        if part.active and not recent.record.fault:
            self._observer.offer(part.active, recent.frame, recent.result)


def as_error(result: Result, reason: str) -> Result:
    return replace(result, verdict="error", reason=reason, bin=None)
