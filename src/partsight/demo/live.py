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
from partsight.demo.plate_job import Say, teach_plate_job
from partsight.jobs.job import Job
from partsight.screen.app import add_screen
from partsight.screen.session import PageSession, Truth
from partsight.screen.widgets import button, set_class, text
from partsight.station.accounts.access import Person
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
    "rings": ("New product", "donut_large", "Rings are not plates. Set them up under New job."),
    "unplugged": ("Unplug camera", "videocam_off", "Without a camera, nothing passes."),
}


class _Simulation:
    def __init__(self, belt: Belt) -> None:
        self._belt = belt

    def truth_of(self, frame: Frame) -> Truth | None:
        return self._belt.truth_of(frame)

    def controls(self, session: PageSession) -> None:
        def show() -> None:
            on = [name for name in _CONTROLS if getattr(self._belt, name)]
            for name, each in buttons.items():
                set_class(each, "chosen", name in on)
            advice.text = _CONTROLS[on[-1]][2] if on else "The line is simulated. Try to upset it."

        async def flip(name: str) -> None:
            await session.ask(lambda _: setattr(self._belt, name, not getattr(self._belt, name)))
            show()

        buttons = {
            name: button(words, partial(flip, name), icon) for name, (words, icon, _) in _CONTROLS.items()
        }
        advice = text("", "advice grow quiet")
        show()
        ui.timer(2, show)


def run_live(folder: Path, port: int, open_browser: bool, say: Say) -> None:
    clear_folder(folder)
    home = folder / STATION_FOLDER
    with Job.create(home / "jobs" / "plate") as job:
        say("Teaching a job on simulated plates:")
        teach_plate_job(job, say)
    belt = Belt()
    settings = StationSettings(
        data=home / "data", jobs=home / "jobs", job="plate", http=HttpSettings(port=port)
    )
    station = Station(settings, belt)
    workers = Workers(station.alarms)

    def bring_part() -> None:
        if not belt.paused:
            station.loop.submit(station.loop.new_part("timer")).outcome.result()

    def begin(url: str) -> None:
        workers.repeat("belt", bring_part, pause=_SECONDS_A_PART)
        station.on_stop(workers.stop)
        link = partial(sign_in_link, station, Person(STATION, "engineer"), url=url)
        say(f"Open this link, which works once, within ten minutes: {link()}\nCtrl-C stops the demo.")
        if open_browser and _has_desktop():
            # A link of its own leaves the printed one good, and some browsers only return when they close.
            threading.Thread(target=webbrowser.open, args=[link()], daemon=True).start()

    serve(station, say, partial(add_screen, simulation=_Simulation(belt)), begin)


def _has_desktop() -> bool:
    """Without one, `webbrowser` may start a text browser in this terminal."""
    return sys.platform in ("win32", "darwin") or any(
        map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER"))
    )
