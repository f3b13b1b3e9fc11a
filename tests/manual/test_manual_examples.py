"""Each page's code blocks run in order, in a folder that holds what `desk` lays out.

A recipe has a module of its name in `recipes`, whose `lay_out(folder)` writes its images.

A command must exit 0, or as its comment says: `# exits 1`. `<!-- not run: REASON -->` exempts a block.
"""

import json
import os
import re
import shlex
import shutil
import socket
import subprocess
import sys
import threading
from contextlib import ExitStack
from dataclasses import replace
from importlib import import_module
from pathlib import Path

import pytest
import uvicorn
from manual.manual_kit import PAGES, blocks_of
from samples import finish, save, surface
from station.station_kit import until
from typer.testing import CliRunner

from partsight import Job
from partsight.cli import app
from partsight.jobs import settings as job_settings
from partsight.jobs.importers.dataset import read_dataset
from partsight.station.api.app import create_app
from partsight.station.cameras.settings import JobSetup
from partsight.station.runtime.serving import CREDENTIALS_FILE
from partsight.station.settings import StationSettings, read_table
from partsight.tasks.defects.settings import DefectsSettings

REASONS = {"install", "service", "hardware", "benchmark"}
DIAGRAMS = {"text", "mermaid"}
SIDE = 200
MANUAL_HTTP, MANUAL_MODBUS = "127.0.0.1:8000", "5020"


def examples_of(page):
    return [each for each in blocks_of(page) if not each.why_not_run and each.language not in DIAGRAMS]


def use_small_network(patch):
    """DINOv2 is nine tenths of a default job's time, so only the README's commands run with it."""
    names = property(lambda settings: settings.features or "efficientnet-b0")
    patch.setattr(DefectsSettings, "feature_names", names)


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    """The folders that the manual takes for granted, of simulated surfaces, and the job of its first page."""
    folder = tmp_path_factory.mktemp("desk")
    for seed in range(10):
        save(folder / f"photos/good/{seed:03}.png", surface(seed, None, SIDE).image)
    cracked = surface(17, "scratch", SIDE)
    save(folder / "photos/crack/017.png", cracked.image)
    save(folder / "photos/crack/017_mask.png", cracked.flaw_mask.view("uint8") * 255)
    for seed in (20, 21):
        save(folder / f"parts/good/{seed}.png", surface(seed, None, SIDE).image)
    save(folder / "parts/crack/22.png", surface(22, "scratch", SIDE).image)
    save(folder / "new-photos/0412.png", surface(90, "scratch", SIDE).image)
    for name in ("polished", "turned", "milled"):
        for seed in range(3):
            save(folder / f"finishes/{name}/{seed}.png", finish(name, seed))
    with pytest.MonkeyPatch.context() as patch, Job.create(folder / "my-job") as job:
        use_small_network(patch)
        job.teach_all(read_dataset([folder / "photos"]).items, strict=True)
        # As if it had been on a line, and in doubt about a part.
        result = job.inspect(doubtful := folder / "new-photos/0412.png")
        job.observe(doubtful, replace(result, tasks=(replace(result.tasks[0], verdict="review"),)))
    return folder


