"""A webcam's controls, against a stand-in that refuses what a UVC camera refuses."""

import cv2
import pytest
from station.fake_webcam import AUTOMATIC, MANUAL, FakeWebcam

from partsight.station.cameras import usb
from partsight.station.cameras.feed import Feed
from partsight.station.cameras.settings import JobSetup
from partsight.station.faults import PartFault


@pytest.fixture
def webcam(monkeypatch):
    monkeypatch.setattr(cv2, "VideoCapture", webcam := FakeWebcam())
    monkeypatch.setattr(usb, "_SETTLING", 0)
    monkeypatch.setattr(usb, "_ON_WINDOWS", False)
    yield webcam
    webcam.plugged_in = False


def opened(setup=None, **keys):
    (feed := Feed.of({"main": usb.UsbSettings(timeout_ms=60_000, **keys)})).maintain(setup or JobSetup())
    return feed


def exposure(webcam):
    controls = (cv2.CAP_PROP_AUTO_EXPOSURE, cv2.CAP_PROP_EXPOSURE, cv2.CAP_PROP_GAIN)
    return [webcam.controls[control] for control in controls]


@pytest.mark.parametrize("mode", [AUTOMATIC, MANUAL])
def test_a_job_without_an_exposure_gets_the_camera_as_it_was_found(webcam, mode):
    webcam.controls[cv2.CAP_PROP_AUTO_EXPOSURE] = mode
    feed = opened(JobSetup(exposure_us=800, gain=9))
    assert exposure(webcam) == [MANUAL, 8, 9]
    feed.capture(JobSetup(gain=2))
    assert exposure(webcam) == [mode, 156, 2]
    feed.capture(JobSetup(exposure_us=500))
    assert exposure(webcam) == [MANUAL, 5, 4] and webcam.openings == 1
    feed.close()
    assert exposure(webcam) == [mode, 156, 4]


def test_a_refused_control_does_not_outlast_its_job(webcam):
    del webcam.controls[cv2.CAP_PROP_GAIN]
    with pytest.raises(PartFault, match="refuses"):
        (feed := opened()).maintain(JobSetup(exposure_us=800, gain=9))
    feed.maintain(JobSetup())
    assert feed.capture(JobSetup()).any() and webcam.controls[cv2.CAP_PROP_AUTO_EXPOSURE] == AUTOMATIC


def test_the_size_is_the_one_asked_for_or_a_fault(webcam):
    feed = opened(width=1280, height=720)
    assert feed.capture(JobSetup()).shape == (720, 1280)
    feed.close()
    with pytest.raises(PartFault, match="no size 1920×1080; the nearest is 1280×720"):
        opened(width=1920, height=1080)


@pytest.mark.parametrize(
    ("keys", "held"), [({}, [30, 4600]), ({"focus": 5, "white_balance_k": 3000}, [5, 3000])]
)
def test_focus_and_white_balance_stand_still(webcam, keys, held):
    opened(**keys).close()
    controls = (cv2.CAP_PROP_AUTOFOCUS, cv2.CAP_PROP_AUTO_WB, cv2.CAP_PROP_FOCUS, cv2.CAP_PROP_WB_TEMPERATURE)
    assert [webcam.controls[control] for control in controls] == [0, 0, *held]
