"""Which change came from which page and part, and what it takes to undo each."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from pydantic import TypeAdapter

from partsight.station.faults import NotFound
from partsight.station.history.database import Database
from partsight.station.history.parts import LAST_ID

Kind = Literal["taught", "asked", "approved", "declined", "dropped", "changed"]
MOST_SET_ASIDE = 50  # parts that have left Review, whose images are kept for an undo
_SCHEMA = """
CREATE TABLE IF NOT EXISTS changes (id INTEGER PRIMARY KEY AUTOINCREMENT, job TEXT NOT NULL,
    page TEXT NOT NULL, part INTEGER, image TEXT NOT NULL, undone_by TEXT, details TEXT NOT NULL);
CREATE INDEX IF NOT EXISTS changes_by_page ON changes (page, job);
CREATE INDEX IF NOT EXISTS changes_by_part ON changes (part);
CREATE INDEX IF NOT EXISTS changes_by_image ON changes (image);
CREATE TABLE IF NOT EXISTS dismissed (change INTEGER NOT NULL, id, time, task, worth, result, image, bytes);
"""
_COLUMNS = ("id", "job", "page", "part", "image", "undone_by")


@dataclass(frozen=True)
class LoggedChange:
    """Something that a person did to a job, or to a part that waited for review."""

    kind: Kind
    time: float
    author: str
    job: str
    page: str  # empty for the HTTP API
    summary: str = ""  # of its revision
    revision: int | None = None  # the one that it made,
    revision_time: str = ""  # and when, as another job may come to have this name
    examples: tuple[int, ...] = ()  # those that it added
    conflict: str = ""  # why the job cannot honour them
    part: int | None = None  # its id in the history
    image: str = ""  # a hash of the part's pixels
    place: int | None = None
    task: str = ""
    label: str = ""
    names: tuple[str, ...] = ()  # of its regions
    pending: int | None = None  # the correction that it asked for or settled,
    asked_by: str = ""  # and whose that is
    undone_by: str | None = None
    id: int = 0


_ADAPTER = TypeAdapter(LoggedChange)


class ChangeLog:
    """The table of changes. Every list has the newest first."""

    def __init__(self, database: Database) -> None:
        self._database = database
        database.define(_SCHEMA)

    def add(self, change: LoggedChange, doubts: Sequence[Sequence[Any]] = ()) -> LoggedChange:
        """Store a change with the rows that it takes out of a job's queue, and return it with its id."""
        details = _ADAPTER.dump_json(change, exclude=set(_COLUMNS)).decode()
        with self._database.writing():
            ((id,),) = self._database.write(
                "INSERT INTO changes VALUES (NULL, ?, ?, ?, ?, NULL, ?) RETURNING id",
                *(change.job, change.page, change.part, change.image, details),
            )
            for row in doubts:
                ((newest,),) = self._database.write(
                    "INSERT INTO dismissed VALUES (?, ?, ?, ?, ?, ?, ?, ?) RETURNING rowid", id, *row
                )
                self._database.write("DELETE FROM dismissed WHERE rowid <= ?", newest - MOST_SET_ASIDE)
        return replace(change, id=id)

    def get(self, id: int) -> LoggedChange:
        """Return one change, or raise `NotFound`."""
        if not (0 < id <= LAST_ID and (found := self._select("id = ?", id))):
            raise NotFound(f"There is no change {id}.")
        return found[0]

    def recent(
        self, page: str | None = None, job: str | None = None, author: str | None = None, most: int = 20
    ) -> list[LoggedChange]:
        """Return the changes that match all that is given, with those that were undone."""
        tests = {"page = ?": page, "job = ?": job, "json_extract(details, '$.author') = ?": author}
        given = {test: value for test, value in tests.items() if value is not None}
        return self._select(" AND ".join(given) or "true", *given.values(), most=most)

    def about(
        self, job: str, images: Sequence[str], place: int | None, part: int | None = None
    ) -> list[LoggedChange]:
        """Return a part's changes that were not undone. It is known by its images' hashes, or by its id."""
        found = self._select(
            "(image IN (SELECT value FROM json_each(?)) OR part = ?) AND job = ? AND undone_by IS NULL",
            *(json.dumps(list(images)), part, job),
        )
        return [change for change in found if change.place == place]

    def of_part(
        self, job: str, images: Sequence[str], place: int | None, part: int | None = None
    ) -> list[LoggedChange]:
        """Return each task's last word among those `about` a part, and its last lesson if that is older."""
        last: dict[tuple[str, bool], LoggedChange] = {}
        for change in self.about(job, images, place, part):
            if (change.task, True) not in last:
                last.setdefault((change.task, bool(change.revision)), change)
        return list(last.values())

    def doubts_of(self, id: int) -> list[Any]:
        """Return the rows that a change took out of the queue, if they are still kept."""
        return [row[1:] for row in self._database.read("SELECT * FROM dismissed WHERE change = ?", id)]

    def mark_undone(self, id: int, by: str) -> None:
        with self._database.writing():
            self._database.write("UPDATE changes SET undone_by = ? WHERE id = ?", by, id)
            self._database.write("DELETE FROM dismissed WHERE change = ?", id)

    def _select(self, condition: str, *values: object, most: int = -1) -> list[LoggedChange]:
        query = (
            f"SELECT {', '.join(_COLUMNS)}, details FROM changes WHERE {condition} ORDER BY id DESC LIMIT ?"
        )
        return [
            _ADAPTER.validate_python(dict(zip(_COLUMNS, row, strict=True)) | json.loads(details))
            for *row, details in self._database.read(query, *values, most)
        ]
