"""A job's draft in job.sqlite: changes that are kept, but judge no part until they are applied."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from partsight.errors import DraftError, JobError
from partsight.jobs.snapshot import Contents
from partsight.jobs.storage.journal import Journal, contents_at
from partsight.jobs.storage.merging import merge
from partsight.jobs.storage.store import Store

# Each row holds the whole job after its change. `base` is the revision that was then the newest.
_SCHEMA = """CREATE TABLE IF NOT EXISTS draft (id INTEGER PRIMARY KEY AUTOINCREMENT, time TEXT NOT NULL,
    author TEXT NOT NULL, summary TEXT NOT NULL, base INTEGER NOT NULL, settings TEXT NOT NULL,
    examples TEXT NOT NULL)"""


@dataclass(frozen=True)
class DraftChange:
    """One change in a draft. Its id is never given again."""

    id: int
    time: str
    author: str
    summary: str


def changes(store: Store) -> list[DraftChange]:
    """Return the changes in a job's draft, the oldest first."""
    if not store.has_table("draft"):
        return []
    return [DraftChange(*row) for row in store.run("SELECT id, time, author, summary FROM draft ORDER BY id")]


def last_id(store: Store) -> int:
    """Return the id of the draft's last change, or 0 if it has none."""
    return max((change.id for change in changes(store)), default=0)


def drop(store: Store, first: int = 0) -> None:
    """Remove a change and all later ones, by default the whole draft."""
    if store.has_table("draft"):
        store.run("DELETE FROM draft WHERE id >= ?", first)


def squash(store: Store, after: int) -> None:
    """Make one change of all that came after an id."""
    if made := [change for change in changes(store) if change.id > after]:
        summary = ", and ".join(dict.fromkeys(change.summary for change in made))
        with store.writing():
            store.run("DELETE FROM draft WHERE id > ? AND id < ?", after, made[-1].id)
            store.run("UPDATE draft SET summary = ? WHERE id = ?", summary, made[-1].id)


def drafted(store: Store, newest: Contents) -> Contents:
    """Return the newest revision with the draft's changes, so that no lesson from the line is lost."""
    if not (id := last_id(store)):
        return newest
    ((number, text, ids),) = store.run("SELECT base, settings, examples FROM draft WHERE id = ?", id)
    draft = Contents(replace(newest.revision, settings=text), store.examples_by_id(json.loads(ids)))
    if number == newest.revision.number:
        return draft
    try:
        merged = merge(contents_at(store, number), draft, newest)
    except JobError as error:
        raise DraftError("The job has been changed since, in a way that its draft does not fit.") from error
    return Contents(replace(newest.revision, settings=merged.settings), merged.examples)


class DraftJournal(Journal):
    """Reads a job with its draft, and records each change in the draft in place of a revision."""

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self._drafted: tuple[object, Contents] | None = None

    def current(self) -> Contents:
        super().current()  # which takes up an edit by hand
        return self._with_draft(self._contents)

    @contextmanager
    def writing(self, commit: bool = True) -> Iterator[Contents]:
        with super().writing(commit) as newest:
            yield self._with_draft(newest)

    def record(self, contents: Contents) -> None:
        made, ids = contents.revision, json.dumps([example.id for example in contents.examples])
        self.store.run(_SCHEMA)
        ((id,),) = self.store.run(
            "INSERT INTO draft VALUES (NULL, ?, ?, ?, ?, ?, ?) RETURNING id",
            *(made.time, made.author, made.summary, self._contents.revision.number, made.settings, ids),
        )
        self._drafted = (self._contents.revision, id), contents

    def _with_draft(self, newest: Contents) -> Contents:
        key = newest.revision, last_id(self.store)
        if not self._drafted or self._drafted[0] != key:
            self._drafted = key, drafted(self.store, newest)
        return self._drafted[1]
