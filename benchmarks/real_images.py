"""The public images of the benchmarks, found through PARTSIGHT_DATA."""

import os
from itertools import zip_longest
from pathlib import Path

import cv2
import numpy as np

from partsight.jobs.importers.folders import find_examples
from partsight.jobs.lessons import Item


def data_folder(name: str) -> Path:
    root = os.environ.get("PARTSIGHT_DATA")
    if not root or not Path(root, name).is_dir():
        raise SystemExit(f"set PARTSIGHT_DATA to a folder that holds {name}/")
    return Path(root, name)


def defect_sets() -> list[str]:
    return sorted(good.parents[1].name for good in data_folder("").glob("*/teach/good"))


def read_classes(name: str, part: str, limit: int | None = None) -> list[list[np.ndarray]]:
    """The first `limit` grey images of each class in `part`, which is teach or test."""
    return [
        [cv2.imread(str(path), cv2.IMREAD_GRAYSCALE) for path in sorted(folder.iterdir())[:limit]]
        for folder in sorted((data_folder(name) / part).iterdir())
    ]


def labelled(name: str, part: str) -> list[Item]:
    return find_examples([data_folder(name) / part])


def drawn(name: str, each: int | None, bad: int | None = 0, draw: int = 0) -> list[Item]:
    """The `draw`-th run of `each` teaching images a class; of a defect set, that many good and `bad` bad."""
    by_label: dict[str | None, list[Item]] = {}
    for item in labelled(name, "teach"):
        by_label.setdefault(item.label, []).append(item)

    def run(items: list[Item], size: int | None) -> list[Item]:
        return items if size is None else items[draw * size : (draw + 1) * size]

    if "good" not in by_label:
        return [item for items in by_label.values() for item in run(items, each)]
    goods = by_label.pop("good")
    in_turn = [item for row in zip_longest(*by_label.values()) for item in row if item]
    return run(in_turn, bad) + run(goods, each)
