"""Turning examples into knowledge: the first good ones fix the basis, and the rest add to it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial, reduce
from operator import add

import cv2
import numpy as np

from partsight.images import to_grey
from partsight.learn.patches.cells import Cells
from partsight.learn.patches.encoding import Encoding
from partsight.learn.patches.filters import Clutter
from partsight.learn.patches.places import Places, are_aligned
from partsight.learn.patches.shots import Shots
from partsight.sense.features import cell_features_named
from partsight.sense.resampling import shift, warp
from partsight.tasks.base import Example, Library
from partsight.tasks.defects.knowledge import LEAST_GOOD, STORED, Basis, Defect, Knowledge
from partsight.tasks.defects.priming import learn_scratches
from partsight.tasks.defects.reading import Reader, Reading, Shake, paint_over
from partsight.tasks.defects.settings import DefectsSettings
from partsight.tasks.growth import Grown, grow
from partsight.tasks.labels import is_good
from partsight.tasks.sightings import framing_for

_REFIT_AT = (1, 2, 4, 8, 12, 16, 32)  # good examples
_SALIENCY_IMAGES = 4
_ALIGNED_BOOST = 5
_SAMPLE = 512  # cells of each image that the encoding is fitted on
# Half a cell is the worst shift there is; a whole one gives the same features one cell on.
_LEARNED_SHAKE: Shake = (0.5, 0.5)
CHECKED_SHAKE: Shake = (-0.2, 0.25)
_CORRECTION_SHAKES: tuple[Shake, ...] = (
    (0.15, 0.15),
    (-0.15, 0.15),
    (0.15, -0.15),
    (-0.15, -0.15),
    (0.4, 0.4),
)


def learn(
    settings: DefectsSettings,
    examples: Sequence[Example],
    library: Library,
    previous: Grown[Knowledge] | None,
) -> Grown[Knowledge] | None:
    goods = [each for each in examples if is_good(each.label) and not each.self_taught]
    if not goods:
        return None
    first = goods[: max(count for count in _REFIT_AT if count <= len(goods))]
    first_ids = {each.id for each in first}
    return grow(
        (settings.reading_key, *(each.key for each in first)),
        partial(_start, settings, first, library),
        partial(_step, settings, library),
        [each for each in examples if each.id not in first_ids],
        library,
        previous,
        STORED,
    )


def _start(settings: DefectsSettings, goods: Sequence[Example], library: Library) -> Knowledge:
    prepare = partial(paint_over, boxes=settings.ignore)
    framing = framing_for(goods, ["good"] * len(goods), settings.framing, library, prepare, settings.ignore)
    reader = Reader(settings, framing)
    if settings.attention:
        reader = replace(reader, saliency=_learn_saliency(reader, goods[:_SALIENCY_IMAGES], library))
    # Readings come from the cache again and again, so that large images are never all in memory.
    samples = {
        each: _sample(reader.read_example(each, library)) for each in library.progress(goods, "Reading")
    }
    usable = [each for each in goods if not samples[each].problem] or list(goods)
    basis = _fit_basis(reader, [samples[each] for each in usable])
    grains = np.stack([samples[each].grain for each in usable])
    shots = Shots.suited_to(grains, LEAST_GOOD, trusted=len(usable) > _REFIT_AT[-2])
    known = Knowledge.of_first(basis, shots, reader.read_example(usable[0], library))
    known, leaders = _with_copies(known, reader, usable[0], 0, library), {0: usable[0]}
    for example in library.progress(usable[1:], "Learning"):
        reading = reader.read_example(example, library)
        group = known.shots.group_of(reading.grain)
        leaders.setdefault(group, example)
        known = _with_copies(known.with_good(reading, group), reader, example, group, library)
    if len(leaders) > 1:
        scratches, unaware = learn_scratches(known, reader, list(leaders.values()), library)
        for group, example in library.progress(list(leaders.items()), "Calibrating"):
            known = replace(known, scratches=unaware[group])
            known = known.holding_out(
                reader.read_example(example, library), group, example.corrects, len(leaders)
            )
        probes = known.good_probes
        values = known.paired(probes.cells, probes.matches).values
        known = replace(known, scratches=scratches, clutter=Clutter.fit(values, probes.groups))
    if basis.aligned:
        known = replace(known, places=_fit_places(basis, reader, list(leaders.values()), usable, library))
    return replace(
        known, unusable=tuple((each.image, samples[each].problem) for each in goods if each not in usable)
    )


def _fit_places(
    basis: Basis, reader: Reader, leaders: list[Example], goods: list[Example], library: Library
) -> Places | None:
    def encoded() -> Iterator[Cells]:
        return (basis.encode(reader.read_example(each, library))[0] for each in leaders)

    places = Places.fit(encoded, reader.read_example(leaders[0], library).shape, basis.weights)
    for example in (each for each in goods if places and each not in leaders):
        reading = reader.read_example(example, library)
        places = places and places.widened(basis.encode(reading)[0], reading.watched)
    return places


def _learn_saliency(
    reader: Reader, goods: Sequence[Example], library: Library
) -> dict[str, np.ndarray] | None:
    from partsight.learn.saliency import SMALLEST_SIDE, Saliency

    def compute() -> dict[str, np.ndarray]:
        views = (to_grey(reader.view(library.frame(each).pixels)[0]) for each in goods)
        saliency = reduce(
            Saliency.learn, (each for each in views if min(each.shape) >= SMALLEST_SIDE), Saliency()
        )
        return saliency.to_arrays() if saliency.layers else {}

    return library.remember(("saliency", reader.key, *(each.image for each in goods)), compute) or None


def _sample(reading: Reading) -> Reading:
    return replace(reading, branches=tuple(each[_sampled_rows(reading)] for each in reading.branches))


def _sampled_rows(reading: Reading) -> np.ndarray:
    return np.random.default_rng(0).permutation(np.flatnonzero(reading.watched))[:_SAMPLE]


def _are_aligned(samples: list[Reading]) -> bool:
    first = samples[0]
    if len({(each.shape, len(each.layout.fields), len(each.branches[0])) for each in samples}) > 1:
        return False
    # A network's padding gives the cells at the edge a look of their own, on any surface.
    inner = np.zeros(first.shape, bool)
    inner[1:-1, 1:-1] = True
    rows = inner.ravel()[_sampled_rows(first)] | (min(first.shape) < 3)
    return (
        len(first.layout.fields) == 1
        and bool(rows.any())
        and are_aligned([each.branches[0][rows] for each in samples])
    )


def _fit_basis(reader: Reader, samples: list[Reading]) -> Basis:
    features = cell_features_named(reader.settings.feature_names)
    encoding = Encoding.fit([each.branches for each in samples], [each.whiten for each in features])
    aligned = _are_aligned(samples)
    # Whitened features are the sharper ones once the part always lies the same way.
    boost = _ALIGNED_BOOST if aligned else 1
    weights = np.array([each.weight * (boost if each.whiten else 1) for each in features], np.float32)
    cell_size = float(np.median([each.layout.cell_size for each in samples]))
    return Basis(
        reader.framing,
        reader.saliency,
        encoding,
        weights / weights.sum() / encoding.units,
        cell_size,
        aligned,
    )


def _step(settings: DefectsSettings, library: Library, known: Knowledge, example: Example) -> Knowledge:
    reader = Reader(settings, known.basis.framing, known.basis.saliency)
    reading = reader.read_example(example, library)
    if not is_good(example.label):
        # A part that cannot be framed never passes, so there is nothing to learn from it.
        return known if reading.problem else _with_defect(known, reader, example, reading, library)
    if example.self_taught:
        return known if reading.problem else known.with_own_good(reading)
    if reading.problem:
        return replace(known, unusable=(*known.unusable, (example.image, reading.problem)))
    group = known.shots.group_of(reading.grain)
    known = known.with_good(reading, group, corrects=example.corrects, hold_out=group == known.shots.parts)
    return _with_copies(known, reader, example, group, library)


def _with_copies(
    known: Knowledge, reader: Reader, example: Example, group: int, library: Library
) -> Knowledge:
    for shake in _CORRECTION_SHAKES if example.corrects else ():
        known = known.with_good(
            reader.read_example(example, library, shake), group, corrects=True, is_copy=True
        )
    return known


def _with_defect(
    known: Knowledge, reader: Reader, example: Example, reading: Reading, library: Library
) -> Knowledge:
    def measured(reading: Reading) -> tuple[Cells, np.ndarray]:
        cells, _ = known.basis.encode(reading)
        return cells, known.novelty(known.memory.match(cells).distances) * reading.watched

    cells, novelty = measured(reading)
    marked, share = library.region(example), reading.watched.reshape(reading.shape).astype(np.float32)
    if marked is not None:
        share *= reading.layout.coverage(reading.placement.crop(marked))
    if not share.any():
        return replace(
            known,
            unusable=(
                *known.unusable,
                (example.image, "its marked defect is ignored, unattended or out of frame"),
            ),
        )
    if example.mask is None:
        share = _around_peak(novelty.reshape(reading.shape) * (share >= 0.25 * share.max()))
    learned = [cells[_most_novel(novelty, share, 8)]]
    for shake, count, least_share in ((_LEARNED_SHAKE, 8, 0.4), (CHECKED_SHAKE, 16, 0.05)):
        cells, novelty = measured(reader.read_example(example, library, shake))
        moved = warp(share, shift(-shake[0], -shake[1]), reading.shape[::-1])
        learned.append(cells[_most_novel(novelty, moved, count, least_share)])
    defect = Defect(example.image, example.label, tuple(map(len, learned)))
    return known.with_defect(defect, reduce(add, learned))


def _around_peak(novelty: np.ndarray) -> np.ndarray:
    """Without a mask, the defect is taken to be the most novel blob."""
    peak = np.unravel_index(cv2.GaussianBlur(novelty, (3, 3), 0.5).argmax(), novelty.shape)
    strong = novelty >= (novelty[peak] + min(1, novelty[peak])) / 2
    _, blobs = cv2.connectedComponents(strong.view(np.uint8))
    return (blobs == blobs[peak]).astype(np.float32)


def _most_novel(novelty: np.ndarray, share: np.ndarray, count: int, least_share: float = 0.4) -> np.ndarray:
    rows = np.flatnonzero(share.ravel() >= least_share * share.max())
    return rows[np.argsort(-novelty[rows], kind="stable")[:count]]
