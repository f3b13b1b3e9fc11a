"""History's periods, file and charts. Parts of the past are made up, and put into the station's database."""

import csv
import io
import re
import time
from contextlib import closing
from datetime import date, datetime, timedelta

import pytest
from playwright.sync_api import expect
from screen.screen_kit import press, says, session
from station.history.made_up import measured
from station.station_kit import bad, good

from partsight.images import encode_png
from partsight.jobs.job import Job
from partsight.jobs.lessons import Item
from partsight.station.history.audit import Audit
from partsight.station.history.database import Database
from partsight.station.history.parts import History


@pytest.fixture
def database(api):
    with closing(Database(api.jobs.with_name("station-data") / "station.sqlite")) as database:
        yield database


def chart_options(page):
    expect(page.locator(".chart canvas").first).to_be_visible()
    return page.locator(".chart").first.evaluate(
        "chart => JSON.parse(JSON.stringify(getElement(chart).options))"
    )


def choose(page, label, option):
    page.get_by_label(label, exact=True).click()
    page.get_by_role("option", name=option, exact=True).click()


def test_periods_alarms_and_the_file_keep_the_stations_time_in_a_browser_abroad(api, database, open_page):
    history, audit, day = History(database), Audit(database), date.today() - timedelta(3)
    start = datetime.fromisoformat(str(day)).timestamp()
    noon = datetime.fromisoformat(f"{day} 12:00").timestamp()
    for at, value in ((start - 1, 20), (start, 20.05), (noon, 20.5)):
        history.add_capture(measured(api.job, at, [value]))
    audit.add("(station)", "alarm", "drift: ours", at=noon)
    audit.add("engineer", "changeover", "", "another job")
    audit.add("(station)", "alarm", "drift: theirs", at=noon + 7200)
    page = open_page(api.url, "engineer", timezone_id="Pacific/Chatham")
    session(page, f"/history?job={api.job}&period=Dates&from={day}&to={day}")
    expect(page.locator(".charts")).to_contain_text("50.0% of 2 parts")
    trend = chart_options(page)
    assert [trend["xAxis"]["data"][rule["xAxis"]] for rule in trend["series"]["markLine"]["data"]] == [
        "12:00"
    ]

    api.inspect(bad(), part_id="=today")
    page.get_by_label("To", exact=True).fill("")
    expect(page.get_by_text("Choose the first and the last day")).to_be_visible()
    page.get_by_label("To", exact=True).fill(str(day + timedelta(4)))
    expect(page.locator(".entry")).to_have_count(3)
    api.inspect(good())  # too late for the page, and so for its file
    file = api.http.get(page.get_by_role("link", name="CSV").get_attribute("href"))
    rows = list(csv.DictReader(io.StringIO(file.content.decode("utf-8-sig"))))
    for row, entry in zip(rows, page.locator(".entry").all_inner_texts(), strict=True):
        assert {row[column] for column in ("Verdict", "Time", "Part", "Reason")} - {""} < {*entry.split("\n")}
    assert [(row["Cause"], row["size: bore (mm)"]) for row in rows] == [
        ("unknown defect", ""),
        ("bore", "20.5"),
        ("", "20.05"),
    ]
    assert rows[1]["Time"] == f"{day} 12:00:00"
    page.locator(".entry").first.click()
    page.wait_for_url("**/part?*")
    page.go_back()
    expect(page.locator(".entry")).to_have_count(4)
    expect(page.get_by_label("From")).to_have_value(str(day))

    page.wait_for_function("window.did_handshake")
    choose(page, "Period", "Today")
    expect(page.locator(".span")).to_contain_text("00:00")
    began = datetime.fromisoformat(page.locator(".span").inner_text()[:16]).timestamp()
    expect(page.locator(".entry")).to_have_count(sum(part.time >= began for part in history.search(most=2)))
    choose(page, "Period", "This shift")
    press(page, "Shifts…")
    changeover = time.strftime("%H:%M", time.localtime(time.time() - 7200))
    for number, typed in ((1, changeover), (2, ""), (3, "")):
        page.get_by_label(f"Shift {number}").fill(typed)
    press(page, "Save")
    says(page, "The shifts are saved")
    expect(page.locator(".span")).to_have_text(re.compile(rf"{changeover}\s+to \S+ {changeover}"))
    expect(page.locator(".entry")).to_have_count(2)
    assert api("GET", "/audit?action=shifts")[0]["author"] == "engineer"
    choose(page, "Period", "Last shift")
    expect(page.locator(".list")).to_contain_text("No parts match")


