"""What the station has recorded under a job's name, and how that follows when the name changes."""

import threading
from contextlib import closing
from pathlib import Path

from partsight.jobs.storage.store import FILE_NAME
from partsight.station.history.audit import Audit
from partsight.station.history.database import Database
from partsight.station.history.job_rows import has_rows, job_tables, memos_of, move_rows

_RENAME, _FORMER = "rename under way", "former names"
_PARTS, _TOTALS, _AUDIT = {"parts"}, {"totals", "spots"}, {"audit"}


class JobRecords:
    """A rename is noted, then the folder moves, and then the rows follow. A kill only delays them.

    The job cannot be used until its release, known parts, corrections and totals have followed. Its parts
    and their images follow while it runs. The audit trail keeps the name of each entry's own time.
    """

    def __init__(self, jobs: Path, database: Database, audit: Audit) -> None:
        self._jobs, self._database, self._audit = jobs, database, audit
        self.lock = threading.RLock()
        """Held from checking that a name is free until a folder has it."""
        self._rename: list[str] = database.recall(_RENAME, [])  # the old name, the new one, and the author
        self.former_names: dict[str, str] = database.recall(_FORMER, {})
        """The old names that some parts of the history still have, each with its job's present name."""

    def is_being_renamed(self, name: str) -> bool:
        return name in self._rename[:2]

    def has_history(self, name: str) -> bool:
        return any(has_rows(self._database, table, name) for table in (*_PARTS, *_TOTALS))

    def forget(self, name: str) -> None:
        """Delete all but the history of a job that is gone, so that the next of its name inherits nothing."""
        for table in job_tables(self._database) - _PARTS - _TOTALS - _AUDIT:
            sum(move_rows(self._database, table, name, None))
        for memo in memos_of(self._database, name):
            self._database.write("DELETE FROM memos WHERE name = ?", memo)

    def begin_rename(self, old: str, new: str, author: str) -> None:
        """Note that a folder is about to be renamed. Neither name can be used until `end_rename`."""
        self._database.remember(_RENAME, [old, new, author])
        self._rename = [old, new, author]

    def end_rename(self) -> None:
        """Let the rows follow if the folder has got its new name, or else call the rename off."""
        with self.lock:
            if not self._rename:
                return
            (old, new, author), database, former = self._rename, self._database, self.former_names
            names = {path.parent.name for path in self._jobs.glob(f"*/{FILE_NAME}")}  # in their exact case
            has_moved = new in names and old not in names
            for table in job_tables(database) - _PARTS - _AUDIT if has_moved else ():
                sum(move_rows(database, table, old, new))
            with database.writing():
                if has_moved:
                    for memo in memos_of(database, old):
                        renamed = memo.removesuffix(old) + new
                        database.write("UPDATE OR REPLACE memos SET name = ? WHERE name = ?", renamed, memo)
                    former = {was: new if now == old else now for was, now in former.items() if was != new}
                    database.remember(_FORMER, former := former | {old: new})
                    self._audit.add(author, "job", f"renamed from {old}", new)
                database.remember(_RENAME, [])
            self._rename, self.former_names = [], former

    def follow_renames(self) -> None:
        """End a rename that was cut short, and give a few parts or images their job's present name."""
        with self.lock:
            self.end_rename()
            if not self.former_names:
                return
            (old, new), *others = self.former_names.items()
            if any(any(move_rows(self._database, table, old, new)) for table in _PARTS):
                return
            with closing(Database(self._database.path.with_name("images.sqlite"))) as images:
                if any(move_rows(images, "images", old, new)):
                    return
            self._database.remember(_FORMER, dict(others))
            self.former_names = dict(others)
