"""The camera and the stage that `collect` and `align` are given on the command line."""

import re
import shlex
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import typer
from pydantic import ValidationError

from partsight.devices import Camera, Stage
from partsight.result import MAIN_VIEW
from partsight.simulator.samples import STAGED, staged_line
from partsight.station.cameras.feed import Feed
from partsight.station.cameras.kinds import camera_settings
from partsight.station.cameras.settings import CameraSettings, JobSetup
from partsight.station.cameras.simulated import SimulatedSettings
from partsight.station.faults import StationError
from partsight.station.jobs.folders import read_setup
from partsight.station.settings import StationSettings, read_table

_SLOT = "{degrees}"
_CAMERAS = (
    "usb[:INDEX], basler[:SERIAL], genicam[:SERIAL], rtsp://ADDRESS, STATION.toml[:VIEW] or simulated:PART"
)
_DETAIL_KEYS = {"usb": "index", "basler": "serial", "genicam": "serial"}  # any kind can come by STATION.toml


class CommandStage:
    """A user's program. It is given the degrees, and exits with 0 once the part is at rest."""

    def __init__(self, command: str, timeout: float) -> None:
        words = shlex.shlex(command, posix=True)
        words.whitespace_split, words.commenters, words.escape = True, "", ""  # Windows paths keep their \
        try:
            self._words = list(words)
        except ValueError as error:
            raise StationError("The stage's command has an unclosed quote.") from error
        if not self._words:
            raise StationError("The stage's command is empty.")
        self._words += [] if _SLOT in command else [_SLOT]
        self._timeout = timeout

    def turn(self, degrees: float) -> None:
        words = [word.replace(_SLOT, f"{degrees:.3f}") for word in self._words]
        try:
            done = subprocess.run(words, stdin=subprocess.DEVNULL, capture_output=True, timeout=self._timeout)
        except subprocess.TimeoutExpired:
            raise StationError(f"The stage had not finished after {self._timeout:g} s.") from None
        except OSError as error:
            raise StationError(
                f"The stage's command {words[0]!r} cannot be run: {error.strerror}."
            ) from error
        if done.returncode:
            said = (done.stderr or done.stdout).decode(errors="replace").strip()
            raise StationError(f"The stage's command exited with {done.returncode}. {said[-500:]}".strip())


class HandStage:
    """A person, who is asked on the terminal to turn the part."""

    def turn(self, degrees: float) -> None:
        way = "anticlockwise" if degrees > 0 else "clockwise"
        typer.echo(
            f"Turn the part {abs(degrees):.1f}° {way}, as the camera sees it, and press Enter.", err=True
        )
        try:
            input()
        except EOFError:
            raise StationError("Nobody is there to turn the part; give a --stage command.") from None


class _FeedCamera:
    def __init__(self, feed: Feed, setup: JobSetup) -> None:
        self._feed, self._setup = feed, setup

    def capture(self) -> np.ndarray:
        return self._feed.capture(self._setup)


def setup_of(job: Path | None) -> JobSetup:
    """Return the exposure and region that a station would use for this job."""
    return read_setup(job) if job else JobSetup()


@contextmanager
def open_rig(
    camera: str, command: str | None, timeout: float, setup: JobSetup, seed: int, angle: float | None
) -> Iterator[tuple[Camera, Stage]]:
    """Yield the camera and the stage. `seed` and `angle` choose a simulated piece, and how it lies."""
    kind, _, part = camera.partition(":")
    if kind == "simulated":
        if part not in STAGED:
            raise StationError(
                "A simulated camera shows plate, ring, ring-arc, ground or block-a/face-1 etc."
            )
        if command is not None:
            raise StationError("The simulated line has its own stage; leave out --stage.")
        line = staged_line(part, seed, angle)
        yield line, line
        return
    stage = HandStage() if command is None else CommandStage(command, timeout)
    feed = Feed.of(dict([_camera_table(camera)]))
    try:
        feed.maintain(setup)
        yield _FeedCamera(feed, setup), stage
    finally:
        feed.close()


def _camera_table(camera: str) -> tuple[str, CameraSettings]:
    """Return the view and the settings of the camera that `--camera` names."""
    kind, _, detail = camera.partition(":")
    if kind in ("rtsp", "rtsps"):
        return MAIN_VIEW, camera_settings({"kind": "rtsp", "url": camera})
    if key := _DETAIL_KEYS.get(kind):
        with suppress(ValidationError):
            return MAIN_VIEW, camera_settings({"kind": kind} | ({key: detail} if detail else {}))
    if not (named := re.fullmatch(r"(?i)(.+\.toml)(?::([\w-]+))?", camera)):
        raise StationError(f"--camera takes {_CAMERAS}.")
    tables = read_table(StationSettings, Path(named[1])).views
    view = (named[2] or next(iter(tables), "")).casefold()
    if tables and (view not in tables or (len(tables) > 1 and not named[2])):
        raise StationError(f"Give --camera {named[1]}:VIEW, where VIEW is one of {', '.join(tables)}.")
    if not tables or tables[view].own_trigger or isinstance(tables[view], SimulatedSettings):
        raise StationError(
            f"{named[1]} has no camera that can be asked for a frame; --camera takes {_CAMERAS}."
        )
    return view, tables[view]
