"""Captures that wait on the Setup page. They are kept in the job's file, and so go wherever the job goes."""

import json
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from partsight.jobs.storage import drafts
from partsight.jobs.storage.store import Store
from partsight.result import MAIN_VIEW
from partsight.station.faults import NotFound, StationError, StorageError
from partsight.station.history.images import SPARE_BYTES
from partsight.station.runtime.frames import Frames

MOST_CAPTURES, MOST_BYTES, _MOST_DISCARDED = 500, 2_000_000_000, 20
# `change` is the draft's change that used a capture up. Once that is undone, the capture waits again.
_SCHEMA = (
    """CREATE TABLE IF NOT EXISTS captures (id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL,
       thumbnail TEXT NOT NULL, change INTEGER, good INTEGER, discarded INTEGER)""",
    """CREATE TABLE IF NOT EXISTS capture_files (capture INTEGER NOT NULL, view TEXT NOT NULL,
       bytes BLOB NOT NULL, PRIMARY KEY (capture, view))""",
)
_IDS = "(SELECT value FROM json_each(?))"


@dataclass(frozen=True)
class Capture:
    """The files of one part, by view. Of dropped files, some views may be missing."""

    id: int
    name: str
    thumbnail: str  # a data URL
    images: Mapping[str, bytes] = field(compare=False)  # each is read when it is asked for
    change: int | None = field(compare=False)
    good: bool | None = field(compare=False)  # if that change keeps it as a known part

    @property
    def frames(self) -> Frames:
        """The images as the station takes them."""
        return self.images[MAIN_VIEW] if list(self.images) == [MAIN_VIEW] else dict(self.images)


class Captures:
    """The captures of one job. Its file is open only during a call, so that the folder can be moved."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def waiting(self) -> list[Capture]:
        """Return the captures that are neither used nor discarded, the oldest first."""
        return self._select("discarded IS NULL AND (change IS NULL OR change NOT IN standing)")

    def has_discarded(self) -> bool:
        return bool(self._select("discarded"))

    def known(self) -> list[Capture]:
        """Return those that the draft keeps as known parts."""
        return self._select("good IS NOT NULL AND change IN standing")

    def add(
        self, images: Mapping[str, bytes], name: str, thumbnail: str, joins: Capture | None = None
    ) -> int:
        """Keep a capture, or further views of the one that it `joins`, and return its id.

        Without a `name` it is called by its number.
        """
        size = sum(map(len, images.values()))
        if shutil.disk_usage(self._folder).free < 2 * size + SPARE_BYTES:
            raise StorageError(f"{name or 'It'} was not added, as the station's disk is nearly full.")
        waiting = [capture.id for capture in self.waiting()]
        with self._writing() as store:
            ((used,),) = store.run(
                f"SELECT total(length(bytes)) FROM capture_files WHERE capture IN {_IDS}", json.dumps(waiting)
            )
            if used + size > MOST_BYTES or (len(waiting) >= MOST_CAPTURES and not joins):
                raise StationError(f"{name or 'It'} was not added. Teach or discard the others first.")
            if joins:
                id = joins.id
            else:
                query = "INSERT INTO captures (name, thumbnail) VALUES (?, ?) RETURNING id"
                ((id,),) = store.run(query, name, thumbnail)
                store.run("UPDATE captures SET name = 'capture ' || id WHERE name = ''")
            for view, data in images.items():
                store.run("INSERT OR REPLACE INTO capture_files VALUES (?, ?, ?)", id, view, data)
        return id

    def use_up(self, captures: Sequence[Capture], good: bool | None = None) -> None:
        """Tie captures to the draft's last change. With `good`, that keeps them as known parts."""
        with self._writing() as store:
            if change := drafts.last_id(store):
                query = f"UPDATE captures SET change = ?, good = ? WHERE id IN {_IDS}"
                store.run(query, change, good, _ids(captures))
            else:  # the job knew them all
                _delete(store, f"id IN {_IDS}", _ids(captures))

    def discard(self, captures: Sequence[Capture]) -> None:
        """Put captures aside. The last few can be brought back."""
        with self._writing() as store:
            ((turn,),) = store.run("SELECT 1 + coalesce(max(discarded), 0) FROM captures")
            store.run(f"UPDATE captures SET discarded = ? WHERE id IN {_IDS}", turn, _ids(captures))
            _delete(store, "discarded <= ?", turn - _MOST_DISCARDED)

    def bring_back(self) -> None:
        """Let the captures that were discarded last wait again."""
        with self._writing() as store:
            store.run(
                "UPDATE captures SET discarded = NULL WHERE discarded = (SELECT max(discarded) FROM captures)"
            )

    def forget_used(self, changes: Sequence[int]) -> None:
        """Delete the captures of these changes, which have been released, and those that were discarded."""
        with self._writing() as store:
            _delete(store, f"discarded OR change IN {_IDS}", json.dumps(list(changes)))

    def file(self, id: int, view: str) -> bytes:
        with self._store() as store:
            if not (
                rows := store.run("SELECT bytes FROM capture_files WHERE (capture, view) = (?, ?)", id, view)
            ):
                raise NotFound("That image has been used on another screen. Load this page again.")
        return rows[0][0]

    def _select(self, condition: str) -> list[Capture]:
        with self._store() as store:
            if not store.has_table("capture_files"):
                return []
            rows = store.run(
                f"""WITH standing AS {_IDS} SELECT id, name, thumbnail, change, good,
                    (SELECT json_group_array(view) FROM capture_files WHERE capture = id)
                    FROM captures WHERE {condition} ORDER BY id""",
                json.dumps([change.id for change in drafts.changes(store)]),
            )
        return [
            Capture(id, name, thumbnail, _Files(self, id, json.loads(views)), change, good)
            for id, name, thumbnail, change, good, views in rows
        ]

    def _store(self) -> closing[Store]:
        if not self._folder.is_dir():
            raise NotFound("This job has been renamed or archived. Open it again under Jobs.")
        return closing(Store(self._folder))

    @contextmanager
    def _writing(self) -> Iterator[Store]:
        with self._store() as store, store.writing():
            for statement in _SCHEMA:
                store.run(statement)
            yield store


class _Files(Mapping[str, bytes]):
    def __init__(self, captures: Captures, id: int, views: list[str]) -> None:
        self._captures, self._id, self._views = captures, id, views

    def __getitem__(self, view: str) -> bytes:
        if view not in self._views:
            raise KeyError(view)
        return self._captures.file(self._id, view)

    def __contains__(self, view: object) -> bool:
        return view in self._views

    def __iter__(self) -> Iterator[str]:
        return iter(self._views)

    def __len__(self) -> int:
        return len(self._views)


def _ids(captures: Sequence[Capture]) -> str:
    return json.dumps([capture.id for capture in captures])


def _delete(store: Store, condition: str, value: object) -> None:
    store.run(f"DELETE FROM captures WHERE {condition}", value)
    store.run("DELETE FROM capture_files WHERE capture NOT IN (SELECT id FROM captures)")
