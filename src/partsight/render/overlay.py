"""A result drawn over its image."""

from collections.abc import Iterator, Mapping
from functools import cache

import cv2
import numpy as np

from partsight.pipeline.capture import Images, decode, images_by_view
from partsight.result import MAIN_VIEW, Result, TaskResult
from partsight.sense.brightness import choose_scale
from partsight.sense.resampling import resize, stretch, transform
from partsight.tasks.display import Mark
from partsight.tasks.kinds import kind_of

Colour = tuple[int, int, int]

COLOURS: dict[str, Colour] = {
    "pass": (24, 128, 56),
    "fail": (200, 30, 30),
    "review": (176, 104, 0),
    "error": (90, 90, 90),
}
_GUIDE = (30, 110, 220)
_WHITE = (255, 255, 255)
_TEXT_SIZE = 15
_LINE_HEIGHT = 22
_LEAST_WIDTH = 420
_LONGEST_SIDE = 2400
_MOST_NAMED = 8  # parts of a tray in the caption


def draw(image: Images, result: Result) -> np.ndarray:
    """Return an RGB picture of a result over its image, with the verdict in a strip below.

    Args:
        image: What was inspected: one image, or a mapping with one for each view. Views stand side by side.
        result: What `Job.inspect` returned for it.
    """
    names = [view.name for view in result.views] or list(image if isinstance(image, Mapping) else [MAIN_VIEW])
    by_view = {view: decode(one, result.page) for view, one in images_by_view(image, names).items()}
    for view, pixels in by_view.items():
        by_view[view] = choose_scale([(int(pixels.min()), int(pixels.max()))]).apply(pixels)
    return draw_overlay(by_view, result)


def draw_overlay(pixels: np.ndarray | Mapping[str, np.ndarray], result: Result) -> np.ndarray:
    """Return the picture of `draw` for uint8 pixels: those of the first view, or of each by its name."""
    views = pixels.items() if isinstance(pixels, Mapping) else [(None, pixels)]
    pictures = [_draw_view(image, result, view if result.views else None) for view, image in views]
    height = max(picture.shape[0] for picture in pictures)
    padded = [_padded(picture, height - picture.shape[0], 0) for picture in pictures]
    return _with_caption(np.hstack(padded), result)


def summary(task: TaskResult) -> str:
    """Return the gist of one task's result in a few words."""
    return kind_of(task).summary(task)


def parts_summary(result: Result) -> str:
    """Return how many of a tray's parts pass, and the places of the others."""
    stopped = [str(part.index + 1) for part in result.parts if part.verdict != "pass"]
    places = f"; not place {', '.join(stopped[:_MOST_NAMED])}{'…' * (len(stopped) > _MOST_NAMED)}"
    return f"{len(result.parts) - len(stopped)} of {len(result.parts)} pass{places if stopped else ''}"


def marks_in(result: Result, view: str | None = None) -> Iterator[Mark]:
    """Yield all that is drawn on one view, by default the first. A tray's parts show their verdicts."""
    places = {
        id(task): part
        for part in result.parts
        for task in part.tasks
        if task.count and task.pose and task.pose == part.pose and len(task.strokes) < 2
    }
    for task in result.tasks_in(view):
        # Sizes that are right would only hide what is wrong, or crowd a tray.
        if task.measurements and task.verdict == "pass" and (result.verdict != "pass" or len(places) > 1):
            continue
        for mark in kind_of(task).marks(task):
            part = places.get(id(task))
            yield Mark(mark.strokes, str(part.index + 1), part.verdict) if part else mark


