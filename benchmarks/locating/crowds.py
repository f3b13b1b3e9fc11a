"""Several copies in a frame: counts on real crowds, worn and false copies, and the time for a tray."""

import json
from collections import Counter
from functools import partial
from tempfile import TemporaryDirectory

import cv2
import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.locating.scenes import SETS, busy_box, image_paths, moved, pose_error, read_grey
from benchmarks.locating.speed import seconds
from benchmarks.real_images import data_folder
from partsight import Job
from partsight.sense.pattern import Locator
from partsight.simulator.optics import Optics
from partsight.simulator.parts import Plate
from partsight.simulator.scene import photograph

SIDE, CELL = 120, 240


def real_crowds() -> None:
    folder = data_folder("patterns")
    for name, truth in json.loads((folder / "truth.json").read_text()).items():
        template, image = read_grey(folder / truth["template"]), read_grey(folder / name)
        with TemporaryDirectory() as path, Job.create(path) as job:
            job.teach(template, kind="locate", box=(0, 0, *template.shape[::-1]))
            for count in (truth["count"], "any"):
                job.configure(count=count)
                result, time = job.inspect(image), seconds(partial(job.inspect, image), 1)
                found = len(result.tasks[0].poses)
                print(f"{name}, count = {count}: {found} of {truth['count']}, {result.verdict}, {time:.2f} s")


def worn_copies(boxes: int = 5) -> None:
    """Seek a blurred and partly covered copy of a real box alone, and then beside three crisp ones."""
    rng, counts = np.random.default_rng(0), Counter[str]()
    for name in SETS * boxes:
        image, cover = (read_grey(rng.choice(image_paths(source))) for source in (name, "kth-tips"))
        x, y, width, height = busy_box(image, SIDE, rng)
        piece, box = image[y : y + height, x : x + width], (0, 0, width, height)
        try:
            locator = Locator.teach([image], (x, y, width, height))
        except ValueError:
            continue
        worn, truth = moved(cv2.GaussianBlur(piece, (0, 0), 2), box, rng, frame=CELL, cover=cover)
        crisp = [moved(piece, box, rng, frame=CELL)[0] for _ in range(3)]
        alone, matches = locator.find(worn).matches, locator.find(np.hstack([worn, *crisp]), 101).matches
        is_found = [
            any(max(pose_error(match.pose, truth)) < 3 for match in side) for side in (alone, matches)
        ]
        cells = {match.pose.x // CELL for match in matches}
        counts["worn copies"] += 1
        counts["found alone"] += is_found[0]
        counts["of those, found beside crisp ones"] += all(is_found)
        counts["crisp copies found"] += len(cells - {0})
        counts["false copies"] += len(matches) - len(cells - {0}) - is_found[1]
    print(", ".join(f"{name} {count}" for name, count in counts.items()))


def tray() -> None:
    """Time twelve simulated plates against one, in a frame a twelfth the size and in the tray's frame."""
    shoot = partial(photograph, optics=Optics(320, 240, 2.5))
    plates = [shoot(Plate(seed=seed), 0j, 30 * seed, seed=seed).image for seed in range(12)]
    locator = Locator.teach([shoot(Plate()).image], (66, 58, 188, 124))
    full, lone = (
        np.block([cells[start : start + 4] for start in (0, 4, 8)])
        for cells in (plates, plates[:1] + [shoot(None).image] * 11)
    )
    small, large = (seconds(partial(locator.find, frame), 9) for frame in (plates[0], lone))
    for count in (13, 101):
        found, time = len(locator.find(full, count).matches), seconds(partial(locator.find, full, count), 5)
        print(
            f"tray, asked for {count}: {found} in {time * 1000:.0f} ms, {time / small:.1f}× one plate in"
            f" its own small frame, {time / large:.1f}× one in the tray's frame"
        )


if __name__ == "__main__":
    cv2.setNumThreads(1)
    threadpool_limits(1)
    real_crowds()
    worn_copies()
    tray()
