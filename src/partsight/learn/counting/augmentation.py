"""Training views of a boxed image: turned, mirrored, zoomed, crowded and lit otherwise."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from partsight.images import to_grey
from partsight.sense.resampling import box_slices, enclosing_box, shift, transform, turn

_VIEW_SIDE = 192
_PASTED = 5  # things that are added to a crowded view
_LEAST_FILL = 0.2  # of its box; a smaller outline is not that of the whole thing


@dataclass(frozen=True)
class Scene:
    """An image in which every thing is marked."""

    pixels: np.ndarray
    centres: np.ndarray  # (n, 2)


def views_of(scene: Scene, sizes: np.ndarray, count: int, rng: np.random.Generator) -> Iterator[Scene]:
    """Yield `count` square views, most of them round a thing. `sizes` are those of the things' boxes."""
    shape, fill = np.array(scene.pixels.shape[1::-1]), cv2.mean(scene.pixels)
    owners = _silhouettes(scene, sizes)
    for index in range(count):
        middle = rng.uniform(0, shape)
        if len(sizes) and index % 4 < 3:
            middle = rng.choice(scene.centres) + rng.uniform(-0.2, 0.2, 2) * _VIEW_SIDE
        # The image's own edges stay out of view where that is possible.
        reach = np.minimum(_VIEW_SIDE, shape) / 2
        to_view = _random_pose(np.clip(middle, reach, shape - reach), np.full(2, _VIEW_SIDE / 2), rng)
        view = Scene(_warped(scene.pixels, to_view, fill), transform(to_view, scene.centres))
        if len(sizes) and index % 2:
            view = _crowded(view, _warped((owners > 0).astype(np.uint8), to_view), scene, owners, rng)
        yield Scene(_relit(view.pixels, rng), view.centres)


def _random_pose(start: np.ndarray, end: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    zoom, mirror = np.exp(rng.uniform(-0.15, 0.15)), rng.choice([-1, 1])
    return shift(*end) @ turn(rng.uniform(0, 2 * np.pi)) @ np.diag([mirror * zoom, zoom, 1]) @ shift(*-start)


def _warped(pixels: np.ndarray, to_view: np.ndarray, fill: cv2.typing.Scalar = 0) -> np.ndarray:
    return cv2.warpAffine(pixels, to_view[:2], (_VIEW_SIDE, _VIEW_SIDE), borderValue=fill)


def _silhouettes(scene: Scene, sizes: np.ndarray) -> np.ndarray:
    """Return for each pixel the number, from 1, of the thing that covers it.

    A thing is what stands out from the rim of its box, or else the ellipse in its box.
    """
    owners = np.zeros(scene.pixels.shape[:2], np.int32)
    for number, (centre, size) in enumerate(zip(scene.centres, sizes, strict=True), 1):
        window = box_slices(enclosing_box(centre + np.outer((-0.5, 0.5), size + 2), owners.shape))
        patch = np.atleast_3d(scene.pixels[window]).astype(np.float32)
        rim = np.median(np.vstack([patch[0], patch[-1], patch[:, 0], patch[:, -1]]), axis=0)
        difference = np.abs(patch - rim).max(axis=2).astype(np.uint8)
        stands_out = cv2.threshold(difference, 0, 1, cv2.THRESH_OTSU)[1]
        contours, _ = cv2.findContours(stands_out, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        outline, mask = max(contours, key=cv2.contourArea, default=None), np.zeros_like(difference)
        if outline is not None and cv2.contourArea(outline) > _LEAST_FILL * mask.size:
            cv2.fillPoly(mask, [outline], 1)
        else:
            height, width = mask.shape
            cv2.ellipse(mask, ((width / 2, height / 2), (width, height), 0), 1, cv2.FILLED)
        owners[window][mask > 0] = number
    return owners


def _crowded(
    view: Scene, taken: np.ndarray, scene: Scene, owners: np.ndarray, rng: np.random.Generator
) -> Scene:
    """Return the view with copies of the scene's things laid against those that it shows."""
    pixels, centres = view.pixels, list(view.centres)
    for index in rng.integers(len(scene.centres), size=_PASTED):
        mask = (owners == index + 1).astype(np.uint8)
        inside = [centre for centre in centres if (abs(centre / _VIEW_SIDE - 0.5) < 0.4).all()]
        start = rng.choice(inside) if inside else np.full(2, _VIEW_SIDE / 2)
        pose, direction = (
            _random_pose(scene.centres[index], start, rng),
            turn(rng.uniform(0, 2 * np.pi))[:2, 0],
        )
        for distance in range(10, _VIEW_SIDE // 3, 3):
            to_view = shift(*distance * direction) @ pose
            own = _warped(mask, to_view)
            if np.count_nonzero(own & taken) < 0.02 * np.count_nonzero(own):
                alpha = np.minimum(cv2.GaussianBlur(2 * own.astype(np.float32), (3, 3), 0), 1)
                pixels = cv2.blendLinear(_warped(scene.pixels, to_view), pixels, alpha, 1 - alpha)
                taken = taken | own
                centres.append(start + distance * direction)
                break
    return Scene(pixels, np.array(centres))


def _relit(pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return the view under other light: uneven, and of another strength, colour and sharpness."""
    light = cv2.resize(rng.normal(rng.normal(0, 0.2), 0.15, (3, 3)).astype(np.float32), pixels.shape[1::-1])
    values = (pixels / np.float32(255)) ** float(np.exp(rng.normal(0, 0.2)))
    if pixels.ndim == 3:
        grey = to_grey(values)[..., None]
        values = grey + (values - grey) * rng.uniform(0.5, 1.2)
        light = light[..., None] + rng.normal(0, 0.1, 3).astype(np.float32)
    values = cv2.GaussianBlur(255 * values * np.exp(light), (5, 5), rng.uniform(0.1, 0.9))
    values += rng.uniform(0, 3) * rng.standard_normal(values.shape, np.float32)
    return values.clip(0, 255).astype(np.uint8)
