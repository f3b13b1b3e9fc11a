"""The rows that belong to a job by its name, in any table that has a column `job`."""

import time
from collections.abc import Iterator

from partsight.station.history.database import Database

_MOST_ROWS, _MOST_SECONDS = 400, 0.005  # of one transaction, which a part's result may have to wait for


def job_tables(database: Database) -> set[str]:
    """Return the names of the tables that have a column `job`."""
    rows = database.read(
        """SELECT tables.name FROM sqlite_master AS tables, pragma_table_info(tables.name) AS columns
           WHERE tables.type = 'table' AND columns.name = 'job'"""
    )
    return {name for (name,) in rows}


def has_rows(database: Database, table: str, job: str) -> bool:
    return bool(database.read(f"SELECT 1 FROM {table} WHERE job = ? LIMIT 1", job))


def move_rows(database: Database, table: str, job: str, new: str | None) -> Iterator[int]:
    """Give a job's rows a `new` name, or delete them. Yield how many after each short transaction."""
    columns = _key_columns(database, table)
    key, marks = ", ".join(columns), ", ".join("?" * len(columns))
    order = ", ".join(f"{column} DESC" for column in columns)
    change = f"DELETE FROM {table}" if new is None else f"UPDATE OR REPLACE {table} SET job = ?"
    before: tuple = ()
    while rows := database.read(
        f"""SELECT {key} FROM {table} WHERE job = ? {f"AND ({key}) < ({marks})" if before else ""}
            ORDER BY {order} LIMIT {_MOST_ROWS}""",
        *(job, *before),
    ):
        with database.writing():
            deadline, count = time.perf_counter() + _MOST_SECONDS, 0
            while count < len(rows) and (not count or time.perf_counter() < deadline):
                before, count = rows[count], count + 1
                values = (job, *before) if new is None else (new, job, *before)
                database.write(f"{change} WHERE job = ? AND ({key}) = ({marks})", *values)
        database.checkpoint()
        yield count


def memos_of(database: Database, job: str) -> list[str]:
    """Return the names of a job's memos, which are called `WHAT of JOB`."""
    names = database.read("SELECT name FROM memos")
    return [name for (name,) in names if name.partition(" of ")[2] == job]


def _key_columns(database: Database, table: str) -> list[str]:
    """Return the columns that tell one of a job's rows from the others."""
    # Only a table without row ids answers to this pragma under its own name.
    rows = database.read("SELECT name FROM pragma_index_info(?) WHERE name != 'job' ORDER BY seqno", table)
    return [name for (name,) in rows] or ["rowid"]
