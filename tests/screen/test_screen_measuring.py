"""The Measure page, on simulated parts of known size."""

import numpy as np
import pytest
from manual.recipes import colour, length
from playwright.sync_api import expect
from screen.drawing_kit import in_view, on_screen, pinch, stroke
from screen.screen_kit import AWKWARD, drag, drop, press, says, session
from screen.setup_kit import keep, open_setup, pick, release, teach_good
from simulated_parts import picture, pixel

from partsight.images import read_image
from partsight.jobs.job import Job
from partsight.simulator.parts import Chessboard, Plate


def row(page, check):
    return page.locator(".check").filter(has=page.get_by_text(check, exact=True))


def value_of(page, check):
    return float(row(page, check).locator(".value").inner_text().split()[0].rstrip("°"))


def draw(page, tool, start, end, landmark):
    """From and to places on the part, in millimetres."""
    press(page, tool)
    expect(page.locator(".picture.drawing")).to_be_visible()
    stroke(page, pixel(start), pixel(end))
    expect(page.get_by_role("button", name=landmark, exact=True)).to_be_visible()


def fill(page, values, then="Save"):
    for label, value in values.items():
        page.get_by_label(label, exact=True).fill(str(value))
    press(page, then)


def images(folder):
    return [read_image(path) for path in sorted(folder.glob("*.png"))]


def go(page, link, address):
    press(page, link)
    page.wait_for_url(f"**/{address}?*")
    page.wait_for_function("window.did_handshake")


def test_the_recipe_for_a_length(shared_station, open_page, tmp_path):
    length.lay_out(tmp_path)
    api, page = shared_station, open_setup(shared_station, open_page, "bolts")
    drop(page, images(tmp_path / "bolts"))
    press(page, "Add a task")
    go(page, "Measure", "measure")
    press(page, "Propose")
    press(page, "Use the whole part")
    expect(page.locator(".check .name")).to_have_text(["length", "width"])
    press(page, "Set the scale")
    fill(page, {"True size": 40}, "Calibrate")
    expect(row(page, "length")).to_contain_text("40.000 mm")
    press(page, "Set tolerances")
    fill(page, {"Tolerance ± of lengths, in mm": 0.3})
    expect(page.locator(".check.pass")).to_have_count(2)
    go(page, "Back to Setup", "setup")
    teach_good(page, 5)
    keep(page, short := images(tmp_path / "study/short")[0], "Must be stopped")
    release(page)
    assert [api.inspect(image)["verdict"] for image in images(tmp_path / "study/good")] == ["pass"] * 6
    result = api.inspect(short)
    assert result["verdict"] == "fail" and result["reason"].startswith("length is 38.5")


def test_the_recipe_for_a_colour(shared_station, open_page, tmp_path):
    colour.lay_out(tmp_path)
    api, page = shared_station, open_setup(shared_station, open_page, "levers")
    drop(page, images(tmp_path))
    pick(page, "Locate")
    press(page, "Use the whole part")
    press(page, "One part")
    expect(page.locator(".task-list")).to_contain_text("part")
    press(page, "Add a task")
    go(page, "Measure", "measure")
    fill(page, {"Name of the task": "shade"}, "Colour")
    drag(page, (70, 108, 100, 24))
    expect(row(page, "colour")).to_contain_text("Needs a tolerance")
    row(page, "colour").click()
    fill(page, {"Greatest difference": 3})
    expect(row(page, "colour")).to_contain_text("Passes from 0.000 to 3.000")
    expect(row(page, "colour")).to_contain_text("1 good example: 0.000")
    go(page, "Back to Setup", "setup")
    expect(page.locator(".task-list")).to_contain_text("shade")
    drop(page, images(tmp_path / "levers"), at_once=True)
    teach_good(page, page.locator(".captures .tile").count())
    keep(page, faded := images(tmp_path / "trial/faded")[0], "Must be stopped")
    release(page)
    assert api.inspect(images(tmp_path / "trial/good")[0])["verdict"] == "pass"
    result = api.inspect(faded)
    assert result["verdict"] == "fail" and result["reason"].startswith("colour is")


