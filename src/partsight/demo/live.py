"""The demo as a running station, with controls that upset its line."""

import os
import sys
import threading
import webbrowser
from functools import partial
from pathlib import Path

from nicegui import ui

from partsight.demo.belt import Belt
from partsight.demo.folder import STATION_FOLDER, clear_folder
from partsight.demo.jobs import Say, teach_plate_job, teach_tray_job, teach_two_camera_job
from partsight.jobs.job import Job
from partsight.screen.app import add_screen
from partsight.screen.session import PageSession, Truth
from partsight.screen.widgets import button, set_class, text
from partsight.station.accounts.access import TOKEN_VARIABLE, Person
from partsight.station.history.audit import STATION
from partsight.station.runtime.frames import Frame
from partsight.station.runtime.serving import serve, sign_in_link
from partsight.station.runtime.workers import Workers
from partsight.station.settings import HttpSettings, StationSettings
from partsight.station.station import Station

_SECONDS_A_PART = 1.5
# Each of the belt's switches: its button, its icon, and what to try while it is on.
_CONTROLS = {
    "paused": ("Pause", "pause", "Tap a part in the strip to look at it."),
    "dim": ("Dim light", "brightness_4", "Tap a part marked “was good”, and say what it is."),
    "new_flaw": ("New flaw", "blur_on", "Tap a part marked “missed flaw”, and box the pit."),
    "rings": (
        "New product",
        "donut_large",
        "Rings are not plates. Make a new job under Jobs, capture 16, teach them and release it.",
    ),
    "unplugged": ("Unplug camera", "videocam_off", "Without a camera, nothing passes."),
}
_RINGS_RUNNING = "Every third ring has a scratch, a pit or a stain."
# The further jobs, each taught when first asked for: its button, its icon, what to try, and its lessons.
_PRODUCTS = {
    "tray": ("Tray", "grid_on", "Each place has its own verdict. Tap a tray in the strip.", teach_tray_job),
    "two cameras": (
        "Two cameras",
        "switch_video",
        "Some flaws show only from the side.",
        teach_two_camera_job,
    ),
}


class _Simulation:
    def __init__(self, belt: Belt, station: Station) -> None:
        self._belt, self._station = belt, station
        self.changing = threading.Lock()  # no part comes while the product and its job disagree

    def truth_of(self, frame: Frame, place: int | None = None) -> Truth | None:
        return self._belt.truth_of(frame, place)

    def controls(self, session: PageSession) -> None:
        def show() -> None:
            on = [name for name in controls if name == self._belt.product or getattr(self._belt, name, False)]
            for name, switch in buttons.items():
                set_class(switch, "chosen", name in on)
            advice.text = controls[on[-1]][2] if on else "The line is simulated. Try to upset it."
            if self._belt.rings and self._station.jobs.current().name not in ("plate", *_PRODUCTS):
                upsets = [name for name in on if name in _CONTROLS and name != "rings"]
                advice.text = controls[upsets[-1]][2] if upsets else _RINGS_RUNNING

        async def flip(name: str) -> None:
            if name in _PRODUCTS:
                await session.do(
                    partial(self._change_product, "plate" if self._belt.product == name else name)
                )
            elif name == "rings" and self._belt.rings:
                await session.ask(partial(self._change_product, None))
            else:
                await session.ask(lambda _: setattr(self._belt, name, not getattr(self._belt, name)))
            show()

        controls = {name: product[:3] for name, product in _PRODUCTS.items()} | _CONTROLS
        buttons = {
            name: button(words, partial(flip, name), icon) for name, (words, icon, _) in controls.items()
        }
        advice = text("", "advice grow quiet")
        show()
        ui.timer(2, show)

    def _change_product(self, name: str | None, by: Person) -> None:
        """Run a product with its job. None means the one that ran before the rings."""
        with self.changing:
            name = name or self._belt.product
            if name not in self._station.jobs.names():
                with Job.create(self._station.settings.jobs / name) as job:
                    (_PRODUCTS[name][3] if name in _PRODUCTS else teach_plate_job)(job)
            self._station.jobs.switch(by, name)
            self._belt.product, self._belt.rings = name, False


def run_live(folder: Path, port: int, open_browser: bool, say: Say) -> None:
    """Teach the plate job, and serve a station with the simulated line until it is stopped."""
    clear_folder(folder)
    home = folder / STATION_FOLDER
    with Job.create(home / "jobs" / "plate") as job:
        say("Teaching a job on simulated plates:")
        teach_plate_job(job, say)
    belt = Belt()
    settings = StationSettings(
        data=home / "data", jobs=home / "jobs", job="plate", http=HttpSettings(port=port)
    )
    station = Station(settings, belt.cameras, os.environ.get(TOKEN_VARIABLE, "").strip())
    workers, simulation = Workers(station.alarms), _Simulation(belt, station)

    def bring_part() -> None:
        with simulation.changing:
            if not (belt.paused or station.loop.hold.holder):
                belt.feed_line()
                station.loop.submit(station.loop.new_part("timer")).outcome.result()

    def begin(url: str) -> None:
        workers.repeat("belt", bring_part, pause=_SECONDS_A_PART)
        station.on_stop(workers.stop)
        link = partial(sign_in_link, station, Person(STATION, "engineer"), url=url)
        say(f"Open this link, which works once, within ten minutes: {link()}\nCtrl-C stops the demo.")
        if open_browser and _has_desktop():
            # A link of its own leaves the printed one good, and some browsers only return when they close.
            threading.Thread(target=webbrowser.open, args=[link()], daemon=True).start()

    serve(station, say, partial(add_screen, simulation=simulation), begin)


def _has_desktop() -> bool:
    """Without one, `webbrowser` may start a text browser in this terminal."""
    return sys.platform in ("win32", "darwin") or any(
        map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER"))
    )
