"""Simulated images, and a way to run the command, for tests of jobs."""

import json
import os
import subprocess
import sys
from functools import cache
from pathlib import Path

import cv2
import numpy as np
import pytest

from partsight.images import encode_png
from partsight.jobs.lessons import Item
from partsight.simulator.finishes import draw_finish
from partsight.simulator.scene import ground_patch

QUICK = {"preset": "fast"}
PIXELS = {"features": "pixels", **QUICK}  # for a defects task that needs no network


@cache
def surface(seed, flaw=None, side=160):
    return ground_patch(20.0, flaw, side=side, seed=seed)


def good(seed):
    return surface(seed).image


def goods(count=12):
    return [Item(good(seed), "good") for seed in range(count)]


@cache
def finish(name, seed):
    return draw_finish(name, np.random.default_rng(seed), (96, 96))


def bolt(seed, angle=None, centre=None, mark=False, dark=True):
    """A bolt anywhere on a plain belt, and where its mark is or would be."""
    random = np.random.default_rng(seed)
    metal = cv2.GaussianBlur(random.normal(0, 25, (320, 320)), (0, 0), 1.0) + (70 if dark else 180)
    shape = np.zeros((320, 320))
    shape[146:174, 90:230] = shape[130:190, 90:115] = 1
    if mark:
        cv2.circle(metal, (190, 160), 6, 230 if dark else 20, -1)
    matrix = cv2.getRotationMatrix2D((160, 160), random.uniform(0, 360) if angle is None else angle, 1)
    matrix[:, 2] += random.uniform(-50, 50, 2) if centre is None else np.subtract(centre, 160)
    metal, shape = (cv2.warpAffine(each, matrix, (320, 320)) for each in (metal * shape, shape))
    return noisy(metal + (1 - shape) * (200 if dark else 40), seed), matrix @ (190, 160, 1)


def noisy(image, seed=0, shift=(0, 0), deviation=2.0):
    matrix = np.array([[1.0, 0, shift[0]], [0, 1, shift[1]]])
    moved = cv2.warpAffine(
        image.astype(np.float32), matrix, image.shape[1::-1], borderMode=cv2.BORDER_REFLECT
    )
    return np.clip(moved + np.random.default_rng(seed).normal(0, deviation, image.shape), 0, 255).astype(
        np.uint8
    )


def save(path, image):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(encode_png(image))
    return path


def score(job, image):
    return job.inspect(image).tasks[-1].score


def inside(box, point):
    return box[0] <= point[0] <= box[0] + box[2] and box[1] <= point[1] <= box[1] + box[3]


def partsight(*arguments, **environment):
    command = [sys.executable, "-m", "partsight", *map(str, arguments)]
    done = subprocess.run(
        command, capture_output=True, encoding="utf-8", env=os.environ | {"PYTHONUTF8": "1"} | environment
    )
    assert "Traceback" not in done.stderr, done.stderr
    return done


def json_lines(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


def real_data(name):
    if not (folder := os.environ.get("PARTSIGHT_DATA")):
        pytest.skip("set PARTSIGHT_DATA to the folder of real images")
    return Path(folder, name)
