"""Finding a part's outline to a fraction of a pixel. Points are x + iy.

A shadow may be as dark as the part, but its border is soft. So the outline is the outermost sharp edge.
"""

import math
from contextlib import suppress
from dataclasses import replace

import cv2
import numpy as np

from partsight.sense.gauging.profiles import STEP, as_complex, as_pairs, peak_shape, peaks, sample, slopes
from partsight.sense.gauging.silhouettes import Silhouette
from partsight.sense.outline import Outline, find_outlines
from partsight.sense.resampling import resize, stretch, transform

_WORKING_SIDE = 640  # pixels; a larger part is traced at this size, and then refined at its own
_MARGIN = 0.12  # of the part's size, around its rough outline
_FAINTEST = 0.2  # of the slope that the part's edge typically has
_OVER_BACKGROUND = 3.5  # times the background's median slope, which noise reaches once in 5,000 pixels
# Tried until the outline closes: the share of that to which edges are followed, and the gap that is bridged.
_ATTEMPTS = ((1, 3), (1, 7), (0.5, 3), (0.5, 7), (0.5, 15), (0.5, 31), (0.5, 61))
_LOOSE = 0.03  # of the outline's length: how much of the part's edges may lie outside it
_SPECK = 60  # working pixels of edge around a speck of dust
_ROUGH_SIDE = 160
_LEAST_COVERAGE = 0.8
_RIVAL = 0.25  # of the part's area; anything smaller beside it is dirt
_LEAST_BAND = 0.1  # pixels
_NO_PART = "no part stands out from a plain background"
_SEVERAL = "several parts are in view"
_NO_EDGE = "the part has no sharp edge all round"


class NoOutline(ValueError):
    """The image shows no one clear part. The message says why."""


def find_silhouette(pixels: np.ndarray, within: np.ndarray | None = None) -> Silhouette:
    """Return the outline of the one part on a plain background, or raise `NoOutline`.

    Args:
        pixels: A grey or RGB uint8 image.
        within: The (n, 2) corners of the area in which the part lies, if that is not the whole image.
    """
    size = np.array(pixels.shape[1::-1])
    low, high = (0 * size, size) if within is None else _bounds(within, 0, size)
    if (high - low < 8).any():
        raise NoOutline("its box is not in view")
    pixels = pixels[low[1] : high[1], low[0] : high[0]]
    rough, *rivals = _rough_outlines(pixels, None if within is None else (within - low).astype(np.float32))
    silhouette = None
    with suppress(NoOutline):
        silhouette = None if rivals else _trace(pixels, rough, _MARGIN)
    try:
        if not silhouette or (silhouette.cut.any() and not rough.cut_off):
            silhouette = _trace(pixels, rough, math.inf)  # a dim stretch may lie outside the rough outline
    except NoOutline as error:
        raise NoOutline(_SEVERAL if rivals else str(error)) from None
    polygon = as_pairs(silhouette.points).astype(np.float32)
    if any(cv2.pointPolygonTest(polygon, rival.centre.tolist(), False) < 0 for rival in rivals):
        raise NoOutline(_SEVERAL)
    return replace(silhouette, points=silhouette.points + complex(*low))


