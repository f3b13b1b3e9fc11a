import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from playwright.sync_api import expect
from samples import noisy
from screen.screen_kit import AWKWARD, drag, drop, enter, press, says, session
from station.station_kit import bad, good, until

from partsight.images import encode_png
from partsight.jobs.job import Job


def now(page):
    return page.locator(".now .badge")


def marked(seed):
    """Shots of one marked part; the job's plain pixels cannot carry a mark over to other parts."""
    pixels = good(100)
    pixels[30:50, 30:60] = 170
    return noisy(pixels, seed)


def waiting_in(api):
    """The station is shared, so other jobs may have corrections too."""
    return [waiting for waiting in api("GET", "/corrections") if waiting["job"] == api.job]


def queue_doubts(api, seeds):
    """A job that has too few examples doubts every part."""
    for example in api("GET", "/examples")[1:]:
        api("DELETE", f"/examples/{example['id']}")
    for seed in seeds:
        api.inspect(good(seed))
    until(lambda: len(api("GET", "/queue")) == len(seeds))


def test_a_correction_changes_that_part_and_a_similar_one_until_it_is_undone(api, engineer):
    assert api.inspect(marked(101))["verdict"] == "fail"
    expect(engineer.locator(".verdict")).to_contain_text("REJECT")
    api.inspect(marked(100))
    expect(engineer.locator(".strip .tile")).to_have_count(2)
    api.inspect(good(40))
    expect(engineer.locator(".verdict")).to_contain_text("PASS")
    press(engineer, "Correct this part")  # a moment too late
    engineer.locator(".sheet .tile:has(.badge.fail)").first.click()
    expect(engineer.locator(".comparison img")).to_have_count(2)
    press(engineer, "This is good")
    expect(now(engineer)).to_contain_text("PASS")
    assert api.inspect(marked(101))["verdict"] == "pass"
    assert api.inspect(bad(102))["verdict"] == "fail"
    press(engineer, "Undo")
    expect(now(engineer)).to_contain_text("REJECT")
    assert api.inspect(marked(101))["verdict"] == "fail"


def test_an_operators_boxed_defect_applies_at_once_and_its_name_stays_text(api, operator):
    session(operator, f"/part?id={api.inspect(bad())['id']}")
    press(operator, "This is good")
    expect(operator.locator(".outcome")).to_contain_text("waits for an engineer")
    operator.get_by_role("button", name="This is a defect").tap()
    drag(operator, (30, 30, 30, 20))
    operator.get_by_label("Name of the defect").fill(AWKWARD)
    press(operator, "Teach")
    expect(operator.locator(".now")).to_contain_text(AWKWARD)
    assert not waiting_in(api)
    example = api("GET", "/examples")[-1]
    assert (example["label"], example["box"]) == (AWKWARD, [30, 30, 30, 20])
    assert api.inspect(bad(101), part_id="<b>`${1}`</script>")["reason"] == AWKWARD
    for path, where in (
        ("/", ".verdict"),
        ("/", ".picture"),
        ("/examples", ".gallery"),
        ("/history", ".list"),
    ):
        session(operator, path)
        expect(operator.locator(where)).to_contain_text(AWKWARD)
        assert not operator.locator("b").count()
    expect(operator.locator(".list")).to_contain_text("<b>`${1}`</script>")


def test_an_operators_good_waits_for_an_engineer(api, operator, engineer):
    before = api.revision
    session(operator, f"/part?id={api.inspect(marked(100))['id']}")
    press(operator, "This is good")
    expect(operator.locator(".outcome")).to_contain_text("waits for an engineer")
    correct, operator = operator, operator.context.new_page()
    session(operator, "/review")
    press(operator, "Approve")
    says(operator, "Only an engineer can approve")
    assert api.revision == before
    session(engineer, "/review")
    engineer.keyboard.press("a")
    says(engineer, "taught 1 good")
    assert api.inspect(marked(101))["verdict"] == "pass"
    assert api("GET", "/revisions")[0]["author"] == "operator, approved by engineer"
    expect(correct.locator(".outcome")).to_contain_text("Approved: taught as “good”, as operator asked")
    expect(correct.locator(".picture")).to_contain_text("on the line: unknown defect")


