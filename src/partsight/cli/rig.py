"""The camera and the stage that `collect` and `align` are given on the command line."""

import shlex
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import typer

from partsight.devices import Camera, Stage
from partsight.simulator.samples import STAGED, staged_line
from partsight.station.cameras.feed import Feed, device_for
from partsight.station.cameras.settings import CameraSettings, JobSetup
from partsight.station.faults import StationError
from partsight.station.jobs.catalog import SETUP_FILE
from partsight.station.settings import StationSettings, read_table

_SLOT = "{degrees}"
_CAMERAS = "usb, usb:INDEX, basler, basler:SERIAL, rtsp://ADDRESS, STATION.toml or simulated:PART"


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
        words = [each.replace(_SLOT, f"{degrees:.3f}") for each in self._words]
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
    """The exposure and region that a station would use for this job."""
    return read_table(JobSetup, job / SETUP_FILE) if job and (job / SETUP_FILE).exists() else JobSetup()


@contextmanager
def open_rig(
    camera: str, command: str | None, timeout: float, setup: JobSetup, seed: int, angle: float | None
) -> Iterator[tuple[Camera, Stage]]:
    """`seed` and `angle` choose a simulated piece, and how it lies."""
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
    settings = _camera_settings(camera)
    feed = Feed(device_for(settings), settings.strips)
    try:
        feed.maintain(setup)
        yield _FeedCamera(feed, setup), stage
    finally:
        feed.close()


def _camera_settings(camera: str) -> CameraSettings:
    kind, _, detail = camera.partition(":")
    if kind == "usb" and (not detail or detail.isdecimal()):
        return CameraSettings(kind="usb", index=int(detail or 0))
    if kind == "basler":
        return CameraSettings(kind="basler", serial=detail or None)
    if kind in ("rtsp", "rtsps"):
        return CameraSettings.model_validate({"kind": "rtsp", "url": camera})
    if not camera.casefold().endswith(".toml"):
        raise StationError(f"--camera takes {_CAMERAS}.")
    settings = read_table(StationSettings, Path(camera)).camera
    if not settings or settings.kind in ("folder", "simulated"):
        raise StationError(
            f"{camera} has no camera that can be asked for a frame; --camera takes {_CAMERAS}."
        )
    return settings