def test_calipers_lines_angles_and_circles_are_drawn_also_when_zoomed(shared_station, open_page):
    with Job.create(shared_station.jobs / "gauge") as job:
        job.teach(picture(Plate()), kind="locate")
    page = open_page(shared_station.url, "engineer", has_touch=True)
    session(page, "/measure?job=gauge")
    press(page, "Caliper")
    expect(page.locator(".picture.drawing")).to_be_visible()
    stroke(page, pixel(-40j), pixel(-30j))
    says(page, "No pair of edges was found there")
    pinch(page, pixel(-20))
    zoomed = in_view(page)
    stroke(page, pixel(-17 - 24.5j), pixel(-17 + 24.5j))
    assert value_of(page, "width") == pytest.approx(3 * 44, abs=0.3)
    expect(row(page, "width")).to_contain_text("Needs a tolerance")
    assert in_view(page)[2] == pytest.approx(zoomed[2]) and zoomed[2] < 200
    press(page, "Whole picture")

    # A finger misses the edges by some pixels.
    draw(page, "Edge line", -28 - 23j, 20 - 21j, "line1")
    draw(page, "Edge line", -39 - 15j, -39 + 15j, "line2")
    draw(page, "Circle", -29 + 11j, -19 + 11j, "circle1")
    press(page, "Outermost")
    drag(page, (220, 70, 70, 180))
    press(page, "tip1")
    expect(page.get_by_label("Direction")).to_have_value("0")
    press(page, "Draw it again")
    drag(page, (30, 70, 70, 180))
    press(page, "tip1")
    expect(page.get_by_label("Direction")).to_have_value("180")
    press(page, "Remove")
    press(page, "New check")
    press(page, "line1")
    page.mouse.click(*on_screen(page, pixel(-36))[0])
    expect(page.locator(".offers .q-btn")).to_have_text(["Distance", "Angle"])
    press(page, "Angle")
    assert value_of(page, "angle") == pytest.approx(90, abs=0.2)
    press(page, "New check")
    press(page, "circle1")
    expect(page.locator(".offers .q-btn")).to_have_text(["Diameter", "Position across", "Position down"])
    press(page, "line2")
    expect(page.locator(".offers .q-btn")).to_have_text(["Distance"])
    press(page, "Distance")

    press(page, "Set the scale")
    press(page, "Chessboard")
    fill(page, {"Corners across": 13, "Corners down": 9, "Side of a square": 5}, "Calibrate")
    says(page, "Capture the chessboard first")
    drop(page, [picture(Chessboard(square=5))])
    press(page, "Calibrate")
    expect(row(page, "distance")).to_contain_text("mm")
    expect(page.locator(".captures .tile")).to_have_count(0)
    assert value_of(page, "distance") == pytest.approx(10, abs=0.1)

    row(page, "width").click()
    fill(page, {"Tolerance ±": -1})
    says(page, "The tolerance should be greater than or equal to 0.")
    page.get_by_text("Minus and plus differ").click()
    fill(page, {"Name": f"{AWKWARD} 4.4", "Nominal value": 44, "Minus": -0.2, "Plus": 0.1})
    expect(row(page, f"{AWKWARD} 4.4")).to_contain_text("Passes from 43.800 to 44.100")
    press(page, "Task settings")
    fill(page, {"Tolerance ± of lengths, in mm": 0.2, "Tolerance ± of angles, in °": 0.5})
    expect(page.locator(".check.pass")).to_have_count(3)
    drop(page, [picture(Plate(spacing=51), 130)])
    expect(page.locator(".check.fail .name")).to_have_text(["distance"])

    press(page, "circle1")
    page.get_by_label("Polarity").click()
    page.get_by_role("option", name="Bright inside").click()
    fill(page, {"Reach": 5})
    expect(row(page, "distance")).to_contain_text("not found")
    press(page, "circle1")
    press(page, "Remove")
    press(page, "Yes, remove it")
    expect(page.locator(".check")).to_have_count(2)
    press(page, "Undo")
    expect(page.locator(".check")).to_have_count(3)
    assert "task=size" in page.url
    with Job.open(shared_station.jobs / "gauge") as job:
        assert list(job.contents.settings.tasks) == ["part"], "only the draft has changed"


def test_an_angle_of_three_holes_and_a_given_colour_in_one_of_two_views(shared_station, open_page):
    with Job.create(shared_station.jobs / "sides") as job:
        job.teach(picture(Plate(), 180), kind="locate", task="under", view="bottom")
        job.teach(picture(Plate()), kind="locate", task="over", view="top")
    page = open_page(shared_station.url, "engineer")
    session(page, "/measure?job=sides&view=top")
    for number, (centre, size) in enumerate(Plate().holes.values(), 1):
        draw(page, "Circle", centre - size / 2, centre + size / 2, f"circle{number}")
    press(page, "New check")
    for number in (1, 2, 3):
        press(page, f"circle{number}")
    press(page, "Angle")
    first, corner, last = Plate().landmarks.values()
    expected = abs(np.angle((first - corner) / (last - corner), deg=True))
    assert value_of(page, "angle") == pytest.approx(expected, abs=0.2)

    press(page, "Colour")
    drag(page, (*pixel(-8 - 19j), 30, 12))
    row(page, "colour").click()
    page.get_by_text("Compare with a given colour").click()
    lightness = float(page.get_by_label("L*").input_value())
    fill(page, {"Greatest difference": 3, "L*": lightness - 20})
    expect(page.locator(".check.fail .name")).to_have_text(["colour"])
    assert value_of(page, "colour") > 10
    press(page, "Task settings")
    expect(page.locator(".task-sheet")).to_contain_text("It judges the view top. It follows “over”.")