def test_an_operator_is_refused_an_engineers_actions(api, operator):
    before = api.revision
    for path in ("/new", "/setup", "/measure"):
        session(operator, path)
        expect(operator.locator(".nothing")).to_contain_text("Only an engineer can")
    session(operator, "/examples")
    operator.locator(".gallery .tile").first.click()
    press(operator, "Remove")
    says(operator, "Only an engineer can change a job")
    session(operator, "/limit")
    operator.locator(".q-slider").click(position={"x": 25, "y": 15})
    press(operator, "Apply")
    says(operator, "Only an engineer can change a job")
    assert api.revision == before


def test_an_open_page_loses_its_rights_with_its_account(api, open_page):
    api.add_account("deputy", "engineer")
    page, before = open_page(api.url, "deputy"), api.revision
    session(page, "/examples")
    page.locator(".gallery .tile").first.click()
    expect(page.get_by_role("button", name="Remove")).to_be_visible()
    page.route("**/sign-in", lambda route: route.fulfill(status=204))  # so that the page stays open
    api.add_account("deputy", "operator")
    press(page, "Remove")
    says(page, "You have been signed out")
    assert api.revision == before


def test_another_page_in_the_same_browser_can_do_nothing(api, engineer):
    class Blank(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()

    opens_socket = """url => new Promise(done => {
        const path = "/_nicegui_ws/socket.io/?EIO=4&transport=websocket";
        const socket = new WebSocket(url.replace("http", "ws") + path);
        socket.onopen = () => done(true);
        socket.onerror = () => done(false);
    })"""
    assert engineer.evaluate(opens_socket, api.url)
    before = api.revision
    with ThreadingHTTPServer(("127.0.0.1", 0), Blank) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        other = engineer.context.new_page()
        other.goto(f"http://127.0.0.1:{server.server_port}/")
        server.shutdown()
    assert not other.evaluate(opens_socket, api.url)
    other.evaluate(
        "url => fetch(url, {method: 'POST', mode: 'no-cors', credentials: 'include'}).catch(() => 0)",
        f"{api.url}/api/undo",
    )
    assert api.revision == before
    for path in ("/", "/_nicegui_ws/socket.io/?EIO=4&transport=polling"):
        assert api.http.get(path, headers={"Authorization": ""}).status_code == 401


def test_doubtful_parts_are_reviewed_by_keyboard(api, engineer):
    queue_doubts(api, range(50, 55))
    session(engineer, "/review")
    for key, then in (("ArrowRight", "2 of 5 parts"), ("g", "2 of 4 parts"), ("x", "2 of 3 parts")):
        engineer.keyboard.press(key)
        expect(engineer.locator(".now")).to_contain_text(then)
    engineer.keyboard.press("d")
    drag(engineer, (30, 30, 30, 20))
    expect(engineer.get_by_label("Name of the defect")).to_be_focused()
    engineer.keyboard.type("gxd\n")
    expect(engineer.locator(".now")).to_contain_text("2 of 2 parts")
    engineer.keyboard.press("1")
    expect(engineer.locator(".now")).to_contain_text("1 of 1 part")
    engineer.keyboard.press("d")
    drag(engineer, (30, 30, 30, 20))
    expect(engineer.get_by_label("Name of the defect")).to_be_focused()
    engineer.keyboard.type("1\n")
    expect(engineer.locator(".nothing")).to_contain_text("Nothing to review")
    assert [each["label"] for each in api("GET", "/examples")] == ["good"] * 2 + ["gxd"] * 3


def test_a_likely_wrong_label_is_pointed_out_relabelled_and_brought_back(api, engineer):
    wrong = api("POST", "/teach?label=good", content=encode_png(bad()))["revision"]
    session(engineer, "/examples")
    expect(engineer.locator(".flag")).to_have_count(1)
    engineer.locator(".gallery .tile").first.click()
    engineer.get_by_label("Label").fill("spot")
    press(engineer, "Relabel")
    expect(engineer.locator(".revision").first).to_contain_text("taught 1 spot")
    expect(engineer.locator(".revision").first).to_contain_text("engineer")
    assert api.inspect(bad(101))["reason"] == "spot"
    engineer.get_by_role("button", name="Go back").first.click()
    press(engineer, "Yes, go back")
    says(engineer, f"went back to revision {wrong}")
    assert {each["label"] for each in api("GET", "/examples")} == {"good"}


def test_a_new_limit_shows_what_it_changes_before_it_is_applied(api, engineer):
    with Job.open(api.jobs / api.job) as job:
        strict = job.rehearse(lambda each: each.configure("surface", false_rejects=0.5))
        parts = [good(seed) for seed in range(30, 46)]
        changing = sum(strict.inspect(each).verdict != api.inspect(each)["verdict"] for each in parts)
    before = api.revision
    session(engineer, "/limit")
    slider = engineer.locator(".q-slider")
    slider.click(position={"x": slider.bounding_box()["width"] - 20, "y": 15})
    expect(engineer.get_by_text(f"{changing} of the last 16 parts")).to_be_visible()
    assert changing and engineer.locator(".gallery .tile").count() == changing
    assert api.revision == before
    press(engineer, "Apply")
    says(engineer, "changed the false reject rate")
    assert [api.inspect(each)["verdict"] for each in parts] == [
        strict.inspect(each).verdict for each in parts
    ]
    # Going back is compared with the limit in force, and not with the verdicts that were recorded.
    session(engineer, "/limit?rate=0.05")
    expect(engineer.get_by_text(f"{2 * changing} of the last 32 parts")).to_be_visible()
    expect(engineer.get_by_text(f"{2 * changing} stopped parts would pass")).to_be_visible()
    api("POST", "/jobs/next")
    api("POST", "/jobs/next/activate")
    expect(engineer.get_by_text("No limit to set yet")).to_be_visible()


def test_the_history_is_charted_filtered_and_exported(api, operator):
    for seed in range(3):
        api.inspect(good(seed), part_id=f"a&b {seed}")
    unnamed = api.inspect(bad())["id"]
    api("POST", "/inspect", content=b"no image")
    session(operator, "/history")
    expect(operator.locator(".charts")).to_contain_text("40.0% of 5 parts")
    expect(operator.locator(".charts canvas, .charts image")).to_have_count(3)
    operator.get_by_label("Part ID").fill("a&b 1")
    expect(operator.locator(".entry")).to_have_count(1)
    address = operator.get_by_role("link", name="CSV").get_attribute("href")
    assert re.findall(r"a&b \d", api.http.get(address).text) == ["a&b 1"]
    operator.get_by_label("Part ID").fill(str(unnamed))
    expect(operator.locator(".entry")).to_contain_text([f"Upload {unnamed}"])
    session(operator, "/history?period=Yesterday")
    expect(operator.locator(".list")).to_contain_text("No parts match")


def test_bad_input_is_named_and_loses_nothing(api, engineer):
    for path, words in (("/part?id=²", "There is no part"), ("/setup?job=../x", "There is no job")):
        session(engineer, path)
        expect(engineer.locator(".nothing")).to_contain_text(words)
    session(engineer, f"/part?id={api('POST', '/inspect', content=b'no image')['id']}")
    expect(now(engineer)).to_contain_text("ERROR")
    session(engineer, "/new")
    enter(engineer.get_by_label("Name of the product"), "../x")
    says(engineer, "A job's name is a folder's")
    session(engineer, "/setup")
    drop(engineer, [bad()])
    engineer.locator("input[type=file]").set_input_files(
        {"name": "a.txt", "mimeType": "text/plain", "buffer": b"a"}
    )
    says(engineer, "a.txt: ")
    press(engineer, "Keep as a known part…")
    press(engineer, "Must be stopped")
    expect(engineer.locator(".readiness")).to_contain_text("1 of 1 known bad parts are stopped")