class Reader:
    """Does what a page says. A station that it starts listens on free loopback ports until the page ends."""

    def __init__(self, stack, monkeypatch):
        self.stack, self.monkeypatch, self.names = stack, monkeypatch, {}
        self.station = self.address = None
        monkeypatch.setattr("partsight.station.runtime.serving.serve", self.serve)

    def serve(self, station, *_):
        """In place of the command's own, which would take over the process and its signals."""
        assert station.settings.http.host == "127.0.0.1"
        station.accounts.create_first(station.settings.data / CREDENTIALS_FILE)
        self.station = self.stack.enter_context(station)
        listener = self.stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        self.address = f"127.0.0.1:{listener.getsockname()[1]}"
        server = uvicorn.Server(uvicorn.Config(create_app(station), log_config=None))
        (thread := threading.Thread(target=server.run, args=([listener],))).start()
        self.stack.callback(thread.join)
        self.stack.callback(setattr, server, "should_exit", True)

    def sh(self, code):
        for line in code.replace("\\\n", "").splitlines():
            if export := re.fullmatch(r"export (\w+)=\$\(python (.*)\)", line):
                self.monkeypatch.setenv(export[1], output_of(sys.executable, *shlex.split(export[2])).strip())
                continue
            program, *words = shlex.split(os.path.expandvars(line.removesuffix("&")), comments=True)
            if program == "partsight":
                done = CliRunner().invoke(app, words, input="y\n", catch_exceptions=False)
                expected = re.search(r"# exits (\d)", line)
                assert done.exit_code == (int(expected[1]) if expected else 0), f"{line}\n{done.output}"
            else:
                {"curl": self.curl, "mbpoll": self.mbpoll}[program](words)

    def curl(self, words):
        assert MANUAL_HTTP in words[-1]
        url = words.pop().replace(MANUAL_HTTP, self.address)
        reply = json.loads(output_of("curl", "--fail", "--noproxy", "*", *words, url))
        assert reply["revision"] and reply.get("verdict") != "error"

    def mbpoll(self, words):
        assert MANUAL_MODBUS in words and "127.0.0.1" in words
        port = str(self.station.links[0].port)
        words = [port if word == MANUAL_MODBUS else word for word in words]
        # A person is slower than the station, and finds the part's result when they read the registers.
        until(lambda: self.station.status().camera == "connected")
        if "-c" in words:
            until(lambda: re.search(r"\[109\]:\s+4711\s+\[110\]:\s+5\b", output_of("mbpoll", *words)))
        else:
            output_of("mbpoll", *words)

    def python(self, code):
        exec(code, self.names)

    def toml(self, code):
        path = Path(re.match(r"# (\S+\.toml)\n", code)[1])
        if path.name == "job.toml":
            assert job_settings.parse(code).tasks
        else:
            path.write_text(code.replace(f"port = {MANUAL_MODBUS}", "port = 0"), "utf-8")
            read_table(JobSetup if path.name == "setup.toml" else StationSettings, path)

    def json(self, code):
        shown = json.loads(code)
        with Job.open("my-job") as job:
            real = job.inspect("new-photos/0412.png").to_dict()
        assert shown.keys() == real.keys()
        assert shown["tasks"][0].keys() <= real["tasks"][0].keys()
        assert shown["tasks"][0]["regions"][0].keys() == real["tasks"][0]["regions"][0].keys()


def output_of(program, *words):
    if not shutil.which(program):
        assert not os.environ.get("CI"), f"{program} must be installed in CI"
        pytest.skip(f"{program} is not installed")
    done = subprocess.run([program, *words], capture_output=True, text=True, timeout=60)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("page", [page for page in PAGES if examples_of(page)])
def test_examples_run_as_written(page, request, tmp_path, monkeypatch):
    makes_the_job = any("teach my-job photos" in each.code for each in examples_of(page))
    if page.startswith("docs/recipes/"):
        (folder := tmp_path / "desk").mkdir()
        import_module(f"manual.recipes.{Path(page).stem.replace('-', '_')}").lay_out(folder)
    else:
        desk = request.getfixturevalue("desk")
        folder = shutil.copytree(desk, tmp_path / "desk", ignore=lambda *_: ["my-job"] * makes_the_job)
    monkeypatch.chdir(folder)
    if page != "README.md":
        use_small_network(monkeypatch)
    with ExitStack() as stack:
        reader = Reader(stack, monkeypatch)
        for block in examples_of(page):
            assert block.language in ("sh", "python", "toml", "json"), block.code
            getattr(reader, block.language)(block.code)


def test_blocks_are_exempt_only_for_a_known_reason():
    assert {block.why_not_run for page in PAGES for block in blocks_of(page)} <= REASONS | {""}
