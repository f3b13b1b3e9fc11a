import json
import shutil
from base64 import b64encode

import numpy as np
import pytest
from export_kit import (
    HEIGHT,
    NAMES,
    WIDTH,
    WRITERS,
    coco_document,
    cvat_document,
    images,
    label_studio_document,
    put,
)

from partsight import ImageError, Job, JobError
from partsight.images import encode_png
from partsight.jobs.importers.dataset import read_dataset
from partsight.jobs.teaching.rasterising import rasterise

BOXES = [[], [("pit", (3, 4, 10, 7)), (NAMES[1], (20, 30, 44, 18))], [(NAMES[1], (0, 0, 5, 9))]]
BLOB = np.zeros((HEIGHT, WIDTH), np.uint8)
BLOB[2:5, 10:14] = BLOB[4, 14] = 255
every_format = pytest.mark.parametrize("write", WRITERS.values(), ids=WRITERS)


def rasters(item):
    if item.problem:
        raise ImageError(item.problem)
    return list(rasterise(item, item.image.read_bytes(), None, (HEIGHT, WIDTH)))


def outcomes(path, **options):
    """By file name, the label and boxes, or the cause of a refusal."""
    found = {}
    for item in read_dataset([path], **options).items:
        try:
            found[item.image.name] = item.label, [(each.label, each.bounds) for each in rasters(item)]
        except ImageError as error:
            found[item.image.name] = str(error)
    return found


def expected(boxes):
    return {f"{id}.png": (regions[0][0] if regions else "good", regions) for id, regions in enumerate(boxes)}


@every_format
def test_random_boxes_come_back_exactly(tmp_path, write):
    random, boxes = np.random.default_rng(0), []
    for count in random.integers(0, 4, 20):
        starts = random.integers(0, (WIDTH, HEIGHT), (count, 2))
        sides = random.integers(1, (WIDTH + 1, HEIGHT + 1) - starts)
        boxes.append([(NAMES[box[0] % 2], tuple(box)) for box in np.hstack([starts, sides]).tolist()])
    write(tmp_path, boxes)
    assert outcomes(tmp_path) == expected(boxes)
    assert any(note.endswith(f": {boxes.count([])}.") for note in read_dataset([tmp_path]).notes)


def test_the_same_boxes_give_the_same_job_from_every_format(tmp_path):
    states = set()
    for name, write in WRITERS.items():
        write(tmp_path / name, BOXES)
        with Job.create(tmp_path / f"{name} job") as job:
            assert not job.teach_all(read_dataset([tmp_path / name]).items, features="pixels").skipped
            states.add(job.snapshot().state)
            assert [example.names for example in job.examples] == [["good"], NAMES, NAMES[1:]]
    assert len(states) == 1


@every_format
def test_a_box_outside_its_image_and_a_missing_image_are_named(tmp_path, write):
    write(tmp_path, [[], [("pit", (60, 4, 20, 7))], BOXES[2]])
    next(tmp_path.rglob("2.png")).unlink()
    found = outcomes(tmp_path)
    assert found.pop("0.png") == ("good", [])
    assert "the box 60,4,20,7 reaches outside the 64×48 px image" in found.pop("1.png")
    said = [*found.values(), *read_dataset([tmp_path]).notes]
    assert any("2." in text and "is missing" in text for text in said)


def test_an_unknown_class_number_is_named(tmp_path):
    WRITERS["yolo"](tmp_path / "yolo", BOXES)
    put(tmp_path / "yolo/train/labels/1.txt", "\n7 0.5 0.5 0.1 0.1")
    assert "1.txt, line 2 has the class number 7" in outcomes(tmp_path / "yolo")["1.png"]
    document = coco_document(BOXES)
    document["annotations"][0]["category_id"] = 7
    images(tmp_path / "coco", BOXES)
    assert "category 7" in outcomes(put(tmp_path / "coco/a.json", json.dumps(document)))["1.png"]


@pytest.mark.parametrize("name", ["yolo", "voc", "labelme"])
def test_an_image_whose_annotation_is_damaged_is_not_taken_for_good(tmp_path, name):
    WRITERS[name](tmp_path, BOXES)
    file = next(file for file in tmp_path.rglob("1.*") if file.suffix != ".png")
    file.write_bytes(file.read_bytes()[:25])
    assert file.name in outcomes(tmp_path)["1.png"]


