"""Each source of frames, with real files, a real stream on loopback, and pylon's emulator."""

import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import cv2
import numpy as np
import pytest
from station.rtsp_camera import rtsp_camera, show
from station.station_kit import alarms_of, free_port, good, until

from partsight.images import encode_png
from partsight.station.cameras.feed import Feed
from partsight.station.cameras.kinds import camera_settings
from partsight.station.cameras.motion import MotionTrigger
from partsight.station.cameras.settings import JobSetup
from partsight.station.faults import Fault, PartFault


def opened(**keys):
    feed = Feed.of({"main": camera_settings(keys)})
    feed.maintain(JobSetup())
    return feed


def test_a_videos_strips_are_joined_in_order_until_it_ends(tmp_path):
    writer = cv2.VideoWriter(str(tmp_path / "v.avi"), cv2.VideoWriter.fourcc(*"MJPG"), 10, (64, 16))
    for level in range(20, 160, 20):
        writer.write(np.full((16, 64, 3), level, np.uint8))
    writer.release()
    feed = opened(kind="video", path=tmp_path / "v.avi", strips=3)
    assert np.allclose(feed.capture(JobSetup())[8::16, 0].reshape(3, -1).mean(1), [20, 40, 60], atol=4)
    assert feed.capture(JobSetup(region=(4, 16, 30, 32))).shape[:2] == (32, 30)
    with pytest.raises(PartFault, match="ended"):
        feed.capture(JobSetup())


def test_a_strip_without_colour_joins_coloured_ones(tmp_path):
    writer = cv2.VideoWriter(str(tmp_path / "v.avi"), cv2.VideoWriter.fourcc(*"MJPG"), 10, (64, 16))
    for colour in ((0, 0, 0), (40, 90, 200)):
        writer.write(np.full((16, 64, 3), colour, np.uint8))
    writer.release()
    frame = opened(kind="video", path=tmp_path / "v.avi", strips=2).capture(JobSetup())
    assert np.allclose(frame[8::16, 0], [(0, 0, 0), (200, 90, 40)], atol=6)


@pytest.fixture
def stream():
    class Mjpeg(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=cut")
            self.end_headers()
            with suppress(OSError):
                while server.live:
                    level = server.level
                    data = cv2.imencode(".jpg", np.full((48, 64), level, np.uint8))[1].tobytes()
                    head = f"--cut\r\nContent-Type: image/jpeg\r\nContent-Length: {len(data)}\r\n\r\n"
                    self.wfile.write(head.encode() + data + b"\r\n")
                    server.sent = level
                    time.sleep(0.02)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Mjpeg) as server:
        server.live, server.level, server.sent = True, 20, None
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        yield server
        server.live = False
        server.shutdown()


def test_a_stream_gives_fresh_frames_and_reconnects(stream):
    feed = opened(
        kind="rtsp", url=f"http://127.0.0.1:{stream.server_port}/", latency_ms=150, timeout_ms=30_000
    )
    for level in (60, 120, 180):
        show(stream, level)
        assert feed.capture(JobSetup()).mean() == pytest.approx(stream.level, abs=4)
    stream.live = False
    until(feed.device._stopped.is_set)
    with pytest.raises(PartFault):
        feed.capture(JobSetup())
    stream.live, stream.level = True, 90
    feed.maintain(JobSetup())
    assert feed.capture(JobSetup()).mean() == pytest.approx(90, abs=4)
    feed.close()


def test_an_h264_frame_was_exposed_after_the_trigger_on_a_pc_with_many_cores(monkeypatch):
    monkeypatch.setenv("OPENCV_FFMPEG_THREADS", "16")
    with rtsp_camera() as camera:
        feed = opened(kind="rtsp", url=camera.url, latency_ms=250, timeout_ms=30_000)
        feed.capture(JobSetup())
        for level in (60, 120, 180):
            camera.show(level)
            assert feed.capture(JobSetup()).mean() == pytest.approx(camera.level, abs=4)
        feed.close()


def test_a_frozen_camera_gives_errors_and_an_alarm_until_it_moves_again(start, stream):
    url = f"http://127.0.0.1:{stream.server_port}/"
    station = start(f'[camera]\nkind = "rtsp"\nurl = "{url}"\nlatency_ms = 150\ntimeout_ms = 30000\n')
    until(lambda: not station.feed.problem)
    assert [station.loop.trigger().record.fault == Fault.FROZEN for _ in range(3)] == [False, True, True]
    assert "frozen camera" in alarms_of(station)
    show(stream, 90)
    assert station.loop.trigger().record.fault != Fault.FROZEN
    assert "frozen camera" not in alarms_of(station)


