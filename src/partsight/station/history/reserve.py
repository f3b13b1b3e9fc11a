"""Results that met a full disk, in a file whose space was taken while there was room."""

import json
import logging
import os
import uuid
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from itertools import islice
from pathlib import Path

from partsight.station.history.audit import STATION, Audit
from partsight.station.history.database import Database
from partsight.station.history.files import SeenFile, SeenFiles
from partsight.station.history.parts import History
from partsight.station.history.records import Record

_RESERVED_BYTES = 4_000_000  # some thousands of results
_MOST_HELD, _BATCH = 100_000, 200
_BOOKMARK = "last result taken from the reserve"


@dataclass(frozen=True)
class Held:
    """A capture that waits for room on the disk."""

    key: str
    records: Sequence[Record]
    counts: bool  # in the line's totals
    file: SeenFile | None


class Reserve:
    """The file holds a line of JSON for each capture and then zeros, and is overwritten in place."""

    def __init__(self, database: Database, history: History, files: SeenFiles, audit: Audit) -> None:
        self._database, self._history, self._files, self._audit = database, history, files, audit
        self._path: Path = database.path.with_name("reserve.jsonl")
        self._held: deque[Held] = deque()
        self._end = self._dropped = 0

    def __len__(self) -> int:
        return len(self._held)

    def open(self) -> None:
        """Take up what an earlier run left, and claim the space."""
        data = self._path.read_bytes() if self._path.exists() else b""
        last_saved = self._database.recall(_BOOKMARK)
        for line in data[: len(data.rstrip(b"\0"))].split(b"\n")[:-1]:  # a power cut may tear the last
            try:
                fields = json.loads(line)
            except ValueError:
                break
            self._end += len(line) + 1
            file = fields["file"] and SeenFile(**fields["file"])
            records = [Record(**record) for record in fields["records"]]
            self._held.append(Held(fields["key"], records, fields["counts"], file))
            if fields["key"] == last_saved:
                self._held.clear()
        for held in self._held:
            if held.file:
                self._files.add(held.file)
        with suppress(OSError):  # the disk is full already
            self._path.touch()
            self._write(len(data), bytes(max(0, _RESERVED_BYTES - len(data))))

    def hold(self, records: Sequence[Record], counts: bool, file: SeenFile | None) -> None:
        """Keep the records of one capture until there is room. They are one line, so none is left out."""
        held = Held(uuid.uuid4().hex, records, counts, file)
        line = json.dumps(asdict(held), separators=(",", ":")).encode() + b"\n"
        try:
            self._write(self._end, line)
            self._end += len(line)
        except OSError:
            for record in records:
                logging.getLogger(__name__).error("Not on disk: %s", json.dumps(record.to_dict()))
            if len(self._held) >= _MOST_HELD:
                self._dropped += len(records)
                return
        self._held.append(held)

    def save_some(self) -> None:
        """Move a batch into the history, exactly once. Raises while the disk is still full."""
        batch = list(islice(self._held, _BATCH))
        with self._database.writing():
            for held in batch:
                self._history.add_capture(held.records, (), held.counts)
                if held.file:
                    self._files.store(held.file)
            self._database.remember(_BOOKMARK, batch[-1].key)
            if self._dropped:
                detail = (
                    f"{self._dropped} error results found no room on the full disk, and are only in the log"
                )
                self._audit.add(STATION, "history", detail)
        self._dropped = 0
        for _ in batch:
            self._held.popleft()
        if not self._held:
            with suppress(OSError):  # the bookmark keeps these lines from being taken again
                self._write(0, bytes(self._end))
                self._end = 0

    def _write(self, offset: int, data: bytes) -> None:
        with self._path.open("r+b") as file:
            file.seek(offset)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
