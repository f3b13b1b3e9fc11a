"""job.sqlite: the examples, their files and every revision. A lesson is one transaction."""

import hashlib
import json
import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from partsight.errors import JobError
from partsight.permissions import is_writable
from partsight.sqlite import SqliteFile
from partsight.tasks.base import Example, MarkedRegion

FILE_NAME = "job.sqlite"
FORMAT_VERSION = 2  # a job stays at 1, which older versions open, until an example needs a newer field
_NEWER = {"regions", "part", "centre"}

_SCHEMA = (
    "CREATE TABLE files (hash TEXT PRIMARY KEY, bytes BLOB NOT NULL)",
    "CREATE TABLE examples (id INTEGER PRIMARY KEY AUTOINCREMENT, fields TEXT NOT NULL)",
    # An example belongs to the revisions from `added` up to, but not including, `removed`.
    "CREATE TABLE members (example INTEGER NOT NULL, added INTEGER NOT NULL, removed INTEGER)",
    """CREATE TABLE revisions (number INTEGER PRIMARY KEY, time TEXT NOT NULL, author TEXT NOT NULL,
       summary TEXT NOT NULL, settings TEXT NOT NULL, algorithm INTEGER NOT NULL, undoes_to INTEGER)""",
    """CREATE TABLE queue (id INTEGER PRIMARY KEY AUTOINCREMENT, time TEXT NOT NULL, task TEXT NOT NULL,
       worth REAL NOT NULL, result TEXT NOT NULL, image TEXT NOT NULL UNIQUE, bytes BLOB NOT NULL)""",
    # The text of job.toml that a committed revision has yet to overwrite.
    "CREATE TABLE outdated_settings (text TEXT NOT NULL)",
)


@dataclass(frozen=True)
class Revision:
    """One state of a job, and the change that led to it."""

    number: int
    time: str
    author: str
    summary: str
    settings: str  # the text of job.toml
    algorithm: int
    undoes_to: int | None