def test_a_frozen_camera_raises_an_alarm_where_only_motion_would_trigger(start, stream, monkeypatch):
    monkeypatch.setattr("partsight.station.runtime.triggers._LONGEST_UNCHANGED", 0.1)
    url = f"http://127.0.0.1:{stream.server_port}/"
    station = start(f'[camera]\nkind = "rtsp"\nurl = "{url}"\nlatency_ms = 0\n[line]\ntrigger = "motion"\n')
    assert until(lambda: "frozen" in str(station.alarms.standing()))


def test_a_cameras_password_stays_out_of_logs_and_replies(start, capfd, caplog):
    station = start(f'[camera]\nkind = "rtsp"\nurl = "rtsp://me:hunter22@127.0.0.1:{free_port()}/s"\n')
    until(station.alarms.standing)
    said = [station.status(), station.loop.trigger(), station.audit.entries(), station.settings]
    assert "cannot be opened" in str(said) and "hunter22" not in f"{said}{capfd.readouterr()}{caplog.text}"


def test_a_basler_camera_follows_each_jobs_settings(tmp_path, monkeypatch):
    monkeypatch.setenv("PYLON_CAMEMU", "1")
    feed = opened(kind="basler", serial="0815-0000")
    camera = feed.device.camera
    whole, exposure = feed.capture(JobSetup()).shape, camera.ExposureTime.Value
    assert feed.capture(JobSetup(exposure_us=500, gain=2, region=(8, 4, 96, 64))).shape == (64, 96)
    assert (camera.ExposureTime.Value, round(camera.Gain.Value), camera.OffsetX.Value) == (500, 2, 8)
    assert feed.capture(JobSetup()).shape == whole and camera.ExposureTime.Value == exposure
    camera.StopGrabbing()
    (tmp_path / "part.png").write_bytes(encode_png(good()))
    camera.TestImageSelector.Value, camera.ImageFileMode.Value = "Off", "On"
    camera.ImageFilename.Value = str(tmp_path)
    assert np.array_equal(feed.capture(JobSetup(region=(0, 0, 96, 96))), good())
    feed.close()
    feed = opened(kind="basler", serial="0815-0000", strips=4)
    assert feed.capture(JobSetup(region=(0, 0, 128, 16))).shape == (64, 128)
    feed.close()


def test_opening_a_basler_camera_stops_its_automatics_and_leaves_other_triggers_alone(monkeypatch):
    """The emulator has no LineStart, so ExposureEnd stands in for an encoder's trigger."""
    monkeypatch.setenv("PYLON_CAMEMU", "1")
    feed = opened(kind="basler", serial="0815-0000")
    camera, device = feed.device.camera, feed.device
    camera.StopGrabbing()
    camera.ExposureAuto.Value = camera.GainAuto.Value = "Continuous"
    for camera.TriggerSelector.Value in ("ExposureEnd", "FrameBurstStart"):
        camera.TriggerMode.Value = "On"
    camera.Close()  # a new emulator would forget all this, so the same one is opened again
    monkeypatch.setattr(device, "connect", camera.Open)
    device.open()
    modes = [camera.TriggerMode.Value for camera.TriggerSelector.Value in ("ExposureEnd", "FrameBurstStart")]
    assert [*modes, camera.ExposureAuto.Value, camera.GainAuto.Value] == ["On", "Off", "Off", "Off"]
    feed.close()


@pytest.mark.parametrize("speed", [3, 20, 150])
def test_a_passing_part_triggers_once_when_it_is_wholly_in_view(speed):
    watch, random, chosen = MotionTrigger(), np.random.default_rng(0), []
    for left in [*range(-400, 700, speed)] * 2:
        frame = random.normal(40, 2, (240, 320)).astype(np.uint8)
        frame[80:160, max(left, 0) : max(left + 120, 0)] = 200
        if seen := watch.see({"main": frame}):
            chosen.append((seen["main"] == 200).sum())
    assert chosen == [80 * 120] * 2


def test_a_timer_triggers_by_itself(start):
    history = start('[camera]\nkind = "simulated"\n[line]\ntrigger = "timer"\ninterval_ms = 20\n').history
    assert until(lambda: [part for part in history.search() if part.verdict == "pass"])[0].source == "timer"
