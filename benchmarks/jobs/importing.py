"""The time and memory of reading each format's export, on simulated 64×48 px images. Nothing is taught.

python -m benchmarks.jobs.importing [IMAGES...]
"""

import argparse
import json
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from partsight.jobs.importers.dataset import read_dataset

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))
from export_kit import NAMES, WRITERS

TWO_BOXES = [(NAMES[0], (3, 4, 10, 7)), (NAMES[1], (20, 30, 40, 12))]


def peak_megabytes() -> float:
    """Return this process's own peak. Linux's getrusage would count that of the process that started it."""
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return int(status["VmHWM"].split()[0]) / 1024


def measure(folder: Path) -> dict[str, float]:
    before, began = peak_megabytes(), time.process_time()
    items = read_dataset([folder]).items
    seconds = time.process_time() - began
    return {
        "images": sum(not item.problem for item in items),
        "seconds": seconds,
        "MB": peak_megabytes() - before,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("counts", metavar="IMAGES", type=int, nargs="*", default=[1000, 10_000])
    parser.add_argument("--read", type=Path, help="measure only this export, in this process")
    options = parser.parse_args()
    if options.read:
        print(json.dumps(measure(options.read)))
        return
    for name, write in WRITERS.items():
        for count in options.counts:
            with TemporaryDirectory() as folder:
                write(Path(folder), [TWO_BOXES * (index % 2) for index in range(count)])
                figures = json.loads(
                    subprocess.check_output([sys.executable, "-m", __spec__.name, "--read", folder])
                )
            assert figures["images"] == count
            print(
                f"{name:<14}{count:>7} images {figures['seconds']:6.2f} s CPU {figures['MB']:6.1f} MB",
                flush=True,
            )


if __name__ == "__main__":
    main()
