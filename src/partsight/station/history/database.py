"""A SQLite file that many threads share: one writes at a time, and readers never wait."""

import json
import sqlite3
import threading
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from partsight.station.faults import StorageError

FORMAT_VERSION = 2
Migration = Callable[["Database"], None]


class Database:
    def __init__(self, path: Path, migrations: Mapping[int, Migration] | None = None) -> None:
        """Each of the `migrations` takes a file from the format of its key to the next."""
        self.path = path
        self._lock = threading.RLock()
        self._readers: deque[sqlite3.Connection] = deque()
        with self._explained():
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._writer = self._connect()
            version = self._writer.execute("PRAGMA user_version").fetchone()[0]
            if version > FORMAT_VERSION:
                self.close()
                raise StorageError(f"{path} is from a newer Partsight (format {version}); upgrade to use it.")
            # A commit survives a power cut.
            self._writer.executescript(
                """PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;
                   PRAGMA wal_autocheckpoint = 8000; PRAGMA journal_size_limit = 40000000;"""
            )
        if not version:
            self.define(
                f"""CREATE TABLE IF NOT EXISTS memos (name TEXT PRIMARY KEY, value TEXT NOT NULL);
                    PRAGMA user_version = {FORMAT_VERSION};"""
            )
        elif version < FORMAT_VERSION:
            try:
                self._migrate(migrations or {})
            except BaseException:
                self.close()
                raise

    def define(self, schema: str) -> None:
        with self._lock, self._explained():
            self._writer.executescript(schema)

    def close(self) -> None:
        with self._lock:
            while self._readers:
                self._readers.pop().close()
            self._writer.close()

    @contextmanager
    def writing(self) -> Iterator[None]:
        """One transaction. An inner one is part of the outer."""
        with self._lock, self._explained():
            if self._writer.in_transaction:
                yield
                return
            self._writer.execute("BEGIN IMMEDIATE")
            try:
                yield
                self._writer.commit()
            finally:
                self._writer.rollback()

    def write(self, statement: str, *values: object) -> list[Any]:
        with self.writing():
            return self._writer.execute(statement, values).fetchall()

    def read(self, statement: str, *values: object) -> list[Any]:
        with self._explained():
            try:
                reader = self._readers.pop()
            except IndexError:
                reader = self._connect()
            try:
                return reader.execute(statement, values).fetchall()
            finally:
                self._readers.append(reader)

    def checkpoint(self) -> None:
        """Empty the write-ahead log into the file, so that no part's commit has to."""
        self.read("PRAGMA wal_checkpoint(PASSIVE)")

    def recall(self, name: str, default: Any = None) -> Any:
        rows = self.read("SELECT value FROM memos WHERE name = ?", name)
        return json.loads(rows[0][0]) if rows else default

    def remember(self, name: str, value: object) -> None:
        self.write("INSERT OR REPLACE INTO memos VALUES (?, ?)", name, json.dumps(value))

    def _migrate(self, migrations: Mapping[int, Migration]) -> None:
        with self.writing():  # all or nothing, and in one process only
            for version in range(self.write("PRAGMA user_version")[0][0], FORMAT_VERSION):
                migrations[version](self)
                self.write(f"PRAGMA user_version = {version + 1}")

    def _connect(self) -> sqlite3.Connection:
        return sqlite3.connect(self.path, isolation_level=None, check_same_thread=False)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            raise StorageError(f"{self.path}: {error}.") from error
