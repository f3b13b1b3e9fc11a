"""The Jobs and Accounts pages, and the frame around every page."""

import shutil

from playwright.sync_api import expect
from screen.screen_kit import PASSWORD, press, says, session
from station.station_kit import ModbusPlc, good, until

from partsight.images import encode_png
from partsight.station.faults import Fault

LONG = "Zylinderkopfdichtung " + "W" * 40


def row(page, name):
    return page.locator(".pick").filter(has=page.get_by_text(name, exact=True))


def submit(page, **values):
    for label, value in values.items():
        (field := page.get_by_role("dialog").get_by_label(label)).fill(value)
    field.press("Enter")


def is_inside(page, selector):
    """Whether each such element lies whole in the window, and is as large as a finger."""
    return page.locator(selector).evaluate_all(
        """all => all.length && all.map(element => element.getBoundingClientRect()).every(box =>
           box.right <= innerWidth && box.bottom <= innerHeight && Math.min(box.width, box.height) >= 40)"""
    )


def test_a_job_is_copied_renamed_archived_exported_and_imported(api, engineer, tmp_path):
    page, details = engineer, engineer.locator(".side")
    api("POST", f"/jobs/{api.job}/release", params={"revision": api.revision, "without_bad_parts": True})
    (api.jobs / "broken").mkdir()
    (api.jobs / "broken" / "job.sqlite").write_text("no database " * 50)
    session(page, "/jobs?job=broken")
    expect(details).to_contain_text("This job cannot be read")
    press(page, "Move to archive")
    press(page, "Archive (1)")
    expect(row(page, api.job)).to_contain_text("On the lineReleased")
    expect(page.get_by_role("button", name="Rename")).to_be_disabled()
    expect(details).to_contain_text("To rename or archive it, run another job first")

    press(page, "Copy")
    submit(page, Name=api.job)
    says(page, "already")
    submit(page, Name="copied")
    expect(row(page, "copied")).to_contain_text("Not released")
    press(page, "Rename")
    submit(page, name=LONG)
    expect(details.locator(".headline")).to_have_text(LONG)
    expect(page.get_by_role("dialog")).to_be_hidden()
    page.get_by_role("button", name="PLC number").click()
    submit(page, Number="4.5")
    says(page, "a whole number")
    submit(page, Number="4711")
    expect(row(page, LONG)).to_contain_text("4711")
    assert is_inside(page, ".side .q-btn") and is_inside(page, ".pick.chosen")
    expect(page.get_by_role("link", name="Open")).to_have_attribute(
        "href", f"/setup?job={LONG.replace(' ', '+')}"
    )

    press(page, "Move to archive")
    with page.expect_download() as download:
        press(page, "Export")
    press(page, "Bring back")
    says(page, "is back")
    (tmp_path / "photo.zip").write_bytes(encode_png(good()))
    for file, words in (
        (tmp_path / "photo.zip", "not a whole export"),
        (download.value.path(), "Imported as"),
    ):
        with page.expect_file_chooser() as chooser:
            press(page, "Import")
        chooser.value.set_files(file)
        says(page, words)
    expect(details.locator(".headline")).to_have_text(f"{LONG} 2")

    page.get_by_label("Find a name").fill(api.job)
    expect(row(page, LONG)).to_be_hidden()
    row(page, api.job).click()
    press(page, "Withdraw the release")
    press(page, "Withdraw")
    expect(page.locator(".lamps")).to_contain_text("Not released")
    page.get_by_label("Find a name").fill("4711")
    expect(page.locator(".pick")).to_have_count(1)
    press(page, "Run")
    assert api("GET", "/status")["job"] == api.job
    press(page, "Run it anyway")
    page.wait_for_url("/")
    expect(name := page.locator("header .job .one-line")).to_have_text(LONG)
    assert name.evaluate("name => name.scrollWidth > name.clientWidth && !name.scrollLeft")
    assert is_inside(page, "header .q-btn, nav a") and page.locator("nav a").count() == 9
    shutil.rmtree(api.jobs / "broken")


