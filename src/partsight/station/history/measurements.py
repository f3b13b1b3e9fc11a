"""A bounded sample of a job's measurements over a period, in the subgroups of a control chart."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from typing import NamedTuple

from partsight.result import Measurement
from partsight.station.history.parts import Filter, History
from partsight.station.history.periods import Period
from partsight.station.history.records import Record

SUBGROUP = 5  # consecutive parts
_SUBGROUPS, _FEWEST_TRAYS, _MOST_IN_TRAYS = 100, 25, 1500


class Check(NamedTuple):
    """What was measured. Values in another unit belong to another check, so that they are never mixed."""

    task: str
    name: str
    unit: str

    def __str__(self) -> str:
        return f"{self.task}: {self.name} ({self.unit})"


class Reading(NamedTuple):
    """One part's measurement."""

    record: Record
    measurement: Measurement

    @property
    def is_out_of_tolerance(self) -> bool:
        """Whether the value had a tolerance, and missed it."""
        return self.measurement.high is not None and not self.measurement.in_tolerance


@dataclass(frozen=True)
class Sample:
    """The subgroups that were read, the oldest first. Each is one part, a few in a row, or a tray."""

    subgroups: list[list[Record]]
    is_whole: bool  # no part of the period was passed over

    @property
    def checks(self) -> list[Check]:
        """The checks that were measured, those of the newest parts first."""
        records = chain.from_iterable(reversed(self.subgroups))
        return list(dict.fromkeys(check for record in records for check in measurements_of(record)))

    def readings(self, check: Check, place: int | None = None) -> list[list[Reading]]:
        """Return the subgroups that have a value of a check, in one place of a tray or in any."""
        subgroups = (
            [
                Reading(record, measurement)
                for record in records
                if place in (None, record.place)
                if (measurement := measurements_of(record).get(check)) and measurement.value is not None
            ]
            for records in self.subgroups
        )
        return list(filter(None, subgroups))


def measurements_of(record: Record) -> dict[Check, Measurement]:
    """Return all that was measured on a part."""
    return {
        Check(task["name"], found["name"], found["unit"]): Measurement(**found)
        for task in record.result["tasks"]
        for found in task["measurements"]
    }


def sample_of(history: History, job: str, period: Period, is_on_line: Callable[[str], bool]) -> Sample:
    """Read all of a few parts, or else subgroups at even intervals. `is_on_line` is asked of each source."""
    since = max(period.since, history.first_time())  # the totals also count the parts that were deleted
    parts = history.totals.counts(job, since, period.until).parts
    filter = Filter(job, since=period.since, until=period.until)
    # A capture that gave an error is one record, even in a job for trays.
    places = max((record.places for record in history.search(Filter(job), 10)), default=1)
    size = places if places > 1 else SUBGROUP
    wanted = max(_FEWEST_TRAYS, min(_SUBGROUPS, _MOST_IN_TRAYS // size))
    skip = parts // wanted - size if parts > wanted * size else None
    pages = history.pages(filter, size, skip=skip or 0)
    captures: dict[int | None, list[Record]] = {}
    for page in islice(pages, 2 * wanted):  # uploads and changeovers make for more pages than parts do
        on_line = [record for record in reversed(page) if is_on_line(record.source)]
        for records in _subgroups(history, on_line, is_sampled=skip is not None):
            captures[records[0].capture] = records
    subgroups = sorted(captures.values(), key=lambda records: records[0].id or 0)
    return Sample(subgroups, is_whole=not skip and next(pages, None) is None)


def _subgroups(history: History, page: list[Record], is_sampled: bool) -> Iterator[list[Record]]:
    """The places of a tray differ in their own ways and have no order in time, so a tray stays together."""
    singles = [record for record in page if not record.place]
    trays = list({record.capture: record.id or 0 for record in page if record.place}.values())
    yield from filter(None, [singles] if is_sampled else ([record] for record in singles))
    yield from map(history.capture, trays[-1:] if is_sampled else trays)
