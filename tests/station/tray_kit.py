"""Cheap simulated trays of three plates, and jobs for them and for a part with two views."""

import cv2
import numpy as np
from station.station_kit import bad, good

from partsight.images import encode_png
from partsight.jobs.job import Job
from partsight.jobs.lessons import Item

BOX = (10, 10, 60, 60)  # around the first place
_PITCH = 80


def tray(seed=0, stained=(), empty=()):
    """Places are given by their index."""
    pixels = np.full((_PITCH, 3 * _PITCH), 40.0)
    for index in {0, 1, 2} - set(empty):
        plate = pixels[16:64, index * _PITCH + 16 :][:, :48]
        plate[:] = 170
        plate[:14, :20] = 40
        cv2.circle(plate, (34, 14), 6, 40, -1)
        if index in stained:
            plate[30:38, 16:32] = 215
    noise = np.random.default_rng(seed).normal(0, 2, pixels.shape)
    return encode_png((cv2.GaussianBlur(pixels, (0, 0), 0.8) + noise).astype(np.uint8))


def stain_box(index):
    return index * _PITCH + 32, 46, 16, 8


def teach_trays(path):
    with Job.create(path) as job:
        job.teach(tray(), kind="locate", box=BOX, count=3)
        job.teach_all([Item(tray(seed), "good") for seed in range(4)], features="pixels")


def views(top=good, side=good):
    """With `good` for a view, its image is one of the job's own examples."""
    return {"top": encode_png(top(1)), "side": encode_png(side(21))}


BAD_SIDE = views(side=bad)


def teach_views(path):
    with Job.create(path) as job:
        for view, first in (("top", 0), ("side", 20)):
            items = [Item(good(first + seed), "good") for seed in range(12)]
            job.teach_all(items, task=view, view=view, features="pixels")
