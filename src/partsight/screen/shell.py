"""What every page has: the way to the others, the job, the state of the links, and alarms."""

from functools import partial

from nicegui import ui

from partsight.screen.session import PageSession, sentence
from partsight.screen.widgets import ask_first, button, group, link, text
from partsight.station.jobs.catalog import Listing
from partsight.station.station import StationStatus

PAGES = (
    ("/", "Line", "videocam"),
    ("/review", "Review", "rule"),
    ("/examples", "Examples", "grid_view"),
    ("/limit", "Limit", "tune"),
    ("/history", "History", "insights"),
    ("/setup", "Setup", "construction"),
    ("/new", "New job", "add_box"),
)
_LAMPS = {"connected": "check_circle", "lost": "cancel", "none": "remove_circle_outline"}


class Watchdog(ui.element, component="static/watchdog.js"):
    """Covers the page when the station's beats stop coming."""


class Shell:
    """The frame around a page, whose own content goes into `body`."""

    def __init__(self, session: PageSession, path: str) -> None:
        self._session = session
        self._shown: tuple[StationStatus, bool] | None = None
        with group("shell"):
            with ui.element("nav"):
                for address, name, icon in PAGES:
                    with link(address, "here" if address == path else ""):
                        ui.icon(icon)
                        text(name)
            with ui.element("header"):
                text("Partsight", "brand")
                self._job = button("", self._choose_job, look="job").props("icon-right=expand_more")
                self._lamps = group("lamps")
                person = session.person()
                text(person.name if person.name == person.role else f"{person.name} · {person.role}", "who")
                with ui.element("form").props("method=post action=/sign-out"):
                    button("", icon="logout", look="bare").props('type=submit aria-label="Sign out"')
            with group(), group("alarm").props("role=alert") as self._alarm_bar:
                ui.icon("notifications_active")
                self._alarm = text("", "grow")
                self._acknowledge = button(
                    "Acknowledge", lambda: session.do(session.station.alarms.acknowledge)
                )
            self.body = ui.element("main")
        self._watchdog = Watchdog()
        self._dialog = ui.dialog()
        self._show(session.station.status())
        ui.timer(1, self._beat)

    def _beat(self) -> None:
        if self._session.is_signed_in():
            self._show(self._session.station.status())
            self._watchdog.run_method("beat")

    def _show(self, status: StationStatus) -> None:
        is_unreleased = bool(status.job and not self._session.station.releases.get(status.job))
        if (status, is_unreleased) == self._shown:
            return
        self._shown = status, is_unreleased
        self._job.text = f"{status.job} · revision {status.revision}" if status.job else "No job"
        with self._lamps.clear():
            if is_unreleased:
                text("Not released", "lamp unreleased")
            if status.shadow:
                text("Shadow mode: the gate is not driven", "lamp shadow")
            for name, state in (("Camera", status.camera), ("PLC", status.plc), ("MQTT", status.mqtt)):
                if state != "none" or name != "MQTT":
                    with group(f"lamp {state}"):
                        ui.icon(_LAMPS[state])
                        text({"connected": name, "lost": f"{name} lost", "none": f"No {name}"}[state])
        problems = [status.problem] * bool(status.job) + [alarm.text for alarm in status.alarms]
        self._alarm.text = " ".join(dict.fromkeys(map(sentence, filter(None, problems))))
        self._alarm_bar.visible, self._acknowledge.visible = bool(self._alarm.text), bool(status.alarms)

    async def _choose_job(self) -> None:
        listings = await self._session.ask(lambda _: self._session.station.jobs.listings())
        with self._dialog.clear(), group("card sheet"):
            text("Change the job on the line", "headline")
            for job in listings or ():
                with group("spread"):
                    text(job.name, "grow")
                    text("not released" if job.released_revision is None else "released", "quiet")
                    button(
                        "Running" if job.active else "Run", partial(self._run, job)
                    ).enabled = not job.active
            if not listings:
                text("This station has no jobs yet.", "quiet")
            button("Close", self._dialog.close)
        self._dialog.open()

    async def _run(self, job: Listing) -> None:
        if job.released_revision is not None:
            await self._switch(job.name)
            return
        has_gate = self._session.station.settings.needs_release
        details = "No part passes until it is." if has_gate else "Nothing shows that it stops bad parts."
        switch = partial(self._switch, job.name)
        ask_first(self._dialog, f"{job.name} is not released", details, "Run it anyway", switch)

    async def _switch(self, job: str) -> None:
        if await self._session.do(lambda person: self._session.station.jobs.switch(person, job)):
            self._session.go("/")
