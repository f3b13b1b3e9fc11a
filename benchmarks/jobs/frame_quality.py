"""What the frame-quality check stops and what it costs, on the defect sets with simulated camera faults."""

import argparse
import time
from collections.abc import Callable, Iterator, Sequence
from tempfile import TemporaryDirectory
from typing import Any

import cv2
import numpy as np

from benchmarks.real_images import drawn, labelled
from partsight import Job, read_image
from partsight.images import without_idle_colour
from partsight.jobs.lessons import Item
from partsight.pipeline.quality import QualityCheck
from partsight.result import TaskResult
from partsight.tasks.base import Example, Frame
from partsight.tasks.defects.settings import DefectsSettings

SETS = [
    *("bottle", "capsule", "fabric", "figurine", "juice-bottle", "kolektor", "laser-film", "magnetic-tile"),
    *("metal-nut", "metal-plate", "paper", "piston", "screw", "solar-cell", "transistor", "wood"),
]
Change = Callable[[np.ndarray], np.ndarray]


def lit(gain: float) -> Change:
    return lambda image: cv2.convertScaleAbs(image, alpha=gain)


def noisy(image: np.ndarray, deviation: float = 3) -> np.ndarray:
    noise = deviation * np.random.default_rng(0).standard_normal(image.shape, np.float32)
    return np.clip(image + noise + 0.5, 0, 255).astype(np.uint8)


def shifted(image: np.ndarray) -> np.ndarray:
    step = 0.01 * min(image.shape[:2])
    matrix = np.array([[1, 0, step], [0, 1, step]])
    return cv2.warpAffine(image, matrix, image.shape[1::-1], borderMode=cv2.BORDER_REPLICATE)


def compressed(image: np.ndarray) -> np.ndarray:
    return cv2.imdecode(cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 75])[1], cv2.IMREAD_UNCHANGED)


def defocused(image: np.ndarray) -> np.ndarray:
    return noisy(cv2.GaussianBlur(image, (0, 0), 6 * (image.shape[0] * image.shape[1]) ** 0.5 / 512), 1)


def blackened(image: np.ndarray) -> np.ndarray:
    kept = 2 * len(image) // 3
    return np.concatenate([image[:kept], np.zeros_like(image[kept:])])


BENIGN: dict[str, Change] = {
    "as it is": lambda image: image,
    "−15%": lit(0.85),
    "+15%": lit(1.15),
    "shift": shifted,
    "JPEG": compressed,
    "noise": noisy,
}
FAULTS: dict[str, Change] = {
    "lamp off": lambda image: noisy(np.full_like(image, 4), 1.5),
    "half light": lit(0.5),
    "2.5× light": lit(2.5),
    "defocus": defocused,
    "third black": blackened,
    "third cut": lambda image: image[: 2 * len(image) // 3],
}


def pixels_of(item: Item) -> np.ndarray:
    return without_idle_colour(read_image(item.image))


class Examples:
    """All that the check needs of a job, so that no detector has to be taught."""

    key = ""

    def __init__(self, items: Sequence[Item]) -> None:
        self._items = items

    def check(self) -> QualityCheck:
        examples = [Example(index, "", "good", "", str(index), "") for index in range(len(self._items))]
        return QualityCheck(DefectsSettings(), examples, self, None)

    def frame(self, example: Example) -> Frame:
        return Frame(pixels_of(self._items[example.id]))

    def remember(self, key: object, compute: Callable[[], Any], classes: object = ()) -> Any:
        return compute()

    def progress(self, items: Sequence[Any], doing: str) -> Iterator[Any]:
        return iter(items)


def stops(check: QualityCheck, image: np.ndarray) -> bool:
    """Return whether the check would overrule a pass."""
    return check.applied(TaskResult("", "defects", "pass"), Frame(image), is_framed=False).unfit


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def alone(options: argparse.Namespace) -> None:
    """Count the good test images that the check stops, after each change."""
    changes = BENIGN | FAULTS
    row("set", "good images", "examples left out", *changes)
    for name in options.sets:
        check = Examples(drawn(name, options.examples, draw=options.draw)).check()
        images = [pixels_of(item) for item in labelled(name, "test") if item.label == "good"]
        counts = [sum(stops(check, change(image)) for image in images) for change in changes.values()]
        row(name, len(images), len(check.left_out), *counts)


def cost(options: argparse.Namespace) -> None:
    """Time the check in processor time, so that other work on the machine does not count."""
    row("set", "size", "median ms")
    spoiler = np.ones(2**23, np.uint8)
    for name in options.sets:
        check, times = Examples(drawn(name, 3)).check(), []
        for image in map(pixels_of, labelled(name, "test")[: options.images]):
            spoiler += 1  # leaves the processor's caches cold, as the networks do
            began = time.process_time()
            stops(check, image)
            times.append(1000 * (time.process_time() - began))
        row(name, "×".join(map(str, image.shape)), f"{np.median(times):.2f}")


def whole(options: argparse.Namespace) -> None:
    """Count the verdicts of a default job after each change."""
    passing = [
        *(f"good pass, {name}" for name in BENIGN),
        *(f"bad pass, {name}" for name in ("as it is", *FAULTS)),
    ]
    row("set", *passing, "good fail, half light", "good fail, 2.5× light")
    for name in options.sets:
        taught, tests = drawn(name, options.examples, draw=options.draw), labelled(name, "test")
        good, bad = (
            [pixels_of(side[index]) for index in np.linspace(0, len(side) - 1, options.images, dtype=int)]
            for side in (
                [item for item in tests if (item.label == "good") == wanted] for wanted in (True, False)
            )
        )
        with TemporaryDirectory() as folder, Job.create(folder) as job:
            job.teach_all(taught)
            row(
                name,
                *(count(job, good, change, "pass") for change in BENIGN.values()),
                *(count(job, bad, change, "pass") for change in (BENIGN["as it is"], *FAULTS.values())),
                *(count(job, good, FAULTS[light], "fail") for light in ("half light", "2.5× light")),
            )


def count(job: Job, images: Sequence[np.ndarray], change: Change, verdict: str) -> int:
    return sum(job.inspect(change(image)).verdict == verdict for image in images)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "what", choices=["alone", "cost", "whole"], help="the check alone, its time, or a default job"
    )
    parser.add_argument("--sets", nargs="+", default=SETS)
    parser.add_argument("--examples", type=int, default=16, help="good images to teach")
    parser.add_argument("--draw", type=int, default=0, help="which run of that many")
    parser.add_argument("--images", type=int, default=10, help="to time, or of each side for a whole job")
    options = parser.parse_args()
    {"alone": alone, "cost": cost, "whole": whole}[options.what](options)


if __name__ == "__main__":
    main()
