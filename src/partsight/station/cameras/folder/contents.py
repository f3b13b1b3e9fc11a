"""What a file holds at one moment, and whether that is a whole image."""

import hashlib
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from partsight.errors import ImageError
from partsight.images import page_numbers, read_bytes, read_image
from partsight.station.history.files import SeenFile, Stamp

_HEADER = 64  # bytes that a writer may fill in last
_PADDING = 64  # a longer run of zeros at the end may be space that is yet to be written
_HOLE = bytes(512)
_PNG, _JPEG, _JPEG_SCAN, _JPEG_END = b"\x89PNG", b"\xff\xd8", b"\xff\xda", b"\xff\xd9"


@dataclass(frozen=True)
class Contents:
    """The bytes of a file, and the stamp that it had while they were read."""

    stamp: Stamp
    data: bytes
    length: int  # without the zeros at its end
    digest: str
    problem: str  # why it is no whole image
    ctime_ns: int  # unlike the time in the stamp, a writer cannot set it back

    @classmethod
    def read(cls, path: Path, stamp: Stamp) -> "Contents | None":
        """Return what the file holds, or None if it has changed since it had this stamp."""
        data, problem = b"", ""
        try:
            data = read_bytes(path)
        except ImageError as error:
            problem = str(error)
        try:
            status = path.stat()
        except OSError:
            return None
        if (status.st_size, status.st_mtime_ns) != stamp:
            return None
        length = len(data.rstrip(b"\0"))
        problem = problem or _problem_with(data, length)
        return cls(stamp, data, length, _digest(data, length), problem, status.st_ctime_ns)

    @property
    def zeros(self) -> int:
        """Return how many bytes at the end may be preallocated space."""
        count = len(self.data) - self.length
        return 0 if count < _PADDING or self.data.startswith((_PNG, _JPEG)) else count

    @property
    def is_finished(self) -> bool:
        """Return whether the format itself shows that the writer has done."""
        if self.data.startswith(_JPEG):
            scan = self.data.rfind(_JPEG_SCAN)
            return (
                self.data.endswith(_JPEG_END, 0, self.length) and self.data.find(_HOLE, scan, self.length) < 0
            )
        return self.data.startswith(_PNG)

    @property
    def may_gain_pages(self) -> bool:
        """Whether it is a TIFF, which can be whole and still grow."""
        return self.data.startswith((b"II", b"MM"))

    def begins_with(self, earlier: "SeenFile | Contents") -> bool:
        """Return whether the file has only been added to since it held `earlier`."""
        return self.length >= earlier.length and _digest(self.data, earlier.length) == earlier.digest


def stamp_of(path: Path) -> Stamp | None:
    """Return a file's size and the time of its last write, or None if it is not there."""
    with suppress(OSError):
        status = path.stat()
        return status.st_size, status.st_mtime_ns
    return None


def _digest(data: bytes, length: int) -> str:
    return hashlib.sha256(memoryview(data)[_HEADER:length]).hexdigest()[:32]


def _problem_with(data: bytes, length: int) -> str:
    # A decoder takes the zeros of a preallocated JPEG for picture.
    if data.startswith(_JPEG) and length < len(data) and data.rfind(_JPEG_END) < data.rfind(_JPEG_SCAN):
        return "the image is truncated"
    try:
        read_image(data, page_numbers(data)[-1])
    except ImageError as error:
        return str(error)
    return ""
