"""History, its images, and the settings file."""

import csv
import io
import re
import sqlite3
from contextlib import closing
from dataclasses import replace
from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st
from station.station_kit import BAD_FILE, bad, good, until

from partsight.station.faults import NotFound, StationError
from partsight.station.history.database import Database
from partsight.station.history.images import Images
from partsight.station.history.parts import Filter, History
from partsight.station.history.records import Record
from partsight.station.settings import TEMPLATE, HistorySettings, settings_for

JOBS, VERDICTS = st.sampled_from(["a", "b' OR 1"]), st.sampled_from(["pass", "fail"])
HOURS = st.integers(1, 5).map(lambda hours: 3600 * hours)


def record(time, job, verdict):
    return Record(None, time, job, "7", "plc", verdict, "pit" * (verdict == "fail"), 0, 2.0, False, "0", {})


@given(
    st.lists(st.builds(record, HOURS, JOBS, VERDICTS), max_size=15),
    st.builds(Filter, st.none() | JOBS, st.none() | VERDICTS, st.sampled_from([None, "pit"]), since=HOURS),
)
def test_search_and_totals_agree_with_a_plain_scan(tmp_path_factory, records, filter):
    with closing(Database(tmp_path_factory.mktemp("history") / "h.sqlite")) as database:
        history = History(database)
        added = [history.add(each) for each in records]
        within = [each for each in added if each.time >= filter.since and filter.job in (None, each.job)]
        wanted = [
            each
            for each in within
            if filter.verdict in (None, each.verdict) and filter.cause in (None, each.cause)
        ]
        found = []
        while page := history.search(filter, 2, found[-1].id if found else None):
            found += page
        assert found == wanted[::-1]
        trend = history.totals.trend(filter.job, filter.since, step=120)
        assert history.totals.counts(filter.job, filter.since).parts == len(within)
        assert sum(each.parts for each in trend.values()) == len(within)
        assert history.totals.causes(filter.job, filter.since).get("pit", 0) == sum(
            bool(e.cause) for e in within
        )


SERIALS = st.text("aB%_*'\\é", min_size=1, max_size=3)


@given(st.lists(st.tuples(st.none() | SERIALS, st.none() | SERIALS), max_size=12), SERIALS, st.booleans())
def test_a_serial_is_found_by_its_beginning_and_wildcards_are_text(
    tmp_path_factory, serials, start, are_many
):
    with (
        closing(Database(tmp_path_factory.mktemp("history") / "h.sqlite")) as database,
        patch("partsight.station.history.parts._FEW_SERIALS", 0 if are_many else 99),
    ):
        with database.writing():
            history, blank = History(database), record(1, "a", "pass")
            added = [history.add(replace(blank, serial=one, second_serial=two)) for one, two in serials]
        found = []
        while page := history.search(
            Filter("a", serial=start.replace("B", "b")), 2, found[-1].id if found else None
        ):
            found += page
        assert found[::-1] == [
            part
            for part in added
            if any((text or "").startswith(start) for text in (part.serial, part.second_serial))
        ]


def test_the_oldest_images_make_room(tmp_path):
    with closing(Images(tmp_path / "i.sqlite", HistorySettings(images_mb=0.025))) as images:
        for id in range(1, 6):
            images.add(id, "a", bytes(10_000))
        assert images.ids("a", 9) == [5, 4] and images.bytes_used == 20_000


def test_rejects_and_a_sample_keep_their_images_and_are_mapped(start):
    station = start("[history]\nsample_every = 3\n")
    for image in (good(1), BAD_FILE, good(2), good(3)):
        station.loop.inspect(image)
    assert (
        until(lambda: station.images.get(3)) and station.history.totals.defect_map("plate")[9:17, 10:20].any()
    )
    station.stop()
    recorder = start().recorder
    assert recorder.image(2) == BAD_FILE
    with pytest.raises(NotFound):
        recorder.image(1)


def test_an_export_keeps_formulas_as_text(station):
    station.loop.inspect(bad(), '=1+1,"é"')
    (row,) = csv.DictReader(io.StringIO(b"".join(station.history.csv()).decode("utf-8-sig")))
    assert (row["part_id"], row["verdict"], row["revision"]) == ('\'=1+1,"é"', "fail", "1")


def test_a_history_from_a_newer_version_is_refused(tmp_path):
    with closing(sqlite3.connect(tmp_path / "h.sqlite")) as database:
        database.execute("PRAGMA user_version = 99")
    with pytest.raises(StationError, match="newer"):
        Database(tmp_path / "h.sqlite")


def test_two_stations_cannot_share_a_history(station, start):
    with pytest.raises(StationError, match="Another station"):
        start()


def test_every_line_of_the_template_is_a_real_key(tmp_path):
    text = re.sub(r"^#(?=\S)", "", TEMPLATE.read_text(), flags=re.MULTILINE).replace('= ""', '= "12345678"')
    (tmp_path / "s.toml").write_text(text)
    assert settings_for(tmp_path / "s.toml").mqtt.authority == tmp_path / "plant-ca.pem"


def test_a_file_from_a_windows_editor_works(tmp_path):
    (tmp_path / "s.toml").write_bytes("[camera]\r\nkind = 'folder'\r\npath = 'in\\é'\r\n".encode("utf-8-sig"))
    assert settings_for(tmp_path / "s.toml").camera.path == tmp_path / "in" / "é"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[line]\ndeadline = 5", r"s\.toml, \[line\].*'deadline'.*'deadline_ms'"),
        ("[camra]", "'camera'"),
        ("[modbus]\nhost = '127.0.0.1'\npeers = ['127.0.0.1']", "deadline_ms"),
        ("[modbus]\nhost = '127.0.0.1'", "peers"),
        ("[opcua]\nhost = '127.0.0.1'", "user"),
        ('data = "C:\\Users"', "single quotes"),
        ('data = "C:\\temp"', "single quotes"),
    ],
)
def test_a_mistake_in_the_settings_is_named(tmp_path, text, message):
    (tmp_path / "s.toml").write_text(text)
    with pytest.raises(StationError, match=message):
        settings_for(tmp_path / "s.toml")
