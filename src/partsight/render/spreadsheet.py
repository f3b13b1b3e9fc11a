"""Results as CSV that a spreadsheet opens as it is."""

import csv
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from partsight.jobs.snapshot import Snapshot
from partsight.result import Result, TaskResult

_OF_PART = ("image", "page", "verdict", "reason", "bin", "revision", "ms")
_OF_KIND = {
    "defects": ("verdict", "label", "score", "limit", "regions"),
    "classify": ("verdict", "label", "confidence", "angle"),
    "locate": ("verdict", "score", "x", "y", "angle"),
    "measure": ("verdict",),
}
ENCODING = "utf-8-sig"  # without the mark, Excel reads the local code page


def as_text(values: Iterable[object]) -> list[object]:
    """A leading apostrophe keeps a spreadsheet from running a label or file name as a formula."""
    return [
        f"'{each}" if isinstance(each, str) and each.lstrip().startswith(tuple("=+-@")) else each
        for each in values
    ]


class ResultSheet:
    """One row a part, with a group of columns for each task."""

    def __init__(self, writer: Any, snapshot: Snapshot) -> None:
        self._writer, self._measurements = writer, snapshot.measurement_names
        self._columns = [
            (name, each) for name, step in snapshot.tasks.items() for each in _OF_KIND[step.settings.kind]
        ]
        writer.writerow(as_text([*_OF_PART, *map(" ".join, [*self._columns, *self._measurements])]))

    def add(self, result: Result) -> None:
        tasks = {task.name: task for task in result.tasks}
        values = {(task.name, each.name): each.value for task in result.tasks for each in task.measurements}
        row = [getattr(result, column) for column in _OF_PART]
        row += [_cell(tasks[name], column) if name in tasks else None for name, column in self._columns]
        self._writer.writerow(as_text([*row, *map(values.get, self._measurements)]))


def _cell(task: TaskResult, column: str) -> object:
    if column == "regions":
        return " | ".join(f"{each.label} {' '.join(map(str, each.box))}" for each in task.regions)
    return getattr(task.pose if hasattr(task.pose, column) else task, column, None)


@contextmanager
def result_sheet(path: Path, snapshot: Snapshot) -> Iterator[ResultSheet]:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="", encoding=ENCODING, errors="replace") as file:
        yield ResultSheet(csv.writer(file), snapshot)
