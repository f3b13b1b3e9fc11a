"""The history as a CSV file."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence

from partsight.render.spreadsheet import ENCODING, as_text
from partsight.station.history.records import Record

_COLUMNS = (
    *("id", "time", "job", "part_id", "source", "verdict", "reason", "bin"),
    *("revision", "state", "version", "ms", "cycle_ms", "shadow", "tasks", "measurements"),
    *("number", "serial", "second_serial", "place", "capture", "cause"),
)
_TASK_FIELDS = dict.fromkeys(("name", "verdict", "label", "score"), "") | {"count": "count=", "text": "text="}


def as_csv(pages: Iterable[Sequence[Record]]) -> Iterator[bytes]:
    """Yield the header, and then the lines of each page of records."""
    return csv_pieces(_COLUMNS, (map(_row, records) for records in pages))


def csv_pieces(header: Sequence[str], pages: Iterable[Iterable[Sequence[object]]]) -> Iterator[bytes]:
    """Yield the bytes of a CSV file that a spreadsheet opens as it is, one page of rows at a time."""
    yield _lines([header]).encode(ENCODING, errors="replace")
    for rows in pages:
        yield _lines(rows).encode(errors="replace")


def _row(record: Record) -> list[object]:
    fields = record.to_dict()
    tasks = fields["tasks"]
    fields["tasks"] = " | ".join(
        " ".join(f"{tag}{task[key]}" for key, tag in _TASK_FIELDS.items() if task.get(key) is not None)
        for task in tasks
    )
    fields["measurements"] = " | ".join(
        f"{check['name']} {check['value']} {check['unit']}"
        for task in tasks
        for check in task["measurements"]
    )
    return [fields[column] for column in _COLUMNS]


def _lines(rows: Iterable[Sequence[object]]) -> str:
    csv.writer(text := io.StringIO()).writerows(map(as_text, rows))
    return text.getvalue()
