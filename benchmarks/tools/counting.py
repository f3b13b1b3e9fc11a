"""How often the `count` kind is right on real and simulated images, and how long it takes."""

import argparse
import json
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from benchmarks.real_images import data_folder, read_classes
from partsight import Job
from partsight.images import read_image, to_grey
from tests.simulated_things import SHAPES, boxed, scene

Boxed = tuple[np.ndarray, list]  # an image, and the box of each thing in it


class Trial(NamedTuple):
    name: str
    taught: list[Boxed]
    tests: list[tuple[np.ndarray, int]]
    passes: int = 4  # the count of a good part


def screw_holes() -> Iterator[Trial]:
    """Teach the boxed images together, and then each alone."""
    folder = data_folder("screw-holes")
    boxes, truth = (json.loads((folder / f"{name}.json").read_text()) for name in ("boxes", "truth"))
    taught = {name: (read_image(folder / name), own) for name, own in boxes.items()}
    tests = [
        (read_image(folder / name), known["count"]) for name, known in truth.items() if name not in boxes
    ]
    yield Trial("screw-holes", list(taught.values()), tests)
    for name, lesson in taught.items():
        yield Trial(f"screw-holes, from {name} alone", [lesson], tests)


def patterns() -> Iterator[Trial]:
    """Teach a piece of each picture, and count in all of it, upright and turned."""
    folder = data_folder("patterns")
    board, led = (to_grey(read_image(folder / f"000{suffix}.png")) for suffix in ("", "_template"))
    match = cv2.matchTemplate(board, led, cv2.TM_CCOEFF_NORMED)
    rows, columns = np.nonzero((match == cv2.dilate(match, np.ones(led.shape))) & (match > 0.6))
    # The picture is cut between rows of LEDs, so that no LED is half in view.
    top, middle, bottom = np.sort(rows)[[0, 8, -1]] + (-8, -8, led.shape[0] + 8)
    top = max(top, 0)
    boxes = [(x, y - top, *led.shape[::-1]) for x, y in zip(columns.tolist(), rows.tolist(), strict=True)]
    first = [tuple(map(int, box)) for box in boxes if box[1] + box[3] / 2 < middle - top]
    yield Trial("LEDs", [(board[top:middle], first)], _turned(board[top:bottom], 36))
    clips = read_image(folder / "004.png")
    yield Trial("circlips", [(clips[:212, :330], [(48, 32, 178, 168)])], _turned(clips, 4))
    ring = to_grey(read_image(folder / "001.png"))
    stats = cv2.connectedComponentsWithStats((ring > 100).astype(np.uint8))[2]
    discs = [tuple(box[:4]) for box in stats.tolist() if 1000 < box[4] < 2500 and box[2] < 60]
    yield Trial("discs in the ring", [(ring, discs)], _turned(ring, 4)[1:])


def _turned(image: np.ndarray, count: int) -> list[tuple[np.ndarray, int]]:
    return [(np.ascontiguousarray(np.rot90(image, quarters)), count) for quarters in range(4)]


def mosaics() -> Iterator[Trial]:
    """Count one object of coil20, in any pose, in a grid of photographs of them all."""
    teach, test = read_classes("coil20", "teach"), read_classes("coil20", "test")

    def mosaic(classes: list[list[np.ndarray]], wanted: int, count: int, seed: int) -> Boxed:
        rng, image, boxes = np.random.default_rng(seed), np.zeros((280, 420), np.uint8), []
        for index, cell in enumerate(rng.permutation(12).tolist()):
            kind = wanted if index < count else (wanted + rng.integers(1, 20)) % 20
            x, y = np.add((100 * (cell % 4), 90 * (cell // 4)), rng.integers(0, 20, 2)).tolist()
            photograph = classes[kind][rng.integers(len(classes[kind]))]
            image[y : y + 70, x : x + 70] = cv2.resize(photograph, (70, 70), interpolation=cv2.INTER_AREA)
            boxes += [(x, y, 70, 70)] * (index < count)
        return image, boxes

    for wanted in (0, 5, 10, 15):
        taught = [mosaic(teach, wanted, count, count) for count in (3, 4, 5)]
        tests = [(mosaic(test, wanted, seed % 8, 100 + seed)[0], seed % 8) for seed in range(16)]
        yield Trial(f"coil20, object {wanted + 1}", taught, tests)


def simulated() -> Iterator[Trial]:
    """Teach three scenes of six things that lie apart, and count from 0 to 7 apart and 2 to 16 touching."""
    for shape in SHAPES:
        taught = [scene(seed, 6, shape, holes=2) for seed in range(3)]
        tests = [(scene(200 + count, count, shape, holes=2)[0], count) for count in range(8)]
        tests += [(scene(300 + count, count, shape, touching=True)[0], count) for count in range(2, 17, 2)]
        yield Trial(f"simulated {shape}s", taught, tests)


def sizes() -> Iterator[Trial]:
    """The same scene at 0.3 and 12 MP, and one of 12 MP with many small things."""
    for size, radius, count in (((640, 480), 36, 6), ((4000, 3000), 225, 6), ((4000, 3000), 50, 300)):
        small = round(size[0] * 18 / radius), round(size[1] * 18 / radius)
        zoom, lessons = size[0] / small[0], []
        for seed in range(5):
            image, boxes = scene(seed, count, size=small)
            lessons.append((cv2.resize(image, size), (zoom * np.array(boxes)).astype(int).tolist()))
        tests = [(image, count) for image, _ in lessons[2:]]
        yield Trial(f"{count} simulated washers in {size[0]}×{size[1]}", lessons[:2], tests, count)


def run(trial: Trial) -> str:
    """Return a trial's row of the table."""
    with tempfile.TemporaryDirectory() as folder, Job.create(f"{folder}/job") as job:
        began = time.process_time()
        items = [boxed(*lesson) for lesson in trial.taught]
        job.teach_all(items, kind="count", low=trial.passes, high=trial.passes)
        teaching, seconds, results = time.process_time() - began, [], []
        for image, _ in trial.tests:
            began = time.process_time()
            results.append(job.inspect(image))
            seconds.append(time.process_time() - began)
    pairs = [(result.tasks[0].count, count) for result, (_, count) in zip(results, trial.tests, strict=True)]
    wrong = [f"{counted} for {count}" for counted, count in pairs if counted != count]
    verdicts = ", ".join(
        f"{times} {name}" for name, times in Counter(result.verdict for result in results).items()
    )
    cells = [trial.name, f"{len(pairs) - len(wrong)} of {len(pairs)}", ", ".join(wrong), verdicts]
    return f"| {' | '.join(cells)} | {teaching:.1f} | {1000 * np.median(seconds):.0f} |"


def main() -> None:
    parts = {part.__name__: part for part in (screw_holes, patterns, mosaics, simulated, sizes)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=parts)
    print("| images | right | wrong counts | verdicts | CPU s to teach | CPU ms an image |")
    for name in parser.parse_args().parts:
        for trial in parts[name]():
            print(run(trial), flush=True)


if __name__ == "__main__":
    main()
