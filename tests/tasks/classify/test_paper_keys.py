import cv2
import numpy as np
import pytest
from shapes import shape
from stripes import IHDR, dial, part, parts

from partsight import Item, Job


def warped(image, matrix):
    return cv2.warpAffine(image, np.array(matrix), (96, 96), borderMode=cv2.BORDER_REPLICATE)


def turned(image, degrees):
    return warped(image, cv2.getRotationMatrix2D((47.5, 47.5), degrees, 1))


def skewed(image, degrees):
    slope = np.tan(np.radians(degrees))
    return warped(image, [[1, -slope, 47.5 * slope], [0, 1, 0]])


@pytest.mark.parametrize(("key", "distorted"), [("turns", turned), ("skews", skewed)])
def test_lira_learns_from_distorted_copies(job, key, distorted):
    bars = [turned(shape("bar", seed, 0), 90) for seed in range(3)]
    items = [Item(bar, "upright") for bar in bars[:2]]
    items += [Item(distorted(bar, 40), "leaning") for bar in bars[:2]]
    job.teach_all(items, learner="lira", passing="all", framing="off")
    assert job.inspect(distorted(bars[2], 30)).tasks[0].label == "leaning"
    job.configure(**{key: [30]})
    assert job.inspect(distorted(bars[2], 30)).tasks[0].label == "upright"


def test_ihdr_forgets_how_a_label_used_to_look_but_keeps_a_rare_one(job):
    old, rare = parts("good", range(4), level=70), parts("spot", range(2), spot=110)
    job.teach_all(old + rare + parts("good", range(10, 22)), **IHDR)
    images = [part(50, level=70), part(50), part(50, spot=110)]
    assert [job.inspect(image).verdict for image in images] == ["pass", "pass", "fail"]
    job.configure(forget_after=8)
    with Job.open(job.path) as reopened:
        assert [reopened.inspect(image).verdict for image in images] == ["review", "pass", "fail"]
    job.configure(forget_after=None)
    assert job.inspect(images[0]).verdict == "pass"


def test_ihdr_keeps_every_band_of_angle_when_it_forgets(job):
    items = [Item(dial(angle, seed), f"dial/{angle:03}deg") for seed in (0, 1) for angle in range(0, 360, 30)]
    job.teach_all(items, passing="all", forget_after=2, **IHDR)
    assert job.inspect(dial(30, 5)).tasks[0].angle == pytest.approx(30, abs=8)
