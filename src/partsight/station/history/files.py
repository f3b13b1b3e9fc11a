"""Which files of a watched folder have had their result."""

from collections.abc import Container
from dataclasses import astuple, dataclass, replace
from itertools import islice

from partsight.station.history.database import Database

_BATCH = 500
_SCHEMA = """
CREATE TABLE IF NOT EXISTS files_seen (name TEXT PRIMARY KEY, size INTEGER NOT NULL,
    mtime_ns INTEGER NOT NULL, length INTEGER NOT NULL, digest TEXT NOT NULL) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS files_seen_by_digest ON files_seen (digest);
CREATE INDEX IF NOT EXISTS files_seen_by_time ON files_seen (mtime_ns, size);
"""

Stamp = tuple[int, int]  # a file's size, and when it was last written


@dataclass(frozen=True)
class SeenFile:
    name: str  # its path from the watched folder
    size: int
    mtime_ns: int
    length: int = 0  # without the zeros at its end, which may be space that is yet to be written
    digest: str = ""  # of that many bytes; empty if it was never read

    @property
    def stamp(self) -> Stamp:
        return self.size, self.mtime_ns


class SeenFiles:
    """Changes count at once, and reach the disk with `flush`, so that tidying a folder delays no part.

    One thread makes the changes. Any may `get`, `store` and list the `stamps`.
    """

    def __init__(self, database: Database) -> None:
        self._database = database
        self._changes: dict[str, SeenFile | None] = {}
        database.define(_SCHEMA)

    def get(self, name: str) -> SeenFile | None:
        try:
            return self._changes[name]
        except KeyError:
            rows = self._database.read("SELECT * FROM files_seen WHERE name = ?", name)
            return SeenFile(*rows[0]) if rows else None

    def stamps(self) -> dict[str, Stamp]:
        """Return the stamp of each file that is on disk, by name."""
        rows = self._database.read("SELECT name, size, mtime_ns FROM files_seen")
        return {name: (size, mtime_ns) for name, size, mtime_ns in rows}

    def newest(self) -> SeenFile | None:
        return next(iter(self._stored("true ORDER BY mtime_ns DESC LIMIT 1")), None)

    def with_digest(self, digest: str) -> list[SeenFile]:
        """Return some of the files that had this content."""
        stored = self._stored("digest = ? LIMIT 100", digest)
        return stored + [file for file in self._changes.values() if file and file.digest == digest]

    def with_stamp(self, stamp: Stamp) -> list[SeenFile]:
        stored = self._stored("size = ? AND mtime_ns = ? LIMIT 100", *stamp)
        return stored + [file for file in self._changes.values() if file and file.stamp == stamp]

    def add(self, file: SeenFile) -> None:
        self._changes[file.name] = file

    def remove(self, name: str) -> None:
        self._changes[name] = None

    def rename(self, file: SeenFile, name: str) -> None:
        self.remove(file.name)
        self.add(replace(file, name=name))

    def store(self, file: SeenFile) -> None:
        """Write a file down now, as in the transaction of its result."""
        self._database.write("INSERT OR REPLACE INTO files_seen VALUES (?, ?, ?, ?, ?)", *astuple(file))

    def flush(self, unrecorded: Container[Stamp] = ()) -> bool:
        """Write a batch of the changes, except files that await their result. Return whether it was full."""
        due = (
            change for change in self._changes.items() if not (change[1] and change[1].stamp in unrecorded)
        )
        if not (batch := dict(islice(due, _BATCH))):
            return False
        with self._database.writing():
            for name, file in batch.items():
                if file:
                    self.store(file)
                else:
                    self._database.write("DELETE FROM files_seen WHERE name = ?", name)
        for name in batch:
            del self._changes[name]
        return len(batch) == _BATCH

    def _stored(self, condition: str, *values: object) -> list[SeenFile]:
        rows = self._database.read(f"SELECT * FROM files_seen WHERE {condition}", *values)
        return [SeenFile(*row) for row in rows if row[0] not in self._changes]
