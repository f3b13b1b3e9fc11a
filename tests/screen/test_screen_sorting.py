"""Bins, and checks that run only for some types, set on the screen."""

from playwright.sync_api import expect
from screen.screen_kit import drag, drop, press, says, session
from screen.setup_kit import open_setup, pick, release, save
from station.station_kit import bad, good, striped

from partsight.jobs.job import Job


def open_sorting(page, task):
    press(page, task)
    press(page, "Bins and conditions")
    expect(page.get_by_text(f"Bins and conditions of {task}")).to_be_visible()


def teach_passing(page, images, type, plan):
    drop(page, images[page.locator(".captures .tile").count() :])
    press(page, f"Teach {len(images)} images…")
    page.get_by_label("Type of these parts").fill(type)
    press(page, "Passes")
    expect(page.locator(".sheet .plan")).to_have_text(plan)
    press(page, "Teach as passing")
    expect(page.locator(".captures .tile")).to_have_count(0)


def test_types_go_to_their_bins_and_one_has_a_surface_check(shared_station, open_page):
    def sent(image):
        result = api.inspect(image)
        return result["verdict"], result["bin"], [task["name"] for task in result["tasks"]]

    api, page = shared_station, open_setup(shared_station, open_page, "sorter")
    stripes = [striped(seed) for seed in range(200, 206)]
    drop(page, stripes)
    pick(page, "Classify")
    drag(page, (0, 54, 96, 16))
    teach_passing(page, stripes, "striped", "It teaches “type”.")
    teach_passing(page, [good(seed) for seed in range(20, 26)], "v1.5", "It teaches “type”.")
    drop(page, [good(0)])
    pick(page, "Surface")
    press(page, "Use the whole part")
    press(page, "surface")
    page.get_by_label("False reject rate").fill("2")
    press(page, "Bins and conditions")
    says(page, "changed the false reject rate of surface")
    page.get_by_label("unknown defect").fill("9")
    page.get_by_role("checkbox", name="v1.5").click()
    save(page)
    says(page, "changed the bins and the conditions of surface")
    teach_passing(page, [good(seed) for seed in range(10)], "v1.5", "It teaches “type” and “surface”.")

    open_sorting(page, "type")
    page.get_by_role("spinbutton", name="striped").fill("0")
    press(page, "Save")
    says(page, "A bin: it has to be at least 1.")
    page.get_by_role("spinbutton", name="striped").fill("2")
    page.get_by_role("spinbutton", name="v1.5").fill("1")
    save(page)
    release(page, has_bad_part=False)
    assert sent(good(3)) == ("pass", 1, ["type", "surface"])
    assert sent(bad(3)) == ("fail", 9, ["type", "surface"])
    assert sent(stripes[0])[:2] == ("review", None)
    expect(page.locator(".verdict")).to_contain_text("let it pass unchecked, under Setup")

    session(page, "/setup")
    open_sorting(page, "type")
    page.get_by_role("checkbox", name="striped").click()
    save(page)
    release(page, has_bad_part=False)
    assert sent(stripes[0]) == ("pass", 2, ["type"])
    expect(page.locator(".verdict")).to_contain_text("to bin 2")


def test_a_sheet_keeps_the_conditions_and_bins_that_it_did_not_change(api, engineer):
    with Job.open(api.jobs / api.job) as job:
        job.teach(good(), "a/1", task="type", kind="classify", features="pixels", passing="all")
        job.teach(good(), "good", task="second", kind="defects", features="pixels")
        job.configure("second", when={"surface": "good", "type": "a"}, bins={"scratch": 4})
    api("POST", f"/jobs/{api.job}/activate")
    session(engineer, "/setup")
    open_sorting(engineer, "second")
    expect(engineer.get_by_label("scratch")).to_have_value("4")
    engineer.get_by_role("checkbox", name="a", exact=True).click()
    engineer.get_by_label("scratch").fill("")
    save(engineer)
    press(engineer, "second")
    expect(engineer.locator(".task-sheet > .quiet")).to_have_text(
        "It has 1 example. It runs when “surface” gives good."
    )
    press(engineer, "Bins and conditions")
    expect(engineer.get_by_label("unknown defect")).to_be_visible()
    expect(engineer.get_by_label("scratch")).to_have_count(0)
