"""Correct, Review and Examples: several defects, undoing later, type checks, and what others do meanwhile."""

import shutil

import numpy as np
from playwright.sync_api import expect
from screen.screen_kit import drag, enter, press, says, session
from screen.test_screen_pages import queue_doubts, waiting_in
from station.station_kit import bad, good, striped

from partsight.images import encode_png
from partsight.jobs.job import Job
from partsight.jobs.lessons import Item


def outcome(page):
    return page.locator("main .outcome")


def taught(api):
    return [[region["label"] for region in example["regions"]] for example in api("GET", "/examples")[12:]]


def test_several_defects_are_taught_edited_and_undone_after_later_changes(api, engineer):
    page, image = engineer, bad()
    image[70:80, 10:30] = 0
    api("POST", "/teach?label=stripe", content=encode_png(striped()))
    session(page, part := f"/part?id={api.inspect(image)['id']}")
    press(page, "This is a defect")
    for box in ((25, 25, 20, 20), (30, 30, 30, 20), (70, 5, 10, 10), (10, 70, 20, 10), (75, 10, 0, 0)):
        drag(page, box)  # a second try at the first, and a wrong one that a tap removes
    expect(page.get_by_role("button", name="Teach 2 defects")).to_be_visible()
    enter(page.get_by_label("Name of the defect"), "blot")
    expect(page.get_by_text("Name defect 2")).to_be_visible()
    press(page, "stripe")
    press(page, "Teach 2 defects")
    expect(outcome(page)).to_contain_text("Taught as “blot”, “stripe”")
    assert api("GET", "/examples")[-1]["box"] == [30, 30, 30, 20]

    session(page, "/examples")
    page.locator(".gallery .tile", has_text="blot").click()
    for action, names in (("blot", ["blot", "blot"]), ("Remove the region", ["blot"])):
        page.locator(".which").click()
        page.get_by_role("option", name="Region 2").click()
        press(page, action)
        expect(page.locator(".which")).to_contain_text("The whole example")
        assert taught(api)[-1] == names
    page.reload()
    press(page, "Undo")
    expect(outcome(page)).to_contain_text("Undone by engineer")
    press(page, "Earlier changes")
    press(page, "Undo")
    says(page, "renamed region")

    api("POST", "/teach?label=good", content=encode_png(good(40)))
    session(page, part)
    press(page, "Undo")
    expect(outcome(page)).to_have_count(0)
    assert [example["label"] for example in api("GET", "/examples")[12:]] == ["stripe", "good"]

    # A good example with one pixel changed cannot be told from it.
    twin = good(0)
    twin[0, 0] ^= 1
    session(page, f"/part?id={api.inspect(twin)['id']}")
    press(page, "This is a defect")
    press(page, "stripe")
    expect(outcome(page).locator(".note")).to_have_class("note review")
    expect(outcome(page)).to_contain_text("not learned")


def test_review_follows_others_goes_past_a_lost_job_and_brings_parts_back(api, operator, engineer, cheap_job):
    page, lost = engineer, f"{api.job} lost"
    for other in api("GET", "/corrections"):
        api("DELETE", f"/corrections/{other['id']}")
    for idle in (page, operator):
        idle.goto("about:blank")  # a changeover loads the Line page again
    queue_doubts(api, [50])
    shutil.copytree(cheap_job, api.jobs / lost)
    api("POST", f"/jobs/{lost}/activate")
    session(operator, f"/part?id={api.inspect(bad())['id']}")
    press(operator, "This is good")
    expect(outcome(operator)).to_contain_text("waits for an engineer")
    session(page, "/examples")
    expect(page.locator(".gallery .tile")).to_have_count(12)
    api("POST", f"/jobs/{api.job}/activate")
    expect(page.locator(".gallery .tile")).to_have_count(1)
    shutil.rmtree(api.jobs / lost)

    session(page, "/review")
    expect(page.locator(".now")).to_contain_text("is no longer on this station")
    press(page, "Decline")
    expect(page.locator(".now")).to_contain_text("1 of 1 part")
    shown = page.locator(".picture image").get_attribute("href")
    session(operator, f"/part?id={api.inspect(good(51))['id']}")
    expect(page.locator(".strip .tile")).to_have_count(2)
    press(operator, "This is good")
    expect(page.locator(".strip")).to_contain_text("waits")
    assert page.locator(".picture image").get_attribute("href") == shown

    press(page, "Drop")
    expect(page.locator(".now")).to_contain_text("1 of 1 part")  # the corrected part is doubtful no more
    press(page, "Undo")
    expect(page.locator(".picture image")).to_have_attribute("href", shown)
    press(page, "Back")
    press(page, "Decline")
    expect(outcome(operator)).to_contain_text("Declined: operator had asked for “good”")
    expect(operator.get_by_role("button", name="Undo")).to_have_count(0)
    press(page, "Undo")
    press(operator, "Undo")
    expect(outcome(operator)).to_have_count(0)
    assert not waiting_in(api) and len(api("GET", "/queue")) == 2

    shutil.copytree(cheap_job, api.jobs / lost)
    api("POST", f"/jobs/{lost}/activate")
    expect(page.locator(".nothing")).to_contain_text("Nothing to review")


