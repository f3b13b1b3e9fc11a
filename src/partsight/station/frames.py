"""An image as it reached the station: a file's bytes, or a camera's pixels."""

import numpy as np

from partsight.images import encode_png, read_image
from partsight.jobs.job import Job
from partsight.tasks.base import Example

Frame = bytes | np.ndarray


def as_file(frame: Frame) -> bytes:
    """Lossless, so that a kept image scores as the live one did."""
    return encode_png(frame) if isinstance(frame, np.ndarray) else frame


def size_of(frame: Frame | None) -> int:
    return frame.nbytes if isinstance(frame, np.ndarray) else len(frame or b"")


def example_file(job: Job, example: Example) -> bytes:
    """A file that holds only this example, which may have been taught as one page of several."""
    data = job.file(example.file)
    return encode_png(read_image(data, example.page)) if example.page else data
