import os
from itertools import islice

import cv2
from playwright.sync_api import expect
from screen.screen_kit import TOKEN, Api, drag, drop, press, running, says, session
from station.station_kit import good, striped

from partsight.jobs.job import Job
from partsight.jobs.lessons import Item
from partsight.simulator.line import SimulatedLine, faulty_plate, plates
from partsight.simulator.parts import Plate
from partsight.simulator.scene import photograph

LINE = '[camera]\nkind = "simulated"\nfault_rate = 0\n[line]\ntrigger = "timer"\n'
COUNTS_CLICKS = """addEventListener("pointerdown", event => {
    if (!event.target.closest("button")?.textContent.includes("Capture")) sessionStorage.clicks++;
}, true)"""


def test_from_an_empty_station_to_a_first_verdict_in_at_most_ten_clicks(start_station, open_page):
    api = start_station(LINE)
    page = open_page(api.url, "engineer")
    page.add_init_script(COUNTS_CLICKS)
    page.evaluate(f"sessionStorage.clicks = 0; {COUNTS_CLICKS}")
    press(page, "Set up a product")
    page.get_by_label("Name of the product").fill("plate")
    press(page, "Create")
    expect(page.get_by_role("button", name="Release and run")).to_be_disabled()
    for captured in range(1, 9):
        press(page, "Capture")
        expect(page.locator(".captures .tile")).to_have_count(captured)
    session(page, page.url)
    press(page, "Teach 8 images as good")
    expect(page.locator(".readiness")).to_contain_text("never met a bad part")
    expect(page.locator(".readiness")).to_contain_text("good parts pass when each is left out")
    expect(page.locator(".picture")).to_contain_text("surface")
    press(page, "Release and run")
    expect(page.get_by_text("This job has never met a bad part")).to_be_visible()
    assert api("GET", "/jobs")[0]["released_revision"] is None
    press(page, "Release without bad parts")
    expect(page.locator(".verdict.pass")).to_be_visible()
    assert page.evaluate("sessionStorage.clicks") == "5"
    assert "Confirmed without any bad part" in api("GET", "/audit?action=release")[0]["detail"]
    assert api("GET", "/jobs")[0]["released_revision"] == api.revision

    api.process.kill()
    expect(page.get_by_text("No connection to the station")).to_be_visible()


def test_all_five_tools_are_drawn_on_the_image(shared_station, open_page):
    api, page = shared_station, open_page(shared_station.url, "engineer")
    api("POST", "/jobs/drawn")
    session(page, "/setup?job=drawn")
    drop(page, [photograph(Plate()).image])
    for tool, box, outcome in (
        ("Locate", (135, 120, 370, 240), "taught 1 part"),
        ("Surface", (140, 125, 360, 230), "set kind, area"),
        ("Ignore", (360, 180, 80, 40), "set ignore"),
        ("Classify", (240, 170, 100, 100), "Revision 4"),
        ("Measure", (160, 265, 320, 60), "Revision 5"),
    ):
        press(page, tool)
        drag(page, box)
        says(page, outcome)
        expect(page.locator(".picture.drawing")).to_have_count(0)
    expect(page.locator(".readiness")).to_contain_text("give it a tolerance")
    press(page, "size")
    page.get_by_label("Tolerance").fill("1")
    press(page, "Save")
    expect(page.locator(".readiness")).not_to_contain_text("give it a tolerance")
    press(page, "size")
    for scale, tolerance in (("0.5", "0.5"), ("", "1"), ("0.2", "0.2")):
        page.get_by_label("Scale, in").fill(scale)
        expect(page.get_by_label("Tolerance")).to_have_value(tolerance)
    press(page, "Save")
    says(page, "Revision 7")
    press(page, "Discard this one")
    expect(page.locator(".captures .tile")).to_have_count(0)
    drop(page, [shot.image for shot in islice(SimulatedLine(plates(seed=1), seed=1), 8)])
    page.get_by_label("Type of these parts").fill("standard")
    press(page, "Teach 8 images as a type that passes")
    expect(page.locator(".readiness")).to_contain_text("known good parts pass")
    expect(page.locator(".readiness")).to_contain_text("it knows one type only")
    press(page, "Release and run")
    press(page, "Release without bad parts")
    expect(page.locator(".verdict")).to_be_visible()
    result = api.inspect(photograph(faulty_plate("spacing"), 0j, 40).image)
    assert [each["kind"] for each in result["tasks"]] == ["locate", "defects", "classify", "measure"]
    assert result["verdict"] == "fail" and "spacing12 is 50." in result["tasks"][-1]["reason"]
    with Job.open(api.jobs / "drawn") as job:
        assert job.contents.settings.tasks["surface"].ignore == ((360, 180, 80, 40),)


