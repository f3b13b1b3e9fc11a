import os
import shutil
from contextlib import ExitStack
from itertools import count

import pytest
from playwright.sync_api import expect, sync_playwright
from screen.screen_kit import PASSWORD, PATIENCE, TOKEN, Api, running, session
from station.station_kit import free_port, good

from partsight.jobs.job import Job
from partsight.jobs.lessons import Item

_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-gpu"]
_NO_ANIMATIONS = """{
    const sheet = new CSSStyleSheet();
    sheet.replaceSync("*, ::before, ::after { animation: none !important; transition: none !important }");
    document.adoptedStyleSheets = [sheet];
}"""  # they only cost CPU time
_NUMBERS = count(1)


@pytest.fixture(scope="module")
def browser():
    """By the module, as Playwright keeps an event loop running that other tests would trip over."""
    # The whole browser would draw its own toolbar for each page, which takes 2 s of CPU.
    names = ("chromium-headless-shell", "chromium", "chromium-browser")
    if not (path := next(filter(None, map(shutil.which, names)), None)):
        assert not os.environ.get("CI"), "chromium must be installed in CI"
        pytest.skip("chromium is not installed")
    expect.set_options(timeout=1000 * PATIENCE)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=_QUIET)


@pytest.fixture(scope="session")
def start_station(tmp_path_factory):
    with ExitStack() as stack:

        def start(tables):
            (settings := tmp_path_factory.mktemp("station") / "station.toml").write_text(tables)
            environment = os.environ | {"PARTSIGHT_TOKEN": TOKEN}
            url, process = stack.enter_context(running("run", settings, "--port", 0, environment=environment))
            api = Api(url)
            api.jobs, api.process = settings.with_name("jobs"), process
            stack.callback(api.http.close)
            for role in ("engineer", "operator"):
                api.add_account(role, role)
            return api

        yield start


@pytest.fixture(scope="session")
def shared_station(start_station):
    return start_station("")


@pytest.fixture(scope="session")
def plc_station(start_station):
    """Only a released job passes parts here. `ModbusPlc(plc_station.modbus_port)` plays the PLC."""
    port = free_port()
    api = start_station(
        f"""camera = {{kind = "simulated", fault_rate = 0}}
            line = {{deadline_ms = 60000, plc_timeout_ms = 600000}}
            modbus = {{host = "127.0.0.1", port = {port}, peers = ["127.0.0.1"]}}"""
    )
    api.modbus_port = port
    return api


@pytest.fixture(scope="session")
def cheap_job(tmp_path_factory):
    path = tmp_path_factory.mktemp("cheap") / "job"
    with Job.create(path) as job:
        job.teach_all([Item(good(seed), "good") for seed in range(12)], features="pixels")
    return path


@pytest.fixture
def api(shared_station, cheap_job):
    """With a fresh job on the line."""
    shared_station.job = f"job {next(_NUMBERS)}"
    shutil.copytree(cheap_job, shared_station.jobs / shared_station.job)
    shared_station("POST", f"/jobs/{shared_station.job}/activate")
    return shared_station


@pytest.fixture
def open_page(browser):
    """Every test also shows that its pages asked for nothing outside, and that no script failed."""
    contexts, faults = [], []

    def open_page(url, name=None, **options):
        context = browser.new_context(base_url=url, viewport={"width": 1024, "height": 768}, **options)
        contexts.append(context)
        context.add_init_script(_NO_ANIMATIONS)
        context.set_default_timeout(1000 * PATIENCE)
        page, home = context.new_page(), (f"{url}/", f"{url.replace('http', 'ws')}/", "data:")
        for event in ("request", "websocket"):
            page.on(event, lambda asked: asked.url.startswith(home) or faults.append(asked.url))
        page.on("pageerror", lambda error: faults.append(error))
        # What the browser blocks makes no request, but it says so here.
        page.on("console", lambda said: "Content Security Policy" in said.text and faults.append(said.text))
        if name:
            page.request.post("/sign-in", form={"name": name, "password": PASSWORD}, max_redirects=0)
            session(page, "/")
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not faults


@pytest.fixture
def engineer(api, open_page):
    return open_page(api.url, "engineer")


@pytest.fixture
def operator(api, open_page):
    return open_page(api.url, "operator", has_touch=True)
