import io
import struct
import zlib

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from samples import real_data, score, surface

from partsight import ImageError, read_image
from partsight.images import encode_png, page_numbers

PICTURE = surface(90, "pit").image


def saved(image, format, **options):
    image.save(buffer := io.BytesIO(), format, **options)
    return buffer.getvalue()


def turned(format, **options):
    exif = Image.Exif()
    exif[0x0112] = 6
    return saved(Image.fromarray(np.rot90(PICTURE)), format, exif=exif, **options)


GREY = Image.fromarray(PICTURE)
DEEP = PICTURE.astype(np.uint16) * 257
SAME = {
    **{mode: saved(GREY.convert(mode), "PNG") for mode in ("RGB", "RGBA", "P", "LA")},
    **{format: saved(GREY, format) for format in ("BMP", "TIFF", "PPM")},
    **{f"16-bit {suffix}": cv2.imencode(suffix, DEEP)[1].tobytes() for suffix in (".png", ".tif", ".pgm")},
    **{
        f"16-bit colour {suffix}": cv2.imencode(suffix, np.dstack([DEEP] * 3))[1].tobytes()
        for suffix in (".png", ".tif", ".ppm")
    },
    **{f"EXIF {format}": turned(format) for format in ("PNG", "TIFF")},
}


def test_a_picture_has_one_score_however_it_was_saved(taught):
    assert {name: score(taught, data) for name, data in SAME.items()} == dict.fromkeys(
        SAME, score(taught, PICTURE)
    )
    assert score(taught, turned("JPEG", quality=98)) == pytest.approx(score(taught, PICTURE), rel=0.05)


@given(
    st.integers(1, 9), st.integers(1, 9), st.sampled_from([(), (3,)]), st.sampled_from([np.uint8, np.uint16])
)
def test_pixels_survive_a_file_at_their_full_depth(height, width, channels, dtype):
    pixels = np.random.default_rng(0).integers(0, np.iinfo(dtype).max, (height, width, *channels), dtype)
    back = read_image(encode_png(pixels))
    assert back.dtype == dtype and np.array_equal(back, pixels)


@pytest.mark.parametrize("format", ["JPEG", "PNG", "BMP", "TIFF", "PPM", "WEBP"])
@pytest.mark.parametrize("share", [0.01, 0.5, 0.95])
def test_part_of_a_file_is_an_error(taught, format, share):
    data = saved(GREY, format)
    result = taught.inspect(data[: int(share * len(data))])
    assert result.verdict == "error" and "internal" not in result.reason


@pytest.mark.filterwarnings("ignore:Image size")
def test_an_image_past_the_limit_is_refused_from_its_header():
    data = saved(GREY, "PNG")
    header = b"IHDR" + struct.pack(">II", 12_000, 12_000) + data[24:29]
    with pytest.raises(ImageError, match="over the limit"):
        read_image(data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:])


def test_every_valid_sample_file_is_read_or_refused_by_name():
    refused = {}
    for path in real_data("formats").rglob("*.*"):
        try:
            for page in page_numbers(path.read_bytes()):
                assert read_image(path, page).dtype in (np.uint8, np.uint16)
        except ImageError as error:
            refused[path.name] = str(error)
    assert len(refused) <= 3 and all(
        "separate planes" in why or "bitfields" in why for why in refused.values()
    ), refused
