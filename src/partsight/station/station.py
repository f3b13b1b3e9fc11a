"""All the parts of a station, put together, started and stopped."""

import math
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, Self

from filelock import FileLock, Timeout

from partsight.errors import PartsightError
from partsight.extras import import_extra
from partsight.result import MAIN_VIEW
from partsight.station.accounts.access import Accounts, Person
from partsight.station.cameras.device import Device
from partsight.station.cameras.feed import Feed
from partsight.station.cameras.folder.watched import WatchedFolder
from partsight.station.faults import PartFault, StationError, StorageError
from partsight.station.history import migrations
from partsight.station.history.audit import STATION, Audit
from partsight.station.history.database import Database
from partsight.station.history.files import SeenFiles
from partsight.station.history.images import Images
from partsight.station.history.parts import LAST_ID, History
from partsight.station.history.reserve import Reserve
from partsight.station.history.retention import Retention
from partsight.station.jobs.catalog import Catalog
from partsight.station.jobs.corrections import Corrections
from partsight.station.jobs.drafts import Drafts
from partsight.station.jobs.lessons import Teaching
from partsight.station.links.base import Link
from partsight.station.links.handshake import Handshake
from partsight.station.links.registry import plc_links
from partsight.station.release.releases import Releases
from partsight.station.runtime.alarms import Alarm, Alarms
from partsight.station.runtime.loop import Loop
from partsight.station.runtime.observer import Observer
from partsight.station.runtime.recorder import Recorder
from partsight.station.runtime.triggers import start_triggers
from partsight.station.runtime.workers import Workers
from partsight.station.settings import LOCK_FILE, StationSettings

if TYPE_CHECKING:
    from partsight.station.links.mqtt import MqttLink

Connection = Literal["none", "connected", "lost"]
DATABASE_FILE = "station.sqlite"


@dataclass(frozen=True)
class StationStatus:
    """Whether the station is ready, and what stands in the way."""

    ready: bool
    error_code: int
    problem: str
    job: str | None
    revision: int | None  # the one that judges parts
    newest_revision: int | None
    drives_gate: bool
    shadow: bool
    trigger: str
    camera: Connection
    plc: Connection
    mqtt: Connection
    alarms: list[Alarm]


