"""From trigger to result. Frames are taken, judged and timed by three threads, so none holds up another."""

import itertools
import logging
import math
import os
import queue
import threading
import time
from collections.abc import Mapping
from concurrent.futures import wait
from contextlib import suppress
from typing import Any, Protocol
from weakref import WeakSet

import numpy as np

from partsight.devices import Stage
from partsight.errors import PartsightError
from partsight.pipeline.capture import about, is_one_for_one
from partsight.pipeline.limits import BLANK, BLURRED, DARK
from partsight.result import MAIN_VIEW
from partsight.sense.backbones.runtime import with_priority
from partsight.station.cameras.feed import Feed, Pixels
from partsight.station.cameras.folder.watched import WatchedFolder
from partsight.station.cameras.pairing import Pairing
from partsight.station.cameras.settings import JobSetup
from partsight.station.faults import Fault, PartFault, StationError
from partsight.station.jobs.catalog import Catalog
from partsight.station.runtime.camera_hold import CameraHold
from partsight.station.runtime.frames import Frames
from partsight.station.runtime.recorder import Inspected, Part, Recorder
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
    """Gives every trigger exactly one result, by its deadline at the latest."""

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
        self._serial_is_suggested: WeakSet[Part] = WeakSet()
        self._asks_for_frames = isinstance(camera, Feed) and not camera.has_hardware_trigger
        self.pairing: Pairing | None = None
        """Only where the PLC triggers cameras whose images come by themselves."""
        if settings.trigger == "plc" and not self._asks_for_frames:
            timeout = max(table.timeout_ms for table in settings.views.values()) / 1000
            noun = "frame" if isinstance(camera, Feed) else "file"
            self.pairing = Pairing(recorder, noun, timeout, self._deadline)
        self.heartbeat, self._last_beat = 0, time.perf_counter()
        self._plc: PlcSide | None = None
        self.hold = CameraHold(self._feed, jobs, self._wait_for_parts)

    def start(self, workers: Workers, plc: PlcSide | None = None) -> None:
        """Start the three threads."""
        self._plc = plc
        self._running, self._last_beat = True, time.perf_counter()
        workers.repeat("capture", self._capture_next)
        workers.repeat("inspection", self._inspect_next)
        workers.repeat("deadlines", self._fail_late_parts, pause=min(_IDLE, self._deadline / 20))

    def stop(self) -> None:
        """Refuse new parts, and give those in flight their time to finish."""
        with self._lock:
            self._running = False
            parts = list(self._in_flight)
        for part in parts:
            with suppress(TimeoutError):
                part.outcome.result(max(0, min(part.deadline, 5) - part.age))
            self._recorder.fail(part, Fault.STOPPING)

    @property
    def is_alive(self) -> bool:
        """Whether the inspection thread has moved lately."""
        return self._running and time.perf_counter() - self._last_beat < max(10, self._deadline)

    @property
    def busy(self) -> bool:
        """Whether a part is waiting for its result."""
        return bool(self._in_flight)

    @property
    def exposing(self) -> bool:
        """Whether a trigger is waiting for its frames, or for its first file."""
        return self.pairing.is_waiting if self.pairing else self._capturing

    @property
    def has_room(self) -> bool:
        """Whether another trigger would be no overrun."""
        return not self.exposing and self._to_inspect.qsize() < self._settings.line.backlog

    @property
    def has_job(self) -> bool:
        """Whether a job is active. A station without one has no line yet, and does not trigger itself."""
        return self._jobs.active is not None

    @property
    def cameras_in_use(self) -> list[str]:
        """The views whose cameras the active job needs, or all of them if it does not fit the station."""
        cameras = list(self._camera.views) if self._camera else []
        views = active.in_use.snapshot.views if (active := self._jobs.active) else cameras
        return list(views) if set(views) <= set(cameras) else cameras

    def hindrance(self) -> PartFault | None:
        """Return why no part could be judged now."""
        active = self._jobs.active
        if not self._running:
            return PartFault(Fault.STOPPING)
        if self._jobs.changing:
            return PartFault(Fault.CHANGING_JOB)
        if holder := self.hold.holder:
            return PartFault(Fault.CHANGING_JOB, f"{holder} has taken the camera to set it up")
        if not active:
            return PartFault(Fault.NO_JOB)
        if not (in_use := active.in_use).may_judge:
            return PartFault(Fault.NOT_RELEASED, in_use.notice)
        if self._recorder.disk_failing:
            return PartFault(Fault.DISK)
        if self._camera and (problem := self._camera.problem_for(in_use.snapshot.views, active.setup)):
            return PartFault(Fault.CAMERA, problem)
        return self.pairing.hindrance() if self.pairing else None

    def new_part(self, source: str, part_id: str | None = None, serial: str | None = None) -> Part:
        """Return a part whose deadline starts now. `source` names its trigger."""
        return Part(source, part_id, self._jobs.active, self._deadline, serial=serial)

    def submit(self, part: Part, refusal: PartFault | None = None) -> Part:
        """Take on a part without waiting, and return it. Its `outcome` always comes.

        If it has no frames yet, the cameras are asked for them. Those that come by themselves, or from the
        watch for motion, follow through `deliver`.
        """
        if part.source == self._settings.trigger != "plc":
            with self._numbering:
                self.number(part)
                refusal = (self._plc.offer(part) if self._plc else None) or refusal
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
                elif self._asks_for_frames and part.source != "motion":
                    self._capturing = True
                    self._to_capture.put(part)
        if refusal:
            self._recorder.fail(part, refusal.fault, str(refusal))
        return part

    def number(self, part: Part) -> None:
        """Give a part the next number of this run."""
        part.number = next(self._numbers)

    def suggest_serial(self, part: Part, serial: str | None) -> None:
        """Give a part a serial that counts only if neither its trigger nor a code on it gives one."""
        if not part.serial:
            part.serial = serial
            self._serial_is_suggested.add(part)

    def deliver(self, part: Part, frames: Mapping[str, Any], fault: PartFault | None = None) -> None:
        """Bring a submitted part its frames by view, and perhaps a reason why it cannot be judged."""
        if not fault and isinstance(self._camera, Feed):  # a watched folder checks this itself
            fault = self._camera.frozen(dict(frames))
        self._hand_on(part, frames, fault)

    def trigger(self, part_id: str | None = None, serial: str | None = None) -> Inspected:
        """Take a frame and inspect it. The PLC only hears of it if the station's trigger is http."""
        if self._feed().has_hardware_trigger:
            raise StationError(
                "The camera has a hardware trigger, so only a pulse on its input takes a frame."
            )
        return self.submit(self.new_part("http", part_id, serial)).outcome.result()

    def inspect(self, image: Frames, part_id: str | None = None, serial: str | None = None) -> Inspected:
        """Inspect an upload in the caller's thread. It is recorded, but never reaches the PLC."""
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

    def capture(self, new_part: bool = True, view: str | None = None) -> np.ndarray:
        """Return a frame of one view, by default the job's first, to teach with or look at. It is no part."""
        return self._feed().capture(self.setup, new_part, view or self.cameras_in_use[0])

    def capture_all(self, new_part: bool = True) -> Pixels:
        """Return a frame of each of the station's views, exposed at once. They are no part."""
        return self._feed().capture_all(self.setup, new_part)

    @property
    def setup(self) -> JobSetup:
        """The active job's setup.toml."""
        return active.setup if (active := self._jobs.active) else JobSetup()

    def _feed(self) -> Feed:
        if not isinstance(self._camera, Feed):
            raise StationError("This station has no camera that can be asked for a frame.")
        return self._camera

    def _wait_for_parts(self) -> None:
        with self._lock:
            outcomes = [part.outcome for part in self._in_flight.copy()]
        wait(outcomes)

    def _hand_on(self, part: Part, frames: Mapping[str, Any], fault: PartFault | None = None) -> None:
        if part.outcome.done():
            return
        if frames:
            # The job may just have changed, so a frame keeps its view's name unless that is the one wanted.
            views = _views_of(part)
            is_only = is_one_for_one(frames, views) or (len(views) == 1 and list(frames) == views)
            part.frame = next(iter(frames.values())) if is_only else dict(frames)
        if fault:
            self._recorder.fail(part, fault.fault, str(fault))
        else:
            self._to_inspect.put(part)

    def _capture_next(self) -> None:
        with suppress(queue.Empty):
            part = self._to_capture.get(timeout=_IDLE)
            try:
                frames = self._take_frames(part)
            except Exception as error:
                self._capturing = False  # first, as the next trigger may follow the result at once
                self._give_up(part, error)
            else:
                fault = self._feed().frozen(frames)
                with self._lock:  # the next trigger must see the part either exposing or waiting
                    self._capturing = False
                    if not fault:
                        self._hand_on(part, frames)
                if fault:
                    self._hand_on(part, frames, fault)

    def _take_frames(self, part: Part) -> Pixels:
        assert part.active
        feed, setup, taken = self._feed(), part.active.setup, dict[str, np.ndarray]()

        def note(view: str, frame: np.ndarray) -> None:  # so that a late part can name the view it lacks
            with self._lock:
                taken[view] = frame
                if len(taken) < len(_views_of(part)):
                    part.frame = dict(taken)

        frames = feed.capture_all(setup, True, _views_of(part), note)
        if arc := setup.search_arc:
            stage = self._plc if self._plc and not self._settings.line.shadow else feed.device.stage
            return turn_into_place(part.active, feed, stage, frames, arc)
        return frames

    def _inspect_next(self) -> None:
        self.heartbeat += 1  # here and nowhere else, so that it stands still if this thread hangs
        self._last_beat = time.perf_counter()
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
            serial = None if part in self._serial_is_suggested else part.serial
            with with_priority():
                result, fault = in_use.snapshot.inspect(frame, serial), Fault.NONE
            part.serial = result.serial or part.serial
            if result.verdict == "error":
                fault = Fault.INSPECTION
            elif on_line and result.verdict == "review" and result.reason in (DARK, BLANK, BLURRED):
                view = next((task.view for task in result.tasks if task.reason == result.reason), None)
                reason = about(view or MAIN_VIEW, in_use.snapshot.views) + result.reason
                result, fault = result.as_error(reason), Fault.BAD_FRAME  # PLC programs know this code
            self._recorder.finish(part, result, fault, in_use.snapshot)
        except Exception as error:
            self._give_up(part, error)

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
            if self.pairing and self.pairing.awaits(part):
                self._recorder.fail(part, Fault.LOST, self.pairing.nothing_came)
            else:
                self._recorder.fail(part, Fault.LATE, _what_is_late(part))


def _views_of(part: Part) -> list[str]:
    return part.active.in_use.snapshot.views if part.active else []


def _what_is_late(part: Part) -> str:
    frames, views = part.frame, _views_of(part)
    taken = frames if isinstance(frames, dict) else {}
    if len(views) > 1 and (missing := [view for view in views if view not in taken]):
        return f"the view {missing[0]} did not come in time"
    return "the file was not whole in time" if part.name and frames is None else ""
