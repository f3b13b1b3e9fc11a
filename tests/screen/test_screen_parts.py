"""Trays, and kinds of task that the pages know nothing of."""

import numpy as np
import pytest
from playwright.sync_api import expect
from screen.screen_kit import AWKWARD, drag, press, says, session
from simulated_things import boxed, marked, scene, symbol
from toy_kind import dull, glaring, toy_kind  # noqa: F401

from partsight.jobs.job import Job
from partsight.jobs.lessons import Item
from partsight.simulator.scene import photograph
from partsight.simulator.tray import EMPTY, tray_of_plates


def tray(seed, faults=None):
    made = tray_of_plates(faults, seed, rows=1, columns=3)
    return photograph(made, optics=made.optics(1.5), seed=seed)


@pytest.mark.usefixtures("toy_kind")
def test_a_new_kind_shows_on_line_history_and_setup(shared_station, open_page):
    api = shared_station
    with Job.create(api.jobs / "toy") as job:
        job.teach(dull(0), kind="glare")
    api("POST", "/jobs/toy/activate")
    api.inspect(glaring(1))
    page = open_page(api.url, "engineer")
    expect(page.locator(".tasks")).to_contain_text("glarescore 250.00, limit 169.00")
    expect(page.locator(".picture")).to_contain_text("hot spot")
    session(page, "/history")
    page.locator(".entry", has_text="hot spot").click()
    expect(page.locator(".side")).to_contain_text("It was stopped by “glare”")
    session(page, "/setup")
    expect(page.locator(".readiness")).to_contain_text("keep the lamp clean")
    press(page, "glare")
    page.get_by_label("Margin, in grey levels").fill("120")
    press(page, "Save")
    says(page, "changed the margin")
    assert api.inspect(glaring(2))["verdict"] == "fail"  # until the draft is released
    press(page, "glare")
    press(page, "Remove task")
    expect(page.get_by_text("Remove the task glare?")).to_be_visible()
    press(page, "Yes, remove it")
    says(page, "forgot the task glare")


def test_a_tray_is_shown_by_place_and_corrected_one_part_at_a_time(shared_station, open_page):
    api, master = shared_station, tray(0)
    with Job.create(api.jobs / "tray") as job:
        job.teach(master.image, kind="locate", box=master.places[0].box, count=3)
        goods = [Item(tray(seed).image, "good") for seed in range(4)]
        job.teach_all(goods, task="surface", features="pixels")
    api("POST", "/jobs/tray/activate")
    page = open_page(api.url, "engineer")

    shot = tray(1, {0: EMPTY, 2: "pit"})
    api.inspect(shot.image, serial="SN-0412")
    expect(page.locator(".verdict")).to_contain_text("1 of 3 pass; not place 1, 3")
    expect(page.locator(".place")).to_have_class(["place fail", "place pass", "place fail"])
    api.inspect(master.image, serial="XY-1")
    session(page, "/history")
    expect(page.locator(".entry")).to_have_count(6)
    page.get_by_label("Serial begins").fill("sn-04")
    expect(page.locator(".entry")).to_have_count(3)
    page.locator(".entry", has_text="place 1").click()
    expect(page.locator(".now")).to_contain_text("no part at place 1")
    expect(page.get_by_role("button", name="This is good")).to_have_count(0)
    page.go_back()
    expect(page.locator(".entry")).to_have_count(3)

    page.locator(".entry", has_text="place 2").click()
    expect(page.locator(".headline")).to_contain_text("place 2")
    second, operator = page.url, open_page(api.url, "operator")
    session(operator, second)
    press(operator, "This is good")
    says(operator, "waits for an engineer")
    session(operator, "/review")
    expect(operator.locator(".now")).to_contain_text("Place 2 of its tray")
    expect(operator.locator(".now .badge")).to_contain_text("PASS")
    press(operator, "Decline")  # her own, so that the shared station's Review is left empty
    page.locator("a.place").last.click()
    expect(page.locator(".headline")).to_contain_text("place 3")
    left = int(page.locator(".picture image").get_attribute("x"))
    assert shot.places[1].pose.x < left < shot.places[2].box[0]
    press(page, "This is a defect")
    drag(page, shot.flaw_boxes[0][1])
    expect(page.get_by_label("Name of the defect")).to_be_focused()
    page.keyboard.type("gouge\n")
    expect(page.locator(".now")).to_contain_text("gouge")
    [gouge] = [example for example in api("GET", "/examples") if example["label"] == "gouge"]
    assert gouge["part"] == 2

    session(page, "/examples")
    page.locator(".gallery .tile", has_text="gouge").click()
    expect(page.locator(".preview image")).to_have_attribute("x", str(left))
    page.get_by_label("Label").fill("pit")
    page.keyboard.press("Enter")
    says(page, "taught 1 pit, correcting 1")


def test_a_code_stays_text_and_a_count_is_corrected_by_boxes(shared_station, open_page):
    api, code = shared_station, symbol(AWKWARD, module=3)

    def part(seed, count):
        things, boxes = scene(seed, count, size=(160, 120), radius=10)
        return np.hstack([things, np.dstack([marked(code, size=(160, 120), at=(20, 20))] * 3)]), boxes

    with Job.create(api.jobs / "kit") as job:
        job.teach_all([boxed(*part(0, 4))], kind="count", low=4, high=4, area=(0, 0, 160, 120))
        job.teach(part(0, 4)[0], kind="code", serial=True)
    api("POST", "/jobs/kit/activate")
    image, boxes = part(1, 3)
    api.inspect(image)
    page = open_page(api.url, "engineer")
    expect(page.locator(".tasks")).to_contain_text("3 counted")
    for where in (".caption", ".picture"):
        expect(page.locator(where)).to_contain_text(AWKWARD)
    expect(page.locator(".tasks")).to_contain_text("<b>")
    assert not page.locator("b").count()

    press(page, "Correct this part")
    expect(page.locator(".serial")).to_have_text(f"Serial {AWKWARD}")
    press(page, "Correct the count")
    x, y, width, height = boxes[0]
    drag(page, (x + width // 2, y + height // 2, 0, 0))
    expect(page.get_by_role("button", name="Teach a count of 2")).to_be_visible()
    drag(page, boxes[0])
    press(page, "Teach a count of 3")
    says(page, "taught 1 washer")
    regions = api("GET", "/examples")[-1]["regions"]
    assert len(regions) == 3 and regions[-1]["box"] == list(boxes[0])
