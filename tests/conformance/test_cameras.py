"""What every kind of camera has to do. A kind joins with one fixture, named after it."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import cv2
import numpy as np
import pytest
import tomlkit
from station.fake_gige import IS_ISOLATED, SERIAL, fake_gige
from station.fake_webcam import FakeWebcam
from station.rtsp_camera import rtsp_camera
from station.station_kit import GOOD_FILE, good, until

from partsight import Item, Job
from partsight.station.cameras.device import Device
from partsight.station.cameras.feed import Feed
from partsight.station.cameras.kinds import CAMERA_KINDS, camera_settings
from partsight.station.cameras.settings import CameraSettings, JobSetup
from partsight.station.faults import Fault, PartFault, StationError
from partsight.station.settings import settings_for
from partsight.station.station import Station

# test_genicam.py runs this file again for genicam, in a network namespace.
KINDS = ["genicam"] if IS_ISOLATED else [*(kind for kind in CAMERA_KINDS if kind != "genicam"), "toy"]
ASKED_FOR_FRAMES = [kind for kind in KINDS if kind != "folder"]
OF_A_SCENE = [kind for kind in ASKED_FOR_FRAMES if kind not in ("video", "simulated", "basler")]


@dataclass
class Rig:
    keys: dict
    show: Callable | None = None  # changes the grey level in front of the camera


class ToyCamera(Device):
    def __init__(self, lamp):
        self._lamp = lamp

    def frames(self, count):
        return [np.full((48, 64), int(self._lamp.read_text()), np.uint8)] * count


class ToySettings(CameraSettings):
    kind: Literal["toy"]
    lamp: Path

    def device(self, others=()):
        return ToyCamera(self.lamp)


@pytest.fixture
def toy(monkeypatch, tmp_path):
    monkeypatch.setitem(CAMERA_KINDS, "toy", ToySettings)  # all that a new kind has to touch
    (lamp := tmp_path / "lamp.txt").write_text("20")
    return Rig({"lamp": "lamp.txt"}, lambda level: lamp.write_text(str(level)))


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in" / "part.png").write_bytes(GOOD_FILE)
    return Rig({"path": "in"})


@pytest.fixture
def video(tmp_path):
    writer = cv2.VideoWriter(str(tmp_path / "v.avi"), cv2.VideoWriter.fourcc(*"MJPG"), 10, (96, 96))
    for seed in range(8):
        writer.write(np.dstack([good(seed)] * 3))
    writer.release()
    return Rig({"path": "v.avi"})


@pytest.fixture
def simulated():
    return Rig({})


@pytest.fixture
def usb(monkeypatch):
    monkeypatch.setattr(cv2, "VideoCapture", webcam := FakeWebcam())
    return Rig({}, lambda level: setattr(webcam, "level", level))


@pytest.fixture
def rtsp():
    with rtsp_camera() as camera:
        yield Rig({"url": camera.url, "latency_ms": 250}, camera.show)


@pytest.fixture
def basler(monkeypatch):
    monkeypatch.setenv("PYLON_CAMEMU", "1")
    return Rig({"serial": "0815-0000"})


@pytest.fixture
def genicam():
    with fake_gige() as camera:
        yield Rig({"serial": SERIAL, "address": "127.0.0.1"}, lambda level: camera.frame.fill(level))


@pytest.fixture
def rig(request, kind):
    return request.getfixturevalue(kind)


@pytest.fixture
def settings_with(rig, kind, tmp_path):
    def settings_with(**keys):
        table = {"kind": kind.upper(), "timeout_ms": 60_000} | rig.keys | keys
        (tmp_path / "station.toml").write_text(tomlkit.dumps({"camera": table}))
        return settings_for(tmp_path / "station.toml")

    return settings_with


@pytest.fixture
def opened(settings_with):
    feeds = []

    def opened(**keys):
        feeds.append(feed := Feed.of(settings_with(**keys).views))
        feed.maintain(JobSetup())
        return feed

    yield opened
    for feed in feeds:
        feed.close()


@pytest.mark.parametrize("kind", CAMERA_KINDS)
def test_a_kind_and_its_keys_are_in_the_manual(kind):
    page = (Path(__file__).parents[2] / "docs" / "cameras.md").read_text("utf-8")
    tables = "".join(re.findall(r"^\|.*", page, re.MULTILINE))
    assert {kind, *CAMERA_KINDS[kind].model_fields} <= set(re.findall(r"`(\w+)`", tables))


@pytest.mark.parametrize("kind", CAMERA_KINDS)
def test_the_keys_that_all_kinds_once_shared_are_still_accepted(kind):
    keys = {"path": "in", "url": "rtsp://camera", "index": 1, "serial": "7", "strips": 1, "latency_ms": 1}
    settings = camera_settings({"kind": kind, "timeout_ms": 2, "settle_ms": 3, "fault_rate": 0} | keys)
    assert (type(settings), settings.timeout_ms) == (CAMERA_KINDS[kind], 2)


@pytest.mark.parametrize("kind", KINDS)
def test_a_misspelt_key_is_refused(settings_with):
    with pytest.raises(StationError, match=r"\[camera\].*Did you mean 'timeout_ms'"):
        settings_with(timeout=5)


@pytest.mark.parametrize("kind", KINDS)
def test_a_station_judges_its_frames_and_keeps_them(settings_with, tmp_path):
    with Job.create(tmp_path / "jobs" / "plate") as job:
        job.teach_all([Item(good(seed), "good") for seed in range(2)], features="pixels")
    with Station(settings := settings_with().model_copy(update={"job": "plate"})) as station:
        until(lambda: station.status().ready)
        if settings.trigger == "http":
            station.loop.trigger()
        (record,) = until(station.history.search)
        assert record.result["views"] and station.recorder.image(record.id).startswith(b"\x89PNG")


@pytest.mark.parametrize("kind", OF_A_SCENE)
def test_a_frame_is_exposed_after_the_call(opened, rig):
    feed = opened()
    for level in (60, 120, 180):
        rig.show(level)
        assert feed.capture(JobSetup()).mean() == pytest.approx(level, abs=4)


@pytest.mark.parametrize("kind", ASKED_FOR_FRAMES)
def test_a_region_holds_for_its_job_only_and_one_that_does_not_fit_is_a_fault(opened):
    whole = (feed := opened()).capture(JobSetup())
    assert whole.dtype == np.uint8 and whole.shape[2:] in ((), (3,))
    assert feed.capture(JobSetup(region=(8, 4, 32, 16))).shape[:2] == (16, 32)
    assert feed.capture(JobSetup()).shape == whole.shape
    with pytest.raises(PartFault) as raised:
        feed.capture(JobSetup(region=(0, 0, 90_000, 16)))
    assert raised.value.fault == Fault.CAMERA and feed.problem
    feed.maintain(JobSetup())
    assert feed.capture(JobSetup()).shape == whole.shape


@pytest.mark.parametrize("kind", ASKED_FOR_FRAMES)
def test_it_gives_strips_and_can_be_closed_twice(opened):
    feed = opened(strips=3)
    assert len(feed.device.frames(3)) == 3
    feed.close()
    feed.device.close()
    with pytest.raises(PartFault):
        feed.capture(JobSetup())
