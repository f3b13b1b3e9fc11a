"""The handshake with the PLC. Modbus and OPC UA only carry its signals."""

import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from partsight.errors import PartsightError
from partsight.station.accounts.access import Person
from partsight.station.faults import Fault, PartFault
from partsight.station.jobs.catalog import Catalog
from partsight.station.links.signals import COMMAND_BITS, VERDICT_CODES, Commands, Report, Status
from partsight.station.runtime.alarms import Alarms
from partsight.station.runtime.loop import Loop
from partsight.station.runtime.recorder import Part
from partsight.station.settings import StationSettings

BUFFERED_RESULTS = 16
PLC = Person("(PLC)", "operator")


class Handshake:
    """Also the `Stage` of an active search: the PLC turns the part."""

    def __init__(
        self,
        settings: StationSettings,
        loop: Loop,
        jobs: Catalog,
        alarms: Alarms,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._settings, self._loop, self._jobs = settings, loop, jobs
        self._alarms, self._clock = alarms, clock
        self._changed = threading.Condition()
        self._commands = Commands()
        self._results: deque[tuple[int, Part]] = deque()
        self._heard: float | None = None
        # A trigger that is high from before a restart belongs to a part that has long gone.
        self._armed = settings.trigger != "plc"
        self._overrun = self._job_changing = self._job_failed = self._job_ack = False
        self._rotation: float | None = None
        self._wanted_job = 0
        self.on_change: Callable[[], None] = lambda: None
        """For a link that has to push its values."""

    @property
    def connected(self) -> bool:
        timeout = self._settings.line.plc_timeout_ms / 1000
        return self._heard is not None and self._clock() - self._heard <= timeout

    def write(self, **values: Any) -> None:
        """Some of the `Commands`. What comes in one call takes effect together."""
        with self._changed:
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
                part, refusal = self._loop.new_part("plc", str(now.part_id)), self._refusal_of_trigger()
                buffered = self._buffer(now.part_id, part)
                self._loop.submit(part, refusal if buffered else PartFault(Fault.OVERRUN))
            self._armed |= "trigger" in values and not now.trigger
            self._changed.notify_all()
        self.on_change()

    def read(self) -> Status:
        """One consistent view."""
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
                heartbeat=self._loop.heartbeat % 2**16,
                error_code=hindrance.fault if hindrance else Fault.NONE,
                active_job=(active.setup.number or 0) if active else 0,
                results_waiting=len(self._results),
                rotate_degrees=self._rotation or 0.0,
                report=report or Report(),
            )

    def offer(self, part: Part) -> PartFault | None:
        """Queue a part that the PLC did not trigger under its number, and return any reason to refuse it."""
        with self._changed:
            # Results kept for an absent PLC would be taken for those of later parts.
            if self.connected and not self._buffer((part.number or 0) % 2**32, part):
                return PartFault(Fault.OVERRUN)
            return self.hindrance()

    def turn(self, degrees: float) -> None:
        with self._changed:
            try:
                self._await(lambda: not self._commands.rotate_done)
                self._rotation = degrees
                self.on_change()
                self._await(lambda: self._commands.rotate_done)
            finally:
                self._rotation = None
                self.on_change()

    def _await(self, condition: Callable[[], bool]) -> None:
        while not (self._loop.busy and condition()):
            if not self._loop.busy:  # the part's deadline has passed, and it may have moved on
                raise PartFault(Fault.SEARCH, "the PLC did not turn the part in time")
            self._changed.wait(0.02)

    def _buffer(self, part_id: int, part: Part) -> bool:
        if len(self._results) >= BUFFERED_RESULTS:
            self._overrun = True
            return False
        self._results.append((part_id, part))
        part.outcome.add_done_callback(lambda _: self._finished(part))
        return True

    def _finished(self, part: Part) -> None:
        if part.outcome.result().record.fault == Fault.OVERRUN:
            self._overrun = True
        self.on_change()

    def _head(self) -> Report | None:
        """Results leave in the order of their triggers."""
        if not self._results or not (part := self._results[0][1]).outcome.done():
            return None
        number = part.active.setup.number if part.active else None
        return Report.of(part.outcome.result(), self._results[0][0], number or 0)

    def hindrance(self) -> PartFault | None:
        if not (self.connected and self._armed):
            return PartFault(Fault.PLC_SILENT)
        if self._job_changing:
            return PartFault(Fault.CHANGING_JOB)
        if self._job_failed:  # the line now carries another product than the old job knows
            return PartFault(Fault.JOB_CHANGE_FAILED)
        return self._loop.hindrance()

    def _refusal_of_trigger(self) -> PartFault | None:
        return self.hindrance() if self._settings.trigger == "plc" else PartFault(Fault.WRONG_TRIGGER)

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
        self.on_change()
