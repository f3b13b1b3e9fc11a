"""The Camera page: a live picture with its meters, and a job's camera settings."""

import asyncio
import time
from functools import partial
from typing import Literal

from fastapi import Request
from nicegui import run, ui

from partsight.result import Box
from partsight.screen.camera.form import CameraForm
from partsight.screen.camera.viewfinder import Reading, Viewfinder, live_picture_of, read_meters
from partsight.screen.session import PageSession, sentence
from partsight.screen.widgets import (
    address_of,
    ask_first,
    button,
    card,
    group,
    link_button,
    nothing_here,
    set_class,
    text,
    toggle,
    when,
)
from partsight.screen.wording import plain
from partsight.station.accounts.access import Person
from partsight.station.runtime.camera_hold import Lease

Tool = Literal["focus", "region"]
_REFRESH_SECONDS = 0.35
_SECONDS_A_LINES_FRAME = 1.0  # a browser may share the station's cores
_LIVE_SECONDS = 3
_HINTS: dict[Tool | None, str] = {
    "focus": "Drag a box around an edge or a mark that has to be sharp",
    "region": "Drag a box around all that the job has to see",
    None: "",
}


async def show(session: PageSession, request: Request) -> None:
    """Build the page for the `job` in the address, or else for the one on the line, if there is one."""
    station, named = session.station, request.query_params.get("job")
    if not station.camera:
        nothing_here(
            "videocam_off", "This station has no camera", "It inspects the images that are sent to it."
        )
        return
    active = station.jobs.active
    page = _Camera(session, named or (active.name if active else None))
    if active and not named:
        session.stay_with(active.name)
    elif not named:
        ui.timer(1, lambda: ui.navigate.reload() if station.jobs.active else None)
    ui.timer(_REFRESH_SECONDS, page.refresh)


