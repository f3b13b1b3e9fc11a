"""The pages on a line with an RTSP camera, a Basler camera and a PLC, each of which is lost for a while."""

import os
import shutil
import threading
from contextlib import ExitStack

import numpy as np
import pytest
from playwright.sync_api import expect
from screen.screen_kit import TOKEN, Api, drag, enter, press, running, says, session
from station.rtsp_camera import rtsp_camera
from station.station_kit import GOOD_FILE, ModbusPlc, free_port, good, until

from partsight.jobs.job import Job
from partsight.jobs.lessons import Item
from partsight.station.settings import StationSettings
from partsight.station.station import Station

TRIGGER, JOB_CHANGE = 1, 4
SETUP = "number = 2\n[cameras.top]\nregion = [0, 0, 96, 96]\n"
TABLES = """
line = {{deadline_ms = 60000, plc_timeout_ms = 5000, reject_run = 100}}
modbus = {{host = "127.0.0.1", port = {port}, peers = ["127.0.0.1"]}}
cameras.top = {{kind = "basler", serial = "0815-0000", timeout_ms = 60000}}
cameras.side = {{kind = "rtsp", url = "{url}", latency_ms = 0, timeout_ms = 60000}}
"""


class Scene:
    """What the RTSP camera sees. It never gives the same frame twice, and ends the stream if it is cut."""

    is_cut = False

    def __array__(self, dtype=None, copy=None):
        if self.is_cut:
            raise OSError("the cable is cut")
        return (good()[:48, :64, None] + np.random.default_rng().integers(0, 2, (48, 64, 1))).astype("uint8")


class Plc(ModbusPlc):
    """Its heartbeat goes on by itself while it `runs`."""

    def __init__(self, port):
        super().__init__(port)
        self.runs, self._commands, self._lock, self._ended = True, (), threading.Lock(), threading.Event()
        self._heart = threading.Thread(target=self._beat)
        self._heart.start()

    def write(self, *commands):
        with self._lock:
            self._commands = commands
            super().write(*commands)

    def read(self):
        with self._lock:
            return super().read()

    def trigger(self, part_id):
        """Whether the station is ready or not."""
        self.write(TRIGGER, part_id)
        status = self.wait_for("result_valid")
        self.acknowledge()
        return status["verdict"], status["fault"]

    def close(self):
        self._ended.set()
        self._heart.join()
        self.client.close()

    def _beat(self):
        while not self._ended.wait(0.25):
            with self._lock:
                if self.runs:
                    super().write(*self._commands)


@pytest.fixture
def rig(cheap_job, tmp_path):
    """A station with no job on the line, which inspected three parts of `old` before its restart."""
    jobs, port, scene = tmp_path / "jobs", free_port(), Scene()
    shutil.copytree(cheap_job, jobs / "old")
    with Station(StationSettings(data=tmp_path / "station-data", jobs=jobs, job="old")) as earlier:
        for _ in range(3):
            earlier.loop.inspect(GOOD_FILE)
    with Job.create(jobs / "pair") as job:
        for view, rows, columns in (("top", 96, 96), ("side", 48, 64)):
            items = [Item(good(seed)[:rows, :columns], "good") for seed in range(8)]
            job.teach_all(items, task=view, kind="defects", view=view, features="pixels", limit=5)
    (jobs / "pair" / "setup.toml").write_text(SETUP)
    with ExitStack() as stack:
        stream = stack.enter_context(rtsp_camera())
        stream.level, stream.verify_request = scene, lambda *_: not scene.is_cut
        (tmp_path / "station.toml").write_text(TABLES.format(port=port, url=stream.url))
        environment = os.environ | {"PARTSIGHT_TOKEN": TOKEN, "PYLON_CAMEMU": "1", "RIG": str(tmp_path)}
        command = "run", tmp_path / "station.toml", "--port", 0
        url, _ = stack.enter_context(
            running(*command, environment=environment, module="screen.rigged_station")
        )
        api = Api(url)
        stack.callback(api.http.close)
        api.add_account("engineer", "engineer")
        api.plc, api.scene, api.folder = Plc(port), scene, tmp_path
        stack.callback(api.plc.close)
        yield api


def test_a_line_with_two_cameras_and_a_plc(rig, open_page):
    """One station serves all the steps, as its start takes longer than they do."""
    line = open_page(rig.url, "engineer")
    camera, setup = line.context.new_page(), line.context.new_page()
    the_picture_is_live_without_a_job(camera)
    the_days_counts_outlast_a_restart_and_end_at_midnight(rig, line)
    the_plc_changes_the_job_and_triggers_a_part(rig, line)
    session(camera, "/camera")
    session(setup, "/setup")
    each_camera_is_lost_and_comes_back(rig, line, camera, setup)
    setup.close()
    trying_settings_stops_the_line_and_saves_nothing(rig, line, camera)
    saving_drops_the_release_and_can_be_undone_later(rig, camera)
    the_plc_is_lost_and_comes_back(rig, line)


def the_picture_is_live_without_a_job(camera):
    session(camera, "/camera")
    expect(camera.locator(".caption")).to_have_text("Live")
    image = camera.locator(".picture image")
    expect(image).not_to_have_attribute("href", image.get_attribute("href"))
    expect(camera.locator(".focus .value").first).not_to_have_text("–")
    expect(camera.locator(".side")).to_contain_text("none is on the line")
    camera.goto("about:blank")


def the_days_counts_outlast_a_restart_and_end_at_midnight(rig, line):
    rig("POST", "/jobs/old/activate")
    parts, verdict = line.locator(".today .value").first, line.locator(".verdict")
    expect(parts).to_have_text("3")
    expect(verdict).to_contain_text("for the next part")
    (rig.folder / "tomorrow").touch()
    expect(parts).to_have_text("0")
    expect(verdict).to_contain_text("No part has come today")
    (rig.folder / "tomorrow").unlink()