def _draw_view(pixels: np.ndarray, result: Result, view: str | None) -> np.ndarray:
    height, width = pixels.shape[:2]
    zoom = min(max(1, _LEAST_WIDTH / max(height, width)), _LONGEST_SIDE / max(height, width))
    canvas = resize(pixels, (max(1, round(width * zoom)), max(1, round(height * zoom))))
    canvas = cv2.cvtColor(canvas, cv2.COLOR_GRAY2RGB) if canvas.ndim == 2 else canvas.copy()
    # The pixels may be a thumbnail of what was inspected.
    shape = (result.view(view).height, result.view(view).width) if result.views else pixels.shape
    to_canvas = stretch(shape, canvas.shape)
    tags: list[tuple[str, np.ndarray, Colour]] = []
    for strokes, text, tone in marks_in(result, view):
        lines, colour = [transform(to_canvas, stroke) for stroke in strokes], COLOURS.get(tone, _GUIDE)
        fixed_point = [(16 * line).round().astype(np.int32) for line in lines]
        cv2.polylines(canvas, fixed_point, False, colour, 2, cv2.LINE_AA, shift=4)
        last = lines[-1]
        corner = last[last[:, 1].argmin()] if len(last) > 3 else last.mean(axis=0)
        if text.isdecimal() and len(result.parts) > 1:  # outside, a place would read as a neighbour's
            corner = last.min(axis=0) + np.array([4, _LINE_HEIGHT + 4])
        tags.append((text, corner, colour))
    if view and len(result.views) > 1:
        tags.append((view, np.zeros(2), COLOURS["error"]))
    taken: list[tuple[int, int, int]] = []
    for text, corner, colour in tags:
        if text:
            _draw_tag(canvas, text, corner, colour, taken)
    return canvas


def _padded(canvas: np.ndarray, below: int, right: int) -> np.ndarray:
    return cv2.copyMakeBorder(canvas, 0, below, 0, right, cv2.BORDER_CONSTANT, value=(40, 40, 40))


def _draw_tag(
    canvas: np.ndarray, text: str, corner: np.ndarray, colour: Colour, taken: list[tuple[int, int, int]]
) -> None:
    """Draw text on a plate just above `corner`, inside the picture and clear of those already `taken`."""
    width = _text_width(text) + 8
    x = max(0, min(int(corner[0]) - 1, canvas.shape[1] - width))
    rows = [int(corner[1]) + step * (_LINE_HEIGHT + 2) for step in (0, -1, 1, -2, 2, -3, 3)]
    rows = [min(max(_LINE_HEIGHT, row), canvas.shape[0] - 1) for row in rows]
    near = [bottom for left, right, bottom in taken if left < x + width and x < right]
    y = next((row for row in rows if all(abs(row - bottom) > _LINE_HEIGHT for bottom in near)), rows[0])
    taken.append((x, x + width, y))
    cv2.rectangle(canvas, (x, y - _LINE_HEIGHT), (x + width, y), colour, cv2.FILLED)
    cv2.putText(canvas, text, (x + 4, y - 6), _WHITE, _font(), _TEXT_SIZE)


def _with_caption(canvas: np.ndarray, result: Result) -> np.ndarray:
    lines = [
        f"{result.verdict.upper()}  {result.reason}",
        *([parts_summary(result)] if len(result.parts) > 1 else []),
        *(f"{task.name}: {summary(task)}" for task in result.tasks),
    ]
    spare = max(0, max(map(_text_width, lines)) + 16 - canvas.shape[1])
    canvas = _padded(canvas, 0, spare)
    strip = np.full((_LINE_HEIGHT * len(lines) + 8, canvas.shape[1], 3), COLOURS[result.verdict], np.uint8)
    for index, line in enumerate(lines, 1):
        cv2.putText(
            strip,
            line,
            (8, _LINE_HEIGHT * index - 2),
            _WHITE,
            _font(),
            _TEXT_SIZE,
            700 if index == 1 else 400,
        )
    return np.vstack([canvas, strip])


def _text_width(text: str) -> int:
    return int(cv2.getTextSize((0, 0), text, (0, 0), _font(), _TEXT_SIZE, 700)[2])


@cache
def _font() -> cv2.FontFace:
    return cv2.FontFace("sans")
