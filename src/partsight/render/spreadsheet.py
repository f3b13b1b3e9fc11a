"""Results as CSV that a spreadsheet opens as it is."""

import csv
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from partsight.result import Result

_OF_PART = ("image", "page", "verdict", "reason", "bin", "revision", "ms")
_OF_TASK = ("verdict", "label", "score", "limit", "confidence")
ENCODING = "utf-8-sig"  # without the mark, Excel reads the local code page


def as_text(values: Iterable[object]) -> list[object]:
    """A leading apostrophe keeps a spreadsheet from running a label or file name as a formula."""
    return [
        f"'{each}" if isinstance(each, str) and each.lstrip().startswith(tuple("=+-@")) else each
        for each in values
    ]


class ResultSheet:
    """One row a part, with a group of columns for each task."""

    def __init__(self, writer: Any, tasks: Sequence[str]) -> None:
        self._writer, self._tasks = writer, tasks
        columns = [f"{task} {column}" for task in tasks for column in (*_OF_TASK, "regions")]
        writer.writerow(as_text([*_OF_PART, *columns]))

    def add(self, result: Result) -> None:
        row = [getattr(result, column) for column in _OF_PART]
        by_name = {task.name: task for task in result.tasks}
        for task in map(by_name.get, self._tasks):
            regions = (
                [f"{each.label} {' '.join(map(str, each.box))}" for each in task.regions] if task else []
            )
            row += [*(getattr(task, column, None) for column in _OF_TASK), " | ".join(regions)]
        self._writer.writerow(as_text(row))


@contextmanager
def result_sheet(path: Path, tasks: Sequence[str]) -> Iterator[ResultSheet]:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="", encoding=ENCODING, errors="replace") as file:
        yield ResultSheet(csv.writer(file), tasks)
