"""Looking through a camera, and trying settings on it, costs the line nothing."""

import queue
import threading
from contextlib import suppress

import cv2
import numpy as np
import pytest
from station.rtsp_camera import rtsp_camera
from station.station_kit import ENGINEER, GOOD_FILE, OPERATOR, ScriptedCamera, good, until

from partsight.station.cameras.device import Grab, Range
from partsight.station.cameras.meters import Exposure, sharpness
from partsight.station.cameras.settings import CameraSetup, JobSetup
from partsight.station.faults import Fault, Forbidden, StationError
from partsight.station.jobs.camera_setup import CameraSetups, CameraValues
from partsight.station.runtime import camera_hold, live_picture
from partsight.station.runtime.live_picture import LivePicture

TRIAL = CameraSetup(exposure_us=500)
SIMULATED = '[camera]\nkind = "simulated"\n'


class CountingCamera(ScriptedCamera):
    def __init__(self):
        super().__init__()
        self.exposures, self.pulses = [], queue.SimpleQueue()

    def apply(self, setup):
        if setup.gain == 99:
            raise ValueError("the gain is out of range")
        super().apply(setup)

    def frames(self, count):
        self.exposures.append(self.setup.exposure_us)
        return super().frames(count)

    def grab(self, timeout):
        with suppress(queue.Empty):
            return Grab(self.pulses.get(timeout=timeout))
        return None


@pytest.fixture
def camera():
    return CountingCamera()


@pytest.fixture
def eager(monkeypatch):
    """Every look takes a frame, if it may."""
    monkeypatch.setattr(live_picture, "_SECONDS_A_FRAME", -1)
    monkeypatch.setattr(live_picture, "_QUIET_SECONDS", -1)


def test_those_who_look_share_a_frame_and_see_the_lines_while_it_runs(station, camera, monkeypatch):
    monkeypatch.setattr(live_picture, "_SECONDS_A_FRAME", 600)
    live = LivePicture(station)
    assert not camera.exposures
    assert len({live.newest("main") for _ in range(3)}) == len(camera.exposures) == 1
    monkeypatch.setattr(live_picture, "_SECONDS_A_FRAME", -1)
    monkeypatch.setattr(live_picture, "_QUIET_SECONDS", 600)
    station.loop.trigger()
    assert not live.newest("main").is_preview and len(camera.exposures) == 2


def test_no_frame_is_taken_where_a_trigger_with_a_deadline_could_wait_for_it(start_linked, camera, eager):
    live = LivePicture(station := start_linked())
    assert live.newest("main") is None
    lease = station.loop.hold.take(ENGINEER)
    assert live.newest("main").is_preview
    station.loop.hold.give_back(lease)
    live.newest("main")
    assert len(camera.exposures) == 1


def test_a_stream_is_looked_at_without_asking_it_for_a_frame(start_linked, eager, monkeypatch):
    with rtsp_camera() as stream:
        station = start_linked(tables=f'[camera]\nkind = "rtsp"\nurl = "{stream.url}"\ntimeout_ms = 60000\n')
        monkeypatch.delattr("partsight.station.cameras.opencv._Request")
        stream.show(150)
        live = LivePicture(station)
        assert until(lambda: (frame := live.newest("main")) and abs(frame.pixels.mean() - 150) < 4)
        assert not station.feed.problem


def test_a_video_loses_no_frame(start, tmp_path, eager):
    writer = cv2.VideoWriter(str(tmp_path / "v.avi"), cv2.VideoWriter.fourcc(*"MJPG"), 10, (64, 16))
    for level in (20, 40):
        writer.write(np.full((16, 64, 3), level, np.uint8))
    writer.release()
    live = LivePicture(station := start('[camera]\nkind = "video"\npath = "v.avi"\n'))
    until(lambda: not station.feed.problem)
    assert live.newest("main") is None
    for level in (20, 40):
        station.loop.trigger()
        assert live.newest("main").pixels.mean() == pytest.approx(level, abs=3)


def test_a_folder_shows_its_newest_readable_file(start, tmp_path):
    (tmp_path / "in").mkdir()
    live = LivePicture(station := start('[camera]\nkind = "folder"\npath = "in"\n'))
    assert live.newest("main") is None
    for number, data in enumerate((GOOD_FILE, b"no image"), 1):
        (tmp_path / "in" / f"{number}.png").write_bytes(data)
        until(lambda number=number: len(station.recorder.recent) == number)
        assert np.array_equal(live.newest("main").pixels, good())
    with pytest.raises(StationError):
        station.loop.hold.take(ENGINEER)


