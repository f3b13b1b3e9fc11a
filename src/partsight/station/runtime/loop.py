"""From trigger to result. Frames are taken, judged and timed by three threads, so none holds up another."""

import itertools
import logging
import math
import os
import queue
import threading
import time
from contextlib import suppress
from typing import Protocol

import numpy as np

from partsight.devices import Stage
from partsight.errors import PartsightError
from partsight.pipeline.limits import BLANK, BLURRED, DARK
from partsight.station.cameras.feed import Feed
from partsight.station.cameras.folder.pairing import NO_FILE, Pairing
from partsight.station.cameras.folder.watched import WatchedFolder
from partsight.station.cameras.settings import JobSetup
from partsight.station.faults import Fault, PartFault, StationError
from partsight.station.jobs.active import ActiveJob
from partsight.station.jobs.catalog import Catalog
from partsight.station.runtime.frames import Frame
from partsight.station.runtime.recorder import Inspected, Part, Recorder, as_error
from partsight.station.runtime.turning import turn_into_place
from partsight.station.runtime.workers import Workers
from partsight.station.settings import StationSettings

_IDLE = 0.05  # seconds between heartbeats when no part comes
_DEADLINE_WITHOUT_PLC = 60.0


class PlcSide(Stage, Protocol):
    """What the loop asks of the handshake, which also turns a part in an active search."""

    def offer(self, part: Part) -> PartFault | None:
        """Queue a part from the station's own trigger, and return any reason to refuse it."""


