"""Turning the files of watched folders into parts. The files of a part's views go together by name."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field

from partsight.pipeline.capture import about, serial_from_name
from partsight.result import MAIN_VIEW
from partsight.station.cameras.folder.arrival import Arrival
from partsight.station.cameras.folder.watched import WatchedFolder
from partsight.station.faults import Fault, PartFault
from partsight.station.runtime.alarms import Alarms
from partsight.station.runtime.loop import Loop
from partsight.station.runtime.recorder import Part, Recorder
from partsight.station.settings import StationSettings

_MOST_WAITING = 32  # parts that lack a view, where no PLC counts on the others
_MOST_REMEMBERED = 10_000
_UNWATCHED = "the file came while the station was not watching"
_NAME_REUSED = "the part before had the same file names, so their views may be mixed up"


@dataclass(eq=False)
class _Capture:
    part: Part
    views: Sequence[str]
    began: float = field(default_factory=time.perf_counter)
    files: dict[str, Arrival] = field(default_factory=dict)
    is_delivered: bool = False

    @property
    def missing(self) -> list[str]:
        return [view for view in self.views if view not in self.files]


class FileTrigger:
    """A part's first file triggers it, or goes to the part that the PLC has triggered."""

    def __init__(
        self, loop: Loop, folder: WatchedFolder, recorder: Recorder, alarms: Alarms, settings: StationSettings
    ) -> None:
        self._loop, self._folder, self._recorder, self._alarms = loop, folder, recorder, alarms
        self._has_plc, self._is_timed = settings.has_plc, settings.line.deadline_ms is not None
        self._most_at_once = settings.line.backlog if self._is_timed else 1
        self._captures: list[_Capture] = []
        self._waiting: dict[str, _Capture] = {}  # those that lack a view, by name
        self._ended: dict[
            str, tuple[float, list[str]]
        ] = {}  # by name: when it began, and the views it lacked
        self._spare: list[Arrival] = []  # of a view that the job does not judge, or too late for their part

    def step(self) -> None:
        """Wait briefly for changes in the folders, and act on them."""
        self._folder.update()
        for capture in list(self._captures):
            self._advance(capture)
        # Under a deadline, a file that stalls gets its place now, so that those behind it can go on.
        while self._may_take() and (arrival := self._folder.take(stalled_too=self._is_timed)):
            if placed := self._place(arrival):
                self._advance(placed)
            else:
                self._spare.append(arrival)
        for arrival in [spare for spare in self._spare if spare.is_done]:
            self._spare.remove(arrival)
            self._folder.forget(arrival)
        for name, capture in list(self._waiting.items()):
            if time.perf_counter() - capture.began > self._folder.timeout and not self._folder.bring_forward(
                {name}
            ):
                self._stop_waiting(name)
        if (pairing := self._loop.pairing) and not self._folder.has_new_files:
            pairing.expire()
        if not self._loop.busy and not self._recorder.disk_failing and (old := self._folder.take_skipped()):
            self._record_unwatched(old)

    def _may_take(self) -> bool:
        """A file can wait, unless a part or a PLC is counting on it."""
        if (self._waiting and self._folder.bring_forward(self._waiting)) or self._has_plc:
            return True
        has_room = len(self._captures) - len(self._waiting) < self._most_at_once
        return has_room and len(self._waiting) < _MOST_WAITING and not self._loop.hindrance()

    def _place(self, arrival: Arrival) -> _Capture | None:
        """Return the capture that a file has joined or begun, or None if no part needs it."""
        (view, name), views = self._folder.layout.view_and_part(arrival.path), self._loop.cameras_in_use
        if view is None:
            problem = f"the file's name has none of the views {', '.join(self._folder.views)}"
            return self._begin(arrival, MAIN_VIEW, [MAIN_VIEW], arrival.name, problem)
        if view not in views:
            return None
        if len(views) == 1:
            return self._begin(arrival, view, views, arrival.name)
        if (capture := self._waiting.get(name)) and view in capture.missing:
            capture.files[view] = arrival
        else:
            if capture:
                self._stop_waiting(name)
            began, lacked = self._ended.get(name, (None, []))
            if view in lacked and not arrival.earlier:
                lacked.remove(view)
                return None
            is_reused = began is not None and time.perf_counter() - began < self._folder.timeout
            id, problem = serial_from_name(arrival.name, view) or name, _NAME_REUSED if is_reused else ""
            capture = self._waiting[name] = self._begin(arrival, view, views, id, problem)
        if not capture.missing:
            self._stop_waiting(name)
        return capture

    def _begin(
        self, arrival: Arrival, view: str, views: Sequence[str], id: str, problem: str = ""
    ) -> _Capture:
        own, pairing = self._loop.new_part("folder", id), self._loop.pairing
        part = (pairing.part_for(arrival.noticed) if pairing else None) or own
        self._name(part, arrival, view)
        if pairing:
            self._loop.number(part)
            problem = "the file came without a trigger" if part is own else problem
        else:
            if self._is_timed and not arrival.was_waiting:
                part.triggered = arrival.earliest
            self._loop.submit(part)
        if problem:
            self._recorder.fail(part, Fault.LOST, problem)
        self._captures.append(capture := _Capture(part, views, files={view: arrival}))
        return capture

    def _advance(self, capture: _Capture) -> None:
        part, files = capture.part, capture.files
        done = {view: files[view] for view in capture.views if view in files and files[view].is_done}
        if not (capture.is_delivered or part.outcome.done()):
            first = next(iter(files.values()))
            part.name, part.file = first.name, first.as_seen
            frames = {view: arrival.contents.data for view, arrival in done.items() if arrival.contents}
            faults = [
                PartFault(arrival.fault.fault, about(view, capture.views) + str(arrival.fault))
                for view, arrival in done.items()
                if arrival.fault
            ]
            capture.is_delivered = bool(faults) or len(done) == len(capture.views)
            if capture.is_delivered:
                self._loop.deliver(part, frames, faults[0] if faults else None)
            else:
                part.frame = frames or None
        if len(done) == len(files) and part.outcome.done() and capture not in self._waiting.values():
            self._captures.remove(capture)
            for arrival in files.values():
                self._folder.forget(arrival)
            if len(files) > 1:  # only the first was written down with the result
                self._folder.flush()

    def _stop_waiting(self, name: str) -> None:
        capture = self._waiting.pop(name)
        self._remember(name, capture.began, missing := capture.missing)
        if missing:
            self._recorder.fail(capture.part, Fault.LOST, f"the view {missing[0]} is missing: no file came")

    def _remember(self, name: str, began: float, lacking: list[str]) -> None:
        self._ended.pop(name, None)
        self._ended[name] = began, list(lacking)
        if len(self._ended) > _MOST_REMEMBERED:
            del self._ended[next(iter(self._ended))]

    def _record_unwatched(self, arrival: Arrival) -> None:
        """Its part has long gone by, and the PLC would take a result for that of the next part."""
        view, name = self._folder.layout.view_and_part(arrival.path)
        if view in (lacked := self._ended.get(name, (0, []))[1]):
            lacked.remove(view)
            return
        self._remember(name, 0, [other for other in self._folder.views if other != view])
        self._name(part := self._loop.new_part("backlog", arrival.name), arrival, view or MAIN_VIEW)
        self._recorder.fail(part, Fault.LATE, _UNWATCHED)
        self._alarms.ring("lost part", f"Part {arrival.name}: {_UNWATCHED}.")

    def _name(self, part: Part, arrival: Arrival, view: str) -> None:
        part.name, part.file = arrival.name, arrival.as_seen
        self._loop.suggest_serial(part, serial_from_name(arrival.name, view))
