"""One call of zxing-cpp, and its answer as formats, printable text and GS1 fields."""

import re
from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np
import zxingcpp

# Our name for each format, and zxing-cpp's.
MATRIX_FORMATS = {
    "datamatrix": "DataMatrix",
    "qrcode": "QRCode",
    "aztec": "AztecCode",
    "pdf417": "PDF417",
    "maxicode": "MaxiCode",
}
LINEAR_FORMATS = {
    "code128": "Code128",
    "code39": "Code39",
    "code93": "Code93",
    "codabar": "Codabar",
    "itf": "ITF",
    "ean13": "EAN13",
    "ean8": "EAN8",
    "upce": "UPCE",
    "databar": "DataBar",
}
FORMATS = MATRIX_FORMATS | LINEAR_FORMATS

_OUR_NAMES = {theirs: ours for ours, theirs in FORMATS.items()} | {"Aztec": "aztec"}
_WELL_PROTECTED = ("DataMatrix", "QRCode", "Aztec", "AztecCode")
_CONTROL_NAMES = {"\t": "HT", "\n": "LF", "\r": "CR", "\x1b": "ESC", "\x1d": "GS"}
_IDENTIFIER = re.compile(r"\((\d{2,4})\)")


class Symbol(NamedTuple):
    """A code that was decoded."""

    text: str
    format: str
    corners: np.ndarray  # (4, 2)
    fields: dict[str, str]
    is_sure: bool  # its error correction rules out a misread


def decode(grey: np.ndarray, formats: Collection[str], thorough: bool = False) -> list[Symbol]:
    """Return the codes in a grey image. If `thorough`, zxing-cpp also shrinks and inverts it."""
    wanted = zxingcpp.barcode_formats_from_str(",".join(FORMATS[name] for name in formats))
    barcodes = zxingcpp.read_barcodes(grey, wanted, try_downscale=thorough, try_invert=thorough)
    return [_symbol(barcode, name) for barcode in barcodes if (name := _format_of(barcode)) in formats]


def printable(text: str) -> str:
    """Return the text with each control character spelled out, as in `<LF>` or `<U+202E>`."""
    return "".join(
        letter if letter.isprintable() else f"<{_CONTROL_NAMES.get(letter, f'U+{ord(letter):04X}')}>"
        for letter in text
    )


def gs1_fields(text: str, data: str) -> dict[str, str]:
    """Return the values of a text such as `(01)…(21)…` by application identifier.

    A value may hold brackets of its own. `data` is what the code stores, and has only those.
    """
    fields: dict[str, str] = {}
    data, identifier = data.replace("\x1d", ""), ""
    while text:
        if not data.startswith("(") and (match := _IDENTIFIER.match(text)):
            identifier, text, data = match[1], text[match.end() :], data[len(match[1]) :]
            fields[identifier] = ""
        elif identifier and text[0] == data[:1]:
            fields[identifier] += text[0]
            text, data = text[1:], data[1:]
        else:
            return {}
    return fields


def _format_of(barcode: Any) -> str:
    """A variant, such as Micro QR, goes by the name of its family."""
    return _OUR_NAMES.get(barcode.format.name) or _OUR_NAMES.get(barcode.symbology.name, "")


def _symbol(barcode: Any, name: str) -> Symbol:
    position = barcode.position
    corners = (position.top_left, position.top_right, position.bottom_right, position.bottom_left)
    is_gs1 = barcode.content_type == zxingcpp.ContentType.GS1
    fields = gs1_fields(barcode.text, barcode.bytes.decode("latin-1")) if is_gs1 else {}
    has_spare_correction = (barcode.extra or {}).get("UEC", 0) > 0
    return Symbol(
        printable(barcode.text),
        name,
        np.array([(corner.x, corner.y) for corner in corners], float),
        {identifier: printable(value) for identifier, value in fields.items()},
        barcode.format.name in _WELL_PROTECTED and has_spare_correction,
    )
