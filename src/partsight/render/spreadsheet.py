"""Results as CSV that a spreadsheet opens as it is."""

import csv
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from partsight.jobs.snapshot import Snapshot
from partsight.result import Result
from partsight.tasks.kinds import kind_of, values_of

_OF_PART = ("image", "page", "verdict", "reason", "bin", "revision", "ms")
ENCODING = "utf-8-sig"  # without the mark, Excel reads the local code page


def as_text(values: Iterable[object]) -> list[object]:
    """Return the values with an apostrophe before any text that a spreadsheet would run as a formula."""
    return [
        f"'{value}" if isinstance(value, str) and value.lstrip().startswith(tuple("=+-@")) else value
        for value in values
    ]


class ResultSheet:
    """One row a part, with a group of columns for each task. The serial and the place come last."""

    def __init__(self, writer: Any, snapshot: Snapshot) -> None:
        self._writer, self._values = writer, snapshot.measurement_names
        self._columns = [
            (name, column) for name, step in snapshot.tasks.items() for column in step.task.columns
        ]
        # A number that has a column of its own already is not repeated.
        self._values = tuple(value for value in self._values if value not in self._columns)
        writer.writerow(
            as_text([*_OF_PART, *map(" ".join, [*self._columns, *self._values]), "serial", "place"])
        )

    def add(self, result: Result) -> None:
        """Write a row for each part of a result."""
        for part in result.parts:
            own, tasks = result.of_part(part), {task.name: task for task in part.tasks}
            cells = [
                kind_of(tasks[name]).cell(tasks[name], column) if name in tasks else None
                for name, column in self._columns
            ]
            row = [
                *(getattr(own, column) for column in _OF_PART),
                *cells,
                *map(values_of(part).get, self._values),
            ]
            self._writer.writerow(as_text([*row, own.serial, part.index + 1]))


@contextmanager
def result_sheet(path: Path, snapshot: Snapshot) -> Iterator[ResultSheet]:
    """Open a CSV file for the results of a snapshot."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="", encoding=ENCODING, errors="replace") as file:
        yield ResultSheet(csv.writer(file), snapshot)