class Loop:
    def __init__(
        self,
        settings: StationSettings,
        jobs: Catalog,
        camera: Feed | WatchedFolder | None,
        recorder: Recorder,
    ) -> None:
        self._settings, self._jobs, self._camera, self._recorder = settings, jobs, camera, recorder
        self._deadline = (settings.line.deadline_ms or 1000 * _DEADLINE_WITHOUT_PLC) / 1000
        self._to_capture: queue.SimpleQueue[Part] = queue.SimpleQueue()
        self._to_inspect: queue.SimpleQueue[Part] = queue.SimpleQueue()
        self._lock = threading.Lock()
        self._in_flight: set[Part] = set()
        self._uploads = threading.Semaphore(os.cpu_count() or 1)
        self._running = False
        self._capturing = False
        self._numbers, self._numbering = itertools.count(1), threading.Lock()
        self._last_frame: np.ndarray | None = None
        self.pairing: Pairing | None = None
        """Only where the PLC triggers a watched folder's camera."""
        if isinstance(camera, WatchedFolder) and settings.camera and settings.trigger == "plc":
            self.pairing = Pairing(recorder, settings.camera.timeout_ms / 1000, self._deadline)
        self.heartbeat, self._last_beat = 0, time.monotonic()
        self._plc: PlcSide | None = None

    def start(self, workers: Workers, plc: PlcSide | None = None) -> None:
        self._plc = plc
        self._running, self._last_beat = True, time.monotonic()
        workers.repeat("capture", self._capture_next)
        workers.repeat("inspection", self._inspect_next)
        workers.repeat("deadlines", self._fail_late_parts, pause=min(_IDLE, self._deadline / 20))

    def stop(self) -> None:
        """Parts in flight get their time to finish."""
        with self._lock:
            self._running = False
            parts = list(self._in_flight)
        for part in parts:
            with suppress(TimeoutError):
                part.outcome.result(max(0, min(part.deadline, 5) - part.age))
            self._recorder.fail(part, Fault.STOPPING)

    @property
    def is_alive(self) -> bool:
        return self._running and time.monotonic() - self._last_beat < max(10, self._deadline)

    @property
    def busy(self) -> bool:
        return bool(self._in_flight)

    @property
    def exposing(self) -> bool:
        """From a trigger until its frame is taken, or its file has come."""
        return self.pairing.is_waiting if self.pairing else self._capturing

    @property
    def has_room(self) -> bool:
        return not self.exposing and self._to_inspect.qsize() < self._settings.line.backlog

    def hindrance(self) -> PartFault | None:
        """Why no part could be judged now."""
        active = self._jobs.active
        if not self._running:
            return PartFault(Fault.STOPPING)
        if self._jobs.changing:
            return PartFault(Fault.CHANGING_JOB)
        if not active:
            return PartFault(Fault.NO_JOB)
        if not (in_use := active.in_use).may_judge:
            return PartFault(Fault.NOT_RELEASED, in_use.notice)
        if self._recorder.disk_failing:
            return PartFault(Fault.DISK)
        if self._camera and (problem := self._camera.problem):
            return PartFault(Fault.CAMERA, problem)
        return self.pairing.hindrance() if self.pairing else None

    def new_part(self, source: str, part_id: str | None = None, serial: str | None = None) -> Part:
        return Part(source, part_id, self._jobs.active, self._deadline, serial=serial)

    def submit(self, part: Part, refusal: PartFault | None = None) -> Part:
        """Never waits. The part's `outcome` always comes.

        If it has no frame yet, the camera takes one. A watched folder's file comes through `deliver`.
        """
        if part.source == self._settings.trigger != "plc":
            with self._numbering:
                self.number(part)
                refusal = (self._plc.offer(part) if self._plc else None) or refusal
        has_feed = isinstance(self._camera, Feed)
        with self._lock:
            has_room = self.has_room or part.source == "folder"  # a file has come, and can wait
            refusal = refusal or self.hindrance() or (None if has_room else PartFault(Fault.OVERRUN))
            if self.pairing:
                self.pairing.expect(part)
            if not refusal:
                part.active = self._jobs.active
                self._in_flight.add(part)
                part.outcome.add_done_callback(lambda _: self._in_flight.discard(part))
                if part.frame is not None:
                    self._to_inspect.put(part)
                elif has_feed:
                    self._capturing = True
                    self._to_capture.put(part)
        if refusal:
            self._recorder.fail(part, refusal.fault, str(refusal))
        return part

    def number(self, part: Part) -> None:
        part.number = next(self._numbers)

    def deliver(self, part: Part, data: bytes | None, fault: PartFault | None) -> None:
        """Bring a submitted part its file, or the reason why it cannot be judged."""
        if part.outcome.done():
            return
        part.frame = data
        if fault:
            self._recorder.fail(part, fault.fault, str(fault))
        else:
            self._to_inspect.put(part)

    def trigger(self, part_id: str | None = None, serial: str | None = None) -> Inspected:
        """Take a frame and inspect it. The PLC only hears of it if the station's trigger is http."""
        self._feed()
        return self.submit(self.new_part("http", part_id, serial)).outcome.result()

    def inspect(
        self, image: bytes | np.ndarray, part_id: str | None = None, serial: str | None = None
    ) -> Inspected:
        """An image from elsewhere, in the caller's thread. It is recorded, but never reaches the PLC."""
        active = self._jobs.current()
        part = Part("upload", part_id, active, math.inf, frame=image, serial=serial)
        if not self._settings.needs_release and active.lock.acquire(blocking=False):
            with suppress(PartsightError):  # the job's alarm tells of it
                try:
                    active.refresh()  # a script that has just run `partsight teach` expects its lesson
                finally:
                    active.lock.release()
        with self._uploads:
            self._judge(part)
        return part.outcome.result()

    def capture(self, new_part: bool = True) -> np.ndarray:
        """A frame to teach with or to look at. It is not a part."""
        return self._feed().capture(self.setup, new_part)

    @property
    def setup(self) -> JobSetup:
        return active.setup if (active := self._jobs.active) else JobSetup()

    def _feed(self) -> Feed:
        if not isinstance(self._camera, Feed):
            raise StationError("This station has no camera that can be asked for a frame.")
        return self._camera

    def _capture_next(self) -> None:
        with suppress(queue.Empty):
            part = self._to_capture.get(timeout=_IDLE)
            try:
                assert part.active
                part.frame = self._take_frame(part.active)
            except Exception as error:
                self._capturing = False
                self._give_up(part, error)
            else:
                with self._lock:  # the next trigger must see the part either exposing or waiting
                    self._capturing = False
                    self._to_inspect.put(part)

    def _take_frame(self, active: ActiveJob) -> np.ndarray:
        frame = self._feed().capture(active.setup, new_part=True)
        if arc := active.setup.search_arc:
            stage = self._plc if self._plc and not self._settings.line.shadow else self._feed().device.stage
            return turn_into_place(active, self._feed(), stage, frame, arc)
        return frame

    def _inspect_next(self) -> None:
        self.heartbeat += 1  # here and nowhere else, so that it stands still if this thread hangs
        self._last_beat = time.monotonic()
        with suppress(queue.Empty):
            self._judge(self._to_inspect.get(timeout=_IDLE))

    def _judge(self, part: Part) -> None:
        if (frame := part.frame) is None or part.outcome.done():
            return
        try:
            assert part.active
            in_use, on_line = part.active.in_use, part.source != "upload"
            if on_line and not in_use.may_judge:
                raise PartFault(Fault.NOT_RELEASED, in_use.notice)
            if on_line and self._is_frozen(frame):
                raise PartFault(Fault.FROZEN)
            result, fault = in_use.snapshot.inspect(frame, part.serial), Fault.NONE
            if result.verdict == "error":
                fault = Fault.INSPECTION
            elif on_line and result.verdict == "review" and result.reason in (DARK, BLANK, BLURRED):
                result, fault = (
                    as_error(result, result.reason),
                    Fault.BAD_FRAME,
                )  # PLC programs know this code
            self._recorder.finish(part, result, fault, in_use.snapshot)
        except Exception as error:
            self._give_up(part, error)

    def _is_frozen(self, frame: Frame) -> bool:
        """A watched folder makes this check itself, so that it holds across a restart."""
        if not (isinstance(self._camera, Feed) and self._camera.is_live and isinstance(frame, np.ndarray)):
            return False
        last, self._last_frame = self._last_frame, frame
        return last is not None and np.array_equal(last, frame)

    def _give_up(self, part: Part, error: Exception) -> None:
        if isinstance(error, PartFault):
            self._recorder.fail(part, error.fault, str(error))
        else:
            logging.getLogger(__name__).error("A part could not be inspected", exc_info=error)
            self._recorder.fail(part, Fault.INSPECTION, f"internal error: {error!r}")

    def _fail_late_parts(self) -> None:
        for part in self._in_flight.copy():
            if part.age <= part.deadline:
                continue
            if self.pairing and not part.name:
                self._recorder.fail(part, Fault.LOST, NO_FILE)
            else:
                is_incomplete = part.name and part.frame is None
                self._recorder.fail(
                    part, Fault.LATE, "the file was not whole in time" if is_incomplete else ""
                )
