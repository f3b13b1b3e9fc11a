"""The images worth keeping, within a budget, in a file of their own so that no part waits for one."""

import shutil
import threading
from pathlib import Path

from partsight.result import Result
from partsight.station.faults import StorageError
from partsight.station.history import migrations
from partsight.station.history.database import Database
from partsight.station.runtime.frames import Frames, pack, unpack
from partsight.station.settings import HistorySettings
from partsight.tasks.kinds import is_near_limit

SPARE_BYTES = 200_000_000  # bytes of the disk that are left for records and lessons
_UPLOADS_SHARE = 0.1  # of the budget, so that uploads cannot push out the line's rejects
_UPLOADED = "images INDEXED BY uploaded_images WHERE upload"
_SCHEMA = """
CREATE TABLE IF NOT EXISTS images (id INTEGER PRIMARY KEY, job TEXT NOT NULL, size INTEGER NOT NULL,
    bytes BLOB NOT NULL, upload INTEGER NOT NULL DEFAULT 0, views TEXT);
CREATE INDEX IF NOT EXISTS uploaded_images ON images (upload, id, size) WHERE upload;
CREATE INDEX IF NOT EXISTS images_by_job ON images (job, id, size);
"""


class Images:
    """A row holds all the views of one capture, under the id of its first part."""

    def __init__(self, path: Path, settings: HistorySettings) -> None:
        self._database, self._settings = Database(path, migrations.IMAGES), settings
        self._database.define(_SCHEMA)
        self._lock = threading.Lock()
        self.bytes_used = 0

    def drop_after(self, last_id: int) -> None:
        """Delete images past the history's end, since a history from a backup will give their ids again."""
        self._database.write("DELETE FROM images WHERE id > ?", last_id)
        self.bytes_used = self._database.read("SELECT coalesce(sum(size), 0) FROM images")[0][0]

    def close(self) -> None:
        self._database.close()

    def wants(self, capture: int, result: Result) -> bool:
        """Return whether a capture did not pass, came near a limit, or is one of the regular samples."""
        is_sample = capture // len(result.parts) % self._settings.sample_every == 0
        return result.verdict != "pass" or is_sample or is_near_limit(result)

    def add(self, id: int, job: str, frames: Frames, upload: bool = False) -> None:
        """Keep a capture's frames, and drop the oldest if need be. An `upload` is not from the line."""
        (data, views), budget = pack(frames), self._settings.images_mb * 10**6
        if len(data) > (share := budget * _UPLOADS_SHARE if upload else budget):
            return
        if shutil.disk_usage(self._database.path.parent).free < SPARE_BYTES + len(data):
            raise StorageError("The disk is nearly full, so images are not being kept.")
        with self._lock:
            used = self.bytes_used + len(data)
            with self._database.writing():
                if upload:
                    ((uploaded,),) = self._database.write(f"SELECT total(size) FROM {_UPLOADED}")
                    used -= self._drop_oldest(_UPLOADED, uploaded + len(data) - share)
                used -= self._drop_oldest("images", used - budget)
                self._database.write(
                    "INSERT INTO images VALUES (?, ?, ?, ?, ?, ?)", id, job, len(data), data, upload, views
                )
            self.bytes_used = used

    def drop_before(self, first_id: int) -> None:
        """Delete a few of the images whose parts have left the history."""
        with self._lock:
            sizes = self._database.write(
                """DELETE FROM images WHERE id IN (SELECT id FROM images WHERE id < ? LIMIT 200)
                   RETURNING size""",
                first_id,
            )
            self.bytes_used -= sum(size for (size,) in sizes)

    def _drop_oldest(self, among: str, excess: float) -> int:
        """Delete at least `excess` bytes, and return how many went."""
        freed = 0
        while freed < excess:
            ((size,),) = self._database.write(
                f"DELETE FROM images WHERE id = (SELECT min(id) FROM {among}) RETURNING size"
            )
            freed += size
        return freed

    def get(self, id: int) -> Frames | None:
        """Return the files of a capture, if they were kept."""
        rows = self._database.read("SELECT bytes, views FROM images WHERE id = ?", id)
        return unpack(*rows[0]) if rows else None

    def ids(self, job: str, most: int) -> list[int]:
        """Return the ids of a job's captures that have images, the newest first."""
        rows = self._database.read("SELECT id FROM images WHERE job = ? ORDER BY id DESC LIMIT ?", job, most)
        return [id for (id,) in rows]
