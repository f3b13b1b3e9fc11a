"""A capture: one image for each view, and perhaps a serial."""

import os
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePath

import numpy as np

from partsight.errors import ImageError, PartsightError
from partsight.images import ImageSource, read_image, without_idle_colour
from partsight.result import LONGEST_SERIAL, MAIN_VIEW
from partsight.sense.brightness import Scale, choose_scale, depth_of, is_stretched, require_full_depth

Images = ImageSource | Mapping[str, ImageSource | None]  # one image, or one for each view by its name

SMALLEST_SIDE = 8


def clean_serial(serial: str | None) -> str | None:
    """Return a serial without surrounding spaces, or None if it is blank. Raise if it cannot be one."""
    if serial is None:
        return None
    if not isinstance(serial, str):
        raise PartsightError(f"A serial is text, not {type(serial).__name__}.")
    if len(serial := serial.strip()) > LONGEST_SERIAL:
        raise PartsightError(f"A serial has at most {LONGEST_SERIAL} characters; this one has {len(serial)}.")
    if not serial.isprintable():
        raise PartsightError(f"A serial takes only printable characters, not {serial!r}.")
    return serial or None


def serial_from_name(path: str | os.PathLike[str], view: str = MAIN_VIEW) -> str | None:
    """Return a file's name without its suffix and its view, or None if that cannot be a serial."""
    name, own = PurePath(path).stem, re.escape(view)
    if view not in (MAIN_VIEW, ""):
        name = PurePath(path).parent.name if name.casefold() == view else name
        name = re.sub(rf"(?i)[_ .-]{own}$|^{own}[_ .-]", "", name, count=1)
    name = name.strip()
    return name if 0 < len(name) <= LONGEST_SERIAL and name.isprintable() else None


def is_one_for_one(given: Collection[str], views: Sequence[str]) -> bool:
    """Return whether one image or camera serves a job of one view, as it does unless both have names."""
    return len(given) == len(views) == 1 and MAIN_VIEW in (*given, *views)


def about(view: str, views: Collection[str]) -> str:
    """Return the words that begin a message about a view, which are none if it is the only one."""
    return f"{view}: " if len(views) > 1 else ""


def images_by_view(images: Images, views: Sequence[str]) -> dict[str, ImageSource]:
    """Return the image for each of a job's views. Raise if one is missing; others are passed over."""
    if not isinstance(images, Mapping):
        if len(views) > 1:
            raise ImageError(f"one image was given, but the job needs the views {' and '.join(views)}")
        return {views[0]: images}
    given = {str(name).strip().casefold(): image for name, image in images.items()}
    if len(given) < len(images):
        raise ImageError(f"two of the views {', '.join(map(str, images))} have the same name")
    if is_one_for_one(given, views):
        given = dict(zip(views, given.values(), strict=True))
    if missing := [view for view in views if given.get(view) is None]:
        raise ImageError(f"the view {missing[0]} is missing")
    return {view: image for view in views if (image := given[view]) is not None}


def decode(image: ImageSource, page: int | None = None) -> np.ndarray:
    """Return the pixels of an image that is large enough. `page` is one of the file's `page_numbers`."""
    pixels = read_image(image, page or 1)
    if min(pixels.shape[:2]) < SMALLEST_SIDE:
        raise ImageError(
            f"{pixels.shape[1]}×{pixels.shape[0]} px is too small; each side needs {SMALLEST_SIDE}"
        )
    return without_idle_colour(pixels)


@dataclass(frozen=True)
class Brightness:
    """How one view's 16-bit images become 8-bit ones."""

    scale: Scale
    is_known: bool  # a setting or an example says what white is
    is_at_bottom: bool  # the examples have their 10 or 12 bits at the bottom of the 16

    @classmethod
    def of(cls, setting: tuple[int, int] | None, spans: Sequence[tuple[int, int]]) -> "Brightness":
        """Take the setting, or else go by the darkest and brightest value of each 16-bit example."""
        if setting:
            return cls(Scale(*setting), True, False)
        scale = choose_scale(spans)
        return cls(scale, bool(spans), scale in ((0, 1023), (0, 4095)) and not is_stretched(np.array(spans)))

    def as_8_bit(self, pixels: np.ndarray) -> np.ndarray:
        """Return the pixels as uint8. Raise if they do not fit the scale."""
        if not self.is_known:
            require_full_depth(pixels)
        return (Scale() if self.is_realigned(pixels) else self.scale).apply(pixels)

    def is_realigned(self, pixels: np.ndarray) -> bool:
        """Return whether an image has its bits at the top, where the examples have theirs at the bottom."""
        if pixels.dtype == np.uint8 or not self.is_at_bottom:
            return False
        return depth_of(int(pixels.max())) == 16 and is_stretched(pixels)
