"""The manual's recipes, from an empty job to a released one, with no terminal."""

import numpy as np
from manual.recipes.code import part as marked_part
from manual.recipes.presence import panel
from playwright.sync_api import expect
from screen.screen_kit import drag, drop, enter, press, says
from screen.setup_kit import add_task, keep, open_setup, pick, release, save, teach_good
from simulated_things import marked, scene

from partsight.images import encode_png
from partsight.jobs.job import Job
from partsight.simulator.line import SimulatedLine, faulty_plate
from partsight.simulator.parts import Plate
from partsight.simulator.scene import photograph
from partsight.simulator.tray import EMPTY, tray_of_plates

TWO_CAMERAS = '[cameras.top]\nkind = "simulated"\nfault_rate = 0\n[cameras.side]\nkind = "simulated"\n'


def judged(api, image):
    result = api.inspect(image)
    return result["verdict"], result["reason"]


def test_presence_at_two_places(shared_station, open_page):
    def panels(seed, *are_present):
        return np.hstack([panel(seed + 50 * place, present) for place, present in enumerate(are_present)])

    api, page = shared_station, open_setup(shared_station, open_page, "panel")
    drop(page, [panels(seed, True, False) for seed in range(1, 12, 2)])
    add_task(page, "Classify", (110, 70, 100, 100), "left")
    add_task(page, "Classify", (430, 70, 100, 100), "right")
    press(page, "Defective…")
    expect(page.locator(".sheet")).to_contain_text("Add a surface check?")
    press(page, "Cancel")
    for types in (("present", "absent"), ("absent", "present")):
        press(page, "Teach 6 images…")
        for task, type in zip(("left", "right"), types, strict=True):
            question = page.locator(".type-question", has_text=task)
            question.get_by_role("textbox").fill(type)
            expect(page.get_by_role("button", name="Teach", exact=True)).to_be_disabled()
            press(question, "Passes" if type == "present" else "Is stopped")
        expect(page.locator(".sheet .plan")).to_have_text("It teaches “left” and “right”.")
        press(page, "Teach as stopped")
        expect(page.locator(".captures .tile")).to_have_count(0)
        is_first = types[0] == "present"
        drop(page, [panels(seed, not is_first, True) for seed in range(0, 12 if is_first else 1, 2)])
    press(page, "Teach 1 image…")
    for question in (page.locator(".type-question").first, page.locator(".type-question").last):
        press(question, "present")
    press(page, "Teach as passing")
    release(page)
    assert judged(api, panels(25, True, True)) == ("pass", "")
    result = api.inspect(panels(22, True, False))
    assert [(task["name"], task["reason"]) for task in result["tasks"]] == [("left", ""), ("right", "absent")]
    assert result["verdict"] == "fail"


def test_count(shared_station, open_page):
    api, page = shared_station, open_setup(shared_station, open_page, "washers")
    (kit, boxes), (empty, _), (full, _), (short, _) = (
        scene(seed, count, holes=2, light=0.05) for seed, count in enumerate((3, 0, 4, 3))
    )
    drop(page, [empty])
    drop(page, [kit])
    pick(page, "Count")
    for box in boxes:
        drag(page, box)
    press(page, "Teach a count of 3")
    says(page, "Name the thing that is counted")
    page.get_by_label("Name of the thing").fill("washer")
    press(page, "Teach a count of 3")
    page.get_by_label("Lowest count").fill("5")
    page.get_by_label("Highest count").fill("4")
    press(page, "Save")
    says(page, "Nothing was saved: lowest count 5 is above highest count 4.")
    page.get_by_label("Lowest count").fill("4")
    save(page)
    press(page, "Box the things to count…")
    press(page, "Teach a count of 0")
    expect(page.locator(".captures .tile")).to_have_count(0)
    expect(page.locator(".readiness")).to_contain_text("kept as a known part")
    expect(page.get_by_role("button", name="as good")).to_be_hidden()
    keep(page, kit, "Must be stopped")
    keep(page, scene(9, 4, holes=2, light=0.05)[0], "Must pass")
    release(page)
    assert judged(api, full) == ("pass", "")
    assert judged(api, short) == ("fail", "too few: 3, not 4")


def test_code(shared_station, open_page):
    api, page = shared_station, open_setup(shared_station, open_page, "mark")
    drop(page, [marked_part(410), marked_part(411)])
    pick(page, "Code")
    press(page, "Use the whole part")
    press(page, "Use “(01)09506000134352(21)411”")
    expect(page.get_by_label("Text that passes")).to_have_value("(01)09506000134352(21)411")
    page.get_by_label("Text that passes").fill("(01)09506000134352(21)*")
    press(page, "GS1 field (21)")
    page.get_by_text("DataMatrix").click()
    save(page)
    expect(page.locator(".plan")).to_have_text("It teaches “code”.")
    teach_good(page, 2)
    release(page, has_bad_part=False)
    result = api.inspect(marked_part(412))
    assert (result["verdict"], result["serial"], len(result["tasks"])) == ("pass", "412", 1)
    verdict, reason = judged(api, marked_part(413, "09506000134369"))
    assert verdict == "fail" and reason.endswith("is not as expected")
    assert judged(api, marked(size=(320, 280))) == ("fail", "no code could be read")
    with Job.open(api.jobs / "mark") as job:
        assert job.contents.settings.tasks["code"].formats == ("datamatrix",)


