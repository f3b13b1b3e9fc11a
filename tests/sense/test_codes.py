"""The code reader on simulated marks, and on the real ones if they are at hand."""

import json

import cv2
import numpy as np
import pytest
from samples import real_data
from simulated_things import marked, symbol

from partsight.sense.codes import preprocessing
from partsight.sense.codes.decoding import FORMATS, decode, gs1_fields
from partsight.sense.codes.reader import CodeReader

TEXTS = {"ean13": "4006381333931", "ean8": "96385074", "upce": "01234565", "codabar": "A123456B"}


def texts_in(image, trained):
    return [code.text for code in trained.read(image, 1)]


def taught(image, formats):
    return CodeReader(formats, CodeReader(formats).study(image))


@pytest.fixture
def decoded(monkeypatch):
    """The size of each image that the decoder is given."""
    sizes = []

    def counted(grey, *arguments, **options):
        sizes.append(grey.size)
        return decode(grey, *arguments, **options)

    monkeypatch.setattr(preprocessing, "decode", counted)
    return sizes


@pytest.mark.parametrize("name", [name for name in FORMATS if name != "maxicode"])
def test_each_format_is_read_under_its_name(name):
    text = TEXTS.get(name, "12345678")
    (code,) = CodeReader([name]).read(marked(symbol(text, FORMATS[name], 2)), 1)
    assert code.format == name and (text in code.text or name in ("upce", "databar"))
    assert [found.format for found in decode(symbol(text, FORMATS[name], 2), FORMATS)] == [name]


@pytest.mark.parametrize("polarity", [np.asarray, np.invert])
def test_a_taught_dot_mark_is_read_at_the_first_try_on_few_pixels(decoded, polarity):
    first, second = (polarity(marked(symbol(text, module=13, dots=True))) for text in ("A-1", "A-2"))
    assert not decode(second, FORMATS)
    trained = taught(first, ["datamatrix"])
    decoded.clear()
    assert texts_in(second, trained) == ["A-2"]
    assert len(decoded) == 1 and decoded[0] < second.size / 4


def test_a_small_mark_is_sought_in_its_place_first_and_then_anywhere(decoded):
    first, near, far = (marked(symbol("A", module=3), size=(1400, 1000), at=(x, 90)) for x in (80, 90, 900))
    trained = taught(first, ["datamatrix"])
    decoded.clear()
    assert texts_in(near, trained) == ["A"] and sum(decoded) < near.size / 50
    (code,) = trained.read(far, 1)
    assert abs(code.corners.min(axis=0) - (909, 99)).max() <= 2


def test_another_format_or_scale_is_still_read():
    trained = taught(marked(symbol("A", module=4), size=(160, 160)), FORMATS)
    assert texts_in(marked(symbol("B", "QRCode", 3), size=(200, 200)), trained) == ["B"]
    assert texts_in(marked(symbol("C", module=13, dots=True)), trained) == ["C"]


def test_the_search_for_a_missing_code_is_bounded(decoded):
    assert not CodeReader(["qrcode"]).read(blank := np.full((1500, 2000), 128, np.uint8), 1)
    assert sum(decoded) <= 6.1e6 + blank.size


def test_a_slanted_or_covered_itf_barcode_is_never_read_in_part():
    # The digits 80 start like the stop pattern.
    picture = symbol(text := "1234568012", "ITF", 2)
    trained = taught(marked(picture, size=(300, 140), at=(20, 20)), ["itf"])
    for angle in range(20, 70, 7):
        assert texts_in(marked(picture, size=(340, 340), at=(50, 115), angle=angle), trained) == [text]
    pieces = [marked(picture[:, :width], size=(300, 140), at=(20, 20)) for width in range(130, 190, 2)]
    pieces = [piece for piece in pieces if decode(piece, ["itf"])]
    assert pieces and not any(texts_in(piece, trained) for piece in pieces[:2])


def test_brackets_in_a_gs1_value_do_not_start_a_field():
    assert gs1_fields("(10)A(21)B(21)C", "10A(21)B\x1d21C") == {"10": "A(21)B", "21": "C"}
    assert gs1_fields("99<GS>", "99\x1d") == {}


def test_one_real_mark_teaches_it_to_read_the_others():
    folder = real_data("part-marks")
    truth = json.loads((folder / "truth.json").read_text())
    images = {name: cv2.imread(str(folder / name), cv2.IMREAD_GRAYSCALE) for name in truth}
    trained = taught(images.pop("013.jpg"), ["datamatrix"])
    for name, image in images.items():
        assert texts_in(image, trained) == [truth[name]["codes"][0]["text"]]
