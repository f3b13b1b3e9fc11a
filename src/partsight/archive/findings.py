"""The work on one file, which is the same wherever it is done."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import cv2
from threadpoolctl import threadpool_limits

from partsight.errors import JobError
from partsight.images import encode_png
from partsight.jobs.importers.views import Files
from partsight.jobs.job import Job
from partsight.jobs.snapshot import Snapshot
from partsight.result import Result

_THREAD_VARIABLES = ("PARTSIGHT_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS")


class Finding(NamedTuple):
    """A result, with its overlay if one was asked for."""

    result: Result
    overlay: bytes | None = None  # a PNG file


@dataclass(frozen=True)
class Order:
    """What a run asks of every worker."""

    job: Path
    revision: int
    state: str
    draw: bool

    def open(self) -> Snapshot:
        """Return the revision that the run began with, whatever has been taught since."""
        snapshot = Job.open(self.job).snapshot_at(self.revision)
        if snapshot.state != self.state:
            raise JobError(
                f"A worker does not find revision {self.revision} as the run began with it: it runs "
                "another version of Partsight."
            )
        return snapshot

    def crashed_on(self, files: Files) -> list[Finding]:
        """Return the `error` for a capture that keeps killing its worker."""
        reason = "the worker process died on this file, and again when it was retried"
        return [
            Finding(
                Result(
                    image=str(first_of(files)),
                    verdict="error",
                    reason=reason,
                    revision=self.revision,
                    state=self.state,
                    ms=0.0,
                )
            )
        ]


def first_of(files: Files) -> Path:
    """Return the file that a capture's result is named after."""
    return next(iter(files.values()))


def inspect_files(snapshot: Snapshot, files: Files, draw: bool) -> Iterator[Finding]:
    """Yield a finding for each page of a capture."""
    for result in snapshot.inspect_pages(files):
        if draw and result.tasks:
            from partsight.render.overlay import draw_overlay

            pixels = {view: snapshot.pixels(path, result.page, view) for view, path in files.items()}
            yield Finding(result, encode_png(draw_overlay(pixels, result)))
        else:
            yield Finding(result)


def use_one_thread() -> None:
    """Limit every library to one thread, for a worker that has one core to itself."""
    os.environ.update(dict.fromkeys(_THREAD_VARIABLES, "1"))  # for the libraries that are yet to load
    threadpool_limits(1)
    cv2.setNumThreads(1)
