import cv2
import pytest
from shapes import shape
from stripes import IHDR, dial, part, parts

from partsight import Item, Job


def turned(image, degrees):
    matrix = cv2.getRotationMatrix2D((47.5, 47.5), degrees, 1)
    return cv2.warpAffine(image, matrix, (96, 96), borderMode=cv2.BORDER_REPLICATE)


@pytest.mark.parametrize("key", ["turns", "skews"])
def test_lira_learns_from_distorted_copies(job, key):
    upright = [turned(shape("bar", seed, 0), 90) for seed in range(3)]
    items = [Item(image, "bar") for image in upright[:2]] + [Item(turned(upright[0], 40), "leaning")]
    job.teach_all(items, learner="lira", passing="all", framing="off")
    before = job.inspect(turned(upright[2], 30)).tasks[0]
    job.configure(**{key: [30 if key == "turns" else -30]})
    after = job.inspect(turned(upright[2], 30)).tasks[0]
    assert (before.label, after.label) == ("leaning", "bar")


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
