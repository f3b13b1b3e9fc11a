"""Checks of a stopped station's cameras. No part is brought or turned, and no file is taken."""

import os
import time
from collections.abc import Generator, Iterator

from partsight.errors import PartsightError
from partsight.jobs.snapshot import Snapshot
from partsight.station.cameras.feed import Feed
from partsight.station.cameras.settings import JobSetup
from partsight.station.doctor.diagnosis import Diagnosis
from partsight.station.settings import StationSettings

_BLACK = 8  # of 255
_CHECK_THE_CAMERA = (
    "Check its power, its cable and its table in station.toml, and close any other program that uses it."
)


def check_folders(settings: StationSettings) -> Iterator[Diagnosis]:
    """Check that each watched folder can be listed."""
    for view, table in settings.watched_folders.items():
        try:
            os.scandir(table.path).close()
            yield Diagnosis("ok", f"camera {view}", f"The folder {table.path} can be read")
        except OSError as error:
            remedy = "Create the folder or mount its share, and let this user read it."
            yield Diagnosis("problem", f"camera {view}", f"{table.path}: {error.strerror}", remedy)


def check_cameras(feed: Feed, setup: JobSetup) -> Generator[Diagnosis, None, float]:
    """Open each camera and take a frame. Return the milliseconds that the slowest took."""
    slowest = 0.0
    for view in feed.views:
        topic = f"camera {view}"
        try:
            feed.maintain(setup, view)
            if feed.has_hardware_trigger:
                yield Diagnosis("ok", topic, "It opens. No frame was taken, as it has a hardware trigger")
                continue
            feed.capture(setup, view=view)  # the first frame may wait for the stream to start
            began = time.perf_counter()
            frame = feed.capture(setup, view=view)
        except PartsightError as error:
            yield Diagnosis("problem", topic, str(error), _CHECK_THE_CAMERA)
            continue
        slowest = max(slowest, ms := 1000 * (time.perf_counter() - began))
        text = f"It gave a frame of {frame.shape[1]}×{frame.shape[0]} px in {ms:.0f} ms"
        if frame.max() < _BLACK:
            remedy = "Check the light, the lens cap and the job's `exposure_us`."
            yield Diagnosis("warning", topic, f"{text}, which is black", remedy)
        else:
            yield Diagnosis("ok", topic, text)
    return slowest


def check_frames(feed: Feed, setup: JobSetup, snapshot: Snapshot) -> Iterator[Diagnosis]:
    """Check that the cameras' frames have the size, light and focus of the job's examples."""
    try:
        frames = feed.capture_all(setup, views=snapshot.views)
    except PartsightError:  # the camera's or the job's own line says why there is no frame
        return
    result = snapshot.inspect(dict(zip(snapshot.views, frames.values(), strict=True)))
    if result.verdict == "error" or any(task.unfit for task in result.tasks):
        remedy = "Put a good part in view. If this stays, restore the region, exposure, focus and light."
        yield Diagnosis("warning", "frames", f"The job cannot judge them: {result.reason}", remedy)
    else:
        yield Diagnosis("ok", "frames", f"The job's verdict on what is in view is {result.verdict}")
