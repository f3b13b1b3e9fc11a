"""How well the `code` kind reads real and simulated marks, and its time against zxing-cpp alone."""

import argparse
import json
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

import cv2
import numpy as np
import zxingcpp

from benchmarks.real_images import data_folder, defect_sets, labelled
from partsight import Item, Job
from partsight.images import read_image, to_grey
from partsight.sense.codes.decoding import FORMATS
from partsight.sense.codes.reader import CodeReader
from tests.simulated_things import marked, symbol


@contextmanager
def taught(images: Sequence[np.ndarray]) -> Iterator[Job]:
    """Yield a job whose `code` task has been taught these images."""
    with tempfile.TemporaryDirectory() as folder, Job.create(f"{folder}/job") as job:
        job.teach_all([Item(image, None) for image in images], kind="code")
        yield job


def median_ms(*calls: Callable[[], object]) -> list[float]:
    """Return the median CPU time of each call. They take three turns each."""
    times = np.zeros((3, len(calls)))
    for turn, index in np.ndindex(times.shape):
        began = time.process_time()
        calls[index]()
        times[turn, index] = 1000 * (time.process_time() - began)
    return np.median(times, axis=0).round(1).tolist()


def outcome(texts: Sequence[str], truth: str) -> str:
    """Return whether these texts are the right one, none, or a misread."""
    return "not read" if not texts else "read" if list(texts) == [truth] else "misread"


def part_marks() -> None:
    """Leave out each real mark in turn, and then teach each alone."""
    folder = data_folder("part-marks")
    truth = {
        name: known["codes"][0]["text"]
        for name, known in json.loads((folder / "truth.json").read_text()).items()
    }
    images = {name: to_grey(read_image(folder / name)) for name in truth}
    print("| left out | Partsight | ms | zxing-cpp | ms | ms for Data Matrix only |")
    with taught(list(images.values())) as job:
        everything = job.revision
        for example, (name, image) in zip(job.examples, images.items(), strict=True):
            job.forget(example.id)
            ours = outcome([code.text for code in job.inspect(image).tasks[0].codes], truth[name])
            theirs = outcome([code.text for code in zxingcpp.read_barcodes(image)], truth[name])
            alone = partial(zxingcpp.read_barcodes, image)
            times = median_ms(partial(job.inspect, image), alone, partial(alone, zxingcpp.DataMatrix))
            print(f"| {name} | {ours} | {times[0]} | {theirs} | {times[1]} | {times[2]} |", flush=True)
            job.undo(everything)
        outcomes: Counter[str] = Counter()
        for kept in images:
            job.forget(
                *(example.id for example, name in zip(job.examples, images, strict=True) if name != kept)
            )
            for name in images.keys() - {kept}:
                outcomes[
                    outcome([code.text for code in job.inspect(images[name]).tasks[0].codes], truth[name])
                ] += 1
            job.undo(everything)
    print("taught one mark:", dict(outcomes))


def worn() -> None:
    """Teach one clean simulated code, and read others that are turned, blurred, faint and noisy."""
    print("| format | Partsight | zxing-cpp |")
    for format, digits, module in (
        ("DataMatrix", 16, 7),
        ("QRCode", 16, 5),
        ("Code128", 12, 3),
        ("Code39", 5, 2),
        ("ITF", 10, 2),
        ("EAN13", 12, 3),
    ):
        rng, ours, theirs = np.random.default_rng(0), Counter[str](), Counter[str]()
        pictures = [symbol("".join(map(str, rng.integers(1, 10, digits))), format, module) for _ in range(21)]
        clean, *others = (partial(marked, picture, at=(60, 90)) for picture in pictures)
        with taught([clean()]) as job:
            for picture, place in zip(pictures[1:], others, strict=True):
                truth = zxingcpp.read_barcodes(picture)[0].text
                image = place(angle=rng.uniform(0, 360), contrast=rng.uniform(0.15, 0.6), size=(480, 420))
                image = cv2.GaussianBlur(image, (0, 0), rng.uniform(0.1, 0.35) * module)
                image = (image + rng.normal(0, rng.uniform(2, 10), image.shape)).clip(0, 255).astype(np.uint8)
                ours[outcome([code.text for code in job.inspect(image).tasks[0].codes], truth)] += 1
                theirs[outcome([code.text for code in zxingcpp.read_barcodes(image)], truth)] += 1
        print(f"| {format} | {dict(ours)} | {dict(theirs)} |", flush=True)


def no_code() -> None:
    """Search real images that show no code, for every format and with nothing taught."""
    names = [*defect_sets(), "kth-tips", "neu-steel"]
    items: list[Item] = []
    for name in names:
        tests = labelled(name, "test")
        items += tests[:: len(tests) // 3][:3]
    found = [CodeReader(FORMATS).read(to_grey(read_image(item.image)), 1) for item in items]
    print(f"{sum(map(bool, found))} false codes in {len(items)} images")


def sizes() -> None:
    """Time simulated codes at 0.3 and 12 MP: in its place, elsewhere, and missing."""
    print("| format | frame | module px | ms in its place | elsewhere | missing | zxing-cpp |")
    small, large = (640, 480), (4000, 3000)
    cases = [("DataMatrix", small, 6), ("DataMatrix", large, 36), ("DataMatrix", large, 5)]
    for format, size, module in (*cases, ("Code128", small, 2), ("Code128", large, 4)):
        first, second = (symbol(text, format, module) for text in ("SN-000411", "SN-000412"))
        far = (size[0] // 2, size[1] // 2)
        images = marked(second, size=size, at=(70, 60)), marked(second, size=size, at=far), marked(size=size)
        with taught([marked(first, size=size)]) as job:
            assert [job.inspect(image).tasks[0].text for image in images] == ["SN-000412", "SN-000412", None]
            calls = (partial(job.inspect, image) for image in images)
            times = median_ms(*calls, partial(zxingcpp.read_barcodes, images[0]))
        print(f"| {format} | {size[0]}×{size[1]} | {module} | {' | '.join(map(str, times))} |", flush=True)


def main() -> None:
    parts = {part.__name__: part for part in (part_marks, worn, no_code, sizes)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=parts)
    for name in parser.parse_args().parts:
        parts[name]()


if __name__ == "__main__":
    main()
