"""Bringing a data folder of an earlier format up to date. Each step holds the SQL of its own time."""

import json

from partsight.station.faults import StationError
from partsight.station.history.database import Database, Migration
from partsight.station.history.records import without_figures
from partsight.station.history.running import is_running


def _history_to_2(database: Database) -> None:
    if is_running(folder := database.path.parent):
        raise StationError(f"An earlier version of Partsight is running with {folder}. Stop it first.")
    tables = {name for (name,) in database.write("SELECT name FROM sqlite_master")}
    if "releases" in tables:
        database.write("ALTER TABLE releases ADD COLUMN without_bad_parts INTEGER NOT NULL DEFAULT 0")
        database.write("ALTER TABLE releases ADD COLUMN camera TEXT")
        for column in ("views", "view", "centre"):
            database.write(f"ALTER TABLE known_parts ADD COLUMN {column} TEXT")
        # A release that stood without a bad part goes on standing.
        database.write(
            "UPDATE releases SET without_bad_parts = job NOT IN (SELECT job FROM known_parts WHERE NOT good)"
        )
    if "pending" in tables:
        database.write("ALTER TABLE pending ADD COLUMN views TEXT")
        database.write("ALTER TABLE pending ADD COLUMN details TEXT NOT NULL DEFAULT '{}'")
    if "totals" in tables:
        for column in (
            *("number INTEGER", "place INTEGER", "places INTEGER NOT NULL DEFAULT 1"),
            *("serial TEXT COLLATE NOCASE", "second_serial TEXT COLLATE NOCASE"),
        ):
            database.write(f"ALTER TABLE parts ADD COLUMN {column}")
        _split_stamps(database)
        _take_uploads_out_of_totals(database)
        _merge_causes(database)
        _give_spots_a_span(database)
    database.write("DELETE FROM memos WHERE name LIKE 'exposure of %'")


def _images_to_2(database: Database) -> None:
    if database.write("SELECT 1 FROM sqlite_master WHERE name = 'images'"):
        database.write("ALTER TABLE images ADD COLUMN upload INTEGER NOT NULL DEFAULT 0")
        database.write("ALTER TABLE images ADD COLUMN views TEXT")


HISTORY: dict[int, Migration] = {1: _history_to_2}
IMAGES: dict[int, Migration] = {1: _images_to_2}


def _split_stamps(database: Database) -> None:
    stamps = [stamp.rsplit("|", 2) for (stamp,) in database.write("SELECT stamp FROM files_seen")]
    database.write("DROP TABLE files_seen")
    database.write(
        """CREATE TABLE files_seen (name TEXT PRIMARY KEY, size INTEGER NOT NULL, mtime_ns INTEGER NOT NULL,
           length INTEGER NOT NULL, digest TEXT NOT NULL) WITHOUT ROWID"""
    )
    for name, size, mtime in sorted(stamps, key=lambda stamp: int(stamp[2])):  # a name's last version stays
        database.write(
            "INSERT OR REPLACE INTO files_seen VALUES (?, ?, ?, 0, '')", name, int(size), int(mtime)
        )


def _give_spots_a_span(database: Database) -> None:
    database.define(
        """ALTER TABLE spots RENAME TO daily_spots;
           CREATE TABLE spots (span INTEGER, start INTEGER, job TEXT, label TEXT, x INTEGER, y INTEGER,
               task TEXT, regions INTEGER NOT NULL, PRIMARY KEY (span, start, job, label, x, y, task))
               WITHOUT ROWID;
           INSERT INTO spots SELECT 86400, 86400 * day, job, label, x, y, '', regions FROM daily_spots;
           DROP TABLE daily_spots"""
    )


def _take_uploads_out_of_totals(database: Database) -> None:
    if not database.write("SELECT 1 FROM parts WHERE source != 'upload' LIMIT 1"):
        return  # without a camera, the uploads are the line
    for span in (60, 3600):
        database.write(
            """UPDATE totals SET parts = parts - uploads.count, cycle_ms = cycle_ms - uploads.ms
               FROM (SELECT CAST(time / ?1 AS INTEGER) * ?1 AS start, job, verdict, cause, count(*) AS count,
                            sum(cycle_ms) AS ms
                     FROM parts WHERE source = 'upload' GROUP BY 1, 2, 3, 4) AS uploads
               WHERE span = ?1 AND (totals.start, totals.job, totals.verdict, totals.cause)
                   = (uploads.start, uploads.job, uploads.verdict, uploads.cause)""",
            span,
        )
    database.write("DELETE FROM totals WHERE parts <= 0")


def _merge_causes(database: Database) -> None:
    database.write("CREATE TEMP TABLE merged (old TEXT PRIMARY KEY, new TEXT NOT NULL)")
    for (cause,) in database.write("SELECT DISTINCT cause FROM totals"):
        if (merged := without_figures(cause)) != cause and not _is_a_name(database, cause):
            database.write("INSERT INTO merged VALUES (?, ?)", cause, merged)
    database.write("UPDATE parts SET cause = new FROM merged WHERE cause = old")
    database.write(
        """INSERT INTO totals SELECT span, start, job, verdict, new, parts, cycle_ms
           FROM totals JOIN merged ON cause = old WHERE true ON CONFLICT
           DO UPDATE SET parts = parts + excluded.parts, cycle_ms = cycle_ms + excluded.cycle_ms"""
    )
    database.write("DELETE FROM totals WHERE cause IN (SELECT old FROM merged)")
    database.write("DROP TABLE merged")


def _is_a_name(database: Database, cause: str) -> bool:
    """Return whether a cause is a user's label or check, such as `type 2`, and not one of our sentences."""
    if not (rows := database.write("SELECT result FROM parts WHERE cause = ? LIMIT 1", cause)):
        return len(cause.split()) < 4  # its parts have been pruned, and no such sentence is shorter
    for task in json.loads(rows[0][0]).get("tasks", ()):
        labels = [task["label"], *(region["label"] for region in task["regions"])]
        if cause in (*labels, *(check["name"] for check in task["measurements"])):
            return True
    return False
