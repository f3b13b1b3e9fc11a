"""Past parts as a list on the page, and the same rows in the same words as a CSV file."""

import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain

from nicegui import ui

from partsight.screen.parts import part_name
from partsight.screen.widgets import WORDS, address_of, badge, group, link, text
from partsight.screen.wording import plain
from partsight.station.faults import NotFound
from partsight.station.history.export import csv_pieces
from partsight.station.history.measurements import Check, measurements_of
from partsight.station.history.parts import Filter, History
from partsight.station.history.records import Record

_HEADER = (
    *("Verdict", "Time", "Time zone", "Part", "Serial", "Second serial", "Reason", "Cause"),
    *("Job", "Revision", "Cycle time (ms)"),
)
_ROWS_AT_ONCE = 500


def pages_of(history: History, filter: Filter, size: int, before: int | None) -> Iterator[list[Record]]:
    """Yield the parts that match, the newest first. One without an ID is found by its number."""
    pages = history.pages(filter, size, before)
    if first := next(pages, None):
        yield from chain([first], pages)
    elif (typed := filter.part_id or "").isdecimal() and len(typed) < 19:
        with suppress(NotFound):
            capture = reversed(history.capture(int(typed)))
            yield [part for part in capture if not part.part_id and not (before and (part.id or 0) >= before)]


def clock(seconds: float) -> str:
    """Return a date and time in the station's time zone, in a form that spreadsheets read."""
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(seconds))


def entry(record: Record) -> None:
    """Add a row that opens the part."""
    with link(address_of("/part", id=record.id), "entry"):
        badge(record.verdict)
        text(clock(record.time), "time")
        with group("cell"):
            text(part_name(record))
            for serial in filter(None, (record.serial, record.second_serial)):
                text(serial, "quiet")
        text(plain(record.result["reason"]), "grow")
        with group("job-of quiet"):
            text(record.job)
            text(f"revision {record.result['revision']} · {record.cycle_ms:.0f} ms")
        ui.icon("chevron_right")


def as_csv(history: History, filter: Filter, before: int | None) -> Iterator[bytes]:
    """Yield the list as a file. The checks of its newest parts get a column each; others share one."""
    pages = pages_of(history, filter, _ROWS_AT_ONCE, before)
    newest = next(pages, [])
    checks = list(dict.fromkeys(check for record in newest for check in measurements_of(record)))
    rows = ((_row(record, checks) for record in records) for records in chain([newest], pages))
    yield from csv_pieces([*_HEADER, *map(str, checks), "Other measurements"], rows)


def _row(record: Record, checks: Sequence[Check]) -> list[object]:
    values = {check: found.value for check, found in measurements_of(record).items()}
    return [
        *(WORDS[record.verdict], clock(record.time), time.strftime("UTC%z", time.localtime(record.time))),
        *(part_name(record), record.serial, record.second_serial),
        *(plain(record.result["reason"]), plain(record.cause)),
        *(record.job, record.result["revision"], round(record.cycle_ms)),
        *map(values.get, checks),
        " | ".join(f"{check} {value}" for check, value in values.items() if check not in checks),
    ]
