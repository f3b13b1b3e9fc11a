"""Doubtful parts that wait for a person. The queue is kept in job.sqlite, but is no part of any revision."""

import json
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from partsight.errors import JobError
from partsight.jobs.storage.store import Store, now

_LONGEST = 200
_ORDER = "ORDER BY worth DESC, id DESC"


@dataclass(frozen=True)
class Doubt:
    """A queued part, with the result that it had."""

    id: int
    time: str
    task: str
    worth: float  # how much a label would tell, from 0 to 1
    result: dict[str, Any]


def opened(folder: Path) -> closing[Store]:
    """Return a connection of its own to a job's file, whose reads never wait for a lesson."""
    return closing(Store(folder))


def key_of(pixel_hash: str, index: int | None) -> str:
    """Return the `image` under which the part with this index is queued."""
    return f"{pixel_hash}@{index}" if index else pixel_hash


def add(store: Store, image: str, data: bytes, task: str, worth: float, result: dict[str, Any]) -> None:
    """Queue a part under the hash of its `image`. When the queue is full, the least telling part goes."""
    with store.writing():
        values = (now(), task, worth, json.dumps(result), image, data)
        store.run("INSERT OR IGNORE INTO queue VALUES (NULL, ?, ?, ?, ?, ?, ?)", *values)
        store.run(f"DELETE FROM queue WHERE id NOT IN (SELECT id FROM queue {_ORDER} LIMIT ?)", _LONGEST)


def waiting(store: Store) -> list[Doubt]:
    """Return the queued parts, the most telling first."""
    rows = store.run(f"SELECT id, time, task, worth, result FROM queue {_ORDER}")
    return [Doubt(id, time, task, worth, json.loads(result)) for id, time, task, worth, result in rows]


def ids(store: Store) -> list[int]:
    """Return the ids of the queued parts, in the order of `waiting`."""
    return [id for (id,) in store.run(f"SELECT id FROM queue {_ORDER}")]


def rows_of(store: Store, images: Sequence[str] = (), id: int | None = None) -> list[Any]:
    """Return all that is kept of the parts with these keys or this id. Each row begins with its id."""
    query = "SELECT * FROM queue WHERE image IN (SELECT value FROM json_each(?)) OR id = ?"
    return store.run(query, json.dumps(list(images)), id)


def put_back(store: Store, row: Sequence[Any]) -> None:
    """Queue a part again that `rows_of` gave."""
    store.run("INSERT OR IGNORE INTO queue VALUES (?, ?, ?, ?, ?, ?, ?)", *row)


def task_and_file(store: Store, id: int) -> tuple[str, bytes]:
    """Return the task that doubted a queued part, and the part's image."""
    if not (rows := store.run("SELECT task, bytes FROM queue WHERE id = ?", id)):
        raise JobError(f"There is no part {id} in the queue.")
    return rows[0]


def remove(store: Store, id: int) -> None:
    """Take a part out of the queue."""
    task_and_file(store, id)
    discard(store, [id])


def discard(store: Store, ids: Sequence[int]) -> None:
    """Take parts out of the queue, if they are still in it."""
    for id in ids:
        store.run("DELETE FROM queue WHERE id = ?", id)