def test_a_control_chart_keeps_units_and_places_apart(api, database, operator):
    history, began = History(database), time.time() - 600
    with database.writing():
        for number in range(24):  # place 2 is always larger, and the twelfth tray is off as a whole
            value = 20 + 0.01 * (number % 2) + 0.09 * (number == 11)
            history.add_capture(measured(api.job, began + number, [value - 0.02, value + 0.02]))
        for number in range(30):
            history.add_capture(measured(api.job, began + 60 + number, [99.5 + number % 2], "px", 100, 5))
    session(operator, "/history?show=measurements&job=" + api.job)
    # The moving range is 1, so the deviation is 1 / 1.128.
    expect(operator.locator(".capability .value")).to_have_text(
        ["100.000 px", "1.88", "1.88", "0 of 30", "0 of 30"]
    )
    choose(operator, "Measurement", "size: bore (mm)")
    expect(operator.locator(".title")).to_contain_text(re.compile("48 parts, from .* the mean of a tray"))
    expect(operator.locator(".capability")).to_contain_text("1 of 24points out of control1 of 48parts out of")
    series = chart_options(operator)["series"]
    assert [line["data"][0] for line in series if line["name"] == "Tolerance"] == [19.9, 20.1]
    choose(operator, "Place in the tray", "2")
    expect(operator.locator(".capability")).to_contain_text("20.029 mm")
    (stray,) = next(
        line["data"] for line in chart_options(operator)["series"] if line["name"] == "Out of control"
    )
    x, y = operator.locator(".chart").evaluate(
        "(chart, value) => getElement(chart).chart.convertToPixel('grid', value)", stray["value"]
    )
    operator.locator(".chart").tap(position={"x": x, "y": y})
    operator.wait_for_url(f"**/part?id={stray['part']}")
    assert history.get(stray["part"]).result["reason"].startswith("bore is 20.12")
    operator.go_back()
    expect(operator.locator(".capability")).to_contain_text("20.029 mm")


def test_each_view_has_its_own_defect_map(api, open_page):
    with Job.create(api.jobs / "two maps") as job:
        for view, rows in (("top", 96), ("side", 64)):
            items = [Item(good(seed)[:rows], "good") for seed in range(8)]
            job.teach_all(items, task=view, view=view, features="pixels")
    api("POST", "/jobs/two maps/activate")
    files = {"top": encode_png(good(1)), "side": encode_png(bad(1)[:64])}
    assert api("POST", "/inspect", files=files)["verdict"] == "fail"
    session(operator := open_page(api.url, "operator"), "/history")
    glow = """async picture => {
        const image = new Image();
        image.src = picture.getAttribute("href");
        await image.decode();
        const canvas = new OffscreenCanvas(480, 480).getContext("2d");
        canvas.drawImage(image, 0, 0);
        const pixels = canvas.getImageData(0, 0, 480, 480).data;
        return pixels.some((red, at) => at % 4 == 0 && red > pixels[at + 2] + 50);
    }"""
    picture = operator.locator(".map image")
    expect(picture).to_have_attribute("height", "320")
    assert picture.evaluate(glow)
    choose(operator, "Task", "top")
    expect(picture).to_have_attribute("height", "480")
    assert not picture.evaluate(glow)
