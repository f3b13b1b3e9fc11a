"""Days and shifts in the station's time zone, the totals over them, and samples for control charts."""

import math
import time
from contextlib import closing
from datetime import UTC, date, datetime
from datetime import time as clock

import numpy as np
import pytest
from station.history.made_up import measured
from station.station_kit import ENGINEER, OPERATOR

from partsight.evaluation.control_limits import ControlLimits
from partsight.station.faults import Forbidden, StationError
from partsight.station.history.audit import Audit
from partsight.station.history.database import Database
from partsight.station.history.measurements import Check, sample_of
from partsight.station.history.parts import History
from partsight.station.history.periods import Period, Shifts, days, shift
from partsight.station.history.records import Spot
from partsight.station.history.trend import trend_of

BERLIN, INDIA = "CET-1CEST,M3.5.0,M10.5.0/3", "IST-5:30"
STARTS, ALWAYS, BORE = [clock(6), clock(14), clock(22)], Period(0, math.inf), Check("size", "bore", "mm")


@pytest.fixture
def zone(monkeypatch):
    if not hasattr(time, "tzset"):
        pytest.skip("this system cannot change a process's time zone")

    def move(name):
        monkeypatch.setenv("TZ", name)
        time.tzset()

    yield move
    monkeypatch.undo()
    time.tzset()


@pytest.fixture
def database(tmp_path):
    with closing(Database(tmp_path / "h.sqlite")) as database:
        Audit(database)
        yield database


def utc(*parts):
    return datetime(*parts, tzinfo=UTC).timestamp()


def test_days_and_shifts_follow_daylight_saving(zone):
    zone(BERLIN)
    assert days(date(2025, 3, 30), date(2025, 3, 30)) == (utc(2025, 3, 29, 23), utc(2025, 3, 30, 22))
    assert days(date(2025, 10, 26), date(2025, 10, 25)) == (utc(2025, 10, 24, 22), utc(2025, 10, 26, 23))
    long_night = utc(2025, 10, 25, 20), utc(2025, 10, 26, 5)
    assert shift(STARTS, utc(2025, 10, 26, 1, 30)) == shift(STARTS, long_night[1], 1) == long_night
    assert shift([clock(6)], utc(2025, 3, 30, 3), 1) == (utc(2025, 3, 28, 5), utc(2025, 3, 29, 5))
    with pytest.raises(StationError, match="years"):
        days(date.min, date.max)


def test_an_old_day_is_counted_to_the_minute_half_an_hour_off(zone, database):
    zone(INDIA)
    history, day = History(database), days(date(2025, 5, 2), date(2025, 5, 2))
    for column, at in enumerate((day.since - 1, day.since, day.until - 1, day.until)):
        history.add_capture(measured("a", at, [21]), [Spot("pit", column, 0, "top")])
    totals = history.totals
    assert totals.counts("a", *day).parts == totals.causes("a", *day)["bore"] == 2
    assert totals.defect_maps("a", *day)["top"][0, :4].tolist() == [0, 1, 1, 0]
    trend = trend_of(database, totals, "a", day)
    assert [counts and counts.parts for counts in trend.counts.values()] == [1, *[None] * 94, 1]
    totals.prune_minutes(day.until + 3600)
    trend = trend_of(database, totals, "a", day)
    assert trend.step == 3600 and sum(counts.parts for counts in trend.counts.values() if counts) == 4


def test_only_an_engineer_sets_shifts_and_a_bad_time_changes_nothing(database):
    shifts = Shifts(database, audit := Audit(database))
    for by, starts, error in (
        (OPERATOR, ["07:00"], Forbidden),
        (ENGINEER, ["07:00", "25:00"], StationError),
        (ENGINEER, [], StationError),
    ):
        with pytest.raises(error):
            shifts.set_starts(by, starts)
    assert shifts.starts() == STARTS and not audit.entries()
    shifts.set_starts(ENGINEER, ["18:30", "6:30", "06:30"])
    assert shifts.starts() == [clock(6, 30), clock(18, 30)]


def test_control_limits_follow_the_moving_range():
    limits = ControlLimits.of([np.array([value]) for value in (10.0, 12, 11, 13)])
    assert (limits.centre, limits.high) == pytest.approx((11.5, 11.5 + 2.66 * 5 / 3), abs=1e-3)
    assert not ControlLimits.of([np.full(3, 0.1)] * 30).excludes(0.1)
    chance = np.random.default_rng(0)
    trays = chance.normal(0, 3, (2000, 1)) + chance.normal(0, 4, (2000, 6))
    assert ControlLimits.of(list(trays)).deviation == pytest.approx(5, rel=0.03)


def test_a_sample_is_bounded_and_spans_the_period_of_one_job(database):
    history = History(database)
    with database.writing():
        for at in range(3000):
            history.add_capture(measured("b" if 500 <= at < 2000 else "a", at, [20]))
        for at in range(3000, 3300):
            history.add_capture(measured("trays", at, [20, None, 20.05]))
        history.add_capture(measured("a", 3300, [99], source="upload"))

    def sample(job, period=ALWAYS):
        return sample_of(history, job, period, lambda source: source != "upload")

    times = [[one.record.time for one in readings] for readings in sample("a").readings(BORE)]
    assert not sample("a").is_whole and 95 <= len(times) <= 105 and times[0][0] < 15 and times[-1][-1] == 2999
    assert all(np.ptp(group) == 4 for group in times[1:-1] if not group[0] < 2000 <= group[-1])
    few = sample("a", Period(60, 120))
    assert few.is_whole and [len(readings) for readings in few.readings(BORE)] == [1] * 60
    trays = sample("trays")
    assert [[one.record.place for one in readings] for readings in trays.readings(BORE)] == [[1, 3]] * 100
    assert {readings[0].measurement.value for readings in trays.readings(BORE, 3)} == {20.05}
