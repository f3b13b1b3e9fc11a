"""The same simulated images and boxes, laid out as each labelling tool exports them."""

import json
from xml.sax.saxutils import escape, quoteattr

import numpy as np

from partsight.images import encode_png

WIDTH, HEIGHT = 64, 48
NAMES = ["pit", "Kratzer längs"]


def picture(seed):
    return np.random.default_rng(seed).integers(0, 256, (HEIGHT, WIDTH), np.uint8)


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def images(folder, boxes, prefix=""):
    for index in range(len(boxes)):
        put(folder / f"{prefix}{index}.png", encode_png(picture(index)))


def yolo_lines(regions):
    return "".join(
        f"{NAMES.index(name)} {(x + w / 2) / WIDTH:.6f} {(y + h / 2) / HEIGHT:.6f} "
        f"{w / WIDTH:.6f} {h / HEIGHT:.6f}\n"
        for name, (x, y, w, h) in regions
    )


def yolo(root, boxes):
    images(root / "train/images", boxes)
    put(root / "data.yaml", f"train: ../train/images\nval: ../valid/images\nnames: [{', '.join(NAMES)}]\n")
    for index, regions in enumerate(boxes):
        put(root / f"train/labels/{index}.txt", yolo_lines(regions))


def darknet(root, boxes):
    images(root / "obj_train_data", boxes)
    put(root / "obj.names", "\n".join(NAMES))
    put(root / "train.txt", "".join(f"data/obj_train_data/{index}.png\n" for index in range(len(boxes))))
    for index, regions in enumerate(boxes):
        put(root / f"obj_train_data/{index}.txt", yolo_lines(regions))


def coco_document(boxes):
    return {
        "categories": [{"id": id, "name": name} for id, name in enumerate(NAMES, 1)],
        "images": [
            {"id": id, "file_name": f"{id}.png", "width": WIDTH, "height": HEIGHT} for id in range(len(boxes))
        ],
        "annotations": [
            {"image_id": id, "category_id": NAMES.index(name) + 1, "bbox": box, "segmentation": []}
            for id, regions in enumerate(boxes)
            for name, box in regions
        ],
    }


def coco(root, boxes):
    images(root / "images/default", boxes)
    put(root / "annotations/instances_default.json", json.dumps(coco_document(boxes), ensure_ascii=False))


def voc(root, boxes):
    images(root / "JPEGImages", boxes)
    put(root / "ImageSets/Main/train.txt", "".join(f"{index}\n" for index in range(len(boxes))))
    for index, regions in enumerate(boxes):
        objects = "".join(
            f"<object><name>{escape(name)}</name><bndbox><xmin>{x + 1}</xmin><ymin>{y + 1}</ymin>"
            f"<xmax>{x + w}</xmax><ymax>{y + h}</ymax></bndbox></object>\n"
            for name, (x, y, w, h) in regions
        )
        size = f"<size><width>{WIDTH}</width><height>{HEIGHT}</height></size>\n"
        put(root / f"Annotations/{index}.xml", f"<annotation>\n{size}{objects}</annotation>\n")


def labelme(root, boxes):
    images(root, boxes)
    for index, regions in enumerate(boxes):
        shapes = [
            {"label": name, "shape_type": "rectangle", "points": [[x, y], [x + w, y + h]]}
            for name, (x, y, w, h) in regions
        ]
        document = {"shapes": shapes, "flags": {}, "imageWidth": WIDTH, "imageHeight": HEIGHT}
        put(root / f"{index}.json", json.dumps(document, ensure_ascii=False))


def cvat_document(elements):
    listed = "".join(
        f'<image id="{id}" name="{id}.png" width="{WIDTH}" height="{HEIGHT}">{inner}</image>\n'
        for id, inner in enumerate(elements)
    )
    return (
        f'<?xml version="1.0" encoding="utf-8"?>\n<annotations><version>1.1</version>\n{listed}</annotations>'
    )


def cvat(root, boxes):
    images(root / "images", boxes)
    elements = (
        "".join(
            f'<box label={quoteattr(name)} xtl="{x}.00" ytl="{y}.00" xbr="{x + w}.00" ybr="{y + h}.00"/>'
            for name, (x, y, w, h) in regions
        )
        for regions in boxes
    )
    put(root / "annotations.xml", cvat_document(elements))


def label_studio_document(values):
    size = {"original_width": WIDTH, "original_height": HEIGHT}
    return [
        {
            "id": id,
            "data": {"image": f"/data/upload/3/0a1b2c3d-{id}.png"},
            "annotations": [
                {"result": [{"id": f"r{n}", "value": value} | size for n, value in enumerate(own)]}
            ],
        }
        for id, own in enumerate(values)
    ]


def label_studio(root, boxes):
    images(root / "images", boxes)
    values = (
        [
            {
                "x": 100 * x / WIDTH,
                "y": 100 * y / HEIGHT,
                "width": 100 * w / WIDTH,
                "height": 100 * h / HEIGHT,
            }
            | {"rotation": 0, "rectanglelabels": [name]}
            for name, (x, y, w, h) in regions
        ]
        for regions in boxes
    )
    put(root / "project-3.json", json.dumps(label_studio_document(values), ensure_ascii=False))


WRITERS = {each.__name__: each for each in (yolo, darknet, coco, voc, labelme, cvat, label_studio)}
