import shutil

from playwright.sync_api import expect
from screen.screen_kit import drop, press, says, session
from station.station_kit import ModbusPlc, bad, good

from partsight.images import encode_png
from partsight.jobs.job import Job


def test_setup_edits_a_draft_that_reaches_the_plcs_line_only_when_released(plc_station, cheap_job, open_page):
    api = plc_station
    shutil.copytree(cheap_job, api.jobs / "drafted")
    api("POST", "/jobs/drafted/release?revision=1&without_bad_parts=true")
    api("POST", "/jobs/drafted/activate")
    page = open_page(api.url, "engineer")
    session(page, "/setup")
    tiles, bar = page.locator(".captures .tile"), page.locator(".draft")

    drop(page, [good(30), good(31)])
    press(page, "Teach 2 images as good")
    expect(bar).to_contain_text("Draft, not on the line: 1 change")
    expect(tiles).to_have_count(0)
    assert api("GET", "/status")["newest_revision"] == 1

    # Another browser has no memory of this one, so all that it shows is from the station.
    page.context.close()
    page = open_page(api.url, "engineer")
    session(page, "/setup")
    tiles, bar = page.locator(".captures .tile"), page.locator(".draft")
    press(page, "Undo")
    expect(tiles).to_have_count(2)
    expect(bar).to_be_hidden()
    press(page, "Discard this one")
    press(page, "Bring back")
    press(page, "Teach 2 images as good")
    expect(tiles).to_have_count(0)

    drop(page, [good(3)])
    press(page, "Keep as a known part…")
    press(page, "Must be stopped")
    expect(page.get_by_text("It passes 1 of the known bad parts")).to_be_visible()
    expect(page.get_by_role("button", name="Release and run")).to_be_disabled()
    assert api.inspect(good(3))["verdict"] == "pass"
    press(page, "Known parts")
    expect(page.locator(".known").first).to_contain_text("It would be let through")
    press(page, "Remove")
    says(page, "removed the known part")

    api("POST", "/teach?label=stain", content=encode_png(bad()))
    session(page, "/setup")
    press(page, "Release and run")
    expect(page.locator(".verdict")).to_be_visible()
    with Job.open(api.jobs / "drafted") as job:
        assert sorted(example.label for example in job.examples) == ["good"] * 14 + ["stain"]
    plc = ModbusPlc(api.modbus_port)
    with plc.client:
        assert plc.inspect(1)["revision"] == api("GET", "/status")["newest_revision"] == 3
