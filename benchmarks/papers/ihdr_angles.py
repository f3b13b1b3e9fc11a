"""Orientation by regression on COIL-20: a tree for each object, taught every 30° and asked the steps between.

PARTSIGHT_DATA=... python -m benchmarks.papers.ihdr_angles
"""

import os
from pathlib import Path

import cv2
import numpy as np
from sklearn.neighbors import KNeighborsRegressor

from benchmarks.papers.ihdr_attention import read_grey
from partsight.estimators import IHDRRegressor


def read_views(folder: Path) -> tuple[np.ndarray, np.ndarray]:
    paths = sorted(folder.glob("*deg.jpg"))
    pixels = [cv2.resize(read_grey(path), (32, 32), interpolation=cv2.INTER_AREA).ravel() for path in paths]
    return np.array(pixels, np.float32), np.array([int(path.name[:3]) for path in paths])


if __name__ == "__main__":
    data = Path(os.environ["PARTSIGHT_DATA"], "coil20")
    for name, model in [("IHDR", IHDRRegressor(period=360)), ("nearest view", KNeighborsRegressor(1))]:
        errors = []
        for folder in sorted((data / "teach").iterdir()):
            pixels, angles = read_views(data / "test" / folder.name)
            errors.extend(np.abs((model.fit(*read_views(folder)).predict(pixels) - angles + 180) % 360 - 180))
        print(f"{name}: median error {np.median(errors):.1f}°, mean {np.mean(errors):.1f}°")
