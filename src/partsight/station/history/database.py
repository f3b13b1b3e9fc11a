"""A SQLite file that many threads share: one writes at a time, and readers never wait."""

import json
import sqlite3
import threading
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

from partsight.permissions import make_private_folder
from partsight.sqlite import SqliteFile
from partsight.station.faults import StorageError

Migration = Callable[["Database"], None]


class Database(SqliteFile):
    """One of a station's files, with a table of small named values."""

    error, newest_format = StorageError, 2

    def __init__(self, path: Path, migrations: Mapping[int, Migration] | None = None) -> None:
        self.path, self._lock = path, threading.RLock()
        self._readers: deque[sqlite3.Connection] = deque()
        with self._explained():
            make_private_folder(path.parent)
        super().__init__(path)
        try:
            for pragma in (
                "journal_mode = WAL",
                "wal_autocheckpoint = 8000",
                "journal_size_limit = 40000000",
            ):
                self.run(f"PRAGMA {pragma}")
            if not self.version():
                self.define(
                    f"""CREATE TABLE IF NOT EXISTS memos (name TEXT PRIMARY KEY, value TEXT NOT NULL);
                        PRAGMA user_version = {self.newest_format}"""
                )
            self.migrate(migrations or {})
        except BaseException:
            self.close()
            raise

    def define(self, schema: str) -> None:
        """Run statements that are parted by semicolons."""
        with self._lock:
            for statement in schema.split(";"):
                self.run(statement)

    def close(self) -> None:
        with self._lock:
            while self._readers:
                self._readers.pop().close()
            super().close()

    @contextmanager
    def writing(self, commit: bool = True) -> Iterator[None]:
        """Make the block one transaction, or part of the one that this thread has begun."""
        with self._lock, self._explained():  # noqa: SIM117 (the test below needs the lock)
            with nullcontext() if self._connection.in_transaction else super().writing(commit):
                yield

    def write(self, statement: str, *values: object) -> list[Any]:
        """Run one statement, by itself or in this thread's transaction, and return its rows."""
        with self._lock:
            return self.run(statement, *values)

    def read(self, statement: str, *values: object) -> list[Any]:
        """Return the rows of a query, as of the last commit."""
        try:
            reader = self._readers.pop()
        except IndexError:
            reader = self._connect()
        try:
            return self._run_on(reader, statement, values)
        finally:
            self._readers.append(reader)

    def checkpoint(self) -> None:
        """Empty the write-ahead log into the file, so that no part's commit has to."""
        self.read("PRAGMA wal_checkpoint(PASSIVE)")

    def recall(self, name: str, default: Any = None) -> Any:
        """Return the value that `remember` stored under a name."""
        rows = self.read("SELECT value FROM memos WHERE name = ?", name)
        return json.loads(rows[0][0]) if rows else default

    def remember(self, name: str, value: object) -> None:
        """Store a value that JSON can hold."""
        self.write("INSERT OR REPLACE INTO memos VALUES (?, ?)", name, json.dumps(value))
