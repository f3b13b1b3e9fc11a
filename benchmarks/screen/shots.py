"""Screenshots of every page at two sizes: on an empty station, on the busy demo, and with its camera lost.

python -m benchmarks.screen.shots FOLDER
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import Page, expect, sync_playwright

from benchmarks.screen.rig import NARROW, WIDE, chromium, signed_in, station

PAGES = {"line": "/", "review": "/review", "examples": "/examples", "limit": "/limit"}
PAGES |= {"history": "/history", "setup": "/setup", "jobs": "/jobs", "camera": "/camera"}
PAGES |= {"accounts": "/accounts", "new": "/new"}
_WITH_A_JOB = {"measure": "/measure?task=size", "chart": "/history?show=measurements&job=plate"}


def shoot(page: Page, name: Path) -> None:
    for width, height in (NARROW, WIDE):
        page.set_viewport_size({"width": width, "height": height})
        page.wait_for_timeout(400)
        page.screenshot(path=f"{name}-{width}.png")


def tour(page: Page, folder: Path, state: str, pages: dict[str, str]) -> None:
    for name, path in pages.items():
        page.goto(path)
        page.wait_for_function("window.did_handshake")
        page.locator("main main:not(.loading)").wait_for()
        if state != "empty" and name == "limit":
            page.locator(".q-slider").click(position={"x": 900, "y": 15})
            page.get_by_text("with an image").wait_for()
        if state != "empty" and name in ("setup", "correct"):
            page.locator(".findings, .comparison").wait_for()
        shoot(page, folder / f"{state}-{name}")


def press(page: Page, name: str) -> None:
    page.get_by_role("button", name=name, exact=True).click()


def show_demo(page: Page, folder: Path, operator: Page) -> None:
    page.goto("/")
    page.locator(".verdict.fail").wait_for()
    part = page.locator(".tile:has(.badge.fail):not(:has(.flag))").first.get_attribute("href") or ""
    press(page, "New flaw")
    expect(page.locator(".strip .tile")).to_have_count(12)
    press(page, "New flaw")
    page.locator(".verdict.pass").wait_for()
    page.locator(".verdict.fail").wait_for()
    press(page, "Pause")
    shoot(page, folder / "busy-line")
    operator.goto(page.locator(".tile:has(.badge.fail)").first.get_attribute("href") or "")
    press(operator, "This is good")
    operator.get_by_text("waits for an engineer").first.wait_for()
    operator.close()
    pages = {"correct": part} | PAGES | _WITH_A_JOB
    tour(page, folder, "busy", {name: path for name, path in pages.items() if name != "line"})
    page.goto("/setup")
    for captured in range(1, 5):
        press(page, "Capture")
        expect(page.locator(".captures .tile")).to_have_count(captured)
    press(page, "Keep as a known part…")
    press(page, "Must be stopped")
    page.get_by_text("of the known bad parts").wait_for()
    shoot(page, folder / "busy-draft")
    press(page, "Known parts")
    page.locator(".known").first.wait_for()
    shoot(page, folder / "busy-known-parts")
    page.goto("/")
    press(page, "Unplug camera")
    press(page, "Pause")
    page.locator(".verdict.error").wait_for()
    tour(page, folder, "lost", pages)


def main(folder: Path, scratch: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    expect.set_options(timeout=120_000)
    (settings := scratch / "station.toml").write_text('[camera]\nkind = "simulated"\n')
    command = [sys.executable, "-m", "partsight", "demo", "--no-browser", "--out", str(scratch / "demo")]
    with (
        subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as demo,
        sync_playwright() as playwright,
    ):
        try:
            browser = chromium(playwright)
            with station(settings) as port:
                tour(page := signed_in(browser, port), folder, "empty", {"correct": "/part?id=1"} | PAGES)
                page.get_by_label("Name of the product").fill("ring")
                press(page, "Create")
                page.locator(".findings").wait_for()
                shoot(page, folder / "empty-new-job")
                press(page, "Sign out")
                shoot(page, folder / "empty-sign-in")
                page.close()
            link = next(line for line in demo.stdout or () if "link=" in line).split()[-1]
            port = int(re.findall(r":(\d+)/", link)[0])
            (page := signed_in(browser, port, token="none")).goto(link)
            page.request.put("/api/accounts/operator", data={"role": "operator", "password": link[-20:]})
            token = page.request.post("/api/accounts/operator/token").json()["token"]
            show_demo(page, folder, signed_in(browser, port, token=token))
        finally:
            demo.terminate()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(sys.argv[1]), Path(temporary))
