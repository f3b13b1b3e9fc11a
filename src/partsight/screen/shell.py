"""What every page has: the way to the others, the job, the state of the links, and alarms."""

from nicegui import ui

from partsight.screen.job_changer import JobChanger
from partsight.screen.session import PageSession, sentence
from partsight.screen.widgets import button, group, link, text
from partsight.screen.wording import plain
from partsight.station.jobs.overview import overview
from partsight.station.station import StationStatus

PAGES = (
    ("/", "Line", "videocam"),
    ("/review", "Review", "rule"),
    ("/examples", "Examples", "grid_view"),
    ("/limit", "Limit", "tune"),
    ("/history", "History", "insights"),
    ("/setup", "Setup", "construction"),
    ("/jobs", "Jobs", "folder"),
    ("/camera", "Camera", "photo_camera"),
    ("/accounts", "Accounts", "group"),
)
_FOR_ENGINEERS = ("/setup", "/jobs")
_PARENTS = {"/new": "/jobs", "/measure": "/setup"}  # of the pages that are not in the side bar
_LAMPS = {"connected": "check_circle", "lost": "cancel", "none": "remove_circle_outline"}


class Watchdog(ui.element, component="static/watchdog.js"):
    """Covers the page when the station's beats stop coming."""


class Shell:
    """The frame around a page, whose own content goes into `body`."""

    def __init__(self, session: PageSession, path: str) -> None:
        self._session, self._person = session, (person := session.person())
        self._shown: object = None
        with group("shell"):
            with ui.element("nav"):
                self._add_links(_PARENTS.get(path, path))
            with ui.element("header"):
                text("Partsight", "brand")
                with button("", lambda: self._changer.open(), look="job").props("icon-right=expand_more"):
                    self._job, self._revision = text("", "one-line"), text("", "quiet")
                self._lamps = group("lamps")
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
        self._changer = JobChanger(session)
        self._show(session.station.status())
        ui.timer(1, self._beat)

    def _add_links(self, here: str) -> None:
        for address, name, icon in PAGES:
            if self._person.is_engineer or address not in _FOR_ENGINEERS:
                with link(address, "here" if address == here else ""):
                    ui.icon(icon)
                    text(name)
                    if address == "/review":
                        self._waiting = text("", "waiting-count").props("aria-hidden=true")

    def _beat(self) -> None:
        if not self._session.is_signed_in():
            return
        if self._session.person() != self._person:  # another role has other pages
            ui.navigate.reload()
        self._show(self._session.station.status())
        self._watchdog.run_method("beat")

    def _show(self, status: StationStatus) -> None:
        station = self._session.station
        waiting = station.teaching.review_count()
        self._waiting.text = "99+" if waiting > 99 else str(waiting or "")
        active = station.jobs.active
        release = station.releases.get(active.name) if active else None
        if (shown := (status, release, active and active.in_use.may_judge)) == self._shown:
            return
        self._shown = shown
        self._job.text = status.job or "No job"
        self._revision.text = f" · revision {status.revision}" if status.job else ""
        with self._lamps.clear():
            if active and not (release and overview(station, active.name).release_stands):
                text("Release lapsed" if release else "Not released", "lamp unreleased")
            if status.shadow:
                text("Shadow mode: the gate is not driven", "lamp shadow")
            for name, state in (("Camera", status.camera), ("PLC", status.plc), ("MQTT", status.mqtt)):
                if state != "none" or name != "MQTT":
                    with group(f"lamp {state}"):
                        ui.icon(_LAMPS[state])
                        text({"connected": name, "lost": f"{name} lost", "none": f"No {name}"}[state])
        problems = [status.problem] * bool(status.job) + [alarm.text for alarm in status.alarms]
        self._alarm.text = " ".join(
            dict.fromkeys(sentence(plain(problem)) for problem in problems if problem)
        )
        self._alarm_bar.visible, self._acknowledge.visible = bool(self._alarm.text), bool(status.alarms)
