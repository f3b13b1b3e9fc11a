import json

import cv2
import numpy as np
import pytest
from PIL import Image

from partsight import ImageError, read_image
from partsight.images import encode_png
from partsight.jobs.importers.documents import with_sidecar
from partsight.jobs.items import Item
from partsight.jobs.teaching.masks import read_mask
from partsight.jobs.teaching.rasterising import rasterise

REGION = np.zeros((40, 60), np.uint8)
REGION[20:30, 10:40] = 1
CLASSES = REGION * np.where(np.arange(60) < 20, 1, 255).astype(np.uint8)
IMAGE = encode_png(REGION)


def with_palette(*colours):
    picture = Image.fromarray(REGION)
    picture.putpalette([value for colour in colours for value in colour])
    return picture


def coloured(*channels):
    return Image.fromarray(np.dstack(channels).astype(np.uint8))


MASKS = {
    "0/1": Image.fromarray(REGION),
    "0/255": Image.fromarray(REGION * 255),
    "1-bit": Image.fromarray(REGION > 0),
    "16-bit": Image.fromarray(REGION.astype(np.uint16)),
    "class numbers": Image.fromarray(CLASSES),
    "palette": with_palette((0, 0, 0), (0, 0, 128)),
    "colour map": with_palette((68, 1, 84), (253, 231, 36)),
    "blue and white": coloured(CLASSES // 2, CLASSES // 2, REGION * 128),
    "red 1": coloured(REGION, 0 * REGION, 0 * REGION),
    "black on a clear layer": coloured(*[0 * REGION] * 3, REGION * 128),
    "opaque": coloured(*[REGION * 255] * 3, 255 + 0 * REGION),
}


@pytest.mark.parametrize("name", MASKS)
def test_a_mask_marks_one_region_however_it_was_saved(tmp_path, name):
    MASKS[name].save(tmp_path / "mask.png")
    assert np.array_equal(read_mask(tmp_path / "mask.png", IMAGE, None, REGION.shape), REGION * 255)


def marked(source, data, shape):
    (raster,) = rasterise(with_sidecar(Item(data, "pit", mask=source)), data, None, shape)
    return raster.filled(shape)


def labelme(path, size, corners):
    shapes = [{"points": corners, "shape_type": "rectangle"}]
    path.write_text(json.dumps({"imageWidth": size[0], "imageHeight": size[1], "shapes": shapes}))
    return path


@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
def test_a_region_may_be_drawn_before_or_after_the_exif_turn(tmp_path, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(REGION * 255).save(tmp_path / "a.png", exif=exif)
    data, upright = (tmp_path / "a.png").read_bytes(), read_image(tmp_path / "a.png")
    x, y, width, height = cv2.boundingRect(upright)
    for source in (
        REGION,
        upright,
        labelme(tmp_path / "stored.json", (60, 40), [[10, 20], [40, 30]]),
        labelme(tmp_path / "upright.json", (40, 60), [[x, y], [x + width, y + height]]),
    ):
        assert np.array_equal(marked(source, data, upright.shape), upright)


def test_a_region_that_does_not_fit_the_image_is_refused(tmp_path):
    for source, message in (
        (REGION.T, "its mask is 40×60"),
        (np.full(REGION.shape, np.nan), "NaN"),
        (labelme(tmp_path / "a.json", (60, 40), [[70, 0], [80, 9]]), "outside"),
    ):
        with pytest.raises(ImageError, match=message):
            marked(source, IMAGE, REGION.shape)