def test_tray(shared_station, open_page):
    def tray(seed, faults=None):
        made = tray_of_plates(faults, seed, rows=1, columns=3)
        return photograph(made, optics=made.optics(1.5), seed=seed)

    api, page, master = shared_station, open_setup(shared_station, open_page, "plates"), tray(0)
    drop(page, [master.image])
    pick(page, "Locate")
    drag(page, master.places[0].box)
    page.get_by_label("Parts in a full tray").fill("3")
    press(page, "A tray")
    expect(page.locator(".readiness")).to_contain_text("it knows the 3 places")
    drop(page, [tray(seed).image for seed in (1, 2, 3)])
    expect(page.locator(".plan")).to_have_text("It adds a surface check.")
    teach_good(page, 4)
    press(page, "surface")
    page.get_by_label("False reject rate").fill("70")
    press(page, "Save")
    says(page, "False reject rate, in %: it has to be at most 50.")
    page.get_by_label("False reject rate").fill("1")
    press(page, "Fast")
    save(page)
    says(page, "changed the false reject rate and the speed of surface")
    release(page, has_bad_part=False)
    assert judged(api, tray(4).image) == ("pass", "")
    parts = api.inspect(tray(5, {0: EMPTY, 2: "pit"}).image)["parts"]
    assert [part["verdict"] for part in parts] == ["fail", "pass", "fail"]
    with Job.open(api.jobs / "plates") as job:
        surface = job.contents.settings.tasks["surface"]
    assert (surface.false_rejects, surface.preset, surface.follows) == (0.01, "fast", "part")


def test_two_cameras(start_station, open_page):
    api = start_station(TWO_CAMERAS)
    page = open_setup(api, open_page, "plate")
    for captured in range(1, 11):
        press(page, "Capture")
        expect(page.locator(".captures .tile")).to_have_count(captured)
    press(page, "side")
    press(page, "Add a task")
    measure = page.get_by_role("link", name="Measure")
    expect(measure).to_have_attribute("href", "/measure?job=plate&view=side")
    press(page, "Close")
    for name, path in (("Live picture", "/camera"), ("See examples", "/examples")):
        expect(page.get_by_role("link", name=name)).to_have_attribute("href", f"{path}?job=plate")
    expect(page.locator(".plan")).to_have_text("It adds a surface check for each view.")
    drop(page, [photograph(Plate().side).image])
    page.get_by_role("checkbox", name="side").click()
    press(page, "Teach 11 images as good")
    expect(page.locator(".task-list .q-btn .block")).to_have_text(["top-surface"])
    expect(page.locator(".captures .tile")).to_have_count(1)
    press(page, "Discard this one")
    expect(page.locator(".captures .tile")).to_have_count(0)
    press(page, "Undo")
    teach_good(page, 10)
    release(page, has_bad_part=False)
    line = SimulatedLine(iter([Plate(seed=50), faulty_plate("side pit", 51)]))
    for stopped in ([], ["side-surface"]):
        line.advance()
        files = {"top": encode_png(line.shoot().image), "side": encode_png(line.shoot_side().image)}
        result = api("POST", "/inspect", files=files)
        assert [task["name"] for task in result["tasks"] if task["verdict"] != "pass"] == stopped
        assert result["verdict"] == ("fail" if stopped else "pass")
    api.process.kill()


def test_a_number_of_parts_that_varies_with_a_defect_named_by_its_place(shared_station, open_page):
    def row(seed, faults=None):
        made = tray_of_plates(faults, seed, rows=1, columns=3)
        return photograph(made, optics=made.optics(1.5), seed=seed)

    api, page, master = shared_station, open_setup(shared_station, open_page, "loose"), row(0)
    drop(page, [master.image])
    pick(page, "Locate")
    drag(page, master.places[0].box)
    press(page, "The number varies")
    expect(page.locator(".task-list")).to_contain_text("part")
    drop(page, [row(seed).image for seed in (1, 2, 3)])
    teach_good(page, 4)
    drop(page, [row(6, {1: "pit"}).image])
    press(page, "Defective…")
    enter(page.get_by_label("Name of the defect"), "pit")
    says(page, "it shows 3 parts; mark the defect with a box, or name the part's place")
    page.get_by_label("Place in the tray").fill("2")
    press(page, "Teach")
    expect(page.locator(".captures .tile")).to_have_count(0)
    drop(page, [row(seed, {seed - 7: "pit"}).image for seed in (7, 9)])
    press(page, "Keep as a known part…")
    page.get_by_text("Keep all 2 waiting images").click()
    press(page, "Must be stopped")
    expect(page.locator(".captures .tile")).to_have_count(0)
    release(page)
    assert [part["good"] for part in api("GET", "/jobs/loose/known")] == [False, False]
    assert [part["verdict"] for part in api.inspect(row(2, {0: EMPTY}).image)["parts"]] == ["pass", "pass"]
    with Job.open(api.jobs / "loose") as job:
        x, _, width, _ = master.places[1].box
        assert job.examples[-1].label == "pit" and x < job.examples[-1].centre[0] < x + width
