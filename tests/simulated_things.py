"""Simulated scenes of things to count, and of codes to read."""

import cv2
import numpy as np
import zxingcpp

from partsight import Item
from partsight.jobs.items import Annotation

SHAPES = ("washer", "nut", "tablet", "bolt")


def _outline(shape, radius):
    turn = np.linspace(0, 2 * np.pi, 6 if shape == "nut" else 40, endpoint=False)
    ring = np.stack([np.cos(turn), np.sin(turn)], axis=1)
    if shape == "tablet":
        ring = 0.55 * ring + np.sign(ring[:, :1]) * (0.75, 0)
    if shape == "bolt":
        half = np.array([(-1.5, 0.6), (-0.9, 0.6), (-0.9, 0.28), (1.5, 0.28)])
        ring = np.vstack([half, half[::-1] * (1, -1)])
    return radius * ring


def scene(seed, count, shape="washer", size=(320, 240), radius=18, touching=False, holes=0, light=0.15):
    """Return an RGB picture of things at any angle among dark spots, and the things' boxes."""
    rng = np.random.default_rng(seed)
    grain = cv2.resize(rng.normal(0, 6, (size[1] // 12, size[0] // 40)), size, interpolation=cv2.INTER_CUBIC)
    image = np.dstack([grain + level for level in (95, 105, 90)]).astype(np.float32)
    taken, boxes, reach = np.zeros(size[::-1], np.uint8), [], int(1.8 * radius)
    for index in range(count + holes):
        for attempt in range(3000):
            centre = rng.uniform(reach, np.subtract(size, reach))
            if touching and boxes and attempt < 2000:  # as near to another as it will go
                x, y, width, height = boxes[rng.integers(len(boxes))]
                way = rng.normal(size=2)
                offset = way / np.linalg.norm(way) * radius * (1 + attempt / 100)
                centre = np.clip(
                    np.add((x + width / 2, y + height / 2), offset), reach, np.subtract(size, reach)
                )
            turn = cv2.getRotationMatrix2D((0, 0), rng.uniform(0, 360), rng.uniform(0.95, 1.05))[:, :2]
            outline = _outline(shape if index < count else "washer", radius * (1 if index < count else 0.4))
            points = (outline @ turn + centre).round().astype(np.int32)
            x, y, width, height = cv2.boundingRect(points)
            own = cv2.fillPoly(np.zeros((height, width), np.uint8), [points - (x, y)], 1)
            if not (own & taken[y : y + height, x : x + width]).any():
                break
        else:
            raise ValueError("there is no room for so many")
        cv2.fillPoly(taken, [points], 1)
        if not touching:
            cv2.polylines(taken, [points], True, 1, radius)
        shade = rng.uniform(165, 215) if index < count else 25
        cv2.fillPoly(image, [points], (shade, shade, 1.04 * shade))
        if index < count:
            cv2.polylines(image, [points], True, (0.6 * shade,) * 3, 1)
            if shape in ("washer", "nut"):
                cv2.circle(image, centre.round().astype(int), int(0.42 * radius), (70, 78, 68), -1)
            boxes.append((x, y, width, height))
    slope = np.linspace(*rng.uniform(1 - light, 1 + light, 2), size[0])[:, None]
    image = cv2.GaussianBlur(image, (0, 0), 0.8) * slope + rng.normal(0, 3, image.shape)
    return image.clip(0, 255).astype(np.uint8), boxes


def boxed(image, boxes, label="washer"):
    """Return the lesson that these are all the things in an image."""
    return Item(image, label if boxes else "none", regions=[Annotation(box=tuple(box)) for box in boxes])


def symbol(text, format="DataMatrix", module=5, dots=False, **options):
    """Return a black code on white. With `dots` its modules are separate dots, as from a peen marker."""
    barcode = zxingcpp.create_barcode(text, getattr(zxingcpp, format), **options)
    modules = np.pad(np.array(zxingcpp.write_barcode_to_image(barcode)), 2, constant_values=255)
    dot = np.ones((module, module), np.uint8)
    if dots:
        dot = cv2.circle(0 * dot, (module // 2, module // 2), int(0.36 * module), 1, -1)
    return 255 - np.kron(255 - modules, dot)


def marked(*symbols, seed=0, size=(480, 360), at=(60, 50), angle=0, contrast=0.75):
    """Return a grey picture of a part with these symbols side by side."""
    rng, ink = np.random.default_rng(seed), np.zeros(size[::-1], np.float32)
    x, y = at
    for picture in symbols:
        ink[y : y + picture.shape[0], x : x + picture.shape[1]] = 1 - picture / 255
        x += picture.shape[1] + 20
    ink = cv2.warpAffine(ink, cv2.getRotationMatrix2D((size[0] / 2, size[1] / 2), angle, 1), size)
    image = cv2.GaussianBlur(190 * (1 - contrast * ink), (0, 0), 0.7)
    return (image + 3 * rng.standard_normal(ink.shape, np.float32)).clip(0, 255).astype(np.uint8)
