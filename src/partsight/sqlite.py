"""The one wrapper around SQLite, for jobs and for a station's records."""

import sqlite3
import time
import weakref
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, ClassVar, Self
from urllib.parse import quote

from partsight.errors import PartsightError


class SqliteFile:
    """A connection for one thread at a time. SQLite's own locks keep processes apart, on Windows too."""

    error: ClassVar[type[PartsightError]] = PartsightError  # what its failures are raised as
    reassurance: ClassVar[str] = ""  # the end of their messages
    patience: ClassVar[float] = 5  # seconds to wait for another writer
    newest_format: ClassVar[float] = float("inf")

    def __init__(self, path: Path, is_read_only: bool = False) -> None:
        self.path, self.is_read_only = path, is_read_only
        self._connection = self._connect()
        # A connection that is merely dropped stays open until a garbage collection.
        weakref.finalize(self, self._connection.close).atexit = False
        self.run("PRAGMA synchronous = FULL")  # a commit survives a power cut
        if (version := self.version()) > self.newest_format:
            self._connection.close()
            raise self.error(f"{path} was made by a newer Partsight (format {version}); upgrade to open it.")

    def close(self) -> None:
        self._connection.close()

    def version(self) -> int:
        """Return the file's format, which is 0 while it is blank."""
        return self.run("PRAGMA user_version")[0][0]

    def has_table(self, name: str) -> bool:
        return bool(self.run("SELECT 1 FROM sqlite_master WHERE name = ?", name))

    def migrate(self, steps: Mapping[int, Callable[[Self], None]]) -> None:
        """Run the steps that are due, all or none. Each takes the format of its key to the next."""
        if self.version() in steps:
            with self.writing():
                while step := steps.get(version := self.version()):  # another process may have been first
                    step(self)
                    self.run(f"PRAGMA user_version = {version + 1}")

    @contextmanager
    def writing(self, commit: bool = True) -> Iterator[None]:
        """Make the block one transaction. Without `commit` it is rolled back at its end."""
        if self.is_read_only:
            raise self.error(f"{self.path.parent} is read-only, so it can inspect but not change.")
        try:
            self.run("BEGIN IMMEDIATE")
            yield
            if commit:
                self.run("COMMIT")
        finally:
            self._connection.rollback()

    def run(self, statement: str, *values: object) -> list[Any]:
        """Run one statement, and return its rows."""
        return self._run_on(self._connection, statement, values)

    def copy_to(self, target: Path) -> None:
        """Write a copy as of one moment, while others go on writing."""
        with self._explained(), closing(sqlite3.connect(target)) as copy:
            self._connection.backup(copy)

    def _run_on(self, connection: sqlite3.Connection, statement: str, values: tuple) -> list[Any]:
        deadline = time.perf_counter() + self.patience
        with self._explained():
            while True:  # many short waits, so that Ctrl-C is heard
                try:
                    return connection.execute(statement, values).fetchall()
                except sqlite3.OperationalError as error:
                    if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.perf_counter() > deadline:
                        raise
                    time.sleep(0.01)

    def _connect(self) -> sqlite3.Connection:
        address = f"file:{quote(bytes(self.path.resolve()))}"
        if self.is_read_only:
            # Without its log beside it, a read-only database in WAL mode opens only as immutable.
            address += "?mode=ro" if Path(f"{self.path}-wal").exists() else "?immutable=1"
        with self._explained():
            return sqlite3.connect(
                address, timeout=0.2, uri=True, isolation_level=None, check_same_thread=False
            )

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            hint = " The disk may be full or failing." if "I/O" in str(error) else ""
            raise self.error(f"{self.path}: {error}.{hint}{self.reassurance}") from error
