"""Ways to work the Setup page."""

import re

from playwright.sync_api import expect
from screen.screen_kit import PASSWORD, drag, drop, press, session

JARGON = re.compile(r"toml|--\w|`|[a-z]_[a-z]|[a-z]=|Internal error")


def open_setup(api, open_page, job):
    api("POST", f"/jobs/{job}")
    page = open_page(api.url)
    page.request.post("/sign-in", form={"name": "engineer", "password": PASSWORD}, max_redirects=0)
    session(page, f"/setup?job={job}")
    return page


def pick(page, tool, name=None):
    press(page, "Add a task")
    press(page, tool)
    expect(page.locator(".q-dialog")).to_have_count(0)
    if name:
        page.get_by_label("Name of the task").fill(name)


def add_task(page, tool, box, name):
    pick(page, tool, name)
    drag(page, box)
    expect(page.locator(".task-list")).to_contain_text(name)
    expect(page.locator(".task-list")).to_be_visible()


def teach_good(page, images):
    press(page, f"Teach {images} image{'s' * (images > 1)} as good")
    expect(page.locator(".captures .tile")).to_have_count(0)


def keep(page, image, verdict):
    drop(page, [image])
    press(page, "Keep as a known part…")
    press(page, verdict)
    expect(page.locator(".captures .tile")).to_have_count(0)


def save(page):
    press(page, "Save")
    expect(page.locator(".task-sheet")).to_be_hidden()


def release(page, has_bad_part=True):
    """Also shows that nothing on the page was written for a terminal."""
    expect(page.get_by_role("button", name="Release and run")).to_be_enabled()
    expect(page.get_by_role("button", name="Release and run")).to_be_in_viewport(ratio=1)
    for words in page.locator(".readiness .note > div, .q-notification__message").all_inner_texts():
        assert not JARGON.search(words), words
    press(page, "Release and run")
    if not has_bad_part:
        press(page, "Release without bad parts")
    expect(page.locator(".verdict")).to_be_visible()
