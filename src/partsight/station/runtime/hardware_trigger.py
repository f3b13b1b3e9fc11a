"""Turning the pulses of hardware-triggered cameras into parts."""

import queue
import threading
import time
from contextlib import suppress

from partsight.station.cameras.device import Grab
from partsight.station.cameras.feed import Feed
from partsight.station.cameras.pairing import Pairing
from partsight.station.cameras.pulses import Pulse, Pulses
from partsight.station.faults import Fault, PartFault
from partsight.station.runtime.loop import Loop
from partsight.station.runtime.recorder import Recorder

_POLL = 0.02
_DROPPED = "the camera counted a frame that never came"


class HardwareTrigger:
    """A pulse is a part of its own, or goes to the part that the PLC has triggered."""

    def __init__(self, loop: Loop, feed: Feed, recorder: Recorder, skew: float) -> None:
        self._loop, self._feed, self._recorder, self._skew = loop, feed, recorder, skew
        self._grabs: queue.SimpleQueue[tuple[str, Grab, float]] = queue.SimpleQueue()
        self._pulses = Pulses(loop.cameras_in_use, skew)
        self._unanswered = 0  # triggers of the PLC that were given up since the last pulse
        for camera in feed.cameras.values():  # frames from before the start are of unknown age
            with suppress(PartFault):
                while camera.grab(0):
                    pass

    def receive(self, view: str, stopping: threading.Event) -> None:
        """Wait briefly for a frame of one camera. Each has its own thread, so that the times are true."""
        try:
            if grab := self._feed.cameras[view].grab(_POLL):
                self._grabs.put((view, grab, time.perf_counter()))
        except PartFault:  # the camera's own alarm tells of it
            stopping.wait(_POLL)

    def step(self) -> None:
        """Wait briefly for a frame, and hand on each pulse that has ended."""
        began, received = time.perf_counter(), None
        with suppress(queue.Empty):
            received = self._grabs.get(timeout=_POLL)
        if (views := self._loop.cameras_in_use) != self._pulses.views and not self._pulses.is_open:
            self._pulses = Pulses(views, self._skew)
        is_used = received and received[0] in self._pulses.views
        pairing = self._loop.pairing
        for pulse in self._pulses.add(*received) if received and is_used else self._pulses.expire(began):
            if pairing:
                self._pair(pulse, pairing)
            elif self._loop.has_job:
                self._submit(pulse)
        if pairing and not received and not self._pulses.is_open:
            self._unanswered += pairing.expire()

    def _submit(self, pulse: Pulse) -> None:
        for _ in range(pulse.lost_before):  # so that each later part keeps its number
            self._loop.submit(self._loop.new_part("camera"), PartFault(Fault.LOST, _DROPPED))
        part = self._loop.new_part("camera")
        part.triggered = pulse.noticed
        self._loop.deliver(self._loop.submit(part), pulse.frames, _lost(pulse.problem))

    def _pair(self, pulse: Pulse, pairing: Pairing) -> None:
        """Give a pulse to its trigger. It is only judged if the camera has counted as many as the PLC."""
        uncounted, self._unanswered = self._unanswered - pulse.lost_before, 0
        for _ in range(-uncounted):
            if dropped := pairing.part_for(pulse.noticed):
                self._recorder.fail(dropped, Fault.LOST, _DROPPED)
        if not (part := pairing.part_for(pulse.noticed)):
            self._recorder.fail(self._loop.new_part("camera"), Fault.LOST, "a frame came without a trigger")
            return
        doubt = "the frame may be that of an earlier trigger" if uncounted > 0 else ""
        self._loop.deliver(part, pulse.frames, _lost(pulse.problem or doubt))


def _lost(problem: str) -> PartFault | None:
    return PartFault(Fault.LOST, problem) if problem else None
