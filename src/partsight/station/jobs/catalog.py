"""The station's jobs, and changing from one to another while it runs."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from weakref import WeakSet

from partsight.errors import PartsightError
from partsight.jobs.job import Job
from partsight.jobs.storage.store import Store
from partsight.station.accounts.access import Person
from partsight.station.cameras.feed import Feed
from partsight.station.cameras.settings import JobSetup
from partsight.station.faults import NotFound, PartFault, StationError
from partsight.station.history.audit import STATION, Audit
from partsight.station.history.database import Database
from partsight.station.jobs.active import ActiveJob
from partsight.station.jobs.folders import JobFolders, write_setup
from partsight.station.release.evidence import Evidence
from partsight.station.release.known_parts import KnownPart
from partsight.station.release.releases import AddedPart, Releases
from partsight.station.runtime.frames import Frames
from partsight.station.settings import StationSettings


@dataclass(frozen=True)
class Listing:
    """One job in the list of the station's jobs."""

    name: str
    number: int | None
    active: bool
    released_revision: int | None
    problem: str
    archived: bool


class Catalog(JobFolders):
    """All the jobs in the station's folder, and the one that is active."""

    def __init__(
        self,
        settings: StationSettings,
        database: Database,
        audit: Audit,
        releases: Releases,
        feed: Feed | None,
    ) -> None:
        super().__init__(settings.jobs, database, audit)
        self._settings, self._releases, self._feed = settings, releases, feed
        self._switching = threading.RLock()
        self._in_use: list[str] = []  # a name for each block of `using`
        # Parts and pages may still hold the file of a job that has left the line.
        self._left_open: WeakSet[Store] = WeakSet()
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

    def listing(self, name: str) -> Listing:
        number, problem, release = None, "", self._releases.get(name)
        try:
            number = self.setup(name).number
        except StationError as error:
            problem = str(error)
        revision = release.revision if release else None
        return Listing(name, number, bool(self.if_active(name)), revision, problem, name in self.archived())

    def listings(self) -> list[Listing]:
        return [self.listing(name) for name in self.names()]

    def set_archived(self, by: Person, name: str, archived: bool) -> None:
        """Put a job into the archive, or bring it back. It keeps its name, number and release meanwhile."""
        by.must_be_engineer("archive a job, or bring one back")
        self.folder(name)
        with self.off_the_line(name, "archived") if archived else nullcontext(), self._database.writing():
            change = (
                "INSERT OR IGNORE INTO archived VALUES (?)"
                if archived
                else "DELETE FROM archived WHERE job = ?"
            )
            if self._database.write(f"{change} RETURNING job", name):
                self._audit.add(by.name, "job", "archived" if archived else "brought back", name)

    def set_setup(self, by: Person, name: str, setup: JobSetup) -> None:
        """Write a job's setup.toml, and apply it at once if the job is active."""
        by.must_be_engineer("change a job's number or camera settings")
        with self._switching:
            if setup.number and (others := set(self._numbered(setup.number)) - {name}):
                raise StationError(f"Another job has the number {setup.number}: {self._title(min(others))}.")
            values = setup.model_dump(exclude_none=True)
            with self.reading(name) as job:
                with suppress(StationError):  # a broken file may be what is being replaced
                    self._follow_camera(STATION, name, job, self.setup(name))
                write_setup(self.folder(name), setup)
                self._audit.add(by.name, "setup", ", ".join(f"{key} {values[key]}" for key in values), name)
                self._follow_camera(by.name, name, job, setup)
            if not (active := self.if_active(name)):
                return
            if active.setup != setup == active.setup.model_copy(update={"number": setup.number}):
                active.setup = setup  # a new number is no reason to stop the line
            else:
                self.switch(by, name)

    def create(self, by: Person, name: str) -> None:
        """Make an empty job with the next free number. `switch` puts it on the line."""
        by.must_be_engineer("make a job")
        with self.records.lock:
            self.claim(name)
            Job.create(self._settings.jobs / name).close()
            self._audit.add(by.name, "job", "created", name)
            self.set_setup(by, name, JobSetup(number=self.free_number()))

    @contextmanager
    def off_the_line(self, name: str, changed: str) -> Iterator[None]:
        """Raise for the active job, and keep another from becoming it until the block ends."""
        with self._switching:
            if self.if_active(name):
                raise StationError(
                    f"{name} is on the line, so it cannot be {changed}. Run another job first."
                )
            yield

    def close(self, name: str) -> None:
        """Close the files of a job that has left the line, as Windows cannot move open ones."""
        if name in self._in_use:
            raise StationError(f"{name} is in use. Try again in a moment.")
        with self._switching:
            left_open = [store for store in self._left_open if store.path.parent.name == name]
        for store in left_open:
            with store.lock:
                store.close()

    def switch(self, by: Person, job: str | int) -> None:
        """Change to a job by name or number. Parts in flight keep the old one, which stays if this fails."""
        with self._switching:
            self.changing = True
            try:
                name = job if isinstance(job, str) else self._name_of(job)
                if name in self.archived():
                    raise StationError(f"{name} is in the archive. Bring it back on the Jobs page first.")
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
        """Return the job last chosen, unless the settings have named another since, or have no camera.

        It also stands in for the settings' job once that has been renamed or archived.
        """
        named, chosen = self._database.recall("job", [None, None])
        is_gone = named not in set(self.names()) - self.archived() or self.records.is_being_renamed(named)
        resumes = named == self._settings.job and (self._settings.views or is_gone)
        return chosen if chosen and resumes else self._settings.job

    @contextmanager
    def using(self, name: str) -> Iterator[Path]:
        """Yield a job's folder, which is not renamed until the block ends."""
        self._in_use.append(name)
        try:
            yield active.job.path if (active := self.if_active(name)) else self.folder(name)
        finally:
            self._in_use.remove(name)

    @contextmanager
    def opened(self, name: str) -> Iterator[Job]:
        """Yield any job. If it is the active one, a change is in effect when the block ends."""
        with self.using(name) as folder:
            if active := self.if_active(name):
                with active.lock:
                    yield active.job
                    active.refresh()
            else:
                with Job.open(folder) as job:
                    yield job

    @contextmanager
    def reading(self, name: str) -> Iterator[Job]:
        """Yield any job, without holding up its lessons."""
        with self.using(name) as folder:
            if active := self.if_active(name):
                yield active.job
            else:
                with Job.open(folder) as job:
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
        """Take a job's release back, also if the job is too damaged to open."""
        with self.opened(name) if self.if_active(name) else self.using(name):
            self._releases.withdraw(by, name)
        if active := self.if_active(name):  # it may have come onto the line meanwhile
            active.refresh()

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
        self._left_open.add(job.store)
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

    def _name_of(self, number: int) -> str:
        if len(names := self._numbered(number)) != 1:
            who = f"{' and '.join(names)} share" if names else "No job has"
            raise NotFound(f"{who} the number {number}.")
        return names[0]
