"""The functions of Aravis 0.8 that the station calls. They go through ctypes, so nothing is compiled."""

import ctypes
import sys
from ctypes import POINTER, c_char_p, c_double, c_int, c_int64, c_size_t, c_uint, c_uint64, c_void_p
from functools import cache
from typing import Any

from partsight.station.faults import StationError

_ARAVIS = "aravis-0.8"
_FILE_NAMES = {"win32": "lib{}-0.dll", "darwin": "lib{}.0.dylib"}


class _GError(ctypes.Structure):
    _fields_ = (("domain", c_uint), ("code", c_int), ("message", c_char_p))


_ERROR = POINTER(POINTER(_GError))
_FEATURE = (c_void_p, c_char_p)
# The type of the result, and then those of the arguments.
_SIGNATURES: dict[str, tuple[Any, ...]] = {
    "g_object_unref": (None, c_void_p),
    "g_object_set": (None, c_void_p, c_char_p),  # and then pairs of a value and the next name, up to None
    "g_error_free": (None, c_void_p),
    "arv_update_device_list": (None,),
    "arv_get_n_devices": (c_uint,),
    "arv_get_device_id": (c_char_p, c_uint),
    "arv_get_device_serial_nbr": (c_char_p, c_uint),
    "arv_camera_new": (c_void_p, c_char_p, _ERROR),
    "arv_camera_set_range_check_policy": (None, c_void_p, c_int),
    "arv_camera_is_gv_device": (c_int, c_void_p),
    "arv_camera_get_device": (c_void_p, c_void_p),
    "arv_gv_device_is_controller": (c_int, c_void_p),
    "arv_camera_gv_set_stream_options": (None, c_void_p, c_int),
    "arv_camera_get_device_serial_number": (c_char_p, c_void_p, _ERROR),
    "arv_camera_is_feature_available": (c_int, *_FEATURE, _ERROR),
    "arv_camera_is_enumeration_entry_available": (c_int, *_FEATURE, c_char_p, _ERROR),
    "arv_camera_get_string": (c_char_p, *_FEATURE, _ERROR),
    "arv_camera_get_integer": (c_int64, *_FEATURE, _ERROR),
    "arv_camera_get_float": (c_double, *_FEATURE, _ERROR),
    "arv_camera_get_integer_bounds": (None, *_FEATURE, POINTER(c_int64), POINTER(c_int64), _ERROR),
    "arv_camera_get_float_bounds": (None, *_FEATURE, POINTER(c_double), POINTER(c_double), _ERROR),
    "arv_camera_get_integer_increment": (c_int64, *_FEATURE, _ERROR),
    "arv_camera_set_string": (None, *_FEATURE, c_char_p, _ERROR),
    "arv_camera_set_integer": (None, *_FEATURE, c_int64, _ERROR),
    "arv_camera_set_float": (None, *_FEATURE, c_double, _ERROR),
    "arv_camera_get_payload": (c_uint, c_void_p, _ERROR),
    "arv_camera_create_stream": (c_void_p, c_void_p, c_void_p, c_void_p, _ERROR),
    "arv_camera_start_acquisition": (None, c_void_p, _ERROR),
    "arv_camera_stop_acquisition": (None, c_void_p, _ERROR),
    "arv_camera_software_trigger": (None, c_void_p, _ERROR),
    "arv_stream_push_buffer": (None, c_void_p, c_void_p),
    "arv_stream_timeout_pop_buffer": (c_void_p, c_void_p, c_uint64),
    "arv_buffer_new_allocate": (c_void_p, c_size_t),
    "arv_buffer_get_status": (c_int, c_void_p),
    "arv_buffer_get_frame_id": (c_uint64, c_void_p),
    "arv_buffer_get_data": (c_void_p, c_void_p, POINTER(c_size_t)),
    "arv_buffer_get_image_width": (c_int, c_void_p),
    "arv_buffer_get_image_height": (c_int, c_void_p),
    "arv_buffer_get_image_padding": (None, c_void_p, POINTER(c_int), POINTER(c_int)),
}


@cache
def library(name: str = _ARAVIS) -> ctypes.CDLL:
    """Return Aravis or one of the GLib libraries under it, or raise with how to install it."""
    try:
        # On Windows, mode 0 lets the libraries be found on the PATH.
        return ctypes.CDLL(_FILE_NAMES.get(sys.platform, "lib{}.so.0").format(name), winmode=0)
    except OSError as error:
        raise StationError(
            "A genicam camera needs the Aravis 0.8 library. On Debian or Ubuntu, run: "
            f"sudo apt install libaravis-0.8-0 ({error})"
        ) from error


def call(name: str, *arguments: object) -> Any:
    """Call a function of the library, with text in and out as `str`. Raise the error that it reports."""
    function, error = _function(name), POINTER(_GError)()
    values = [argument.encode() if isinstance(argument, str) else argument for argument in arguments]
    result = function(*values, *[ctypes.byref(error)] * (_ERROR in function.argtypes))
    if error:
        message = error.contents.message.decode(errors="replace")
        call("g_error_free", error)
        raise StationError(message)
    return result.decode(errors="replace") if isinstance(result, bytes) else result


@cache
def _function(name: str) -> Any:
    holders = {"g_object": "gobject-2.0", "g_error_": "glib-2.0"}
    function = library(next((file for start, file in holders.items() if name.startswith(start)), _ARAVIS))[
        name
    ]
    function.restype, *function.argtypes = _SIGNATURES[name]
    return function
