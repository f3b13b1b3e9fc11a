"""A folder that a smart camera drops its images into. It is polled, as network shares send no events."""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from partsight.errors import ImageError, PartsightError
from partsight.images import page_numbers, read_bytes, read_image
from partsight.jobs.folders import find_images
from partsight.station.faults import Fault, PartFault
from partsight.station.settings import CameraSettings
from partsight.station.text import storable


@dataclass(frozen=True)
class Arrival:
    name: str
    stamp: str  # differs when a camera writes the same name again
    noticed: float  # by the monotonic clock
    was_waiting: bool  # it came while nobody watched, so its age is unknown
    data: bytes
    problem: str


class WatchedFolder:
    def __init__(self, settings: CameraSettings, has_seen: Callable[[str], bool]) -> None:
        assert settings.path
        self._folder, self._has_seen = settings.path, has_seen
        self._settle, self._patience = settings.settle_ms / 1000, settings.timeout_ms / 1000
        self._done: set[str] = set()
        self._noticed: dict[str, float] = {}
        self._waiting: set[str] | None = None
        self.problem = ""
        self.scan_seconds = 0.0

    def arrivals(self) -> Iterator[Arrival]:
        """New files that are whole, oldest first. One that stays unreadable comes with its problem."""
        began = time.monotonic()
        files = self._scan()
        self._done = {stamp for stamp in files if stamp in self._done or self._has_seen(stamp)}
        self._noticed = {stamp: self._noticed.get(stamp, began) for stamp in files if stamp not in self._done}
        if self._waiting is None:
            self._waiting = set(self._noticed)
        self.scan_seconds = time.monotonic() - began
        for stamp, noticed in self._noticed.items():
            if began - noticed < self._settle:
                return  # later files wait too, so that results keep the order of the parts
            path = files[stamp]
            data, problem = _read_whole(path)
            with suppress(OSError):
                if self._stamp(path)[1] != stamp:
                    return
            if problem and began - noticed < self._patience:
                return
            yield Arrival(self._name(path), stamp, noticed, stamp in self._waiting, data, problem)
            self._done.add(stamp)

    def _scan(self) -> dict[str, Path]:
        found = []
        try:
            for path in find_images([self._folder]):
                with suppress(FileNotFoundError):  # renamed from its temporary name
                    found.append((*self._stamp(path), path))
        except (PartsightError, OSError) as error:
            self.problem, self._waiting = f"the watched folder cannot be read: {error}", None
            raise PartFault(Fault.CAMERA, self.problem) from error
        self.problem = ""
        return {stamp: path for _, stamp, path in sorted(found)}

    def _name(self, path: Path) -> str:
        return storable(path.relative_to(self._folder).as_posix())

    def _stamp(self, path: Path) -> tuple[int, str]:
        status = path.stat()
        return status.st_mtime_ns, f"{self._name(path)}|{status.st_size}|{status.st_mtime_ns}"


def _read_whole(path: Path) -> tuple[bytes, str]:
    data = b""
    try:
        data = read_bytes(path)
        read_image(data, page_numbers(data)[-1])
    except ImageError as error:
        return data, str(error)
    return data, ""
