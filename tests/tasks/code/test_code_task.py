"""The `code` kind through a job. All images are simulated."""

import csv

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from simulated_things import marked, symbol

import partsight
from partsight.errors import JobError
from partsight.render.overlay import summary
from partsight.render.spreadsheet import ENCODING, result_sheet
from partsight.tasks.code.settings import CodeSettings, matches

SMALL = {"size": (260, 130), "at": (10, 10)}
GS1 = "(01)09506000134352(17)301231(10)LOT7(21)0412"


def part(*texts, **options):
    return marked(*(symbol(text, module=3, **options) for text in texts), **SMALL)


@pytest.fixture
def reader(job):
    job.teach(part("SN-1"), kind="code", formats="Data Matrix")
    return job


def test_a_code_that_is_missing_or_not_as_expected_fails_in_any_light(reader):
    reader.configure("code", expect=r"SN-\d+", bins={"good": 1, "SN-9*": 2, "missing": 8, "unexpected": 9})
    images = [part("SN-2"), part("SN-91"), part("SN-2x") // 2, part() // 3, part("SN-2", format="QRCode")]
    assert [(result.verdict, result.bin) for result in reader.inspect_many(images)] == [
        ("pass", 1),
        ("pass", 2),
        ("fail", 9),
        ("fail", 8),
        ("fail", 8),
    ]


def test_the_number_of_codes_comes_from_the_examples_or_the_key(job):
    job.teach(part("A", "B"), kind="code", formats="datamatrix")
    both, one = job.inspect_many([part("C", "D"), part("C")])
    assert (both.verdict, [code.text for code in both.tasks[0].codes]) == ("pass", ["C", "D"])
    assert (one.verdict, one.reason) == ("fail", "it shows 1 code, not 2")
    assert "would fail: it shows 2 codes, not 1" in job.configure("code", count=1).conflicts[0]
    assert [result.verdict for result in job.inspect_many([part("C", "C"), part("C")])] == ["fail", "pass"]


def test_an_example_with_no_code_is_named(reader):
    assert "No code could be read" in reader.teach(part()).conflicts[0]
    assert reader.inspect(part("SN-2")).verdict == "pass"


def test_the_text_or_a_gs1_field_is_the_serial(reader):
    assert reader.inspect(part("SN-2")).serial is None
    reader.configure("code", serial=True)
    assert reader.inspect(part("SN-2")).serial == "SN-2"
    too_long = reader.inspect(part("1" * 66))
    assert (too_long.verdict, too_long.serial) == ("review", None)
    reader.configure("code", serial=21)
    result = reader.inspect(part(GS1, gs1=True))
    assert (result.verdict, result.serial, result.tasks[0].text) == ("pass", "0412", GS1)
    assert result.tasks[0].codes[0].fields == {
        "01": "09506000134352",
        "17": "301231",
        "10": "LOT7",
        "21": "0412",
    }
    assert reader.inspect(part("SN-2")).reason == "the code has no field (21) for the serial"


def test_the_text_chooses_later_tasks_and_no_other_text_passes_unchecked(reader):
    for name, text in (("check-a", "a/[1]*"), ("check-b", "B")):
        reader.teach(part("SN-1"), kind="code", task=name, formats="datamatrix", when={"code": text})

    def ran(text):
        result = reader.inspect(part(text))
        return result.verdict, [task.name for task in result.tasks[1:]]

    assert [ran("a/[1]7"), ran("B")] == [("pass", ["check-a"]), ("pass", ["check-b"])]
    assert [ran(text)[0] for text in ("b", "B2", "a/17", "good", "missing")] == ["review"] * 5
    reader.configure("code", unchecked="B?")
    assert ran("B2") == ("pass", [])
    reader.configure("code", expect="a.*")
    assert "never gives" in reader.inspect(part("a/[1]7")).reason


@pytest.mark.parametrize("text", ["=1+1", "\x1b[2Jx", "a\r\nb", "a\u202eb\x85", "<b>\x00"])
def test_the_text_stays_text(reader, tmp_path, text):
    reader.configure("code", serial=True, expect="x")
    result = reader.inspect(image := part(text))
    shown = [result.tasks[0].text, result.serial, result.reason, summary(result.tasks[0])]
    assert all(words.isprintable() for words in shown) and partsight.draw(image, result).ndim == 3
    with result_sheet(tmp_path / "sheet.csv", reader.snapshot()) as sheet:
        sheet.add(result)
    with (tmp_path / "sheet.csv").open(encoding=ENCODING) as file:
        (row,) = csv.DictReader(file)
    assert row["code text"] == row["serial"] == "'" * (text[0] == "=") + result.tasks[0].text


def test_expect_takes_the_whole_text_and_cannot_hang():
    assert [CodeSettings(expect="A|B").expects(text) for text in ("A", "AB", "xB", "B\n")] == [True] + [
        False
    ] * 3
    assert not CodeSettings(expect="(a+)+b").expects("a" * 7000)


@pytest.mark.parametrize(
    "keys", [{"expect": "a)|(b"}, {"expect": r"(a)\1"}, {"formats": "morse"}, {"serial": "yes"}, {"count": 0}]
)
def test_a_bad_key_is_refused(job, keys):
    with pytest.raises(JobError, match=next(iter(keys))):
        job.configure("code", kind="code", **keys)


@given(st.text(), st.text())
def test_a_pattern_without_wildcards_matches_only_itself(text, other):
    text = text.replace("*", "").replace("?", "")
    assert matches(text, [text]) and matches(other, [text]) == (other == text)


def test_each_part_of_a_tray_has_its_own_serial(job):
    def tray(*texts):
        image = np.full((180, 520), 40, np.uint8)
        for place, text in enumerate(texts):
            cell = image[20:160, 20 + 170 * place :][:, :140]
            cell[:] = marked(*[symbol(digit, module=4) for digit in text], size=(140, 140), at=(50, 50))
            cv2.fillPoly(cell, [np.array([(10, 10), (90, 10), (10, 45)])], 30)
            cv2.circle(cell, (25, 110), 14, 30, -1)
        return image

    job.teach(tray("", "", ""), kind="locate", box=(14, 14, 152, 152), count=3)
    job.teach(tray("1", "2", "3"), kind="code", area=(66, 66, 80, 80), serial=True, formats="datamatrix")
    parts = job.inspect(tray("7", "", "9")).parts
    assert [(part.verdict, part.serial) for part in parts] == [("pass", "7"), ("fail", None), ("pass", "9")]
    assert abs(parts[2].tasks[1].codes[0].box[0] - 422) <= 2
