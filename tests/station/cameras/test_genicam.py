"""The genicam camera against Aravis's fake GigE camera, in a network namespace that has only loopback."""

import ctypes
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from station import fake_gige as registers
from station.fake_gige import IS_ISOLATED, SERIAL, fake_gige
from station.station_kit import bad, good, until

from partsight.station.cameras.feed import Feed
from partsight.station.cameras.industrial.aravis import library
from partsight.station.cameras.industrial.genicam import decode_pixels
from partsight.station.cameras.industrial.settings import GenicamSettings
from partsight.station.cameras.settings import JobSetup
from partsight.station.faults import Fault, PartFault, StationError

TESTS = Path(__file__).parents[2]


def test_all_of_it_in_a_network_namespace(program):
    isolated = [
        program("unshare"),
        "--map-root-user",
        "--net",
        "sh",
        "-c",
        '"$0" link set lo up && exec "$@"',
    ]
    isolated.append(program("ip"))
    try:
        library()
        subprocess.run([*isolated, "true"], check=True)
    except (StationError, subprocess.CalledProcessError) as error:
        assert not os.environ.get("CI"), error
        pytest.skip(str(error))
    files = [f"{__file__}::InNamespace", TESTS / "conformance" / "test_cameras.py"]
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "-o",
        "python_classes=InNamespace",
        "-p",
        "no:cacheprovider",
    ]
    environment = os.environ | {"TEST_IN_NETWORK_NAMESPACE": "1", "PYTEST_ADDOPTS": ""}
    done = subprocess.run([*isolated, *command, *files], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize(
    ("pixel_format", "cell"),
    [("BayerRG8", "RGGB"), ("BayerGR8", "GRBG"), ("BayerGB12", "GBRG"), ("BayerBG8", "BGGR")],
)
def test_a_bayer_mosaic_keeps_its_colours(pixel_format, cell):
    levels = {"R": 200, "G": 100, "B": 30}
    mosaic = np.array([levels[colour] for colour in cell], "<u2" if "12" in pixel_format else "u1")
    pixels = decode_pixels(np.tile(mosaic.reshape(2, 2), (4, 4)).tobytes(), pixel_format, 8, 8)
    assert pixels[4, 4].tolist() == [200, 100, 30]


def test_padded_rows_and_bgr_are_decoded():
    assert decode_pixels(bytes([1, 2, 3, 0, 4, 5, 6, 0]), "BGR8", 1, 2, 1).tolist() == [
        [[3, 2, 1]],
        [[6, 5, 4]],
    ]
    assert decode_pixels(bytes([1, 2, 3, 4]), "Mono12", 2, 1).tolist() == [[513, 1027]]


class InNamespace:
    """Only the test above collects these."""

    @pytest.fixture
    def fake(self):
        assert IS_ISOLATED
        with fake_gige() as fake:
            yield fake

    @pytest.fixture
    def feed(self, fake):
        yield (feed := Feed.of({"main": GenicamSettings(address="127.0.0.1", timeout_ms=60_000)}))
        feed.close()

    def test_it_is_found_by_its_serial(self, fake):
        feed = Feed.of({"main": GenicamSettings(serial="other")})
        until(lambda: not is_open(feed) and f"found {SERIAL}" in feed.problem)
        feed = Feed.of({"main": GenicamSettings(serial=SERIAL)})
        until(lambda: is_open(feed))  # a search waits only a second for answers
        feed.close()

    def test_it_follows_each_jobs_settings_with_automatic_gain_off(self, fake, feed):
        fake[registers.GAIN_AUTO], fake.frame, exposure = 2, good(), fake[registers.EXPOSURE]
        feed.maintain(setup := JobSetup(exposure_us=500, gain=3))
        assert np.array_equal(feed.capture(setup), good())
        assert [fake[registers.EXPOSURE], fake[registers.GAIN], fake[registers.GAIN_AUTO]] == [500, 3, 1]
        feed.close()
        assert [fake[registers.EXPOSURE], fake[registers.GAIN]] == [exposure, 0]

    def test_a_frame_that_nobody_asked_for_is_not_the_next_parts(self, fake, feed):
        feed.maintain(JobSetup())
        fake.pulse()
        waiting = ctypes.c_int()
        count = library().arv_stream_get_n_buffers
        until(
            lambda: (count(ctypes.c_void_p(feed.device._stream), None, ctypes.byref(waiting)), waiting.value)[
                1
            ]
        )
        fake.frame = good()
        assert np.array_equal(feed.capture(JobSetup()), good())

    def test_it_comes_back_after_it_was_unplugged(self, fake, feed):
        feed.maintain(JobSetup())
        fake.unplug()
        fake.plug_in()  # having forgotten its settings and who controls it
        until(lambda: not is_open(feed))
        until(lambda: is_open(feed))
        assert feed.capture(JobSetup()).shape == (96, 96)

    def test_a_dropped_frame_of_a_hardware_trigger_is_an_error_in_its_own_place(self, fake, start):
        station = start('[camera]\nkind = "genicam"\naddress = "127.0.0.1"\ntrigger_input = "Line0"\n')
        until(lambda: station.status().ready)
        assert (fake[registers.TRIGGER_MODE], fake[registers.TRIGGER_SOURCE]) == (1, 0)
        for number, (fake.frame, is_lost) in enumerate(
            [(good(1), 0), (good(2), 1), (bad(), 0), (good(3), 0)], 1
        ):
            fake.lose_packets(is_lost)
            fake.pulse()
            until(lambda number=number: fake.sent == number)
            if is_lost:
                station.feed.maintain(station.loop.setup)  # the fake answers once it has "sent" the frame
            else:
                until(lambda number=number: station.history.last_id() == number)
        found = sorted((record.number, record.verdict, record.fault) for record in station.history.search())
        assert found == [(1, "pass", 0), (2, "error", Fault.LOST), (3, "fail", 0), (4, "pass", 0)]


def is_open(feed):
    try:
        feed.maintain(JobSetup())
    except PartFault:
        return False
    return True
