"""A table of names that stays out of memory, however many images a run has."""

import os
import sqlite3


class ScratchTable:
    """Text by name. SQLite holds 2 MB of it in memory, and the rest in a file that nothing outlives."""

    def __init__(self) -> None:
        self._db = sqlite3.connect("")
        self._db.execute("CREATE TABLE names (name BLOB PRIMARY KEY, text TEXT NOT NULL) WITHOUT ROWID")

    def get(self, name: str) -> str | None:
        rows = self._db.execute("SELECT text FROM names WHERE name = ?", [os.fsencode(name)])
        return next((text for (text,) in rows), None)

    def set(self, name: str, text: str) -> None:
        self._db.execute("INSERT OR REPLACE INTO names VALUES (?, ?)", [os.fsencode(name), text])

    def close(self) -> None:
        self._db.close()
