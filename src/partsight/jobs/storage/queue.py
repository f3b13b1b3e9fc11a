"""Doubtful parts that wait for a person. The queue is kept in job.sqlite, but is no part of any revision."""

import json
from dataclasses import dataclass
from typing import Any

from partsight.errors import JobError
from partsight.jobs.storage.store import Store, now

_LONGEST = 200


@dataclass(frozen=True)
class Doubt:
    """A queued part, with the result that it had."""

    id: int
    time: str
    task: str
    worth: float  # how much a label would tell, from 0 to 1
    result: dict[str, Any]


def add(store: Store, image: str, data: bytes, task: str, worth: float, result: dict[str, Any]) -> None:
    """Queue a part under the hash of its `image`. When the queue is full, the least telling part goes."""
    with store.writing():
        values = (now(), task, worth, json.dumps(result), image, data)
        store.run("INSERT OR IGNORE INTO queue VALUES (NULL, ?, ?, ?, ?, ?, ?)", *values)
        store.run(
            "DELETE FROM queue WHERE id NOT IN (SELECT id FROM queue ORDER BY worth DESC, id DESC LIMIT ?)",
            _LONGEST,
        )


def waiting(store: Store) -> list[Doubt]:
    """Return the queued parts, the most telling first."""
    rows = store.run("SELECT id, time, task, worth, result FROM queue ORDER BY worth DESC, id DESC")
    return [Doubt(id, time, task, worth, json.loads(result)) for id, time, task, worth, result in rows]


def task_and_file(store: Store, id: int) -> tuple[str, bytes]:
    """Return the task that doubted a queued part, and the part's image."""
    if not (rows := store.run("SELECT task, bytes FROM queue WHERE id = ?", id)):
        raise JobError(f"There is no part {id} in the queue.")
    return rows[0]


def remove(store: Store, id: int) -> None:
    """Take a part out of the queue."""
    task_and_file(store, id)
    store.run("DELETE FROM queue WHERE id = ?", id)
