"""The handshake with the PLC. A link only carries its signals."""

import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from partsight.errors import PartsightError
from partsight.pipeline.capture import clean_serial
from partsight.station.accounts.access import Person
from partsight.station.faults import Fault, PartFault
from partsight.station.jobs.catalog import Catalog
from partsight.station.links.signals import COMMAND_BITS, NO_REPORT, VERDICT_CODES, Commands, Report, Status
from partsight.station.runtime.alarms import Alarms
from partsight.station.runtime.loop import Loop
from partsight.station.runtime.recorder import Part
from partsight.station.settings import StationSettings

BUFFERED_RESULTS = 16
PLC = Person("(PLC)", "operator")
_LINK_ALARM = "PLC link"


@dataclass
class _Queued:
    part_id: int
    part: Part

    @cached_property
    def report(self) -> Report:
        number = self.part.active.setup.number if self.part.active else None
        return Report.of(self.part.outcome.result(), self.part_id, number or 0, self.part.serial)


class Handshake:
    """Turns the PLC's commands into parts, and queues their results. It is an active search's `Stage`."""

    def __init__(
        self,
        settings: StationSettings,
        loop: Loop,
        jobs: Catalog,
        alarms: Alarms,
        clock: Callable[[], float] = time.perf_counter,
    ) -> None:
        self._settings, self._loop, self._jobs = settings, loop, jobs
        self._alarms, self._clock = alarms, clock
        self._changed = threading.Condition()
        self._commands = Commands()
        self._results: deque[_Queued] = deque()
        self._heard: float | None = None
        # A trigger that is high from before a restart belongs to a part that has long gone.
        self._armed = settings.trigger != "plc"
        self._overrun = self._job_changing = self._job_failed = self._job_ack = False
        self._rotation: float | None = None
        self._wanted_job = 0
        self._subscribers: list[Callable[[], None]] = []
        self._link_problem = ""

    @property
    def connected(self) -> bool:
        """Return whether the PLC's heartbeat has changed within its timeout."""
        timeout = self._settings.line.plc_timeout_ms / 1000
        return self._heard is not None and self._clock() - self._heard <= timeout

    def subscribe(self, callback: Callable[[], None]) -> Callable[[], None]:
        """Call `callback` after a command, a result or a request, and return a function that ends this.

        It is called from any thread, and must not wait. Signals such as the heartbeat change without it.
        """
        self._subscribers.append(callback)
        return lambda: self._subscribers.remove(callback)

    def write(self, **values: Any) -> None:
        """Take some of the `Commands`. What comes in one call takes effect together."""
        with self._changed:
            was_connected = self.connected
            before, now = self._commands, replace(self._commands, **values)
            self._commands = now
            rose = {name for name in COMMAND_BITS if getattr(now, name) and not getattr(before, name)}
            if now.heartbeat != before.heartbeat:
                self._heard = self._clock()
            if "reset" in rose:
                self._results.clear()
                self._overrun = self._job_failed = False
            if "result_ack" in rose and self._head():
                self._results.popleft()
            if "job_change" in rose:
                self._begin_job_change(now.job_number)
            self._job_ack &= now.job_change
            if "trigger" in rose:
                self._trigger(now, was_connected)
            self._armed |= "trigger" in values and not now.trigger
            self._changed.notify_all()
        self._notify()

    def lose(self, problem: str) -> None:
        """Raise the alarm for a lost connection, and drop the results that wait, as their parts move on."""
        with self._changed:
            self._link_problem, self._heard = problem, None
            self._results.clear()
        self._alarms.set(_LINK_ALARM, problem)

    def regain(self) -> None:
        """Clear the alarm that `lose` raised."""
        self._link_problem = ""
        self._alarms.set(_LINK_ALARM, "")

    def read(self) -> Status:
        """Return all of the station's signals as they are at one instant."""
        with self._changed:
            report = None if self._commands.result_ack else self._head()
            hindrance, active = self.hindrance(), self._jobs.active
            return Status(
                ready=not hindrance and self._loop.has_room and len(self._results) < BUFFERED_RESULTS,
                trigger_ack=self._commands.trigger,
                exposing=self._loop.exposing,
                busy=self._loop.busy,
                result_valid=report is not None,
                passed=report is not None and report.verdict == VERDICT_CODES["pass"],
                overrun=self._overrun,
                job_ack=self._job_ack,
                rotate_request=self._rotation is not None,
                alarm=bool(self._alarms.standing()),
                shadow=self._settings.line.shadow,
                reset_ack=self._commands.reset,
                heartbeat=self._loop.heartbeat % 2**16,
                error_code=hindrance.fault if hindrance else Fault.NONE,
                active_job=(active.setup.number or 0) if active else 0,
                results_waiting=len(self._results),
                rotate_degrees=self._rotation or 0.0,
                report=report or NO_REPORT,
            )

    def offer(self, part: Part) -> PartFault | None:
        """Queue a part that the PLC did not trigger under its number, and return any reason to refuse it."""
        with self._changed:
            # Results kept for an absent PLC would be taken for those of later parts.
            if self.connected and not self._buffer((part.number or 0) % 2**32, part):
                return PartFault(Fault.OVERRUN)
            return self.hindrance()

    def turn(self, degrees: float) -> None:
        """Ask the PLC to turn the part, and return when it has."""
        with self._changed:
            try:
                self._await(lambda: not self._commands.rotate_done)
                self._rotation = degrees
                self._notify()
                self._await(lambda: self._commands.rotate_done)
            finally:
                self._rotation = None
                self._notify()

    def _notify(self) -> None:
        for callback in self._subscribers.copy():
            callback()

    def _trigger(self, commands: Commands, was_connected: bool) -> None:
        serial, refusal = None, self._refusal_of_trigger(was_connected)
        try:
            serial = clean_serial(commands.serial)
        except PartsightError as error:
            refusal = refusal or PartFault(Fault.INSPECTION, f"the PLC sent a bad serial. {error}")
        part = self._loop.new_part("plc", str(commands.part_id), serial)
        self._loop.submit(part, refusal if self._buffer(commands.part_id, part) else PartFault(Fault.OVERRUN))

    def _await(self, condition: Callable[[], bool]) -> None:
        while not (self._loop.busy and condition()):
            if not self._loop.busy:  # the part's deadline has passed, and it may have moved on
                raise PartFault(Fault.SEARCH, "the PLC did not turn the part in time")
            self._changed.wait(0.02)

    def _buffer(self, part_id: int, part: Part) -> bool:
        if len(self._results) >= BUFFERED_RESULTS:
            self._overrun = True
            return False
        self._results.append(_Queued(part_id, part))
        part.outcome.add_done_callback(lambda _: self._finished(part))
        return True

    def _finished(self, part: Part) -> None:
        if part.outcome.result().record.fault == Fault.OVERRUN:
            self._overrun = True
        self._notify()

    def _head(self) -> Report | None:
        """Return the oldest trigger's result if it has come, so that results leave in order."""
        return self._results[0].report if self._results and self._results[0].part.outcome.done() else None

    def hindrance(self) -> PartFault | None:
        """Return why no part could be judged now, or None."""
        if not (self.connected and self._armed):
            return PartFault(Fault.PLC_SILENT, self._link_problem)
        if self._job_changing:
            return PartFault(Fault.CHANGING_JOB)
        if self._job_failed:  # the line now carries another product than the old job knows
            return PartFault(Fault.JOB_CHANGE_FAILED)
        return self._loop.hindrance()

    def _refusal_of_trigger(self, was_connected: bool) -> PartFault | None:
        if self._settings.trigger != "plc":
            return PartFault(Fault.WRONG_TRIGGER)
        # A trigger that ends a silence may have risen long ago, with another part in front of the camera.
        return self.hindrance() if was_connected else PartFault(Fault.PLC_SILENT)

    def _begin_job_change(self, number: int) -> None:
        self._wanted_job = number
        if not self._job_changing:
            self._job_changing = True
            threading.Thread(target=self._change_job, name="job change", daemon=True).start()

    def _change_job(self) -> None:
        while True:
            number, problem = self._wanted_job, ""
            try:
                self._jobs.switch(PLC, number)
            except Exception as error:
                problem = str(error) if isinstance(error, PartsightError) else repr(error)
            self._alarms.set("job change", problem)
            with self._changed:
                if number == self._wanted_job:  # or the PLC has asked again meanwhile
                    self._job_changing, self._job_failed = False, bool(problem)
                    self._job_ack = self._commands.job_change
                    break
        self._notify()