def _bounds(points: np.ndarray, margin: float, size: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    low, high = points.min(axis=0) - margin, points.max(axis=0) + margin + 1
    return np.clip(low, 0, size).astype(int), np.clip(high, 0, size).astype(int)


def _rough_outlines(pixels: np.ndarray, within: np.ndarray | None) -> list[Outline]:
    """Return the part's outline by brightness, which may take in its shadow, and then any others as large."""
    small = _shrunk(pixels, _ROUGH_SIDE)
    to_image = stretch(small.shape, pixels.shape)
    outlines = [
        replace(
            outline, points=transform(to_image, outline.points), centre=transform(to_image, outline.centre)
        )
        for outline in find_outlines(_evenly_lit(small))
    ]
    if within is not None:
        outlines = [one for one in outlines if cv2.pointPolygonTest(within, one.centre.tolist(), False) >= 0]
    if not outlines:
        raise NoOutline(_NO_PART)
    # A neighbour that is only partly in view has its own turn.
    whole = [
        outline for outline in outlines if not outline.cut_off and outline.area > _RIVAL * outlines[0].area
    ]
    return whole or outlines[:1]


def _shrunk(pixels: np.ndarray, longest: int) -> np.ndarray:
    width, height = (
        max(round(side * min(1, longest / max(pixels.shape[:2]))), 4) for side in pixels.shape[1::-1]
    )
    return resize(pixels, (width, height))


def _evenly_lit(image: np.ndarray) -> np.ndarray:
    """Return the image without the slope and the vignetting that its border shows."""
    y, x = np.meshgrid(
        *(np.linspace(-1, 1, side, dtype=np.float32) for side in image.shape[:2]), indexing="ij"
    )
    terms = np.dstack([np.ones_like(x), x, y, x * y, x * x, y * y])
    on_border = np.maximum(abs(x), abs(y)) == 1
    known, levels = terms[on_border], image[on_border].reshape(len(terms[on_border]), -1).astype(np.float32)
    misfit = abs(levels - np.median(levels, axis=0)).sum(axis=1)
    for _ in range(3):  # a part or a shadow on the border is left out
        fits = misfit <= 3 * np.median(misfit) + 1
        weights = np.linalg.lstsq(known[fits], levels[fits])[0]
        misfit = abs(levels - known @ weights).sum(axis=1)
    light = (terms @ weights).reshape(image.shape)
    return (image - light + np.median(levels, axis=0)).clip(0, 255).astype(np.uint8)


def _trace(pixels: np.ndarray, rough: Outline, margin: float) -> Silhouette:
    size = np.array(pixels.shape[1::-1])
    low, high = _bounds(rough.points, 8 + margin * np.ptp(rough.points, axis=0).max(), size)
    window = _shrunk(pixels[low[1] : high[1], low[0] : high[0]], _WORKING_SIDE)
    small_size = np.array(window.shape[1::-1])
    zoom = (high - low) / small_size
    inside = np.zeros(small_size[::-1], np.uint8)
    cv2.fillPoly(inside, [((rough.points - low + 0.5) / zoom).astype(np.int32)], 255)
    contour = _outer_edge(window, inside)
    cut = ((contour <= 1) | (contour >= small_size - 2)).any(axis=1)
    points = as_complex((contour + 0.5) * zoom - 0.5 + low)
    return _refined(pixels, points, cut, float(zoom.mean()))


def _outer_edge(image: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """Return the (n, 2) pixels of the outermost sharp edge around the rough outline that `inside` fills."""
    edges = _Edges(image, inside)
    own = edges.of_part()
    for share, gap in _ATTEMPTS:
        contours = cv2.findContours(
            _filled(edges.down_to(share), gap), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE
        )[0]
        if (largest := max(contours, key=cv2.contourArea, default=None)) is None or len(largest) < 20:
            continue
        shape = cv2.dilate(cv2.fillPoly(np.zeros_like(inside), [largest], 255), _square(7))
        is_whole = np.count_nonzero(shape[own] == 0) <= _LOOSE * len(largest)
        if is_whole and cv2.countNonZero(shape & inside) > cv2.countNonZero(inside) / 2:
            return largest[:, 0]
    raise NoOutline(_NO_EDGE)


class _Edges:
    """The edges in an image, judged by how steep they typically are along a rough outline."""

    def __init__(self, image: np.ndarray, inside: np.ndarray) -> None:
        smooth, self._inside = cv2.GaussianBlur(image, (0, 0), 1), inside
        self._across, self._down = (cv2.Sobel(smooth, cv2.CV_16S, dx, 1 - dx) for dx in (1, 0))
        steepness: np.ndarray = cv2.magnitude(self._across.astype(np.float32), self._down.astype(np.float32))
        if steepness.ndim == 3:
            steepness = np.maximum(np.maximum(steepness[..., 0], steepness[..., 1]), steepness[..., 2])
        if not (rim := cv2.morphologyEx(inside, cv2.MORPH_GRADIENT, _square(3)) > 0).any():
            raise NoOutline(_NO_PART)
        nearby: np.ndarray = cv2.dilate(steepness, _square(11))
        self._steepness, self._typical = steepness, float(np.median(nearby[rim]))
        noise = _OVER_BACKGROUND * float(np.median(steepness[inside == 0][::7]))
        self._faintest, self._masks = max(_FAINTEST * self._typical, noise), dict[float, np.ndarray]()

    def down_to(self, share: float) -> np.ndarray:
        """Return a mask of the clear edges, each followed down to this share of the faintest slope."""
        if share in self._masks:
            return self._masks[share]
        low, high = share * self._faintest, 1.5 * self._faintest
        self._masks[share] = cv2.Canny(self._across, self._down, low, high, L2gradient=True)
        edges = self._masks[share]
        for border in (np.s_[:2], np.s_[-2:], np.s_[:, :2], np.s_[:, -2:]):  # close a part that is cut off
            edges[border] |= cv2.dilate(self._inside[border], _square(9))
        return edges

    def of_part(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the rows and columns of the edges that the outline has to enclose."""
        # The border of a deep shadow may be steep enough, but unlike the part's it is still so 3 px away.
        beside = cv2.erode(self._steepness, cv2.getStructuringElement(cv2.MORPH_CROSS, (7, 7)))
        is_soft = (beside > 0.4 * self._steepness) & (self._steepness < self._typical / 2)
        edges = (self.down_to(1) > 0) & ~is_soft
        rows, columns = np.divmod(np.flatnonzero(edges), edges.shape[1])
        chains = cv2.connectedComponents(edges.view(np.uint8))[1][rows, columns]
        is_near = np.bincount(chains, cv2.dilate(self._inside, _square(9))[rows, columns]) > 0
        is_own = (is_near & (np.bincount(chains) > _SPECK))[chains]
        return rows[is_own], columns[is_own]


def _filled(edges: np.ndarray, gap: int) -> np.ndarray:
    """Return all that the edges enclose if gaps of this size are bridged, without loose ends."""
    shape = cv2.dilate(edges, _square(gap))
    cv2.fillPoly(shape, cv2.findContours(shape, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0], 255)
    return cv2.dilate(cv2.erode(shape, _square(gap + 2)), _square(3))


def _square(side: int) -> np.ndarray:
    return np.ones((side, side), np.uint8)


def _refined(pixels: np.ndarray, points: np.ndarray, cut: np.ndarray, zoom: float) -> Silhouette:
    """Move each point to the steepest slope across the outline. `zoom` is the size of a working pixel."""
    from scipy.ndimage import gaussian_filter1d

    points = gaussian_filter1d(points, 1.5, mode="wrap")
    # Probes that all met the pixel grid alike, as along a diagonal, would share one error.
    points += (np.roll(points, -1) - points) * (0.618 * np.arange(len(points)) % 1)
    outwards = np.exp(1j * np.angle(np.roll(points, -1) - np.roll(points, 1))) * 1j
    offsets = np.arange(-math.ceil(6 * zoom / STEP), math.ceil(10 * zoom / STEP)) * STEP
    profiles = sample(pixels, points[:, None] + outwards[:, None] * offsets)
    # A soft edge needs more smoothing than a crisp one, or noise would decide where it is steepest.
    some = np.linalg.norm(slopes(profiles[:: 1 + len(points) // 200], 0.8), axis=2)
    blur = float(np.median((some > some.max(axis=1, keepdims=True) / 2).sum(axis=1))) * STEP / 2.355
    smoothing = float(np.clip(0.7 * blur, 1.1, 2 * zoom))
    places, is_found = _edge_places(slopes(profiles, smoothing), offsets, zoom, math.hypot(blur, smoothing))
    if (is_found := is_found & ~cut).sum() < max(_LEAST_COVERAGE * (~cut).sum(), 12):
        raise NoOutline(_NO_EDGE)
    kept = is_found | cut
    points = gaussian_filter1d((points + outwards * places)[kept], max(smoothing / zoom, 1), mode="wrap")
    wobble = ((points - (np.roll(points, 3) + np.roll(points, -3)) / 2) / outwards[kept]).real
    band = max(_LEAST_BAND, 4 * float(np.median(abs(wobble))))  # about three deviations of one point
    return Silhouette(points, band, cut[kept])


def _edge_places(
    rises: np.ndarray, offsets: np.ndarray, zoom: float, blur: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the offset of the edge on each probe, and whether it has one. `rises` are slopes by channel."""
    heights = np.sqrt(np.einsum("ijk,ijk->ij", rises, rises))
    # The edge that was traced counts for more than a stronger one just inside it.
    weighted = peaks(heights) * np.where(abs(offsets) <= 3 * zoom, np.exp(-((offsets / zoom) ** 2) / 4), 0)
    is_found, places = weighted.any(axis=1), np.zeros(len(rises))
    rows, columns = np.flatnonzero(is_found), weighted.argmax(axis=1)[is_found]
    # A shadow goes on fading beyond the edge, and that slope draws the steepest point outwards.
    beyond = rises[rows, np.minimum(columns + round(3.3 * blur / STEP), len(offsets) - 1)]
    share = (beyond * rises[rows, columns]).sum(axis=1) / heights[rows, columns] ** 2
    pull = np.clip(share, -0.3, 0.3) * blur / math.sqrt(2 * math.pi)
    places[rows] = offsets[columns] + peak_shape(heights, rows, columns)[0] - pull
    return places, is_found
