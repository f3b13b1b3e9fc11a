"""Aravis's fake GigE Vision camera. Discovery broadcasts, so it runs only where there is just loopback."""

import ctypes
import os
import socket
from contextlib import contextmanager
from ctypes import c_uint32, c_void_p

import numpy as np
import psutil

from partsight.station.cameras.industrial.aravis import call, library

IS_ISOLATED = bool(os.environ.get("TEST_IN_NETWORK_NAMESPACE"))
SERIAL = "FAKE1"
# Registers, from arvfakecamera.h.
WIDTH, HEIGHT, GAIN, GAIN_AUTO, EXPOSURE, PIXEL_FORMAT = 0x100, 0x104, 0x110, 0x114, 0x120, 0x128
TRIGGER_MODE, TRIGGER_SOURCE, TRIGGER_SOFTWARE = 0x300, 0x304, 0x30C
_FILL = ctypes.CFUNCTYPE(None, c_void_p, c_void_p, c_uint32, c_uint32, c_uint32)


def _pointer(function, *arguments):
    (function := library()[function]).restype = c_void_p
    return c_void_p(function(*arguments))


class FakeGige:
    """It sends `frame`, cut to the size that is set."""

    def __init__(self):
        self.frame, self.sent, self._fill = np.full((96, 96), 20, np.uint8), 0, _FILL(self._fill_buffer)
        self.plug_in()

    def plug_in(self):
        self._server = _pointer("arv_gv_fake_camera_new", b"127.0.0.1", SERIAL.encode())
        assert library().arv_gv_fake_camera_is_running(self._server)
        self._camera = _pointer("arv_gv_fake_camera_get_fake_camera", self._server)
        library().arv_fake_camera_set_fill_pattern(self._camera, self._fill, None)
        self[WIDTH] = self[HEIGHT] = 96

    def unplug(self):
        if server := self._server:
            self._server = None
            call("g_object_unref", server)

    def lose_packets(self, share):
        call("g_object_set", self._server, "gvsp-lost-ratio", ctypes.c_double(share), None)

    def pulse(self):
        """The fake has no input lines, so its software trigger is used behind the station's back."""
        self[TRIGGER_SOURCE] = self[TRIGGER_SOFTWARE] = 1

    def __getitem__(self, register):
        library().arv_fake_camera_read_register(self._camera, register, ctypes.byref(value := c_uint32()))
        return value.value

    def __setitem__(self, register, value):
        library().arv_fake_camera_write_register(self._camera, register, value)

    def _fill_buffer(self, buffer, *_):
        data = self.frame[: self[HEIGHT], : self[WIDTH]].tobytes()
        ctypes.memmove(call("arv_buffer_get_data", buffer, None), data, len(data))
        self.sent += 1


@contextmanager
def fake_gige():
    addresses = [address for own in psutil.net_if_addrs().values() for address in own]
    assert [address.address for address in addresses if address.family == socket.AF_INET] == ["127.0.0.1"]
    camera = FakeGige()
    try:
        yield camera
    finally:
        camera.unplug()
