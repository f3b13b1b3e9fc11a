"""A `partsight run` process and signed-in browsers, shared by the screen's benchmarks."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import Browser, Page, Playwright

from benchmarks.station.rig import TOKEN, launch

WIDE, NARROW = (1920, 1080), (1024, 768)
_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-gpu"]


@contextmanager
def station(settings: Path) -> Iterator[int]:
    """Run a station, and yield its port."""
    with launch(settings) as process:
        try:
            assert process.stdout
            yield int(process.stdout.readline().rpartition(":")[2])
        finally:
            process.terminate()


def chromium(playwright: Playwright) -> Browser:
    return playwright.chromium.launch(
        executable_path=shutil.which("chromium") or shutil.which("chromium-headless-shell"), args=_QUIET
    )


def signed_in(browser: Browser, port: int, size: tuple[int, int] = WIDE, token: str = TOKEN) -> Page:
    url = f"http://127.0.0.1:{port}"
    context = browser.new_context(base_url=url, viewport={"width": size[0], "height": size[1]})
    context.add_cookies([{"name": f"partsight-{port}", "value": token, "url": url}])
    context.set_default_timeout(120_000)
    return context.new_page()