def the_plc_changes_the_job_and_triggers_a_part(rig, line):
    revision = rig("GET", "/jobs/pair/evidence")["revision"]
    rig("POST", "/jobs/pair/release", params={"revision": revision, "without_bad_parts": True})
    expect(line.locator(".lamp.connected").filter(has_text="PLC")).to_be_visible()
    rig.plc.write(JOB_CHANGE, 0, 2)
    rig.plc.wait_for("job_ack")
    expect(line.locator("header .job")).to_contain_text("pair")
    assert rig.plc.inspect(4711)["passed"]
    expect(line.locator(".caption")).to_contain_text("Part 4711")
    expect(line.locator(".verdict")).to_contain_text("PASS")
    expect(line.locator(".view-name")).to_have_text(["top", "side"])


def each_camera_is_lost_and_comes_back(rig, line, camera, setup):
    def pull_basler(is_out):
        (rig.folder / "unplugged").touch() if is_out else (rig.folder / "unplugged").unlink()

    def cut_stream(is_out):
        rig.scene.is_cut = is_out

    for number, (view, pull, words) in enumerate(
        [("top", pull_basler, "check its cable"), ("side", cut_stream, "its stream does not answer")], 1
    ):
        press(camera, view)
        expect(camera.locator(".picture image")).to_have_attribute("width", "96" if view == "top" else "64")
        pull(True)
        expect(line.locator(".stale-mark")).to_have_text(f"STALE: the camera {view} is lost")
        expect(line.locator(".lamps")).to_contain_text("Camera lost")
        expect(camera.locator(".stale-mark")).to_be_visible()
        expect(camera.locator(".source")).to_contain_text(words)
        assert rig.plc.trigger(number) == (4, 5)
        expect(line.locator(".verdict")).to_contain_text("ERROR")
        expect(line.locator(".verdict")).to_contain_text(f"{view}: the camera gives no frames")
        press(setup, "Capture")
        says(setup, f"{view}: the camera gives no frames")

        pull(False)
        assert rig.plc.inspect(10 + number)["passed"]
        expect(line.locator(".verdict-slot:not(.stale) .verdict")).to_contain_text("PASS")
        expect(line.locator(".alarm")).to_be_hidden()
        expect(camera.locator(".stale-mark")).to_be_hidden()
        press(setup, "Capture")
        expect(setup.locator(".captures .tile")).to_have_count(number)


def trying_settings_stops_the_line_and_saves_nothing(rig, line, camera):
    exposure, burnt = camera.get_by_label("Exposure, in µs"), camera.locator(".exposure .value").last
    expect(exposure).to_be_hidden()  # of a stream
    press(camera, "top")
    expect(burnt).to_have_text("0.0%")
    enter(exposure, "99999999")
    says(camera, "exposure goes from 1 to 10,000,000 µs")
    expect(exposure).to_have_value("")
    enter(exposure, "90000")
    expect(camera.locator(".caption")).to_contain_text("with another exposure")
    press(camera, "Take the camera off the line")
    press(camera, "Take the camera")
    expect(burnt).to_have_text("100.0%")
    assert not rig.plc.read()["ready"] and rig.plc.trigger(20) == (4, 3)
    expect(line.locator(".verdict")).to_contain_text("engineer has taken the camera")
    session(camera, "/camera")
    assert rig.plc.inspect(21)["passed"]
    assert (rig.folder / "jobs/pair/setup.toml").read_text() == SETUP


def saving_drops_the_release_and_can_be_undone_later(rig, camera):
    before = rig("GET", "/jobs/pair/setup")
    # The whole sensor shows until the line has taken a frame again.
    expect(camera.locator(".picture image")).to_have_attribute("width", "96")
    press(camera, "Draw its box")
    drag(camera, (10, 10, 30, 30))
    expect(camera.locator(".mark.guide polyline")).to_have_attribute(
        "points", "10 10 40 10 40 40 10 40 10 10"
    )
    press(camera, "Draw a region")
    drag(camera, (8, 16, 64, 48))
    expect(camera.locator(".region")).to_have_text("Region: 64×48 pixels at 8, 16")
    press(camera, "More exposure")
    camera.get_by_label("Turn parts into place").fill("20")
    camera.get_by_label("Gain", exact=True).fill("2")
    press(camera, "Save")
    expect(camera.locator(".sheet")).to_contain_text("drops the job's release")
    assert rig("GET", "/jobs/pair/setup") == before
    press(camera, "Save now")
    expect(camera.locator(".lamps")).to_contain_text("Not released")
    saved = rig("GET", "/jobs/pair/setup")
    assert (saved["number"], saved["search_arc"]) == (2, 20)
    assert saved["cameras"] == {"top": {"exposure_us": 12500, "gain": 2, "region": [8, 16, 64, 48]}}
    session(camera, "/camera?job=pair")
    press(camera, "Undo the last save")
    press(camera, "Undo now")
    assert until(lambda: rig("GET", "/jobs/pair/setup") == before)


def the_plc_is_lost_and_comes_back(rig, line):
    rig.plc.runs = False
    expect(line.locator(".lamps")).to_contain_text("PLC lost")
    expect(line.locator(".stale-mark")).to_have_text("STALE: the PLC is lost")
    expect(line.locator(".alarm")).to_contain_text("The PLC's heartbeat stands still")
    rig.plc.runs = True
    expect(line.locator(".lamp.connected").filter(has_text="PLC")).to_be_visible()
    expect(line.locator(".alarm")).not_to_contain_text("PLC")
