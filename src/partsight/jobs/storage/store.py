"""job.sqlite: the examples, their files and every revision. A lesson is one transaction."""

import hashlib
import json
import os
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from urllib.parse import quote

from partsight.errors import JobError
from partsight.tasks.base import Example, MarkedRegion

FILE_NAME = "job.sqlite"
FORMAT_VERSION = 2  # a job stays at 1, which older versions open, until an example needs a newer field
_NEWER = {"regions", "part", "centre"}
_PATIENCE = 3600  # seconds to wait for another writer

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
    number: int
    time: str
    author: str
    summary: str
    settings: str  # the text of job.toml
    algorithm: int
    undoes_to: int | None


class Store:
    """For one thread at a time. SQLite's own locks keep processes apart, on Windows too."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / FILE_NAME
        self.is_read_only = not all(
            os.access(each, os.W_OK) for each in (folder, self._path) if each.exists()
        )
        options = ""
        if self.is_read_only:
            # Without its log beside it, a read-only database in WAL mode opens only as immutable.
            options = "?mode=ro" if (folder / f"{FILE_NAME}-wal").exists() else "?immutable=1"
        with self._explained():
            self._db = sqlite3.connect(
                f"file:{quote(bytes(self._path.resolve()))}{options}",
                uri=True,
                timeout=0.2,
                isolation_level=None,
                check_same_thread=False,
            )
        self.run("PRAGMA synchronous = FULL")
        if (version := self._version()) > FORMAT_VERSION:
            self.close()
            raise JobError(f"{folder} was made by a newer Partsight (format {version}); upgrade to open it.")

    def close(self) -> None:
        self._db.close()

    def is_blank(self) -> bool:
        return self._version() == 0

    def initialise(self, settings: str, algorithm: int, author: str) -> None:
        self.run("PRAGMA journal_mode = WAL")
        with self.writing():
            if self.is_blank():
                for statement in _SCHEMA:
                    self.run(statement)
                self.run("PRAGMA user_version = 1")
                self.add_revision(Revision(0, now(), author, "created", settings, algorithm, None), [], [])

    @contextmanager
    def writing(self, commit: bool = True) -> Iterator[None]:
        if self.is_read_only:
            raise JobError(f"{self._path.parent} is read-only, so it can inspect but not change.")
        try:
            self.run("BEGIN IMMEDIATE")
            yield
            if commit:
                self.run("COMMIT")
        finally:
            self._db.rollback()

    def latest(self) -> Revision:
        return Revision(*self.run("SELECT * FROM revisions ORDER BY number DESC LIMIT 1")[0])

    def revision(self, number: int) -> Revision:
        if abs(number) >= 2**63 or not (rows := self.run("SELECT * FROM revisions WHERE number = ?", number)):
            raise JobError(f"There is no revision {number}.")
        return Revision(*rows[0])

    def revisions(self, most: int = -1) -> list[Revision]:
        """Newest first."""
        return [
            Revision(*row) for row in self.run("SELECT * FROM revisions ORDER BY number DESC LIMIT ?", most)
        ]

    def examples(self, revision: int) -> tuple[Example, ...]:
        rows = self.run(
            """SELECT id, fields FROM members JOIN examples ON id = example
               WHERE added <= ?1 AND (removed IS NULL OR removed > ?1) ORDER BY id""",
            revision,
        )
        return tuple(_example(id, json.loads(fields, object_hook=_with_tuples)) for id, fields in rows)

    def add_example(self, example: Example) -> Example:
        fields = {name: getattr(example, name) for name in example.__dataclass_fields__ if name != "id"}
        fields["regions"] = None if example.is_plain else [vars(region) for region in example.regions]
        fields = {name: value for name, value in fields.items() if name not in _NEWER or value is not None}
        if fields.keys() & _NEWER:
            self.run(f"PRAGMA user_version = {FORMAT_VERSION}")
        ((id,),) = self.run("INSERT INTO examples (fields) VALUES (?) RETURNING id", json.dumps(fields))
        return replace(example, id=id)

    def add_revision(self, revision: Revision, added: Sequence[int], removed: Sequence[int]) -> None:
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
        """Return the number and the bytes of those that were added then, among the `newest` examples."""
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
        rows = self.run("SELECT bytes FROM files WHERE hash = ?", name)
        if not rows or file_hash(rows[0][0]) != name:
            raise JobError(f"an image in {self._path} is missing or damaged")
        return rows[0][0]

    def is_whole(self, example: Example) -> bool:
        try:
            masks = (region.mask for region in example.regions)
            return all(self.file(name) for name in (example.file, *masks) if name)
        except JobError:
            return False

    def require_whole(self, examples: Sequence[Example]) -> None:
        """Names all that are lost at once, since the job cannot learn while any of them is left."""
        if lost := [each for each in examples if not self.is_whole(each)]:
            raise JobError(
                f"{self._path} has lost the images of {', '.join(map(str, lost))}. Teach just these files "
                f"again, or drop them with `partsight forget JOB {' '.join(str(each.id) for each in lost)}`."
            )

    def outdated_settings(self) -> str | None:
        return next((text for (text,) in self.run("SELECT text FROM outdated_settings")), None)

    def set_outdated_settings(self, text: str | None) -> None:
        self.run("DELETE FROM outdated_settings")
        if text is not None:
            self.run("INSERT INTO outdated_settings VALUES (?)", text)

    def _version(self) -> int:
        return self.run("PRAGMA user_version")[0][0]

    def run(self, statement: str, *values: object) -> list[Any]:
        deadline = time.monotonic() + _PATIENCE
        with self._explained():
            while True:  # many short waits, so that Ctrl-C is heard
                try:
                    return self._db.execute(statement, values).fetchall()
                except sqlite3.OperationalError as error:
                    if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                        raise
                    time.sleep(0.01)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            hint = " The disk may be full or failing." if "I/O" in str(error) else ""
            raise JobError(f"{self._path}: {error}.{hint} Nothing was changed.") from error


def file_hash(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def _example(id: int, fields: dict[str, Any]) -> Example:
    regions = tuple(
        MarkedRegion(**region | {"polygon": tuple(map(tuple, region["polygon"]))})
        for region in fields.pop("regions", ())
    )
    return Example(id=id, regions=regions, **fields)


def _with_tuples(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: tuple(value) if isinstance(value, list) else value for name, value in fields.items()}