class Store(SqliteFile):
    """A job's file. Threads take its `lock`. It waits up to an hour for another process's lesson."""

    error, reassurance, patience, newest_format = JobError, " Nothing was changed.", 3600, FORMAT_VERSION

    def __init__(self, folder: Path) -> None:
        path, self.lock = folder / FILE_NAME, threading.RLock()
        super().__init__(path, not all(map(is_writable, filter(Path.exists, (folder, path)))))

    def is_blank(self) -> bool:
        """Return whether `initialise` has yet to run."""
        return self.version() == 0

    def initialise(self, settings: str, algorithm: int, author: str) -> None:
        """Make the tables and revision 0, unless another process has just done so."""

        def create(store: Store) -> None:
            for statement in _SCHEMA:
                store.run(statement)
            store.add_revision(Revision(0, now(), author, "created", settings, algorithm, None), [], [])

        self.run("PRAGMA journal_mode = WAL")
        self.migrate({0: create})

    def latest(self) -> Revision:
        return Revision(*self.run("SELECT * FROM revisions ORDER BY number DESC LIMIT 1")[0])

    def revision(self, number: int) -> Revision:
        if abs(number) >= 2**63 or not (rows := self.run("SELECT * FROM revisions WHERE number = ?", number)):
            raise JobError(f"There is no revision {number}.")
        return Revision(*rows[0])

    def revisions(self, most: int = -1) -> list[Revision]:
        """Return up to `most` revisions, the newest first."""
        return [
            Revision(*row) for row in self.run("SELECT * FROM revisions ORDER BY number DESC LIMIT ?", most)
        ]

    def examples(self, revision: int) -> tuple[Example, ...]:
        """Return the examples that belong to a revision."""
        return self._examples(
            """SELECT id, fields FROM members JOIN examples ON id = example
               WHERE added <= ?1 AND (removed IS NULL OR removed > ?1) ORDER BY id""",
            revision,
        )

    def examples_by_id(self, ids: Sequence[int]) -> tuple[Example, ...]:
        """Return examples whether or not a revision has them."""
        query = "SELECT id, fields FROM examples WHERE id IN (SELECT value FROM json_each(?)) ORDER BY id"
        return self._examples(query, json.dumps(list(ids)))

    def _examples(self, query: str, value: object) -> tuple[Example, ...]:
        rows = self.run(query, value)
        return tuple(_example(id, json.loads(fields, object_hook=_with_tuples)) for id, fields in rows)

    def add_example(self, example: Example) -> Example:
        """Store an example, and return it with its id."""
        fields = {name: getattr(example, name) for name in example.__dataclass_fields__ if name != "id"}
        fields["regions"] = None if example.is_plain else [vars(region) for region in example.regions]
        fields = {name: value for name, value in fields.items() if name not in _NEWER or value is not None}
        if fields.keys() & _NEWER:
            self.run(f"PRAGMA user_version = {FORMAT_VERSION}")
        ((id,),) = self.run("INSERT INTO examples (fields) VALUES (?) RETURNING id", json.dumps(fields))
        return replace(example, id=id)

    def add_revision(self, revision: Revision, added: Sequence[int], removed: Sequence[int]) -> None:
        """Store a revision with the ids of the examples that it adds and removes."""
        self.run("INSERT INTO revisions VALUES (?, ?, ?, ?, ?, ?, ?)", *vars(revision).values())
        if removed:
            self.run(
                """UPDATE members SET removed = ?
                   WHERE removed IS NULL AND example IN (SELECT value FROM json_each(?))""",
                revision.number,
                json.dumps(list(removed)),
            )
        self.run(
            "INSERT INTO members SELECT value, ?, NULL FROM json_each(?)",
            revision.number,
            json.dumps(list(added)),
        )

    def self_taught_between(self, start: str, end: str, newest: int) -> tuple[int, int]:
        """Return the number and the bytes of a period's self-taught ones, among the `newest` examples."""
        ((count, size),) = self.run(
            """SELECT count(*), total(length(bytes))
               FROM (SELECT fields FROM examples ORDER BY id DESC LIMIT ?)
               JOIN files ON hash = json_extract(fields, '$.file')
               WHERE json_extract(fields, '$.self_taught')
               AND json_extract(fields, '$.time') BETWEEN ? AND ?""",
            newest,
            start,
            end,
        )
        return count, int(size)

    def add_file(self, data: bytes) -> str:
        """Store a file once, and return the hash that names it."""
        name = file_hash(data)
        # Teaching a file again mends a damaged copy.
        self.run(
            """INSERT INTO files VALUES (?1, ?2)
               ON CONFLICT (hash) DO UPDATE SET bytes = ?2 WHERE bytes IS NOT ?2""",
            name,
            data,
        )
        return name

    def file(self, name: str) -> bytes:
        """Return a stored file. Raise if it is missing or damaged."""
        rows = self.run("SELECT bytes FROM files WHERE hash = ?", name)
        if not rows or file_hash(rows[0][0]) != name:
            raise JobError(f"an image in {self.path} is missing or damaged")
        return rows[0][0]

    def is_whole(self, example: Example) -> bool:
        """Return whether an example's image and masks can all be read."""
        try:
            masks = (region.mask for region in example.regions)
            return all(self.file(name) for name in (example.file, *masks) if name)
        except JobError:
            return False

    def require_whole(self, examples: Sequence[Example]) -> None:
        """Raise with the names of all that are not whole, since the job cannot learn while one is left."""
        if lost := [example for example in examples if not self.is_whole(example)]:
            ids = " ".join(str(example.id) for example in lost)
            raise JobError(
                f"{self.path} has lost the images of {', '.join(map(str, lost))}. Teach just these files "
                f"again, or drop them with `partsight forget JOB {ids}`."
            )

    def outdated_settings(self) -> str | None:
        """Return the text of job.toml that a committed revision has yet to overwrite."""
        return next((text for (text,) in self.run("SELECT text FROM outdated_settings")), None)

    def set_outdated_settings(self, text: str | None) -> None:
        self.run("DELETE FROM outdated_settings")
        if text is not None:
            self.run("INSERT INTO outdated_settings VALUES (?)", text)


def file_hash(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def now() -> str:
    """Return the time in UTC as ISO 8601 text."""
    return datetime.now(UTC).isoformat(timespec="seconds")


def _example(id: int, fields: dict[str, Any]) -> Example:
    regions = tuple(
        MarkedRegion(**region | {"polygon": tuple(map(tuple, region["polygon"]))})
        for region in fields.pop("regions", ())
    )
    return Example(id=id, regions=regions, **fields)


def _with_tuples(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: tuple(value) if isinstance(value, list) else value for name, value in fields.items()}
