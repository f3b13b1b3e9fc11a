"""Images as they reached the station: a file's bytes or a camera's pixels, alone or one for each view."""

import json
from typing import Any

import numpy as np

from partsight.images import encode_png
from partsight.station.faults import NotFound

Frame = bytes | np.ndarray
Frames = Frame | dict[str, Any]  # one frame, or a `Frame` for each view by its name


def as_file(frame: Frame) -> bytes:
    """Return a frame as a file. It is lossless, so that a kept image scores as the live one did."""
    return encode_png(frame) if isinstance(frame, np.ndarray) else frame


def size_of(frames: Frames | None) -> int:
    """Return how many bytes of memory the frames take."""
    if isinstance(frames, dict):
        return sum(map(size_of, frames.values()))
    return frames.nbytes if isinstance(frames, np.ndarray) else len(frames or b"")


def frame_of(frames: Frames, view: str | None = None) -> Frame:
    """Return the frame of one view, by default the first. A single frame without a name serves any view."""
    if not isinstance(frames, dict):
        return frames
    for name, frame in frames.items():
        if view is None or view.casefold() == name.casefold():
            return frame
    raise NotFound(f"There is no image of the view {view!r}.")


def pack(frames: Frames) -> tuple[bytes, str | None]:
    """Return the frames' files joined together, and for named views their lengths as JSON."""
    if not isinstance(frames, dict):
        return as_file(frames), None
    files = {view: as_file(frame) for view, frame in frames.items()}
    return b"".join(files.values()), json.dumps({view: len(file) for view, file in files.items()})


def unpack(data: bytes, lengths: str | None) -> Frames:
    """Return the files that `pack` joined."""
    if lengths is None:
        return data
    files: dict[str, Frame] = {}
    start = 0
    for view, length in json.loads(lengths).items():
        files[view], start = data[start : start + length], start + length
    return files
