"""The station's jobs, and changing from one to another while it runs."""

import re
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import tomlkit

from partsight.cache import replace_file
from partsight.errors import PartsightError
from partsight.jobs.job import Job
from partsight.jobs.storage.store import FILE_NAME
from partsight.station.accounts.access import Person
from partsight.station.cameras.feed import Feed
from partsight.station.cameras.settings import JobSetup
from partsight.station.faults import NotFound, PartFault, StationError
from partsight.station.history.audit import STATION, Audit
from partsight.station.history.database import Database
from partsight.station.jobs.active import ActiveJob
from partsight.station.release.evidence import Evidence
from partsight.station.release.known_parts import KnownPart
from partsight.station.release.releases import AddedPart, Releases
from partsight.station.runtime.frames import Frames
from partsight.station.settings import StationSettings, read_table

SETUP_FILE = "setup.toml"
_RESERVED_ON_WINDOWS = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)


@dataclass(frozen=True)
class Listing:
    """One job in the list of the station's jobs."""

    name: str
    number: int | None
    active: bool
    released_revision: int | None
    problem: str


class Catalog:
    """All the jobs in the station's folder, and the one that is active."""

    def __init__(
        self,
        settings: StationSettings,
        database: Database,
        audit: Audit,
        releases: Releases,
        feed: Feed | None,
    ) -> None:
        self._settings, self._database, self._audit = settings, database, audit
        self._releases, self._feed = releases, feed
        self._switching = threading.RLock()
        self.active: ActiveJob | None = None
        self.changing = False

    def current(self) -> ActiveJob:
        """Return the active job, or raise if there is none."""
        if not (active := self.active):
            raise StationError("No job is active. Make one, or switch to one.")
        return active

    def if_active(self, name: str) -> ActiveJob | None:
        """Return the active job if it has this name."""
        return active if (active := self.active) and active.name == name else None

    def names(self) -> list[str]:
        return sorted(path.parent.name for path in self._settings.jobs.glob(f"*/{FILE_NAME}"))

    def listings(self) -> list[Listing]:
        found = []
        for name in self.names():
            number, problem, release = None, "", self._releases.get(name)
            try:
                number = self.setup(name).number
            except StationError as error:
                problem = str(error)
            active = bool(self.if_active(name))
            found.append(Listing(name, number, active, release.revision if release else None, problem))
        return found

    def setup(self, name: str) -> JobSetup:
        """Return a job's setup.toml: its number and its camera settings."""
        path = self.folder(name) / SETUP_FILE
        return read_table(JobSetup, path) if path.exists() else JobSetup()

    def set_setup(self, by: Person, name: str, setup: JobSetup) -> None:
        """Write a job's setup.toml, and apply it at once if the job is active."""
        by.must_be_engineer("change a job's number or camera settings")
        with self._switching:
            if setup.number and set(self._numbered(setup.number)) - {name}:
                raise StationError(f"Another job has the number {setup.number}.")
            values = setup.model_dump(exclude_none=True)
            with self.reading(name) as job:
                with suppress(StationError):  # a broken file may be what is being replaced
                    self._follow_camera(STATION, name, job, self.setup(name))
                replace_file(self.folder(name) / SETUP_FILE, tomlkit.dumps(values).encode(), durable=True)
                self._audit.add(by.name, "setup", ", ".join(f"{key} {values[key]}" for key in values), name)
                self._follow_camera(by.name, name, job, setup)
            if self.if_active(name):
                self.switch(by, name)

    def create(self, by: Person, name: str) -> None:
        """Make an empty job with the next free number. `switch` puts it on the line."""
        by.must_be_engineer("make a job")
        if not re.fullmatch(r"\w([\w .-]{0,62}\w)?", name) or _RESERVED_ON_WINDOWS.fullmatch(name):
            raise StationError("A job's name is a folder's: up to 64 letters and digits, with - . or spaces.")
        with self._switching:
            if name.casefold() in map(str.casefold, self.names()):
                raise StationError(f"There is a job called {name} already.")
            number = 1 + max((listing.number or 0 for listing in self.listings()), default=0)
            Job.create(self._settings.jobs / name).close()
            self._audit.add(by.name, "job", "created", name)
            self.set_setup(by, name, JobSetup(number=number))

    def switch(self, by: Person, job: str | int) -> None:
        """Change to a job by name or number. Parts in flight keep the old one, which stays if this fails."""
        with self._switching:
            self.changing = True
            try:
                name = job if isinstance(job, str) else self._name_of(job)
                active = self._load(name)
                with self._database.writing():
                    self._database.remember("job", [self._settings.job, name])
                    self._audit.add(by.name, "changeover", f"to revision {active.newest.revision}", name)
                self.active = active
                if self._feed:
                    with suppress(PartFault):  # the camera's own alarm tells of it
                        self._feed.maintain(active.setup)
            finally:
                self.changing = False

    def starting_job(self) -> str | None:
        """Return the job last chosen, unless the settings have named another since, or have no camera."""
        named, chosen = self._database.recall("job", [None, None])
        resumes = named == self._settings.job and (self._settings.views or not named)
        return chosen if chosen and resumes else self._settings.job

    @contextmanager
    def opened(self, name: str) -> Iterator[Job]:
        """Yield any job. If it is the active one, a change is in effect when the block ends."""
        if active := self.if_active(name):
            with active.lock:
                yield active.job
                active.refresh()
        else:
            with Job.open(self.folder(name)) as job:
                yield job

    @contextmanager
    def reading(self, name: str) -> Iterator[Job]:
        """Yield any job, without holding up its lessons."""
        if active := self.if_active(name):
            yield active.job
        else:
            with Job.open(self.folder(name)) as job:
                yield job

    def evidence(self, name: str, more: Sequence[KnownPart] = ()) -> Evidence:
        """Return how a job's newest revision does on its known parts, and on `more`."""
        with self.opened(name) as job:
            self._follow_camera(STATION, name, job, self.setup(name))
            return self._releases.evidence(name, job, more)

    def release(
        self,
        by: Person,
        name: str,
        revision: int,
        more: Sequence[KnownPart] = (),
        without_bad_parts: bool = False,
    ) -> Evidence:
        """Release a revision. The known parts in `more` are kept only if that succeeds."""
        with self.opened(name) as job:
            self._follow_camera(STATION, name, job, setup := self.setup(name))
            return self._releases.release(by, name, job, revision, setup.camera, more, without_bad_parts)

    def known(self, name: str) -> list[AddedPart]:
        """Return the known parts that people have added to a job."""
        self.folder(name)
        return self._releases.added(name)

    def withdraw(self, by: Person, name: str) -> None:
        with self.opened(name):
            self._releases.withdraw(by, name)

    def add_known(self, by: Person, name: str, image: Frames, good: bool, title: str = "") -> str:
        """Add a part that every revision is checked on, with an image for each view. Return its hash."""
        by.must_be_engineer("add a known part")
        with self.opened(name) as job:
            self._releases.add_known(by, name, job, part := KnownPart.added(image, good, title))
        return part.hash

    def remove_known(self, by: Person, name: str, hash: str) -> None:
        with self.opened(name):
            self._releases.remove_known(by, name, hash)

    def _load(self, name: str) -> ActiveJob:
        setup, job = self.setup(name), Job.open(self.folder(name))
        gate = self._releases if self._settings.needs_release else None
        try:
            self._follow_camera(STATION, name, job, setup)
            return ActiveJob(name, job, setup, self._database, self._audit, gate)
        except PartsightError:
            job.close()
            raise

    def _follow_camera(self, author: str, name: str, job: Job, setup: JobSetup) -> None:
        """Give changed camera settings a revision and drop the release, also after an edit by hand."""
        self._releases.require_camera(author, name, setup.camera)
        if (known := self._database.recall(memo := f"camera of {name}")) != setup.camera:
            if known:
                job.note(f"camera set to {setup.camera}", by=author)
            self._database.remember(memo, setup.camera)

    def folder(self, name: str) -> Path:
        if name not in self.names():  # so that no name can be a path
            raise NotFound(f"There is no job {name!r} in {self._settings.jobs}. `partsight teach` makes one.")
        return self._settings.jobs / name

    def _numbered(self, number: int) -> list[str]:
        return [listing.name for listing in self.listings() if listing.number == number]

    def _name_of(self, number: int) -> str:
        if len(names := self._numbered(number)) != 1:
            who = f"{' and '.join(names)} share" if names else "No job has"
            raise NotFound(f"{who} the number {number}.")
        return names[0]
