"""Deleting parts and images that are older than `keep_days`, whatever the PC's clock says."""

import time
from collections.abc import Callable

from partsight.station.history.audit import STATION, Audit
from partsight.station.history.database import Database
from partsight.station.history.images import Images
from partsight.station.history.parts import LAST_ID, History
from partsight.station.history.records import iso_time
from partsight.station.runtime.alarms import Alarms

_DAY = 86400
_CLOCK, _ANNOUNCED = "retention clock", "retention announced up to"
_SAVE_EVERY = 60  # seconds
_JUMP = 300  # seconds by which the clock may be corrected without an alarm
_SCHEMA = "CREATE TABLE IF NOT EXISTS checkpoints (elapsed REAL NOT NULL, last_id INTEGER NOT NULL);"


class Retention:
    """Ages parts by the time that has really passed, which it notes from time to time with the newest id.

    While the station runs, that time comes from the monotonic clock. A stop counts only if the wall clock
    makes it shorter than a tenth of `keep_days`, so parts may stay longer but hardly less long.
    """

    def __init__(
        self,
        keep_days: float,
        database: Database,
        history: History,
        images: Images,
        audit: Audit,
        alarms: Alarms,
        clocks: Callable[[], tuple[float, float]] = lambda: (time.time(), time.perf_counter()),
    ) -> None:
        self._days, self._keep = keep_days, keep_days * _DAY
        self._database, self._history, self._images = database, history, images
        self._audit, self._alarms, self._clocks = audit, alarms, clocks
        self._last_read: tuple[float, float] | None = None
        self._elapsed = self._saved = 0.0
        database.define(_SCHEMA)

    def step(self, up_to: int = LAST_ID) -> None:
        """Delete a few of the parts that are due, but none past the id `up_to`."""
        self.tick()
        first = self._history.first_id()
        ((due,),) = self._database.read(
            "SELECT max(last_id) FROM checkpoints WHERE elapsed <= ?", self._elapsed - self._keep
        )
        if (last := min(due or 0, up_to)) >= first:
            with self._database.writing():
                if (announced := self._database.recall(_ANNOUNCED, 0)) < due:
                    parts = f"parts {max(first, announced + 1)} to {due}"
                    detail = f"deleting {parts} and their images, which are over {self._days:g} days old"
                    self._audit.add(STATION, "retention", detail)
                    self._database.remember(_ANNOUNCED, due)
                    self._database.write("DELETE FROM checkpoints WHERE last_id < ?", due)
                self._history.prune(last)
        self._images.drop_before(self._history.first_capture())

    def tick(self) -> None:
        """Note the time. The first call must come before any part, whose time may be wrong."""
        wall, monotonic = self._clocks()
        if self._last_read is None:
            self._resume(wall)
        else:
            passed = monotonic - self._last_read[1]
            self._elapsed += passed
            if abs(wall - (expected := self._last_read[0] + passed)) > _JUMP:
                times = f"from {iso_time(expected)} to {iso_time(wall)}"
                self._alarms.ring("clock", f"The PC's clock jumped {times}. Check its date and time.")
        is_first, self._last_read = self._last_read is None, (wall, monotonic)
        interval = min(_DAY, self._keep / 30)
        if is_first or self._elapsed - self._saved >= min(_SAVE_EVERY, interval):
            self._save(wall, interval)

    def _resume(self, wall: float) -> None:
        if not (saved := self._database.recall(_CLOCK)):
            self._date_existing_parts(wall)
            return
        self._elapsed, stopped = saved[0], wall - saved[1]
        if 0 < stopped <= self._keep / 10:
            self._elapsed += stopped

    def _date_existing_parts(self, wall: float) -> None:
        """Date the parts of a history without checkpoints by their own times, back from the newest part."""
        if not (newest := self._history.search(most=1)):
            return
        present = min(wall, newest[0].time)
        # A part is no older than any part before it, even if the clock was behind when it came.
        checkpoints = self._database.read(
            """SELECT min(0, max(latest) - ?1), max(id)
               FROM (SELECT id, max(time) OVER (ORDER BY id) AS latest FROM parts)
               GROUP BY CAST(latest / ?2 AS INTEGER)""",
            *(present, min(_DAY, self._keep / 30)),
        )
        with self._database.writing():
            for checkpoint in checkpoints:
                self._database.write("INSERT INTO checkpoints VALUES (?, ?)", *checkpoint)

    def _save(self, wall: float, interval: float) -> None:
        with self._database.writing():
            self._database.remember(_CLOCK, [self._elapsed, wall])
            self._database.write(
                """INSERT INTO checkpoints SELECT ?1, ?2
                   WHERE NOT EXISTS (SELECT 1 FROM checkpoints WHERE elapsed > ?1 - ?3 OR last_id >= ?2)""",
                *(self._elapsed, self._history.last_id(), interval),
            )
        self._saved = self._elapsed
