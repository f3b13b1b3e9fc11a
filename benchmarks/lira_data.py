"""The public images of the LIRA benchmarks, found through PARTSIGHT_DATA."""

import os
from pathlib import Path

import cv2
import numpy as np


def data_folder(name: str) -> Path:
    root = os.environ.get("PARTSIGHT_DATA")
    if not root or not Path(root, name).is_dir():
        raise SystemExit(f"set PARTSIGHT_DATA to a folder that holds {name}/")
    return Path(root, name)


def read_classes(name: str, part: str, limit: int | None = None) -> list[list[np.ndarray]]:
    """The first `limit` grey images of each class in `part`, which is teach or test."""
    return [
        [cv2.imread(str(path), cv2.IMREAD_GRAYSCALE) for path in sorted(folder.iterdir())[:limit]]
        for folder in sorted((data_folder(name) / part).iterdir())
    ]