def test_splits_are_respected(tmp_path):
    for split, boxes in (("train", BOXES), ("valid", BOXES[2:]), ("test", BOXES[1:])):
        images(tmp_path / "coco" / split, boxes)
        put(tmp_path / "coco" / split / "_annotations.coco.json", json.dumps(coco_document(boxes)))
    assert outcomes(tmp_path / "coco") == expected(BOXES)
    assert outcomes(tmp_path / "coco", to_test=True) == expected(BOXES[1:])
    (tmp_path / "coco/train/0.png").unlink()
    assert "0.png is missing" in outcomes(tmp_path / "coco")["_annotations.coco.json"]

    WRITERS["yolo"](yolo := tmp_path / "yolo", BOXES)
    shutil.copytree(yolo / "train", yolo / "held back")
    put(yolo / "held back/labels/0.txt", "0 0.5 0.5 0.25 0.25")
    put(yolo / "data.yaml", "train: train/images\nval: D:\\data\\held back\\images\nnames:\n  0: no\n  1: x")
    assert outcomes(yolo)["0.png"] == outcomes(yolo / "train")["0.png"] == ("good", [])
    assert outcomes(yolo / "data.yaml", to_test=True)["0.png"] == ("no", [("no", (24, 18, 16, 12))])

    WRITERS["voc"](voc := tmp_path / "voc", BOXES)
    for split, names in (("train", "0\n1"), ("val", "2"), ("trainval", "0\n1\n2")):
        put(voc / f"ImageSets/Main/{split}.txt", names)
    assert [*outcomes(voc)] == ["0.png", "1.png"] and [*outcomes(voc, to_test=True)] == ["2.png"]


