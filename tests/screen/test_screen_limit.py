"""What the Limit page says of escapes, of the release, and of a limit that is set in another way."""

import shutil

from playwright.sync_api import expect
from screen.screen_kit import press, says, session
from station.station_kit import bad, good

from partsight.images import encode_png
from partsight.jobs.job import Job


def faint():
    """The usual limit stops it, and the most lenient one does not."""
    pixels = good(60)
    pixels[30:40, 30:40] += 20
    return pixels


def add_known_bad(api, job, pixels, name):
    api("POST", f"/jobs/{job}/known", content=encode_png(pixels), params={"good": False, "name": name})


def slide_to_lenient(page):
    page.locator(".q-slider").click(position={"x": 20, "y": 15})


def row(page, name):
    return page.locator(".errors .spread", has_text=name).locator(".cell")


def test_a_limit_that_passes_a_known_bad_part_warns_asks_and_can_be_undone(api, engineer):
    add_known_bad(api, api.job, faint(), "faint stain")
    add_known_bad(api, api.job, bad(), "blatant")
    assert api.inspect(faint())["verdict"] == "fail"
    before = api.revision
    session(engineer, "/limit")
    expect(row(engineer, "Known bad parts passed")).to_have_text(["0 of 2"])
    # A score of 45 lies on the axis, well apart from one of 1.4.
    places, end = engineer.locator(".chart").evaluate(
        """chart => { const {series, xAxis} = getElement(chart).options;
            const dots = series.find(row => row.name.startsWith("Known bad")).data;
            return [dots.map(dot => dot[0]), xAxis[0].max] }"""
    )
    assert 2 * places[0] < places[1] < end
    slide_to_lenient(engineer)
    expect(engineer.get_by_text("1 known bad part would pass: faint stain.")).to_be_visible()
    engineer.locator(".gallery .tile").click()
    engineer.wait_for_url("**/part?*")
    engineer.go_back()
    expect(row(engineer, "Known bad parts passed")).to_have_text(["0 of 2", "1 of 2"])
    press(engineer, "Apply")
    expect(engineer.locator(".sheet")).to_contain_text("faint stain")
    assert api.revision == before
    press(engineer, "Apply anyway")
    expect(row(engineer, "Known bad parts passed")).to_have_text(["1 of 2"])
    assert api.inspect(faint())["verdict"] == "pass"
    session(engineer, "/limit")
    press(engineer, "Undo")
    expect(row(engineer, "Known bad parts passed")).to_have_text(["0 of 2"])
    assert api.inspect(faint())["verdict"] == "fail"


def test_a_limit_set_otherwise_is_named_and_apply_is_refused_after_a_changeover(api, engineer, cheap_job):
    with Job.open(api.jobs / api.job) as job:
        job.configure("surface", escapes=0.1)
        session(engineer, "/limit")
        expect(engineer.get_by_text("Set to pass about 1 bad part in 10")).to_be_visible()
        expect(engineer.get_by_text("No part passes yet")).to_be_visible()
        before = job.configure("surface", limit=1.3).revision
        expect(engineer.get_by_text("Set by hand to 1.30")).to_be_visible()
        slide_to_lenient(engineer)
        expect(engineer.get_by_text("This replaces the present setting")).to_be_visible()
        expect(row(engineer, "Limit").first).to_have_text("1.30")
        engineer.route("**/limit*", lambda route: route.fulfill(status=204))  # so that the page stays
        shutil.copytree(cheap_job, api.jobs / "after the limit")
        api("POST", "/jobs/after the limit/activate")
        untouched = api.revision
        press(engineer, "Apply")
        says(engineer, "The line has changed to another job")
        assert (job.revision, api.revision) == (before, untouched)


def test_a_limit_that_the_release_holds_back_is_not_shown_as_in_force(plc_station, open_page, cheap_job):
    api = plc_station
    shutil.copytree(cheap_job, api.jobs / "held limit")
    add_known_bad(api, "held limit", faint(), "faint stain")
    api("POST", "/jobs/held limit/activate")
    api("POST", "/jobs/held limit/release", params={"revision": (released := api.revision)})
    limit = f"{api.inspect(good())['tasks'][0]['limit']:.2f}"
    page = open_page(api.url, "engineer")
    session(page, "/limit?rate=0.001")
    expect(page.get_by_text("The release would hold this change back.")).to_be_visible()
    press(page, "Apply")
    press(page, "Apply anyway")
    expect(page.locator(".limit")).to_contain_text(f"The limit in force is {limit}")
    expect(row(page, "In force")).to_have_text(["In force", "Held back"])
    expect(row(page, "Known bad parts passed")).to_have_text(["0 of 1", "1 of 1"])
    assert api.revision == released and api.inspect(faint())["verdict"] == "fail"
