"""Checks of the PC itself: the weights, the disk and the clock."""

import ctypes
import os
import shutil
import statistics
import sys
import tempfile
import time
import timeit
from collections.abc import Iterator
from pathlib import Path

from partsight.errors import WeightsError
from partsight.permissions import is_writable
from partsight.sense.backbones.weights import FOLDER_VARIABLE, PINS, path_on_this_pc, read_weights
from partsight.station.doctor.diagnosis import Diagnosis
from partsight.station.history.images import SPARE_BYTES
from partsight.station.history.records import iso_time
from partsight.station.settings import StationSettings

_CLOCK_SLACK = 300  # seconds
_TIME_ERROR = 5  # what adjtimex(2) returns while no time service steers the clock
_SET_THE_CLOCK = "Set the date and time, and point the PC at the plant's time server (NTP)."


def check_weights() -> Iterator[Diagnosis]:
    """Check the hash of each network's weights, without a download."""
    for name in PINS:
        if not (path := path_on_this_pc(name)):
            remedy = f"Run `partsight weights FOLDER`, and set {FOLDER_VARIABLE} to that folder."
            yield Diagnosis("warning", "weights", f"A job that needs {name} must download it", remedy)
            continue
        try:
            read_weights(name)
            yield Diagnosis("ok", "weights", f"{name} is intact in {path.parent}")
        except WeightsError as error:
            yield Diagnosis("problem", "weights", f"{name} cannot be used", str(error))


def check_disk(settings: StationSettings) -> Iterator[Diagnosis]:
    """Check that the station can write its folders, and has room for the images that it may yet keep."""
    data, jobs = nearest_existing(settings.data), nearest_existing(settings.jobs)
    if not (data.is_dir() and is_writable(data)):
        remedy = "Let this user write there, or set `data` to a folder on a local disk."
        yield Diagnosis("problem", "disk", f"The history cannot be written in {data}", remedy)
        return
    if not is_writable(jobs):
        remedy = "Let this user write there, if the station is to take lessons."
        yield Diagnosis("warning", "disk", f"The jobs in {jobs} are read-only", remedy)
    free, kept = shutil.disk_usage(data).free, sum(file.stat().st_size for file in data.glob("images.sqlite"))
    wanted = SPARE_BYTES + max(0, settings.history.images_mb * 1e6 - kept)
    text = f"{free / 1e6:,.0f} MB are free for {settings.data}"
    if free < wanted:
        remedy = f"Free {(wanted - free) / 1e6:,.0f} MB, or lower `images_mb` under [history]."
        yield Diagnosis("problem" if free < SPARE_BYTES else "warning", "disk", text, remedy)
    else:
        yield Diagnosis("ok", "disk", text)


def nearest_existing(folder: Path) -> Path:
    """Return the folder, or the one in which the station would create it."""
    return next(filter(os.path.exists, (folder, *folder.parents)), folder)


def commit_ms(folder: Path) -> float:
    """Return how long a small write takes to reach the disk. Each result waits for one."""
    with tempfile.TemporaryFile(dir=folder, buffering=0) as file:

        def commit() -> None:
            file.write(bytes(4096))
            os.fsync(file.fileno())

        return 1000 * statistics.median(timeit.repeat(commit, number=1, repeat=5))


def check_clock(last_recorded: float) -> Diagnosis:
    """Compare the clock with the time of the station's last record. No time server is asked."""
    text = f"It is {iso_time(now := time.time())}"
    if now < last_recorded - _CLOCK_SLACK:
        text += f", but the station has a record from {iso_time(last_recorded)}"
        return Diagnosis("warning", "clock", text, _SET_THE_CLOCK)
    if sys.platform == "linux" and _is_unsynchronised():
        return Diagnosis("warning", "clock", f"{text}, but no time server keeps it right", _SET_THE_CLOCK)
    return Diagnosis("ok", "clock", text)


def _is_unsynchronised() -> bool:
    # A request of all zeros only reads.
    return ctypes.CDLL(None).adjtimex(ctypes.create_string_buffer(1024)) == _TIME_ERROR
