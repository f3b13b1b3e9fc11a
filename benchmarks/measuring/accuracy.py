"""The error of `length` and `width` on simulated bars, and their spread on real parts taught from one image.

python -m benchmarks.measuring.accuracy [bars | SET ...]
"""

import sys
from collections.abc import Iterable
from tempfile import TemporaryDirectory

import cv2
import numpy as np

from benchmarks.measuring.bars import bar
from benchmarks.real_images import data_folder
from partsight import Job, JobError, read_image
from partsight.images import ImageSource

_LENGTH, _WIDTH = 240.3, 60.7
_ANGLES = (0, 90, 45, 0.3, *np.arange(4, 180, 11))
_LOOKS: dict[str, dict[str, float]] = {
    "blur 1 px, noise 2": {},
    "blur 0.4 px": {"blur": 0.4},
    "blur 2 px": {"blur": 2},
    "noise 6": {"noise": 6},
    "shadow blurred by 8 px": {"shadow": 8},
    "shadow blurred by 4 px": {"shadow": 4},
    "shadow blurred by 2.5 px": {"shadow": 2.5},
}
_TURNED = 4  # parts that are each measured again at six angles


def sizes(job: Job, images: Iterable[ImageSource]) -> np.ndarray:
    """Return a row of length and width for each image, with NaN where there is no value."""
    checks = (
        {check.name: check.value for check in job.inspect(image).tasks[0].measurements} for image in images
    )
    return np.array([(values.get("length"), values.get("width")) for values in checks], float)


def on_bars() -> None:
    """Print the bias and deviation for each kind of simulated image."""
    with TemporaryDirectory() as folder, Job.create(folder) as job:
        job.teach(bar(_LENGTH, _WIDTH, 10, 99), kind="measure")
        for name, looks in _LOOKS.items():
            images = (bar(_LENGTH, _WIDTH, angle, seed, **looks) for seed, angle in enumerate(_ANGLES))
            errors = sizes(job, images) - (_LENGTH, _WIDTH)
            print(f"{name:<26} bias {errors.mean(axis=0).round(3)}  deviation {errors.std(axis=0).round(3)}")


def on_real_parts(name: str) -> None:
    """Print the spread over a set's good teaching images, and over turned copies of a few of them."""
    paths = sorted((data_folder(name) / "teach" / "good").iterdir())
    with TemporaryDirectory() as folder, Job.create(folder) as job:
        try:
            job.teach(paths[0], kind="measure")
        except JobError as error:
            print(f"{name}: {error}")
            return
        found = sizes(job, paths)
        found = found[~np.isnan(found).any(axis=1)]
        checks = ", ".join(job.contents.settings.tasks["size"].value_names)
        print(f"{name}: {checks}; {len(found)} of {len(paths)}")
        if len(found):
            repeats = [
                np.nanvar(sizes(job, _turned(read_image(path))), axis=0, ddof=1) for path in paths[:_TURNED]
            ]
            print(
                f"  mean {found.mean(axis=0).round(1)}  deviation {found.std(axis=0, ddof=1).round(2)}"
                f"  of turned copies {np.sqrt(np.mean(repeats, axis=0)).round(2)}"
            )


def _turned(image: np.ndarray) -> Iterable[np.ndarray]:
    height, width = image.shape[:2]
    side = round(1.25 * max(height, width))
    for angle in range(5, 90, 15):
        matrix = cv2.getRotationMatrix2D((width / 2, height / 2), angle, 1)
        matrix[:, 2] += (side - width) / 2, (side - height) / 2
        yield cv2.warpAffine(
            image, matrix, (side, side), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE
        )


if __name__ == "__main__":
    for name in sys.argv[1:] or ("bars", "screw"):
        on_bars() if name == "bars" else on_real_parts(name)