def test_the_demo_signs_in_once_by_its_link_marks_a_stale_picture_and_has_two_cameras(open_page, tmp_path):
    environment = os.environ | {"PARTSIGHT_TOKEN": TOKEN}
    demo = running("demo", "--out", tmp_path, "--no-browser", environment=environment, until="Open this link")
    with demo as (link, _):
        home = link.partition("/sign-in")[0]
        api = Api(home)
        with api.http:
            assert api("GET", "/status")["job"] == "plate"
        page, second = open_page(home), open_page(home)
        session(page, link)
        expect(page.locator(".who")).to_have_text("engineer")
        expect(page.locator(".verdict.pass")).to_be_visible()
        second.goto(link)
        expect(second.get_by_role("alert")).to_contain_text("has been used")
        press(page, "New product")
        expect(page.locator(".verdict.fail")).to_be_visible()
        press(page, "Unplug camera")
        expect(page.locator(".stale-mark")).to_have_text("STALE: the camera is lost")
        expect(page.locator(".lamps")).to_contain_text("Camera lost")
        expect(page.locator(".verdict")).to_contain_text("ERROR")
        press(page, "Unplug camera")
        expect(page.locator(".stale-mark")).to_be_hidden()

        press(page, "New product")
        press(page, "Two cameras")
        expect(page.locator(".view-name")).to_have_text(["top", "side"])
        press(page, "Pause")
        page.locator(".strip .tile").first.click()
        press(page, "side")
        expect(page.locator(".picture image")).to_have_attribute("height", "144")
        press(page, "This is a defect")
        page.get_by_label("Name of the defect").press_sequentially("nick\n")
        says(page, "taught 1 nick")
        session(page, "/setup")
        press(page, "Capture")
        press(page, "Teach 1 image as good")
        expect(page.locator(".captures .tile")).to_have_count(0)
        with Job.open(tmp_path / "station/jobs/two cameras") as job:
            taught = [(example.task, example.label) for example in job.examples[-3:]]
        assert taught == [("side-surface", "nick"), ("top-surface", "good"), ("side-surface", "good")]


def test_more_examples_or_a_correction_do_not_change_which_types_pass(api, engineer):
    with Job.open(api.jobs / api.job) as job:
        types = [Item(good(seed), "plain") for seed in range(4)]
        types += [Item(striped(seed), "striped") for seed in range(4)]
        job.teach_all(types, task="type", kind="classify", features="pixels", passing="plain")
    api("POST", f"/jobs/{api.job}/activate")
    session(engineer, "/setup")
    drop(engineer, [striped(9)])
    engineer.get_by_label("Type of these parts").fill("Striped ")
    press(engineer, "Teach 1 image as a type to stop")
    expect(engineer.locator(".captures .tile")).to_have_count(0)
    drop(engineer, [good(9)])
    engineer.get_by_label("Type of these parts").fill("plain")
    press(engineer, "Teach 1 image as a type that passes")
    expect(engineer.locator(".captures .tile")).to_have_count(0)
    part, before = api.inspect(striped(10))["id"], api.revision
    session(engineer, f"/part?id={part}")
    engineer.locator(".q-btn-toggle").get_by_text("type").click()
    engineer.get_by_label("A new type").press_sequentially("good\n")
    says(engineer, "“good” is no type that passes")
    assert api.revision == before
    with Job.open(api.jobs / api.job) as job:
        assert job.contents.settings.tasks["type"].passing == ("plain",)


def test_a_page_of_a_file_is_shown_as_the_example(api, engineer, tmp_path):
    cv2.imwritemulti(str(tmp_path / "pages.tif"), [good(20), good(21)])
    with Job.open(api.jobs / api.job) as job:
        job.teach(tmp_path / "pages.tif", "good")
    api("POST", f"/jobs/{api.job}/activate")
    session(engineer, "/setup")
    expect(engineer.locator(".caption")).to_have_text("Example 14: good")
    expect(engineer.locator(".picture svg image")).to_be_visible()