class Station:
    """Nothing runs until it is started, as by `with Station(settings) as station`."""

    def __init__(
        self,
        settings: StationSettings,
        device: Device | Mapping[str, Device] | None = None,
        master_token: str | None = None,
    ) -> None:
        """A `device`, or one for each view by its name, takes the place of the camera in the settings."""
        self.settings = settings
        self.database = database = Database(settings.data / DATABASE_FILE, migrations.HISTORY)
        self.audit = Audit(database)
        self.alarms = Alarms(self.audit)
        self.accounts = Accounts(database, self.audit, master_token)
        self.history = History(database)
        self.images = Images(settings.data / "images.sqlite", settings.history)
        self._observer = Observer(self.alarms)
        self._files = SeenFiles(database)
        self._reserve = Reserve(database, self.history, self._files, self.audit)
        self._retention = Retention(
            settings.history.keep_days, database, self.history, self.images, self.audit, self.alarms
        )
        self.camera = self._camera(device)
        self.recorder = Recorder(
            *(settings.line, database, self.history, self._files, self._reserve),
            *(self.images, self._observer, self.alarms),
            has_camera=self.camera is not None,
        )
        self.releases = Releases(database, self.audit)
        self.feed = self.camera if isinstance(self.camera, Feed) else None
        self.jobs = Catalog(settings, database, self.audit, self.releases, self.feed)
        self.drafts = Drafts(self.jobs, self.releases, self.audit)
        self.loop = Loop(settings, self.jobs, self.camera, self.recorder)
        self.corrections = Corrections(database, self.audit)
        self.teaching = Teaching(
            *(self.jobs, self.recorder, self.history, self.corrections, database),
            settings.line.operators_teach_good,
        )
        self.handshake = Handshake(settings, self.loop, self.jobs, self.alarms) if settings.has_plc else None
        self.links: list[Link] = []
        self.mqtt: MqttLink | None = None
        self._started = ExitStack()
        self._started.callback(self._close)

    def __enter__(self) -> Self:
        try:
            self._start()
        except BaseException:
            self.stop()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def stop(self) -> None:
        """Give the parts in flight their results, and close everything."""
        self._started.close()

    def on_stop(self, callback: Callable[[], object]) -> None:
        """Have a function called before anything that is running now stops."""
        self._started.callback(callback)

    def status(self) -> StationStatus:
        """Return the state of the station at this moment."""
        active = self.jobs.active
        hindrance = self.handshake.hindrance() if self.handshake else self.loop.hindrance()
        return StationStatus(
            ready=hindrance is None,
            error_code=int(hindrance.fault) if hindrance else 0,
            problem=str(hindrance or ""),
            job=active.name if active else None,
            revision=active.in_use.snapshot.revision if active else None,
            newest_revision=active.newest.revision if active else None,
            drives_gate=self.settings.needs_release,
            shadow=self.settings.line.shadow,
            trigger=self.settings.trigger,
            camera=_connection(not self.camera.problem if self.camera else None),
            plc=_connection(self.handshake.connected if self.handshake else None),
            mqtt=_connection(self.mqtt.connected if self.mqtt else None),
            alarms=self.alarms.standing(),
        )

    def _camera(self, device: Device | Mapping[str, Device] | None) -> Feed | WatchedFolder | None:
        settings, tables = self.settings, self.settings.views
        devices = {next(iter(tables), MAIN_VIEW): device} if isinstance(device, Device) else device
        if (folders := settings.watched_folders) and not devices:
            deadline = (settings.line.deadline_ms or math.inf) / 1000
            return WatchedFolder(folders, self._files, self._job_views, deadline, settings.has_plc)
        return Feed.of(tables, devices) if tables or devices else None

    def _job_views(self) -> list[str]:
        return active.in_use.snapshot.views if (active := self.jobs.active) else [MAIN_VIEW]

    def _start(self) -> None:
        try:
            self._started.enter_context(
                FileLock(self.settings.data / LOCK_FILE, timeout=0, thread_local=False)
            )
        except Timeout:
            raise StationError(f"Another station is running with {self.settings.data}.") from None
        self.images.drop_after(self.history.last_id())
        self._reserve.open()
        with suppress(StorageError):  # the disk's alarm will tell of it
            self._retention.tick()
            self.recorder.save_unsaved()
        self._prepare_links()
        self._load_job()
        if self.camera:
            self._started.callback(self.camera.close)
        if isinstance(self.camera, WatchedFolder):
            for watcher in self.camera.watchers:
                with suppress(PartFault):  # the camera's alarm will tell of it
                    watcher.scan()
        self._started.callback(self._save_what_waits)
        for link in self.links:
            link.start()
            self._started.callback(link.stop)
        workers = Workers(self.alarms)
        if self.mqtt:
            self.mqtt.start()
            self._started.callback(self.mqtt.stop)
            workers.repeat("MQTT", self.mqtt.deliver)
        self._started.callback(workers.stop)
        self.loop.start(workers, self.handshake)
        self._started.callback(self.loop.stop)
        workers.repeat("job", self._follow_job, pause=0.2)
        workers.repeat("disk", self._tidy, pause=1)
        workers.repeat("rename", self.jobs.records.follow_renames, pause=0.05)
        workers.repeat("archive", self.recorder.keep_images)
        workers.repeat("observation", self._observer.step)
        if self.camera:
            self._started.callback((triggers := Workers(self.alarms)).stop)
            start_triggers(triggers, self.settings, self.camera, self.loop, self.recorder, self.alarms)

    def _prepare_links(self) -> None:
        settings = self.settings
        if self.handshake:
            self.links += plc_links(settings, self.handshake)
        if settings.mqtt:
            module = import_extra("partsight.station.links.mqtt", "mqtt")
            self.mqtt = module.MqttLink(settings.mqtt, self.database, self.history, self.recorder.recorded)

    def _load_job(self) -> None:
        if name := self.jobs.starting_job():
            try:
                self.jobs.switch(Person(STATION, "engineer"), name)
            except PartsightError as error:
                if name == self.settings.job:
                    raise
                self.alarms.ring("job change", str(error))  # someone can still choose another

    def _follow_job(self) -> None:
        if self.handshake:
            self.alarms.set("PLC", "" if self.handshake.connected else "The PLC's heartbeat stands still.")
        if active := self.jobs.active:
            active.refresh()
            self.alarms.set("release", active.in_use.notice)

    def _tidy(self) -> None:
        try:
            self.recorder.save_unsaved()
        finally:  # deleting may make the room
            self._retention.step(self.mqtt.delivered if self.mqtt else LAST_ID)
            self.database.checkpoint()

    def _save_what_waits(self) -> None:
        with suppress(StorageError):  # the reserve keeps them for the next start
            self.recorder.save_unsaved()
        self.recorder.keep_images()

    def _close(self) -> None:
        self.drafts.close()
        if self.jobs.active:
            self.jobs.active.job.close()
        self.images.close()
        self.database.close()


def _connection(state: bool | None) -> Connection:
    return "none" if state is None else "connected" if state else "lost"
