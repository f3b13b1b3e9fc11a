"""A station's cameras, one for each view, which take their frames at once."""

import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from typing import Self

import numpy as np

from partsight.pipeline.capture import about, is_one_for_one
from partsight.result import MAIN_VIEW
from partsight.station.cameras.camera import Camera
from partsight.station.cameras.device import Device
from partsight.station.cameras.settings import CameraSettings, CameraSetup, JobSetup
from partsight.station.cameras.views import view_problem
from partsight.station.faults import Fault, NotFound, PartFault

Pixels = dict[str, np.ndarray]  # by view


class Feed:
    """With a hardware trigger no frame can be asked for, so a capture gives those of the last pulse."""

    def __init__(self, cameras: Mapping[str, Camera], has_hardware_trigger: bool = False) -> None:
        self.cameras, self.views, self.has_hardware_trigger = cameras, list(cameras), has_hardware_trigger
        self._capturing = threading.Lock()
        self._last_judged: Pixels = {}

    @classmethod
    def of(cls, settings: Mapping[str, CameraSettings], devices: Mapping[str, Device] | None = None) -> Self:
        """Return the cameras of these tables, not yet opened. `devices` take the place of their drivers."""
        views, cameras = list({**settings, **(devices or {})}), dict[str, Camera]()
        for view in views:
            table = settings.get(view) or CameraSettings(kind="given")
            device = (devices or {}).get(view) or table.device([other.device for other in cameras.values()])
            cameras[view] = Camera(device, table.strips, table.is_live, about(view, views))
        return cls(cameras, any(table.own_trigger == "camera" for table in settings.values()))

    @property
    def device(self) -> Device:
        """The driver of the first camera."""
        return self.cameras[self.views[0]].device

    @property
    def problem(self) -> str:
        """Why one of the cameras gives no frames, or "" while all work."""
        return next((camera.problem for camera in self.cameras.values() if camera.problem), "")

    def problem_for(self, views: Sequence[str], setup: JobSetup) -> str:
        """Return why a job with these views gets no frames. A camera that it does not use may be lost."""
        if problem := view_problem(self.views, views, setup):
            return problem
        return next(filter(None, (self.cameras[view].problem for view in self.serving(views))), "")

    def serving(self, views: Sequence[str]) -> list[str]:
        """Return the name of the camera for each of a job's views. Raise if there is none."""
        if is_one_for_one(self.views, views):
            return self.views
        if unknown := [view for view in views if view not in self.cameras]:
            raise NotFound(f"There is no camera for the view {unknown[0]!r}, only {', '.join(self.views)}.")
        return list(views)

    def capture(self, setup: JobSetup, new_part: bool = False, view: str | None = None) -> np.ndarray:
        """Return a frame of one view, by default the first."""
        return next(iter(self.capture_all(setup, new_part, [(view or self.views[0]).casefold()]).values()))

    def capture_all(
        self,
        setup: JobSetup,
        new_part: bool = False,
        views: Sequence[str] | None = None,
        on_frame: Callable[[str, np.ndarray], None] = lambda *_: None,
    ) -> Pixels:
        """Return a frame of each view, by default of all, exposed at once. `on_frame` hears of each."""
        names = self.serving(views or self.views)
        if self.has_hardware_trigger:
            return {view: self.cameras[view].last_grabbed(self.setup_of(view, setup)) for view in names}

        def take(view: str) -> np.ndarray:
            on_frame(view, frame := self.cameras[view].capture(self.setup_of(view, setup)))
            return frame

        if problem := next(filter(None, (self.cameras[view].problem for view in names)), ""):
            raise PartFault(Fault.CAMERA, problem)
        with self._capturing:  # so that all views show the same simulated part
            for camera in self.cameras.values() if new_part else ():
                if not camera.problem:
                    camera.next_part()
            others = {view: _in_thread(take, view) for view in names[1:]}
            return {names[0]: take(names[0])} | {view: frame.result() for view, frame in others.items()}

    def frozen(self, frames: Pixels) -> PartFault | None:
        """Return a fault if a live camera has given the same frame as for the part before."""
        last, self._last_judged = self._last_judged, self._last_judged | frames
        for view, frame in frames.items():
            if self.cameras[view].is_live and view in last and np.array_equal(last[view], frame):
                return PartFault(Fault.FROZEN, about(view, self.views) + Fault.FROZEN.text)
        return None

    def maintain(self, setup: JobSetup, view: str | None = None) -> None:
        """Open one camera or all, where they are lost, and set them up for a job. Raise the first fault."""
        faults = []
        for name in [view] if view else self.views:
            try:
                self.cameras[name].maintain(self.setup_of(name, setup))
            except PartFault as fault:
                faults.append(fault)
        if faults:
            raise faults[0]

    def close(self) -> None:
        """Let go of all the cameras."""
        for camera in self.cameras.values():
            camera.close()

    def setup_of(self, view: str, setup: JobSetup) -> CameraSetup:
        """Return what a job sets on the camera of this view."""
        named = list(setup.cameras or [MAIN_VIEW])
        return setup.of_view(named[0] if is_one_for_one(self.views, named) else view)


def _in_thread(take: Callable[[str], np.ndarray], view: str) -> Future[np.ndarray]:
    """Unlike an executor's threads, this one does not keep the process alive if a driver hangs."""
    frame: Future[np.ndarray] = Future()

    def run() -> None:
        try:
            frame.set_result(take(view))
        except Exception as error:
            frame.set_exception(error)

    threading.Thread(target=run, name=f"capture {view}", daemon=True).start()
    return frame
