"""Each tool's time through Python and from a Modbus trigger, on simulated frames of 0.3 and 12 MP.

python -m benchmarks.tools.through_plc
"""

import itertools
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import cv2
import numpy as np

from benchmarks.measuring.bars import bar
from benchmarks.measuring.speed import tools
from benchmarks.station.rig import Plc, film_station, launch, ports_of, timed
from benchmarks.tools.codes import marked, symbol
from benchmarks.tools.counting import boxed, scene
from partsight import Item, Job
from partsight.images import encode_png, to_grey

TURNS = 6  # the first is left out


def lessons(zoom: float) -> Iterator[tuple[str, Item, dict[str, Any]]]:
    """Yield each tool's name, example and keys, for a frame that is `zoom` times 640×480 px."""
    size = round(640 * zoom), round(480 * zoom)
    image = bar(400 * zoom, 100 * zoom, 0, 0, size)
    for name in ("outline", "caliper", "colour"):
        landmark, check = tools(zoom)[name]
        keys = {"landmarks": {"mark": landmark}, "checks": {name: check}, "tolerance": 1}
        yield name, Item(image, None), keys | {"kind": "measure", "colour_tolerance": 1}
    washers, boxes = scene(0, 6, size=(320, 240))
    large = to_grey(cv2.resize(washers, size)), (2 * zoom * np.array(boxes)).astype(int).tolist()
    yield "count", boxed(*large), {"kind": "count", "low": 6, "high": 6}
    code = marked(symbol("SN-000411", "DataMatrix", round(6 * zoom)), size=size)
    yield "code", Item(code, None), {"kind": "code"}


def measure(item: Item, keys: dict[str, Any], folder: Path) -> np.ndarray:
    """Return the median milliseconds through Python and through Modbus. The two take turns."""
    with Job.create(folder / "jobs" / "plate") as job:
        job.teach_all([item], strict=True, **keys)
        with launch(film_station(folder, [encode_png(item.image)] * TURNS)) as process:
            try:
                plc, part_ids, times = Plc(ports_of(process)[1]), itertools.count(1), []

                def trigger() -> None:
                    assert plc.inspect(next(part_ids))[1] == 1, "the part did not pass"

                for _ in range(TURNS):
                    own = timed(job.inspect, item.image)
                    plc.get_ready()
                    times.append((own, timed(trigger)))
                    plc.acknowledge()
            finally:
                process.terminate()
    return np.median(times[1:], axis=0)


if __name__ == "__main__":
    for scale, megapixels in ((1, 0.3), (6.25, 12)):
        for tool, example, settings in lessons(scale):
            with TemporaryDirectory() as temporary:
                python, modbus = measure(example, settings, Path(temporary))
            print(f"{tool} at {megapixels} MP: Python {python:.1f} ms, Modbus {modbus:.1f} ms", flush=True)
