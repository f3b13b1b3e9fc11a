"""The folders of the station's jobs: their names, their numbers and which are in the archive."""

import os
import shutil
from contextlib import suppress
from itertools import chain
from pathlib import Path

import tomlkit

from partsight.cache import replace_file
from partsight.jobs.storage.store import FILE_NAME
from partsight.station.cameras.settings import JobSetup
from partsight.station.faults import NotFound, StationError
from partsight.station.history.audit import Audit
from partsight.station.history.database import Database
from partsight.station.history.text import storable
from partsight.station.jobs.names import require_valid
from partsight.station.jobs.records import JobRecords
from partsight.station.settings import read_table

SETUP_FILE = "setup.toml"
MOST_NUMBER = 65535
_SCHEMA = "CREATE TABLE IF NOT EXISTS archived (job TEXT PRIMARY KEY)"


def read_setup(folder: Path) -> JobSetup:
    return read_table(JobSetup, folder / SETUP_FILE) if (folder / SETUP_FILE).exists() else JobSetup()


def write_setup(folder: Path, setup: JobSetup) -> None:
    text = tomlkit.dumps(setup.model_dump(exclude_none=True))
    replace_file(folder / SETUP_FILE, text.encode(), durable=True)


class JobFolders:
    """An archived job stays where it is, so that no other job can take its name or its number."""

    def __init__(self, root: Path, database: Database, audit: Audit) -> None:
        self._root, self._database, self._audit = root, database, audit
        self.records = JobRecords(root, database, audit)
        database.define(_SCHEMA)

    def names(self) -> list[str]:
        """Return the names of all the jobs, also of those in the archive."""
        return sorted(name for name in self._entries() if self._is_job(name))

    def archived(self) -> set[str]:
        return {name for (name,) in self._database.read("SELECT job FROM archived")}

    def folder(self, name: str) -> Path:
        """Return a job's folder, or raise if it cannot be used."""
        if self.records.is_being_renamed(name):
            raise StationError(f"{name} is being renamed. Try again in a moment.")
        if name not in self._entries() or not self._is_job(name):  # so that no name can be a path
            raise NotFound(f"There is no job {name!r} in the folder {self._root.name}.")
        return self._root / name

    def setup(self, name: str) -> JobSetup:
        """Return a job's setup.toml: its number and its camera settings."""
        return read_setup(self.folder(name))

    def numbers(self) -> dict[str, int | None]:
        """Return the number of each job, by its name."""
        numbers = dict.fromkeys(self.names())
        for name in numbers:
            with suppress(StationError):
                numbers[name] = read_setup(self._root / name).number
        return numbers

    def free_number(self) -> int:
        used = set(filter(None, self.numbers().values()))
        following = range(max(used, default=0) + 1, MOST_NUMBER + 1)
        return next(number for number in chain(following, range(1, MOST_NUMBER)) if number not in used)

    def taken_names(self) -> list[str]:
        """Return the names that a new job cannot have, in either case."""
        return [*self._entries(), *self.records.former_names]

    def claim(self, name: str, renamed: str | None = None) -> None:
        """Raise unless a new or `renamed` job can take a name, and clear what another has left under it."""
        require_valid(name)
        with self.records.lock:
            self.records.end_rename()
            # A page that still holds a renamed job's snapshot may have saved a cache in its old place.
            if (path := self._root / name).is_dir() and {entry.name for entry in path.iterdir()} <= {"cache"}:
                shutil.rmtree(path)
            for other in self._entries():
                if other.casefold() == name.casefold() and other != renamed:
                    raise StationError(f"There is a job called {self._title(other)} already.")
            if (owner := self.records.former_names.get(name, renamed)) != renamed:
                raise StationError(f"The history of {name} is still moving to {owner}. Try again in a while.")
            self.records.forget(name)

    def _entries(self) -> list[str]:
        return os.listdir(self._root) if self._root.is_dir() else []  # noqa: PTH208 (it is much quicker)

    def _is_job(self, name: str) -> bool:
        with suppress(OSError):
            return storable(name) == name and (self._root / name / FILE_NAME).is_file()
        return False

    def _title(self, name: str) -> str:
        return f"{name} (in the archive)" if name in self.archived() else name

    def _numbered(self, number: int) -> list[str]:
        return [name for name, own in self.numbers().items() if own == number]
