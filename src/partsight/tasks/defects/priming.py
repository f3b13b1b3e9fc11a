"""What a scratch or crack would look like on this product, learned from drawn ones."""

from collections.abc import Sequence
from functools import partial, reduce
from operator import add

import numpy as np

from partsight.learn.patches.discriminant import Discriminant, Fit
from partsight.learn.patches.filters import peak
from partsight.sense.features import cell_features_named
from partsight.sense.scratches import scratched
from partsight.tasks.base import Example, Library
from partsight.tasks.defects.knowledge import LEAST_GOOD, Knowledge
from partsight.tasks.defects.layout import TILE_SIDE
from partsight.tasks.defects.reading import Reader

_MOST_WEIGHT = 0.4
_STEADY = 0.06  # a deviation of the good parts' strongest responses


def learn_scratches(
    known: Knowledge, reader: Reader, leaders: Sequence[Example], library: Library
) -> tuple[Discriminant | None, Sequence[Discriminant | None]]:
    """From one example of each group. After the discriminant come those that each group is unknown to."""
    if (branch := known.basis.encoding.plain_branch) is None or len(leaders) < LEAST_GOOD:
        return None, [None] * len(leaders)
    flawed = []
    for seed, example in enumerate(library.progress(leaders, "Drawing scratches")):
        compute = partial(_read_scratched, reader, example, library, seed)
        branches, marked = library.remember(("scratched", example.image, seed, reader.key), compute)
        flawed.append(known.basis.encoding.encode(branches)[0][marked])
    groups = np.repeat(np.arange(len(flawed)), [len(each) for each in flawed])
    fit = Fit(branch, reduce(add, flawed), known.memory.cells, known.memory.groups, groups)
    held_out = [fit.without(group) for group in range(len(leaders))]
    peaks = []
    for discriminant, example in zip(held_out, leaders, strict=True):
        reading = reader.read_example(example, library)
        peaks.append(peak(discriminant.responses(known.basis.encode(reading)[0], reading.watched), 3))
    # Where some good parts have marks like scratches and others none, such a look says little.
    weight = _MOST_WEIGHT * _STEADY**2 / max(_STEADY**2, float(np.var(peaks)))
    return fit.whole.scaled(weight), [each.scaled(weight) for each in held_out]


def _read_scratched(
    reader: Reader, example: Example, library: Library, seed: int
) -> tuple[tuple[np.ndarray, ...], np.ndarray]:
    view, _ = reader.view(library.frame(example).pixels)
    layout = reader.read_example(example, library).layout
    grid = layout.block
    if len(layout.fields) > 1 or layout.is_tiled:  # one tile is enough
        grid = min(grid[0], TILE_SIDE), min(grid[1], TILE_SIDE)
        size = np.minimum(np.ceil(layout.cell_size * np.array(grid)).astype(int), view.shape[:2])
        top, left = np.random.default_rng(seed).integers(view.shape[:2] - size + 1)
        view = view[top : top + size[0], left : left + size[1]]
    picture, marked = scratched(view, grid, seed)
    features = cell_features_named(reader.settings.feature_names)
    return tuple(each.cells(picture, *grid).reshape(marked.size, -1) for each in features), marked.ravel()
