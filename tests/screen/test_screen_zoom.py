import base64
import gc
import re
import weakref

import numpy as np
import pytest
from playwright.sync_api import expect
from screen.drawing_kit import in_view, on_screen, pinch, stroke, zoom_at
from screen.screen_kit import press

from partsight.images import read_image
from partsight.screen.pictures import LARGE, SMALL, album, shown


def with_fine_stripes(dark):
    """The stripes are one pixel wide, so a reduced picture shows them as plain grey."""
    pixels = np.full((2400, 3200), 128, np.uint8)
    pixels[1000:1400, 1400:1800] = np.tile([dark, 255 - dark], 200)
    return pixels


def contrast_of_stripes(address, left=0, top=0):
    pixels = read_image(base64.b64decode(address.partition(",")[2]))
    return np.ptp(pixels[1200 - top, 1590 - left : 1610 - left])


def test_zooming_shows_the_real_pixels_of_the_newest_part(api, operator):
    def contrast():
        expect(layers).to_have_count(2)
        address, left, top = (layers.last.get_attribute(name) for name in ("href", "x", "y"))
        return contrast_of_stripes(address, int(left), int(top))

    page, layers = operator, operator.locator(".picture image")
    api.inspect(with_fine_stripes(0))
    expect(layers).to_have_attribute("width", "3200")
    press(page, "Zoom in")
    zoom_at(page, (1600, 1200))
    expect(layers.last).to_have_attribute("width", re.compile("^80.$"))
    assert contrast() > 200

    view, first = in_view(page), layers.first.get_attribute("href")
    second = with_fine_stripes(100)
    second[:200] = 0
    api.inspect(second)
    expect(layers.first).not_to_have_attribute("href", first)
    assert 30 < contrast() < 80
    assert in_view(page)[2] == pytest.approx(view[2])
    view = in_view(page)

    stroke(page, (1600, 1200), (1500, 1250))
    assert in_view(page)[:2] == pytest.approx([view[0] + 100, view[1] - 50], abs=3)

    (held,) = on_screen(page, (1700, 1150))
    pinch(page, (1700, 1150))
    assert in_view(page)[2] == pytest.approx(400, abs=2)
    assert on_screen(page, (1700, 1150))[0] == pytest.approx(held, abs=2)

    press(page, "Whole picture")
    expect(layers).to_have_count(1)
    assert in_view(page) == [0, 0, 3200, 2400]


def test_neither_the_album_nor_a_thumbnail_keeps_a_frame():
    frames = [np.zeros((20, 2000), np.uint8)]
    frame = weakref.ref(frames[0])
    assert album.get(object(), LARGE, lambda pixels=frames[0]: pixels).original() is frame()
    small = shown(frames.pop(), SMALL)
    gc.collect()
    assert small
    assert frame() is None
