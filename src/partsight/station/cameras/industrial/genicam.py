"""GigE Vision and USB3 Vision cameras of any make, through Aravis."""

import ctypes
import re
import threading

import cv2
import numpy as np

from partsight.station.cameras.industrial.aravis import call, library
from partsight.station.cameras.industrial.camera import IndustrialCamera
from partsight.station.cameras.industrial.settings import GenicamSettings
from partsight.station.faults import StationError

_BUFFERS = 10
_RETENTION_US = 1_000_000  # how long a frame waits for its next packet
_CHECK_RANGES, _NO_PACKET_SOCKET, _FITS_A_FRAME, _SUCCESS = 1, 1, 1, 0  # values of Aravis's enums
_FLOATS = ("ExposureTime", "ExposureTimeAbs", "Gain")
_FORMATS = re.compile(
    r"(?P<layout>Mono|Bayer(?:RG|GR|GB|BG))(?P<bits>8|10|12|14|16)|(?P<order>RGB|BGR)8(?:Packed)?"
)
# OpenCV's two-letter names start at the second row and column; its four-letter ones start as GenICam's do.
_CONVERSIONS = {
    "BayerRG": cv2.COLOR_BayerRGGB2RGB,
    "BayerGR": cv2.COLOR_BayerGRBG2RGB,
    "BayerGB": cv2.COLOR_BayerGBRG2RGB,
    "BayerBG": cv2.COLOR_BayerBGGR2RGB,
    "BGR": cv2.COLOR_BGR2RGB,
}
_discovery = threading.Lock()  # Aravis has one list of devices for the whole process


class GenicamCamera(IndustrialCamera):
    """It is found by its `address`, or else by a search of USB and of every network."""

    def __init__(self, settings: GenicamSettings) -> None:
        super().__init__(settings)
        library()  # so that a station without it says so at its start
        self._address, self._format, self._is_gige = settings.address, "", False
        self._camera: int | None = None
        self._stream: int | None = None

    def connect(self) -> None:
        with _discovery:
            self._camera = call("arv_camera_new", self._address or self._discover())
        if not self._camera:
            raise StationError("it does not answer")
        if self._address and self._settings.serial:
            self.choose([call("arv_camera_get_device_serial_number", self._camera)])
        call("arv_camera_set_range_check_policy", self._camera, _CHECK_RANGES)
        self._is_gige = call("arv_camera_is_gv_device", self._camera)
        if self._is_gige:  # so that it runs the same with and without root
            call("arv_camera_gv_set_stream_options", self._camera, _NO_PACKET_SOCKET)
        self._format = call("arv_camera_get_string", self._camera, "PixelFormat")
        if not _FORMATS.fullmatch(self._format):
            raise StationError(
                f"set its PixelFormat to unpacked Mono, Bayer, RGB8 or BGR8, not {self._format}"
            )

    def disconnect(self) -> None:
        handles, self._stream, self._camera = (self._stream, self._camera), None, None
        for handle in filter(None, handles):
            call("g_object_unref", handle)

    def check(self) -> None:
        self.number("Width")  # Aravis caches no register, so this asks the camera
        if self._is_gige and not call(
            "arv_gv_device_is_controller", call("arv_camera_get_device", self._camera)
        ):
            raise StationError("it has been restarted, or another program controls it")

    def has(self, feature: str, choice: str | None = None) -> bool:
        if not call("arv_camera_is_feature_available", self._camera, feature):
            return False
        return not choice or bool(
            call("arv_camera_is_enumeration_entry_available", self._camera, feature, choice)
        )

    def number(self, feature: str) -> float:
        return call(f"arv_camera_get_{'float' if feature in _FLOATS else 'integer'}", self._camera, feature)

    def bounds(self, feature: str) -> tuple[float, float, int]:
        kind, number = ("float", ctypes.c_double) if feature in _FLOATS else ("integer", ctypes.c_int64)
        call(f"arv_camera_get_{kind}_bounds", self._camera, feature, low := number(), high := number())
        step = 1 if kind == "float" else call("arv_camera_get_integer_increment", self._camera, feature)
        return low.value, high.value, step

    def write(self, feature: str, value: str | float) -> None:
        kind = "string" if isinstance(value, str) else "float" if feature in _FLOATS else "integer"
        call(f"arv_camera_set_{kind}", self._camera, feature, value)

    def start(self) -> None:
        self._stream = call("arv_camera_create_stream", self._camera, None, None)
        if self._is_gige:  # or a busy PC loses packets of large frames
            options = "socket-buffer", _FITS_A_FRAME, "frame-retention", _RETENTION_US
            call("g_object_set", self._stream, *options, None)
        size = call("arv_camera_get_payload", self._camera)
        for _ in range(_BUFFERS):
            call("arv_stream_push_buffer", self._stream, call("arv_buffer_new_allocate", size))
        call("arv_camera_start_acquisition", self._camera)

    def stop(self) -> None:
        call("arv_camera_stop_acquisition", self._camera)  # also that of a process that was killed
        if stream := self._stream:
            self._stream = None
            call("g_object_unref", stream)

    def fire(self) -> None:
        call("arv_camera_software_trigger", self._camera)

    def receive(self, timeout: float) -> tuple[int, np.ndarray | None] | None:
        if not (buffer := call("arv_stream_timeout_pop_buffer", self._stream, round(timeout * 1e6))):
            return None
        try:
            is_whole = call("arv_buffer_get_status", buffer) == _SUCCESS
            return call("arv_buffer_get_frame_id", buffer), self._pixels(buffer) if is_whole else None
        finally:
            call("arv_stream_push_buffer", self._stream, buffer)

    def _discover(self) -> str:
        call("arv_update_device_list")
        serials = [call("arv_get_device_serial_nbr", index) for index in range(call("arv_get_n_devices"))]
        return call("arv_get_device_id", self.choose(serials))

    def _pixels(self, buffer: int) -> np.ndarray:
        size, padding = ctypes.c_size_t(), ctypes.c_int()
        data = ctypes.string_at(call("arv_buffer_get_data", buffer, size), size.value)
        call("arv_buffer_get_image_padding", buffer, padding, ctypes.c_int())
        width, height = (
            call("arv_buffer_get_image_width", buffer),
            call("arv_buffer_get_image_height", buffer),
        )
        return decode_pixels(data, self._format, width, height, padding.value)


def decode_pixels(data: bytes, pixel_format: str, width: int, height: int, padding: int = 0) -> np.ndarray:
    """Return a frame as grey or RGB. `padding` is the number of bytes after each row."""
    parsed = _FORMATS.fullmatch(pixel_format)
    assert parsed
    depth, channels = (
        np.dtype(np.uint8 if parsed["bits"] in ("8", None) else "<u2"),
        3 if parsed["order"] else 1,
    )
    row = width * channels * depth.itemsize
    rows = np.frombuffer(data, np.uint8, height * (row + padding)).reshape(height, -1)[:, :row].copy()
    pixels = rows.view(depth).reshape((height, width, 3) if parsed["order"] else (height, width))
    conversion = _CONVERSIONS.get(parsed["layout"] or parsed["order"])
    return pixels if conversion is None else cv2.cvtColor(pixels, conversion)