def test_the_frame_warns_counts_and_leads_an_operator_only_to_her_pages(api, operator):
    page, empty, lapsed = operator, "Empty " + LONG[:58], f"{api.job} lapsed"
    expect(page.locator("nav a[href='/setup'], nav a[href='/jobs']")).to_have_count(0)
    waiting, token = len(api("GET", "/corrections")), api("POST", "/accounts/operator/token")["token"]
    headers = {"Authorization": f"Bearer {token}"}
    lesson = api("POST", "/teach?label=good", content=encode_png(good(50)), headers=headers)
    expect(page.locator(".waiting-count")).to_have_text(str(waiting + 1))
    api("DELETE", f"/corrections/{lesson['pending']}")

    api("POST", f"/jobs/{api.job}/copy", params={"name": lapsed})
    api("POST", f"/jobs/{lapsed}/release", params={"revision": api.revision, "without_bad_parts": True})
    api("POST", f"/jobs/{api.job}/release", params={"revision": api.revision, "without_bad_parts": True})
    expect(page.locator(".lamp.unreleased")).to_have_count(0)
    api("POST", f"/jobs/{empty}")
    shutil.copy(api.jobs / empty / "job.sqlite", api.jobs / lapsed)  # another job has taken its place
    shutil.copy(api.jobs / empty / "job.toml", api.jobs / lapsed)
    for number in range(8):
        api("POST", f"/jobs/{api.job} spare {number}")
    for name, tag, answer in ((empty, "Empty", "Cancel"), (lapsed, "Release lapsed", "Run it anyway")):
        page.locator("header .job").tap()
        page.get_by_label("Find a name").fill(name)
        expect(found := page.locator(".changer .stack .spread")).to_have_count(1)
        expect(found).to_contain_text(tag)
        assert is_inside(page, ".changer .q-btn")
        found.get_by_role("button").tap()
        expect(page.get_by_text(f"{name} is empty")).to_be_visible()
        assert api("GET", "/status")["job"] == api.job
        press(page, answer)
    expect(page.locator(".lamps")).to_contain_text("Release lapsed")


def test_the_plc_finds_a_job_by_its_new_number_until_the_release_is_withdrawn(
    plc_station, cheap_job, open_page
):
    api = plc_station
    shutil.copytree(cheap_job, api.jobs / "numbered")
    api("POST", "/jobs/numbered/release?revision=1&without_bad_parts=true")
    session(page := open_page(api.url, "engineer"), "/jobs?job=numbered")
    press(page, "PLC number")
    submit(page, Number="815")
    expect(row(page, "numbered")).to_contain_text("815")
    with (plc := ModbusPlc(api.modbus_port)).client:
        plc.write()
        plc.write(0b100, job=815)
        assert plc.wait_for("job_ack")["active_job"] == 815
        plc.write()
        expect(row(page, "numbered")).to_contain_text("On the lineReleased")

        known = api("POST", "/jobs/numbered/known?good=false", content=encode_png(good()))  # which it passes
        expect(page.locator(".lamps")).to_contain_text("Release lapsed")
        expect(row(page, "numbered")).to_contain_text("Release lapsed")
        api("DELETE", f"/jobs/numbered/known/{known['hash']}")
        plc.wait_for("ready")
        press(page, "Withdraw the release")
        expect(page.get_by_text("from now on no part passes")).to_be_visible()
        press(page, "Withdraw")
        until(lambda: plc.read()["error_code"] == Fault.NOT_RELEASED)


def test_accounts_are_managed_and_everyone_changes_their_own_password(api, engineer, open_page):
    page, name = engineer, "night shift " + "W" * 50
    session(page, "/accounts")
    press(page, "Add an account")
    submit(page, Name="Operator", New=PASSWORD, again=PASSWORD)
    says(page, "already")
    submit(page, Name=name, again="another password")
    says(page, "differ")
    submit(page, again=PASSWORD)
    expect(row(page, name)).to_contain_text("Operator")
    expect(page.locator(".audit").first).to_contain_text(f"set {name} as operator")
    assert is_inside(page, ".side .q-btn")

    other = open_page(api.url)
    other.goto("/")
    other.get_by_label("Name").fill(name)
    other.get_by_label("Password").fill("a wrong password")
    press(other, "Sign in")
    expect(other.get_by_role("alert")).to_contain_text("wrong")
    expect(other.get_by_label("Name")).to_have_value(name)
    expect(other.get_by_label("Password")).to_be_focused()
    other.get_by_label("Password").fill(PASSWORD)
    press(other, "Sign in")
    other.wait_for_url("/")
    session(other, "/accounts")
    assert is_inside(other, "header .q-btn")
    press(other, "Change my password")
    submit(other, Present=PASSWORD, New="her own password", again="her own password")
    says(other, "is changed")

    press(page, "Make a token")
    token = {"Authorization": f"Bearer {page.locator('.token').inner_text()}"}
    press(page, "Close")
    press(page, "Make engineer")
    press(page, "Change the role")
    expect(other.locator("nav a[href='/jobs']")).to_be_visible()
    assert api("GET", "/me", headers=token) == {"name": name, "role": "engineer"}
    press(page, "Set a new password")
    submit(page, New=PASSWORD, again=PASSWORD)
    other.wait_for_url("/sign-in")
    press(page, "Remove")
    press(page, "Remove the account")
    expect(row(page, name)).to_be_hidden()
    with page.expect_download() as download:
        press(page, "Without images")
    assert download.value.path().read_bytes().startswith(b"PK")
