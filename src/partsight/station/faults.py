"""What can go wrong at a station, as exceptions for people and as codes for a PLC."""

import errno
import sqlite3
from enum import IntEnum

from partsight.errors import PartsightError


class StationError(PartsightError):
    """A station that cannot start, or cannot do as asked."""


class Forbidden(StationError):
    """This person may not do that."""


class NotFound(StationError):
    """There is no such part, job or account."""


class StorageError(StationError):
    """The station's own files cannot be read or written."""


def is_disk_failure(error: BaseException | None) -> bool:
    """Return whether a full or failing disk lies behind an error, of the station or of a job."""
    if isinstance(error, sqlite3.Error):
        return getattr(error, "sqlite_errorcode", 0) & 0xFF in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR)
    if isinstance(error, OSError):
        return error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EROFS)
    return isinstance(error, StorageError) or bool(error and is_disk_failure(error.__cause__))


class Fault(IntEnum):
    """Why a part got the verdict `error`. PLC programs hold these numbers, so they never change."""

    NONE = 0
    NO_JOB = 1
    NOT_RELEASED = 2
    CHANGING_JOB = 3
    JOB_CHANGE_FAILED = 4
    CAMERA = 5
    OVERRUN = 6
    LATE = 7
    BAD_FRAME = 8
    INSPECTION = 9
    DISK = 10
    PLC_SILENT = 11
    SEARCH = 12
    STOPPING = 13
    WRONG_TRIGGER = 14
    FROZEN = 15
    LOST = 16

    @property
    def text(self) -> str:
        """The fault in words."""
        return _TEXTS[self]


_TEXTS = {
    Fault.NONE: "",
    Fault.NO_JOB: "no job is active",
    Fault.NOT_RELEASED: "the job is not released",
    Fault.CHANGING_JOB: "the job is being changed",
    Fault.JOB_CHANGE_FAILED: "the job that the PLC asked for could not be loaded",
    Fault.CAMERA: "the camera gives no frames",
    Fault.OVERRUN: "parts came faster than they could be handled",
    Fault.LATE: "the result was late",
    Fault.BAD_FRAME: "the frame is dark or blurred",
    Fault.INSPECTION: "the image could not be inspected",
    Fault.DISK: "the history cannot be written",
    Fault.PLC_SILENT: "the PLC has not been heard from",
    Fault.SEARCH: "the part could not be turned into place",
    Fault.STOPPING: "the station is stopping",
    Fault.WRONG_TRIGGER: "the station does not take its triggers from the PLC",
    Fault.FROZEN: "the camera is frozen: it gave the same image twice running",
    Fault.LOST: "a file or frame was lost, or could not be matched to its part",
}


class PartFault(StationError):
    """Ends the inspection of one part with the verdict `error`."""

    def __init__(self, fault: Fault, reason: str = "") -> None:
        super().__init__(reason or fault.text)
        self.fault = fault
