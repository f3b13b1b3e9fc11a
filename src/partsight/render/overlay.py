"""A result drawn over its image."""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import zip_longest

import cv2
import numpy as np

from partsight.result import Heat, Result, TaskResult
from partsight.sense.resampling import corners, resize, shift, stretch, transform, turn

Colour = tuple[int, int, int]

COLOURS: dict[str, Colour] = {
    "pass": (24, 128, 56),
    "fail": (200, 30, 30),
    "review": (176, 104, 0),
    "error": (90, 90, 90),
}
_GUIDE = (30, 110, 220)
_ARROW = np.array([(0, -0.3), (0, 0), (1, 0), (0.85, -0.08), (0.85, 0.08), (1, 0)])
_WHITE = (255, 255, 255)
_TEXT_SIZE = 15
_LINE_HEIGHT = 22
_LEAST_WIDTH = 420
_LONGEST_SIDE = 2400
# By a heat of 0 for typical and 1 for the limit: clear until close to it, so that a good part does not glow.
_STOPS = (0.8, 1.0, 1.6)
_OPACITIES = (0.0, 0.3, 0.42)
_GREENS = (220, 170, 0)


def draw_overlay(pixels: np.ndarray, result: Result) -> np.ndarray:
    """An RGB picture: the uint8 image with heat and regions, over a strip with the verdict."""
    height, width = pixels.shape[:2]
    zoom = min(max(1, _LEAST_WIDTH / max(height, width)), _LONGEST_SIDE / max(height, width))
    canvas = resize(pixels, (max(1, round(width * zoom)), max(1, round(height * zoom))))
    canvas = cv2.cvtColor(canvas, cv2.COLOR_GRAY2RGB) if canvas.ndim == 2 else canvas.copy()
    to_canvas = stretch(pixels.shape, canvas.shape)
    for task in result.tasks:
        for heat in task.heat:
            canvas = _with_heat(canvas, heat, to_canvas)
    tags: list[tuple[str, np.ndarray, Colour]] = []
    for task in result.tasks:
        for strokes, text, colour in marks(task):
            lines = [transform(to_canvas, each) for each in strokes]
            fixed_point = [(16 * each).round().astype(np.int32) for each in lines]
            cv2.polylines(canvas, fixed_point, False, colour, 2, cv2.LINE_AA, shift=4)
            last = lines[-1]
            tags.append((text, last[last[:, 1].argmin()] if len(last) > 3 else last.mean(axis=0), colour))
    taken: list[tuple[int, int, int]] = []
    for text, corner, colour in tags:
        _draw_tag(canvas, text, corner, colour, taken)
    return _with_caption(canvas, result)


def summary(task: TaskResult) -> str:
    """The gist of one task's result, in a few words."""
    if task.measurements:
        return (
            f"{sum(each.in_tolerance for each in task.measurements)} of {len(task.measurements)} in tolerance"
        )
    if task.kind == "locate" and task.reason:
        return task.reason
    if len(task.poses) > 1:
        return f"{len(task.poses)} copies"
    if task.pose:
        return f"at {task.pose.x:.1f}, {task.pose.y:.1f}, {task.pose.angle:z.1f}°" + _doubt(task.symmetry)
    if task.confidence is not None:
        return f"{task.label} {task.confidence:.0%}" + ("" if task.angle is None else f", {task.angle:.0f}°")
    if task.score is not None and task.limit is not None:
        return f"score {task.score:.2f}, limit {task.limit:.2f}"
    return task.reason or ", ".join(each.label for each in task.regions)


def _doubt(symmetry: int | None) -> str:
    return "" if symmetry in (None, 1) else f" (symmetry {symmetry or 'round'})"


def marks(task: TaskResult) -> Iterator[tuple[Sequence[np.ndarray], str, Colour]]:
    """Lines in the image's pixels, and the words that go by the last of them."""
    for region in task.regions:
        points = np.array(region.outline, float) if len(region.outline) > 3 else corners(region.box)
        outline = [np.vstack([points, points[:1]])]
        if task.kind == "defects":
            yield outline, f"{region.label} {region.score:.2f}", COLOURS["fail"]
        else:
            yield outline, region.label, _GUIDE
    for pose, frame in zip_longest(task.poses or filter(None, [task.pose]), task.strokes):
        to_image = shift(pose.x, pose.y) @ turn(-np.radians(pose.angle))
        length = 60 if frame is None else 0.3 * np.linalg.norm(frame[1] - frame[0])
        yield [transform(to_image, length * _ARROW), *([] if frame is None else [frame])], task.name, _GUIDE
    # A circle's own check comes last, and so gives it its colour.
    for each in sorted(task.measurements, key=lambda each: -len(each.strokes)):
        if each.strokes:
            verdict = "pass" if each.in_tolerance else "review" if each.low is None else "fail"
            yield each.strokes, f"{each.name} {each.value:.2f}", COLOURS[verdict]


def _draw_tag(
    canvas: np.ndarray, text: str, corner: np.ndarray, colour: Colour, taken: list[tuple[int, int, int]]
) -> None:
    """Text on a plate just above `corner`, inside the picture and clear of the plates already `taken`."""
    width = _text_width(text) + 8
    x = max(0, min(int(corner[0]) - 1, canvas.shape[1] - width))
    rows = [int(corner[1]) + step * (_LINE_HEIGHT + 2) for step in (0, -1, 1, -2, 2, -3, 3)]
    rows = [min(max(_LINE_HEIGHT, each), canvas.shape[0] - 1) for each in rows]
    near = [bottom for left, right, bottom in taken if left < x + width and x < right]
    y = next((each for each in rows if all(abs(each - bottom) > _LINE_HEIGHT for bottom in near)), rows[0])
    taken.append((x, x + width, y))
    cv2.rectangle(canvas, (x, y - _LINE_HEIGHT), (x + width, y), colour, cv2.FILLED)
    cv2.putText(canvas, text, (x + 4, y - 6), _WHITE, _font(), _TEXT_SIZE)


def _with_heat(canvas: np.ndarray, heat: Heat, to_canvas: np.ndarray) -> np.ndarray:
    if heat.values.max() <= _STOPS[0]:
        return canvas
    size, matrix = canvas.shape[1::-1], (to_canvas @ heat.to_image)[:2]
    values = cv2.warpAffine(
        np.maximum(heat.values, 0).astype(np.float32), matrix, size, flags=cv2.INTER_CUBIC
    )
    opacity = np.interp(values, _STOPS, _OPACITIES).astype(np.float32)
    glow = np.zeros_like(canvas)
    glow[..., 0], glow[..., 1] = 255, np.interp(values, _STOPS, _GREENS)
    return cv2.blendLinear(glow, canvas, opacity, 1 - opacity)


def _with_caption(canvas: np.ndarray, result: Result) -> np.ndarray:
    lines = [
        f"{result.verdict.upper()}  {result.reason}",
        *(f"{task.name}: {summary(task)}" for task in result.tasks),
    ]
    spare = max(0, max(map(_text_width, lines)) + 16 - canvas.shape[1])
    canvas = cv2.copyMakeBorder(canvas, 0, 0, 0, spare, cv2.BORDER_CONSTANT, value=(40, 40, 40))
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
