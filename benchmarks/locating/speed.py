"""Time on a 1-megapixel frame, against OpenCV's matchTemplate swept in 2° steps. One thread each."""

import time
from collections.abc import Callable
from functools import partial

import cv2
import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.locating.scenes import busy_box, image_paths, moved, pose_error, read_grey
from partsight.sense.pattern import Locator
from partsight.simulator.optics import Optics
from partsight.simulator.scene import photograph

FRAME, SIDE = 1024, 150


def sweep(scene: np.ndarray, templates: list[np.ndarray]) -> float:
    return max(
        cv2.minMaxLoc(cv2.matchTemplate(scene, template, cv2.TM_CCOEFF_NORMED))[1] for template in templates
    )


def seconds(call: Callable[[], object], repeats: int) -> float:
    """Return the median processor time, which other programs disturb less than they do the clock."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        call()
        times.append(time.process_time() - start)
    return float(np.median(times))


def main() -> None:
    cv2.setNumThreads(1)
    threadpool_limits(1)
    belt = photograph(None, optics=Optics(FRAME, FRAME)).image
    rng = np.random.default_rng(0)
    for name in ("screw", "kolektor", "magnetic-tile", "neu-steel"):
        image = read_grey(image_paths(name, "teach")[0])
        x, y, width, height = box = busy_box(image, SIDE, rng)
        locator = Locator.teach([image], box)
        scene, truth = moved(image, box, rng, frame=FRAME)
        clutter = cv2.resize(read_grey(image_paths("kth-tips")[0]), (FRAME, FRAME))
        turns = [cv2.getRotationMatrix2D(locator.origin, angle, 1) for angle in range(0, 360, 2)]
        templates = [
            cv2.warpAffine(image, turn, image.shape[::-1])[y : y + height, x : x + width] for turn in turns
        ]
        match = locator.find(scene).best
        if match is None or pose_error(match.pose, truth)[0] > 1:
            raise SystemExit(f"{name}: the pattern was not found, so its time means nothing")
        peer = seconds(partial(sweep, scene, templates), 1)
        ours, bare, absent = (seconds(partial(locator.find, frame), 15) for frame in (scene, belt, clutter))
        build = seconds(partial(Locator, locator.state()), 3)
        print(
            f"{name:14} sweep {peer * 1000:.0f} ms, locator {ours * 1000:.1f} ms ({peer / ours:.0f}×);"
            f" empty belt {bare * 1000:.1f} ms ({peer / bare:.0f}×);"
            f" other texture {absent * 1000:.1f} ms ({peer / absent:.0f}×); building {build * 1000:.0f} ms",
            flush=True,
        )


if __name__ == "__main__":
    main()