def brush(mask):
    """Label Studio's packing, with a run for each pixel."""
    bits = f"{4 * mask.size:032b}{7:05b}{2:04b}{3:04b}{7:04b}{15:04b}"
    bits += "".join(f"100011{value:08b}" for value in mask.ravel())
    bits += "0" * (-len(bits) % 8)
    return list(int(bits, 2).to_bytes(len(bits) // 8))


def with_segmentation(counts):
    document = coco_document([[("pit", (10, 2, 5, 3))]])
    document["annotations"][0]["segmentation"] = {"size": [HEIGHT, WIDTH], "counts": counts}
    return json.dumps(document)


PATCH = b64encode(encode_png(BLOB[2:5, 10:15])).decode()
MASKS = {
    "COCO runs": {"a.json": with_segmentation([482, 3, 45, 3, 45, 3, 45, 3, 47, 1, 2395])},
    "COCO string": {"a.json": with_segmentation("R?3]1000002N\\Y2")},  # as pycocotools writes it
    "CVAT": {
        "a.xml": cvat_document(
            ['<mask label="pit" rle="0, 4, 1, 4, 1, 5" left="10" top="2" width="5" height="3"/>']
        )
    },
    "CVAT masks": {
        "labelmap.txt": "# label:color_rgb:parts:actions\nbackground:0,0,0::\npit:255,0,0::\n",
        "SegmentationClass/0.png": encode_png(np.dstack([BLOB, 0 * BLOB, 0 * BLOB])),
        "SegmentationObject/0.png": encode_png(BLOB),
    },
    "LabelMe": {
        "annotations/0.json": json.dumps(
            {"shapes": [{"label": "pit", "shape_type": "mask", "points": [[10, 2], [14, 4]], "mask": PATCH}]}
        )
    },
    "Label Studio": {
        "a.json": json.dumps(label_studio_document([[{"rle": brush(BLOB), "brushlabels": ["pit"]}]]))
    },
}


@pytest.mark.parametrize("name", MASKS)
def test_a_mask_keeps_its_pixels(tmp_path, name):
    images(tmp_path / "JPEGImages", [[]])
    for file, content in MASKS[name].items():
        put(tmp_path / file, content)
    (item,) = read_dataset([tmp_path]).items
    (raster,) = rasters(item)
    assert item.label == raster.label == "pit" and np.array_equal(raster.mask, BLOB)


def test_polygons_turned_boxes_and_tags(tmp_path):
    elements = [
        '<polygon label="pit" points="8,6;32,6;8,24"/>',
        '<box label="pit" xtl="20" ytl="20" xbr="40" ybr="24" rotation="90"/>',
        '<tag label="Normal"/>',
        '<box label="OK" xtl="0" ytl="0" xbr="64" ybr="48"/>',
        '<tag label="dent"/>',
        '<tag label="good"/><polygon label="pit" points="8,6;32,6;8,24"/>',
    ]
    images(tmp_path / "cvat", [*elements, "not listed"])
    put(tmp_path / "cvat/annotations.xml", cvat_document(elements))
    triangle, turned, normal, ok, dent, both, unlisted = outcomes(tmp_path / "cvat").values()
    assert triangle == ("pit", [("pit", (8, 6, 25, 19))]) and turned[1] == [("pit", (28, 12, 4, 20))]
    assert normal == ok == ("good", []) and dent == ("dent", [])
    assert "calls it good" in both and "no annotation file lists it" in unlisted
    WRITERS["yolo"](tmp_path / "yolo", [[]])
    put(tmp_path / "yolo/train/labels/0.txt", "0 0.125 0.125 0.5 0.125 0.125 0.5")
    assert outcomes(tmp_path / "yolo")["0.png"] == triangle


def test_labelme_names_its_defects_in_a_folder_of_labels(tmp_path):
    WRITERS["labelme"](tmp_path / "bad", BOXES)
    shapes = [{"label": "_background_", "points": [[1, 1], [9, 1], [5, 9]]}]
    put(tmp_path / "bad/0.json", json.dumps({"shapes": shapes}))
    put(tmp_path / "bad/2.json", json.dumps({"shapes": [], "flags": {"__ignore__": True}}))
    assert [*outcomes(tmp_path).values()] == [("bad", []), ("bad", BOXES[1]), "2.json flags it as __ignore__"]


def test_other_pictures_in_a_yolo_export_are_not_good_parts(tmp_path):
    WRITERS["yolo"](tmp_path, BOXES)
    images(tmp_path / "runs", [[]], "chart")
    assert "no annotation file lists it" in outcomes(tmp_path)["chart0.png"]
    images(tmp_path / "valid/images", [[]])
    with pytest.raises(JobError, match="is a test half"):
        read_dataset(sorted(tmp_path.iterdir()))


def test_an_unmarked_image_in_a_folder_of_bad_parts_is_not_good(tmp_path):
    images(tmp_path / "NG", [[]])
    put(tmp_path / "a.json", json.dumps(coco_document([[]])))
    assert outcomes(tmp_path) == {"0.png": ("NG", [])}


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"images/0.png": b""}, r"(?s)no label. Found: 1 \.png.*Expected a subfolder"),
        ({"train/0.png": b""}, "no label"),
        ({"JPEGImages/0.png": b"", "_annotations.csv": "a,b"}, "_annotations.csv is in none of the formats"),
        ({"images/default/0.png": b"", "a.json": '{"images": ['}, "a.json is not a valid JSON"),
        ({"images/0.png": b"", "labels/0.txt": "0 0.5 0.5 0.1 0.1"}, "names are missing"),
        ({"images/0.png": b"", "a.xml": "<annotations><track/></annotations>"}, "CVAT for video"),
        ({"a.json": json.dumps(coco_document([[]]))}, "its image 0.png is missing"),
    ],
)
def test_a_layout_that_is_not_understood_is_refused(tmp_path, files, message):
    for name, content in files.items():
        put(tmp_path / name, content)
    with pytest.raises(JobError, match=message):
        read_dataset([tmp_path]).require_labels()


def test_reads_stay_inside_the_export(tmp_path):
    images(tmp_path, [[]])
    for name in ("../0.png", str(tmp_path / "0.png")):
        document = coco_document([[]])
        document["images"][0]["file_name"] = name
        put(tmp_path / "export/a.json", json.dumps(document))
        assert "is missing" in outcomes(tmp_path / "export")["a.json"]
    images(tmp_path / "voc", [[]])
    entity = f'<!DOCTYPE annotation [<!ENTITY name SYSTEM "{put(tmp_path / "note.txt", "pit").as_uri()}">]>'
    put(tmp_path / "voc/0.xml", f"{entity}<annotation><object><name>&name;</name></object></annotation>")
    assert "not a valid XML" in outcomes(tmp_path / "voc")["0.png"]