def test_a_trial_waits_for_parts_in_flight_and_no_part_is_taken_with_it(station, camera, eager):
    hold, leases = station.loop.hold, []
    with pytest.raises(Forbidden):
        hold.take(OPERATOR)
    camera.shutter.clear()
    part = station.loop.submit(station.loop.new_part("http"))
    (taking := threading.Thread(target=lambda: leases.append(hold.take(ENGINEER)))).start()
    until(lambda: hold.holder)
    assert not hold.has_cameras
    camera.shutter.set()
    taking.join()
    assert part.outcome.result().record.verdict == "pass"
    hold.try_settings(leases[0], "main", TRIAL)
    with pytest.raises(StationError, match="refuses these settings: the gain is out of range"):
        hold.try_settings(leases[0], "main", CameraSetup(gain=99))
    with pytest.raises(StationError, match="eng has taken the camera already"):
        hold.take(ENGINEER)
    assert LivePicture(station).newest("main").setup == TRIAL
    assert station.loop.trigger().record.fault == Fault.CHANGING_JOB
    hold.give_back(leases[0])
    assert station.loop.trigger().record.verdict == "pass"
    assert camera.exposures == [None, 500, None] and station.jobs.setup("plate") == JobSetup(number=1)


@pytest.mark.parametrize("end", ["changeover", "silence"])
def test_the_line_gets_its_camera_back_by_itself(station, camera, monkeypatch, end):
    lease = (hold := station.loop.hold).take(ENGINEER)
    hold.try_settings(lease, "main", TRIAL)
    if end == "changeover":
        station.jobs.switch(OPERATOR, "plate")
    else:
        monkeypatch.setattr(camera_hold, "_LEASE_SECONDS", 0)
    until(lambda: station.status().ready)
    assert camera.setup == CameraSetup() and not hold.renew(lease)
    with pytest.raises(StationError, match="gone back to the line"):
        hold.try_settings(lease, "main", TRIAL)


def test_a_pulse_during_a_trial_is_shown_and_never_judged(start, camera, eager, monkeypatch):
    station = start('[camera]\nkind = "basler"\ntrigger_input = "Line1"\n# the simulated one\n')
    lease = (hold := station.loop.hold).take(ENGINEER)
    hold.try_settings(lease, "main", TRIAL)
    monkeypatch.setattr(station.loop, "hindrance", lambda: None)  # as if the frame came to it after the trial
    camera.pulses.put(good())
    assert until(station.history.search)[0].verdict == "error"
    assert LivePicture(station).newest("main").setup == TRIAL and not camera.exposures


def test_the_watch_for_motion_leaves_a_trial_alone_and_then_goes_on(start, camera):
    station = start(f'{SIMULATED}[line]\ntrigger = "motion"\n')
    assert not until(lambda: station.feed.cameras["main"].newest).is_preview
    lease = (hold := station.loop.hold).take(ENGINEER)
    hold.try_settings(lease, "main", TRIAL)
    live = LivePicture(station)
    until(lambda: live.newest("main") and camera.exposures[-2:] == [500, 500])
    hold.give_back(lease)
    assert until(lambda: camera.exposures[-2:] == [None, None])


def test_a_save_keeps_what_it_does_not_change_and_is_undone_only_while_it_stands(start_linked, camera):
    setups = CameraSetups(station := start_linked())
    first = setups.saved("plate")
    setups.save(ENGINEER, "plate", CameraValues(first.views, 30))
    assert station.releases.get("plate") and setups.former("plate") == first
    camera.ranges = {"gain": Range(0, 0, 24), "x": Range(0, 0, 900, 4), "width": Range(96, 32, 999, 16)}
    with pytest.raises(StationError, match="gain goes from 0 to 24"):
        setups.save(ENGINEER, "plate", CameraValues({"main": CameraSetup(gain=25)}))
    assert setups.region_within("main", (7, 5, 60, 41)) == (4, 5, 48, 41)
    setups.save(ENGINEER, "plate", CameraValues({"main": TRIAL}))
    assert station.jobs.setup("plate") == JobSetup(number=1, exposure_us=500)
    assert not station.releases.get("plate")
    station.jobs.set_setup(ENGINEER, "plate", JobSetup(number=1, gain=2))
    assert setups.former("plate") is None


def test_the_meters_follow_focus_and_light(station):
    blurred = [sharpness(cv2.GaussianBlur(good(), (0, 0), blur)) for blur in (0.1, 0.7, 1.5, 3)]
    assert blurred == sorted(blurred, reverse=True)
    assert sharpness(good() // 2) == pytest.approx(sharpness(good()), rel=0.1)
    red = np.zeros((10, 10, 3), np.uint8)
    red[:3, :, 0] = 255
    assert (Exposure.of(red).clipped, Exposure.of(red).dark) == pytest.approx((0.3, 0.7))
    live = LivePicture(station)
    levels = [live.in_8_bits("main", np.full((8, 8), level, np.uint16)).max() for level in (4095, 1023)]
    assert levels == [255, 64]
