"""The CPU time of `Job.inspect` with each measuring tool alone, on simulated frames of 0.3 and 12 MP.

python -m benchmarks.measuring.speed
"""

import time
from tempfile import TemporaryDirectory
from typing import Any

import cv2
import numpy as np

from benchmarks.measuring.bars import bar
from partsight import Job


def tools(zoom: float) -> dict[str, tuple[dict[str, Any], dict[str, Any]]]:
    """Return a landmark and a check for each tool, for a frame that is `zoom` times 640×480 px."""
    return {
        "outline": ({"outline": "rectangle"}, {"length": "mark"}),
        "outermost": ({"outermost": 0}, {"x": "mark"}),
        "caliper": ({"caliper": [zoom * value for value in (250, 160, 250, 320)]}, {"width": "mark"}),
        "line": ({"line": [zoom * value for value in (160, 190, 480, 190)]}, {"y": "mark"}),
        "circle": ({"circle": [zoom * value for value in (400, 240, 50)]}, {"diameter": "mark"}),
        "colour": ({"box": [round(zoom * value) for value in (160, 210, 160, 60)]}, {"colour": "mark"}),
    }


def main() -> None:
    """Print the median of nine inspections with each tool."""
    cv2.setNumThreads(1)
    for zoom in (1, 6.25):
        size = round(640 * zoom), round(480 * zoom)
        grey = bar(400 * zoom, 100 * zoom, 0, 0, size)
        cv2.circle(grey, (round(400 * zoom), round(240 * zoom)), round(25 * zoom), 200, -1, cv2.LINE_AA)
        for name, (landmark, check) in tools(zoom).items():
            image = np.dstack([grey, grey // 2, grey // 3]) if name == "colour" else grey
            with TemporaryDirectory() as folder, Job.create(folder) as job:
                keys = {"tolerance": 1, "colour_tolerance": 1}
                job.teach(image, kind="measure", landmarks={"mark": landmark}, checks={name: check}, **keys)
                times = []
                for _ in range(9):
                    began = time.process_time()
                    result = job.inspect(image)
                    times.append(1000 * (time.process_time() - began))
                assert result.verdict == "pass", result.reason
            print(f"{size[0] * size[1] / 1e6:4.1f} MP  {name:<10}{np.median(times):7.1f} ms")


if __name__ == "__main__":
    main()