def test_a_part_that_the_type_check_stopped_is_called_good_or_defective(api, engineer):
    def part(row, seed):
        pixels = good(seed) // 4
        pixels[row : row + 20] = 220
        return pixels

    page, name, odd = engineer, f"{api.job} types", np.maximum(part(0, 9), part(0, 9).T)
    page.goto("about:blank")
    with Job.create(api.jobs / name) as job:
        types = [Item(part(row, seed), label) for label, row in (("a", 0), ("b", 35)) for seed in range(4)]
        job.teach_all(types, kind="classify", features="pixels", passing=["a", "b"])
        job.teach_all([Item(part(0, seed), "good") for seed in range(10)], kind="defects", features="pixels")
    api("POST", f"/jobs/{name}/activate")
    session(page, f"/part?id={api.inspect(odd)['id']}")
    press(page, "This is good")
    expect(page.locator(".side")).to_contain_text("“type” still stops this part")
    enter(page.get_by_label("A new type"), "good")
    expect(page.get_by_text("Several types pass")).to_be_visible()
    press(page, "a")
    expect(page.locator(".now .badge")).to_contain_text("PASS")

    api("PATCH", "/settings?task=surface", json={"when": {"type": "a"}})
    session(page, f"/part?id={api.inspect(part(70, 9).T)['id']}")
    press(page, "This is a defect")
    drag(page, (70, 0, 20, 90))
    enter(page.get_by_label("Name of the defect"), "bar")
    expect(outcome(page)).to_contain_text("It stays UNSURE")
    assert [api("GET", "/examples")[-1][key] for key in ("task", "label")] == ["surface", "bar"]

    before = api.revision
    session(page, f"/examples?job={name}")
    page.locator(".gallery .tile", has_text="bar").click()
    press(page, "Remove")
    expect(page.locator(".draft")).to_contain_text("1 change")
    expect(page.locator(".gallery")).not_to_contain_text("bar")
    assert api.revision == before
    press(page, "Undo")
    expect(page.locator(".gallery")).to_contain_text("bar")


def test_a_lesson_that_the_release_holds_back_is_not_shown_as_taught(plc_station, cheap_job, open_page):
    api = plc_station
    shutil.copytree(cheap_job, api.jobs / "held lesson")
    api("POST", "/jobs/held lesson/activate")
    api("POST", "/jobs/held lesson/known?good=false", content=encode_png(bad()))
    api("POST", f"/jobs/held lesson/release?revision={api.revision}")
    page = open_page(api.url, "engineer")
    session(page, f"/part?id={api.inspect(bad())['id']}")
    press(page, "This is good")
    expect(outcome(page).locator(".note.review")).to_contain_text("is not used")
    assert api.inspect(bad())["verdict"] == "fail"
    press(page, "Undo")
    expect(outcome(page)).to_have_count(0)
    assert len(api("GET", "/examples")) == 12
