"""A station in a process of its own, as NiceGUI allows one to a process, and ways to work its pages."""

import os
import re
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import httpx2
from playwright.sync_api import expect

from partsight.images import encode_png

TOKEN, PASSWORD = "token-of-the-tests", "password of the tests"
PATIENCE = 120
AWKWARD = '<b>é/"x"'


@contextmanager
def running(*arguments, environment=None, until="Serving", module="screen.quick_station"):
    """Gives the first address that the command prints on a line with `until`."""
    command = [sys.executable, "-m", module, *map(str, arguments)]
    environment = dict(environment or os.environ)
    paths = [str(Path(__file__).parents[1]), environment.get("PYTHONPATH")]
    environment["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
    with subprocess.Popen(command, stdout=subprocess.PIPE, encoding="utf-8", env=environment) as process:
        try:
            line = next((each for each in process.stdout if until in each), "")
            assert line, "the station did not start"
            yield re.search(r"http://\S+", line)[0], process
        finally:
            process.kill()


class Api:
    def __init__(self, url):
        self.url = url
        headers = {"Authorization": f"Bearer {TOKEN}"}
        self.http = httpx2.Client(base_url=url, headers=headers, timeout=PATIENCE, trust_env=False)

    def __call__(self, method, path, **more):
        reply = self.http.request(method, f"/api{path}", **more)
        assert reply.is_success, reply.text
        return reply.json() if reply.content else None

    def inspect(self, pixels, **params):
        return self("POST", "/inspect", content=encode_png(pixels), params=params)

    def add_account(self, name, role):
        self("PUT", f"/accounts/{name}", json={"role": role, "password": PASSWORD})

    @property
    def revision(self):
        return self("GET", "/status")["revision"]


def press(page, name):
    page.get_by_role("button", name=name, exact=True).or_(
        page.get_by_role("link", name=name, exact=True)
    ).click()


def enter(field, words):
    """Key by key, and then Enter. Playwright would not wait until the field is shown and has been cleared."""
    expect(field).to_be_visible()
    expect(field).to_have_value("")
    field.press_sequentially(f"{words}\n")


def session(page, path):
    """Returns once the page's socket is open, before which a tap would wait."""
    page.goto(path)
    page.wait_for_function("window.did_handshake")


def says(page, words):
    expect(page.locator(".q-notification").filter(has_text=words).first).to_be_visible()


def drag(page, box):
    """In the image's own pixels."""
    expect(page.locator(".picture.drawing")).to_be_visible()
    x, y, width, height = box
    start, end = page.locator(".picture.drawing svg").evaluate(
        "(svg, all) => all.map(at => new DOMPoint(...at).matrixTransform(svg.getScreenCTM()).toJSON())",
        [[x, y], [x + width, y + height]],
    )
    page.mouse.move(start["x"], start["y"])
    page.mouse.down()
    page.mouse.move(end["x"], end["y"], steps=2)
    page.mouse.up()


def drop(page, images, at_once=False):
    """Files that are dropped at once arrive in any order, on which a job's scores depend a little."""
    files = [
        {"name": f"{index}.png", "mimeType": "image/png", "buffer": encode_png(each)}
        for index, each in enumerate(images)
    ]
    tiles = page.locator(".captures .tile")
    for batch in [files] if at_once else [[file] for file in files]:
        expect(page.locator(".q-uploader__file")).to_have_count(0)
        expected = tiles.count() + len(batch)
        page.locator("input[type=file]").set_input_files(batch)
        expect(tiles).to_have_count(expected)
