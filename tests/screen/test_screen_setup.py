import os

import cv2
from playwright.sync_api import expect
from screen.screen_kit import AWKWARD, TOKEN, Api, drag, drop, enter, press, running, says, session
from screen.setup_kit import add_task, keep, open_setup, pick, release, teach_good
from station.station_kit import bad, good, striped

from partsight.jobs.job import Job
from partsight.jobs.lessons import Item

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


def test_surfaces_are_drawn_named_and_taught_defects_and_known_parts(shared_station, open_page):
    def choose_upper():
        page.get_by_label("Teach the task").click()
        page.get_by_role("option", name="upper").click()

    api, page = shared_station, open_setup(shared_station, open_page, "drawn")
    pick(page, "Surface")
    says(page, "Capture a part first")
    drop(page, [good(seed) for seed in range(8)])
    add_task(page, "Surface", (0, 0, 96, 60), "upper")
    pick(page, "Surface", "Upper")
    press(page, "Use the whole part")
    says(page, "There is a task called Upper already")
    page.get_by_label("Name of the task").fill(AWKWARD)
    press(page, "Use the whole part")
    for task, action, box in (
        (AWKWARD, "Draw its area again", (0, 60, 96, 36)),
        ("upper", "Ignore an area", (80, 0, 16, 10)),
    ):
        press(page, task)
        press(page, action)
        expect(page.locator(".q-dialog")).to_have_count(0)
        drag(page, box)
    says(page, "changed the ignored areas of upper")
    expect(page.locator(".plan")).to_have_text(f"It teaches “upper” and “{AWKWARD}”.")
    teach_good(page, 8)

    twice = bad(1)
    twice[5:15, 5:25] = 0
    drop(page, [bad(2), bad(3)])
    drop(page, [twice])
    press(page, "Defective…")
    drag(page, (30, 30, 30, 20))
    drag(page, (5, 5, 20, 10))
    for number, name in enumerate(("spot", "hole"), 1):
        expect(page.get_by_text(f"Name defect {number}")).to_be_visible()
        enter(page.get_by_label("Name of the defect"), name)
    press(page, "Teach 2 defects")
    says(page, "Choose the task whose area holds the defect")
    choose_upper()
    press(page, "Teach 2 defects")
    expect(page.locator(".captures .tile")).to_have_count(2)
    press(page, "Defective…")
    choose_upper()
    page.get_by_text("Give all 2 waiting images this name").click()
    press(page, "spot")
    says(page, "taught 2 spot")
    keep(page, bad(4), "Must be stopped")
    keep(page, good(20), "Must pass")
    release(page)
    assert sorted(part["good"] for part in api("GET", "/jobs/drawn/known")) == [False, True]
    with Job.open(api.jobs / "drawn") as job:
        upper, lower = job.contents.settings.tasks.values()
        assert (upper.area, upper.ignore, lower.area) == ((0, 0, 96, 60), ((80, 0, 16, 10),), (0, 60, 96, 36))
        assert [example.names for example in job.examples[-3:]] == [["spot", "hole"], ["spot"], ["spot"]]


def test_the_demo_from_its_link_through_a_lost_camera_and_rings_to_two_cameras(open_page, tmp_path):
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

        session(page, "/new")
        enter(page.get_by_label("Name of the product"), "ring")
        for captured in range(1, 9):
            press(page, "Capture")
            expect(page.locator(".captures .tile")).to_have_count(captured)
        teach_good(page, 8)
        release(page, has_bad_part=False)
        expect(page.locator(".advice")).to_contain_text("Every third ring")
        expect(page.locator(".verdict.pass")).to_be_visible()

        press(page, "New product")
        expect(page.locator(".view-name")).to_have_count(0)
        press(page, "Two cameras")
        expect(page.locator(".view-name")).to_have_text(["top", "side"])
        press(page, "Pause")
        page.locator(".strip .tile").first.click()
        press(page, "side")
        expect(page.locator(".picture image")).to_have_attribute("height", "144")
        press(page, "This is a defect")
        enter(page.get_by_label("Name of the defect"), "nick")
        expect(page.locator(".last-change")).to_contain_text("as “nick”")
        expect(page.locator(".picture image")).to_have_attribute("height", "144")
        with Job.open(tmp_path / "station/jobs/two cameras") as job:
            assert (job.examples[-1].task, job.examples[-1].label) == ("side-surface", "nick")


def test_more_examples_do_not_change_which_types_pass(api, engineer):
    with Job.open(api.jobs / api.job) as job:
        types = [Item(good(seed), "plain") for seed in range(4)]
        types += [Item(striped(seed), "striped") for seed in range(4)]
        job.teach_all(types, task="type", kind="classify", features="pixels", passing="plain")
    api("POST", f"/jobs/{api.job}/activate")
    session(engineer, "/setup")
    for image, typed, verdict in ((striped(9), "Striped ", "stopped"), (good(9), "plain", "passing")):
        drop(engineer, [image])
        press(engineer, "Teach 1 image…")
        engineer.get_by_label("Type of these parts").fill(typed)
        taught = "“type”." if verdict == "stopped" else "“surface” and “type”."
        expect(engineer.locator(".sheet .plan")).to_have_text(f"It teaches {taught}")
        press(engineer, f"Teach as {verdict}")
        expect(engineer.locator(".captures .tile")).to_have_count(0)
    release(engineer)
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
