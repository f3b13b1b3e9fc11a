import io
import struct
import zlib
from contextlib import suppress

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, TiffImagePlugin
from samples import real_data, score, surface

from partsight import ImageError, JobError, read_image
from partsight.images import encode_png, page_numbers, to_grey
from partsight.jobs.lessons import Item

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


FRAMES = [Image.fromarray(surface(seed).image[:24, :32]) for seed in range(3)]


def several(format, frames=FRAMES, **options):
    first, *others = (each.copy() for each in frames)
    return saved(first, format, save_all=True, append_images=others, **options)


@pytest.mark.parametrize("format", ["TIFF", "PNG", "WEBP", "MPO"])
def test_every_frame_of_a_file_is_a_page(format):
    data = several(format, **{"WEBP": {"lossless": True}, "MPO": {"quality": 100}}.get(format, {}))
    assert page_numbers(data) == [1, 2, 3]
    for page, frame in enumerate(FRAMES, 1):
        assert cv2.absdiff(to_grey(read_image(data, page)), np.array(frame)).max() <= 2 * (format == "MPO")
    with pytest.raises(ImageError, match="3 pages"):
        read_image(data)


def test_a_preview_is_not_a_page():
    preview = FRAMES[0].reduce(2)
    assert page_numbers(several("MPO", [FRAMES[0], preview])) == [None]
    with TiffImagePlugin.AppendingTiffWriter(buffer := io.BytesIO()) as writer:
        for page in (FRAMES[0], preview, FRAMES[1]):
            page.copy().save(writer, "TIFF", tiffinfo={254: int(page is preview)})
            writer.newFrame()
    assert page_numbers(buffer.getvalue()) == [1, 3]


def test_frames_that_cannot_be_reached_are_refused():
    with pytest.raises(ImageError, match="several images"):
        read_image(saved(GREY, "PPM") * 2)
    with pytest.raises(ImageError, match="ImageJ"):
        read_image(saved(GREY, "TIFF", description="ImageJ=1.54\nimages=9\n"))


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "data",
    [several("TIFF", compression="tiff_lzw"), several("TIFF"), several("PNG")],
    ids=["LZW", "raw", "PNG"],
)
def test_a_file_cut_anywhere_loses_no_page_unnoticed(data):
    for length in range(1, len(data), 11):
        with suppress(ImageError):
            pages = [read_image(data[:length], page) for page in page_numbers(data[:length])]
            assert np.array_equal(pages, FRAMES), length


def test_a_jpeg_that_was_ended_early_is_refused(taught):
    data = saved(GREY, "JPEG")
    short = data[:-300] + data[-2:]
    assert "truncated" in taught.inspect(short).reason
    with pytest.raises(ImageError, match="truncated"):
        taught.teach(short, "good")
    on_grey = Image.fromarray(np.pad(PICTURE, 16, constant_values=128))
    for options in ({}, {"progressive": True}, {"restart_marker_rows": 1}, {"optimize": True}):
        assert taught.inspect(saved(on_grey, "JPEG", **options)).verdict != "error"


def test_a_png_whose_end_was_never_written_is_refused():
    data = saved(GREY, "PNG")
    with pytest.raises(ImageError, match="damaged"):
        read_image(data[:-2000] + bytes(2000))


@given(st.integers(256, 65534))
def test_a_pgm_is_stretched_from_its_own_white(white):
    values = np.random.default_rng(white).integers(0, white + 1, (4, 5)).astype(">u2")
    data = b"P5 5 4 %d\n" % white + values.tobytes()
    assert np.array_equal(read_image(data), Image.open(io.BytesIO(data)))


def test_a_deep_tiff_whose_zero_is_white_is_not_a_negative():
    black_is_zero, white_is_zero = (struct.pack("<HHIH", 262, 3, 1, value) for value in (1, 0))
    data = saved(Image.fromarray(~DEEP), "TIFF").replace(black_is_zero, white_is_zero)
    assert np.array_equal(read_image(data), DEEP)


def test_an_8_bit_job_takes_deep_images_but_does_not_guess_their_depth(taught):
    twelve_bits = np.round(PICTURE * (4095 / 255)).astype(np.uint16)
    expected = pytest.approx(score(taught, PICTURE), rel=0.05)
    assert score(taught, twelve_bits << 4) == expected
    assert taught.inspect(twelve_bits >> 4 << 4).verdict == "review"
    assert 'set JOB "brightness=[0,4095]"' in taught.inspect(twelve_bits).reason
    taught.configure(brightness=[0, 4095])
    assert score(taught, twelve_bits) == expected


def test_a_job_of_12_bit_images_takes_the_same_bits_at_the_top(blank):
    *examples, probe = (np.round(surface(seed).image * (4095 / 255)).astype(np.uint16) for seed in range(10))
    blank.teach_all([Item(each, "good") for each in examples], features="pixels")
    assert score(blank, probe << 4) == pytest.approx(score(blank, probe), rel=0.05)
    assert "outside the job's brightness scale" in blank.inspect((probe << 4) + 1).reason


def test_images_of_two_depths_are_not_learned_on_one_scale(blank):
    blank.teach(PICTURE.astype(np.uint16) * 16 + 1, "good", features="pixels")
    with pytest.raises(JobError, match=r"12-bit values.*16-bit ones"):
        blank.teach(DEEP, "good")
    assert blank.teach(DEEP, "good", brightness=[0, 65535]).added
