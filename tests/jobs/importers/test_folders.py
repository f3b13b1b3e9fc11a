import os
import sys
from pathlib import Path

import pytest

from partsight import JobError
from partsight.jobs.importers.folders import find_examples, find_images, mask_beside

MVTEC = "train/good/0.png test/good/0.png test/cut/0.png ground_truth/cut/0_mask.png license.txt"
VISA_SPLIT = "train/good/0.JPG test/good/1.JPG test/bad/0.JPG ground_truth/bad/0.png"
VISA = "Data/Images/Normal/0.JPG Data/Images/Anomaly/0.JPG Data/Masks/Anomaly/0.png image_anno.csv"


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def make(names, under="in"):
    for name in names.split(" ") if isinstance(names, str) else names:
        Path(under, name).parent.mkdir(parents=True, exist_ok=True)
        Path(under, name).touch()
    return Path(under)


def listed(items):
    return [f"{each.label}:{each.image.relative_to('in').as_posix()}" for each in items]


def test_folders_as_people_keep_them():
    root = make("Good/A.JPG Good/Thumbs.db Good/._A.JPG .DS_Store __MACOSX/Good/A.JPG out/A.overlay.png")
    make("cafe\u0301/30deg/A.JPG cafe\u0301/30deg/A_mask.bmp cafe\u0301/lone_mask.png notes.txt")
    (root / "empty").mkdir()
    items = find_examples([root])
    assert [(each.label, bool(each.mask)) for each in items] == [("Good", False), ("café/30deg", True)]
    assert [each.name for each in find_images([root])] == ["A.JPG", "A.JPG", "lone_mask.png"]
    with pytest.raises(JobError, match="leave out --label"):
        find_examples([root], "good")


@pytest.mark.parametrize(
    ("tree", "taught", "tested"),
    [
        (MVTEC, "good:train/good/0.png", "cut:test/cut/0.png good:test/good/0.png"),
        (VISA_SPLIT, "good:train/good/0.JPG", "bad:test/bad/0.JPG good:test/good/1.JPG"),
        (VISA, "Anomaly:Data/Images/Anomaly/0.JPG good:Data/Images/Normal/0.JPG", None),
        ("zip/train/good/0.png zip/test/ng/0.png", "good:zip/train/good/0.png", "ng:zip/test/ng/0.png"),
        ("Train/OK/0.png Val/OK/1.png", "OK:Train/OK/0.png", "OK:Val/OK/1.png"),
        (
            "ok/train/0.png ok/test/1.png ng/0.png",
            "ng:ng/0.png ok:ok/train/0.png",
            "ng:ng/0.png ok:ok/test/1.png",
        ),
        ("good/0.png test/good/1.png", "good:good/0.png", "good:test/good/1.png"),
        ("good/0.png test/1.png", "good:good/0.png", None),
        ("good/0.png cut/0.png mask/cut/0.png", "cut:cut/0.png good:good/0.png", None),
        ("cut/images/0.png cut/masks/0.png ok/0.png", "cut:cut/images/0.png ok:ok/0.png", None),
        ("bus/0.png mask/0.png train/0.png", "bus:bus/0.png mask:mask/0.png train:train/0.png", None),
    ],
)
def test_a_tree_gives_one_half_and_no_masks(tree, taught, tested):
    root = make(tree)
    assert listed(find_examples([root])) == taught.split()
    assert listed(find_examples([root], to_test=True)) == (tested or taught).split()


@pytest.mark.parametrize(
    ("tree", "image", "mask"),
    [
        (MVTEC, "test/cut/0.png", "ground_truth/cut/0_mask.png"),
        (f"{MVTEC} train/cut/0.png", "train/cut/0.png", None),
        (VISA_SPLIT, "test/bad/0.JPG", "ground_truth/bad/0.png"),
        (VISA, "Data/Images/Anomaly/0.JPG", "Data/Masks/Anomaly/0.png"),
        ("good/0.png cut/0.png masks/0.png", "cut/0.png", "masks/0.png"),
        ("good/0.png cut/0.png dent/0.png masks/0.png", "cut/0.png", None),
    ],
)
def test_a_mask_is_found_unless_it_may_be_a_namesakes(tree, image, mask):
    root = make(tree).absolute()
    assert mask_beside(root / image) == (mask and root / mask)
    assert not any("mask" in str(each.relative_to(root)).lower() for each in find_images([root]))


@pytest.mark.parametrize("tree", [MVTEC, VISA])
def test_several_products_are_not_taught_as_one(tree):
    for product in ("bottle", "cable"):
        make(tree, f"in/{product}")
    with pytest.raises(JobError, match=r"2 sets of images.*bottle"):
        find_examples([Path("in")])


def test_what_a_shells_star_brings_along_is_left_out():
    root = make("0.png 0.json 0_mask.png Thumbs.db 1.txt")
    assert [each.name for each in find_images(sorted(root.iterdir()))] == ["0.png", "1.txt"]
    with pytest.raises(JobError, match="is a test half"):
        find_examples(sorted(make(MVTEC, "tree").iterdir()))


@pytest.mark.skipif(sys.platform != "linux", reason="needs links, and names that are not text")
def test_links_are_followed_once_and_a_label_is_text():
    root = make(["good/0.png", os.fsdecode(b"good/\xe9.png")])
    (root / "good" / "up").symlink_to("..")
    (root / "circle").symlink_to("circle")
    (root / "cut").symlink_to(make("0.png", "elsewhere").absolute())
    assert [each.label for each in find_examples([root])] == ["cut", "good", "good"]
    with pytest.raises(JobError, match="not UTF-8"):
        find_examples([make([os.fsdecode(b"ray\xe9/0.png")])])