class _Camera:
    def __init__(self, session: PageSession, job: str | None) -> None:
        self._session, self._station, self._job = session, session.station, job
        self._live, self._hold = live_picture_of(session.station), session.station.loop.hold
        self._view = self._live.views[0]
        self._lease: Lease | None = None
        self._tool: Tool | None = None
        self._focus_boxes: dict[str, Box] = {}
        self._reading: Reading | None = None
        self._next_frame, self._trying = 0.0, asyncio.Lock()
        self._form: CameraForm | None = None
        feed, is_engineer = self._station.feed, session.person().is_engineer
        if job:
            self._station.jobs.setup(job)  # an unknown job is refused before anything is drawn
        with group("split camera"):
            with group("column-fill"):
                self._finder = Viewfinder(self._take_box, partial(self._pick, "focus"))
            with group("side"):
                toggle("View", self._live.views, self._view, self._look_at)
                with card(classes="source"):
                    self._source = text("")
                    self._take = button("Take the camera off the line", self._ask_to_take, "videocam")
                    self._give = button("Give it back to the line", self._give_back, "play_arrow", "good")
                if feed and job and is_engineer:
                    draw = partial(self._pick, "region")
                    self._form = CameraForm(session, job, draw, self._try, self._let_go)
                elif feed and is_engineer:
                    with card("Settings"):
                        text("Exposure, gain and region belong to a job, and none is on the line.", "quiet")
                        link_button("Set up a product", "/new", "add")
                self._onward = link_button("Go on to Setup", address_of("/setup", job=job), "construction")
        self._dialog = ui.dialog()
        self._show_source()
        session.client.on_disconnect(self._let_go)

    async def refresh(self) -> None:
        """Show the newest frame. A page that has lost its browser takes none, and keeps no camera."""
        if not (self._session.client.has_socket_connection and self._session.is_signed_in()):
            return
        if (lease := self._lease) and not self._hold.renew(lease):
            self._lease = None
            self._session.say("The camera has gone back to the line.", "warning")
        if time.perf_counter() >= self._next_frame:
            reading = await run.io_bound(self._read, view := self._view)
            if view != self._view:
                return
            is_lines = reading and not reading.frame.is_preview and not self._hold.holder
            self._reading = reading
            self._next_frame = time.perf_counter() + _SECONDS_A_LINES_FRAME * bool(is_lines)
        self._show_source()
        self._finder.show(self._reading, self._region, self._caption(), bool(self._problem))

    @property
    def _region(self) -> Box | None:
        return self._form.setup.region if self._form else None

    @property
    def _problem(self) -> str:
        feed, camera = self._station.feed, self._station.camera
        return feed.cameras[self._view].problem if feed else camera.problem if camera else ""

    def _read(self, view: str) -> Reading | None:
        if not (frame := self._live.newest(view)):
            return None
        return read_meters(self._live, view, frame, self._region, self._focus_boxes.get(view))

    def _caption(self) -> str:
        if not (frame := self._reading and self._reading.frame):
            return "The camera is lost" if self._problem else "Waiting for a picture"
        is_live = frame.is_preview and frame.age < _LIVE_SECONDS and not self._problem
        source = "Live" if is_live else f"Taken at {when(frame.time)}"
        if not (form := self._form):
            return source
        taken, entered = frame.setup, form.setup
        is_same_light = (taken.exposure_us, taken.gain) == (entered.exposure_us, entered.gain)
        return source if is_same_light else f"{source}, with another exposure or gain than is entered here"

    def _show_source(self) -> None:
        feed, holder, may_take = self._station.feed, self._hold.holder, False
        if problem := self._problem:
            words = sentence(plain(problem))
        elif not feed:
            words = (
                "These are the newest files of the watched folder. That camera is set up with its own tool."
            )
        elif holder:
            who = "You have" if self._lease else f"{holder} has"
            words = f"{who} the camera, so no part is inspected."
            words += " Changes show at once, and are not saved yet." * bool(self._lease)
        elif feed.cameras[self._view].device.is_recording:
            words = "This camera is a recording. Each of its frames is a part, and the newest is shown."
        else:
            may_take = bool(self._form)
            words = "The line has the camera." if self._station.jobs.active else "No job is on the line."
            words += " To try settings on the camera, take it off the line." * may_take
        if feed and feed.has_hardware_trigger:
            words += " It takes a picture only when a part goes past."
        self._source.text = words
        self._onward.visible = bool(self._form and self._form.is_saved)
        self._take.visible, self._give.visible = may_take, bool(holder)

    async def _look_at(self, view: str) -> None:
        self._view, self._reading, self._next_frame = view, None, 0.0
        if self._form:
            self._form.choose(view)
        await self._try()

    def _pick(self, tool: Tool | None) -> None:
        self._tool = None if tool == self._tool else tool
        self._finder.picture.allow_drawing(_HINTS[self._tool])
        set_class(self._finder.box_button, "chosen", self._tool == "focus")
        if self._form:
            set_class(self._form.region_button, "chosen", self._tool == "region")

    async def _take_box(self, box: Box) -> None:
        tool, self._next_frame = self._tool, 0.0
        self._pick(None)
        if tool == "focus":
            self._focus_boxes[self._view] = box
        elif tool and self._form:
            await self._form.set_region(box)

    async def _ask_to_take(self) -> None:
        if not self._station.jobs.active:
            await self._take_camera()
            return
        details = (
            "The station is not ready while you have it, and each part that comes is an error. "
            "It goes back when you save, leave this page, or the job is changed."
        )
        ask_first(self._dialog, "Stop inspecting parts?", details, "Take the camera", self._take_camera)

    async def _take_camera(self) -> None:
        def take(by: Person) -> None:
            self._lease = self._hold.take(by)
            self._station.audit.add(by.name, "camera", "taken off the line", self._job)

        self._dialog.close()
        if await self._session.do(take):
            await self._try()

    async def _try(self) -> None:
        """Put the form's values on the camera, if it is ours. The region is only outlined, to be redrawn."""
        self._next_frame = 0.0
        async with self._trying:
            if (lease := self._lease) and (form := self._form):
                view, setup = self._view, form.setup
                if form.offers_region:
                    setup = setup.model_copy(update={"region": None})

                def try_them(by: Person) -> None:
                    by.must_be_engineer("try camera settings")
                    self._hold.try_settings(lease, view, setup)

                await self._session.ask(try_them)

    async def _give_back(self) -> None:
        self._lease = None
        await self._session.ask(lambda _: self._hold.give_back())

    async def _let_go(self) -> None:
        if lease := self._lease:
            self._lease = None
            await run.io_bound(self._hold.give_back, lease)
